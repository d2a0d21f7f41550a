//! The same seeded requests go over gRPC to etcd and to a store. Every reply, every error and every
//! watch's events must be the same.

use anyhow::Result;
use quorate_e2e::subject::Subject;
use quorate_services::kv::pb::request_op::Request as Op;
use quorate_services::kv::{Command, Error, Query, Response, pb};
use tonic::Code;

use crate::grpc_client::Client;
use crate::random::{Request, Requests};
use crate::side_by_side;
use crate::watches::Watches;

crate::test_each_subject!(
    replies_and_events_match_on_a_few_contended_keys,
    replies_and_events_match_on_many_keys,
    limits_match
);

const REQUESTS_PER_SEED: usize = 6_000;
/// etcd's sort keeps ties in key order only up to this many keys.
const MAX_KEYS: usize = 12;
/// No lease expires during a run.
const LEASE_SECONDS: i64 = 3600;

type Outcome = Result<Response, (Code, String)>;

async fn send(client: &Client, request: &Request) -> Outcome {
    Ok(without_origin(match request {
        Request::Range(range) => Response::Range(client.call("Range", range.clone()).await?),
        Request::Command(command) => match command.clone() {
            Command::Put(it) => Response::Put(client.call("Put", it).await?),
            Command::DeleteRange(it) => {
                Response::DeleteRange(client.call("DeleteRange", it).await?)
            }
            Command::Txn(it) => Response::Txn(client.call("Txn", it).await?),
            Command::Compact(it) => Response::Ack(client.call("Compact", it).await?),
            Command::LeaseGrant(it) => Response::Lease(client.call("Lease/LeaseGrant", it).await?),
            Command::LeaseRevoke(it) => Response::Ack(client.call("Lease/LeaseRevoke", it).await?),
            Command::Renew(it) => Response::Lease(
                client.call("Lease/LeaseKeepAlive", pb::LeaseId { id: it.leases[0] }).await?,
            ),
            other => unreachable!("{other:?} is not generated"),
        },
    }))
}

async fn describe_leases(client: &Client, id: i64) -> [Response; 2] {
    let request = pb::LeaseTimeToLiveRequest { id, keys: true };
    let mut one: pb::LeaseTimeToLiveResponse =
        client.call("Lease/LeaseTimeToLive", request).await.unwrap();
    let mut all: pb::LeaseLeasesResponse = client.call("Lease/LeaseLeases", ()).await.unwrap();
    one.ttl = one.ttl.min(LEASE_SECONDS / 2);
    one.keys.sort();
    all.leases.sort_by_key(|lease| lease.id);
    [one.into(), all.into()].map(without_origin)
}

fn without_origin(mut response: Response) -> Response {
    let header = response.header_mut();
    *header = pb::ResponseHeader { revision: header.revision, ..Default::default() };
    response
}

fn any_operation(txn: &pb::TxnRequest, test: &impl Fn(&Op) -> bool) -> bool {
    txn.operations().any(|operation| match operation {
        Op::RequestTxn(nested) => any_operation(nested, test),
        other => test(other),
    })
}

/// Requests that we refuse and that etcd 3.5 has no check for: an unknown sort option, and a put
/// that may need a key which its own transaction has deleted.
fn is_unchecked_by_etcd(request: &Request) -> bool {
    let bad_sort = |range: &pb::RangeRequest| {
        Query::Range(range.clone()).validate() == Err(Error::InvalidSortOption)
    };
    let sorts_badly = |op: &Op| matches!(op, Op::RequestRange(range) if bad_sort(range));
    let deletes_rest = |op: &Op| matches!(op, Op::RequestDeleteRange(op) if op.range_end == "\0");
    let needs_key =
        |op: &Op| matches!(op, Op::RequestPut(op) if op.ignore_value || op.ignore_lease);
    match request {
        Request::Range(range) => bad_sort(range),
        Request::Command(Command::Txn(txn)) => {
            any_operation(txn, &sorts_badly)
                || (any_operation(txn, &deletes_rest) && any_operation(txn, &needs_key))
        }
        Request::Command(_) => false,
    }
}

async fn compare(seed: u64, keys: usize, [etcd, ours]: [Client; 2]) {
    let mut requests = Requests { rng: fastrand::Rng::with_seed(seed), keys, revision: 1 };
    let mut watches = Watches::open([etcd.clone(), ours.clone()]).await;
    for step in 0..REQUESTS_PER_SEED {
        let id = requests.rng.i64(1..=3);
        let request = match requests.rng.u8(..100) {
            0..3 => {
                let ttl = if requests.rng.u8(..10) == 0 { i64::MAX } else { LEASE_SECONDS };
                Request::Command(Command::LeaseGrant(pb::LeaseGrantRequest { ttl, id }))
            }
            3 => Request::Command(Command::LeaseRevoke(pb::LeaseId { id })),
            4 => Request::Command(Command::Renew(pb::Renewals { leases: vec![id] })),
            5 => {
                assert_eq!(describe_leases(&ours, id).await, describe_leases(&etcd, id).await);
                continue;
            }
            6 | 7 => {
                watches.change(&mut requests).await;
                continue;
            }
            _ => requests.generate(),
        };
        if is_unchecked_by_etcd(&request) {
            continue;
        }
        if matches!(request, Request::Command(Command::Compact(_))) {
            watches.compare().await;
        }
        let (expected, actual) = tokio::join!(send(&etcd, &request), send(&ours, &request));
        assert_eq!(actual, expected, "seed {seed}, step {step}: {request:?}");
        if let Ok(mut response) = expected {
            requests.revision = response.header_mut().revision;
            if let Request::Command(Command::Compact(compact)) = request {
                watches.compacted = compact.revision;
            }
        }
    }
    watches.compare().await;
    assert!(watches.events_compared > 1000, "only {} events", watches.events_compared);
}

async fn with_clients(subject: Subject, test: impl AsyncFnOnce([Client; 2])) -> Result<()> {
    side_by_side(subject, async |[etcd, ours]| {
        test([Client::connect(etcd).await.unwrap(), Client::connect(ours).await.unwrap()]).await
    })
    .await
}

async fn replies_and_events_match_on_a_few_contended_keys(subject: Subject) -> Result<()> {
    with_clients(subject, async |clients| compare(1, 4, clients).await).await
}

async fn replies_and_events_match_on_many_keys(subject: Subject) -> Result<()> {
    with_clients(subject, async |clients| compare(2, MAX_KEYS, clients).await).await
}

async fn limits_match(subject: Subject) -> Result<()> {
    let put = |bytes| pb::PutRequest {
        key: "k".into(),
        value: vec![0; bytes].into(),
        ..Default::default()
    };
    let txn = |success| pb::TxnRequest { success, ..Default::default() };
    let reads =
        |count| vec![pb::RangeRequest { key: "a".into(), ..Default::default() }.into(); count];
    let commands = [
        Command::Put(put((1536 << 10) - 40)),
        Command::Put(put(1536 << 10)),
        Command::Txn(txn(vec![put(1536 << 10).into()])),
        Command::Txn(txn(reads(128))),
        Command::Txn(txn(reads(129))),
        Command::Txn(txn(vec![txn(reads(127)).into()])),
        Command::Txn(txn(vec![txn(reads(128)).into()])),
        Command::LeaseGrant(pb::LeaseGrantRequest { ttl: -1, id: 1 }),
        Command::LeaseGrant(pb::LeaseGrantRequest { ttl: 9_000_000_000, id: 2 }),
        Command::LeaseGrant(pb::LeaseGrantRequest { ttl: 9_000_000_001, id: 3 }),
    ];
    with_clients(subject, async |[etcd, ours]| {
        for request in commands.map(Request::Command) {
            assert_eq!(send(&ours, &request).await, send(&etcd, &request).await);
        }
    })
    .await
}
