//! The same seeded requests go to a real etcd 3.5 and to our KV service. Every reply and every
//! error must be the same.

#[path = "../../node/api/tests/api/grpc_client.rs"]
mod grpc_client;
#[path = "../../node/services/tests/kv/random.rs"]
mod random;
#[path = "../../node/api/tests/api/server.rs"]
mod server;

use grpc_client::Client;
use quorate_e2e::etcd::EtcdCluster;
use quorate_services::kv::pb::request_op::Request as Op;
use quorate_services::kv::{Command, Error, Query, Response, pb};
use random::{Request, Requests};
use tonic::Code;

const REQUESTS_PER_SEED: usize = 10_000;
/// etcd's sort keeps ties in key order only up to this many keys.
const MAX_KEYS: usize = 12;

/// etcd, a client of it, and a client of our service.
async fn start() -> (EtcdCluster, Client, Client) {
    let cluster = EtcdCluster::start(1).await.unwrap();
    let etcd = Client::connect(cluster.members[0].address).await.unwrap();
    let ours = Client::connect(server::Server::start().await.address).await.unwrap();
    (cluster, etcd, ours)
}

async fn send(client: &Client, request: &Request) -> Result<Response, (Code, String)> {
    let mut response = match request {
        Request::Range(range) => Response::Range(client.call("Range", range.clone()).await?),
        Request::Command(command) => match command.clone() {
            Command::Put(put) => Response::Put(client.call("Put", put).await?),
            Command::DeleteRange(delete) => {
                Response::DeleteRange(client.call("DeleteRange", delete).await?)
            }
            Command::Txn(txn) => Response::Txn(client.call("Txn", txn).await?),
            Command::Compact(compact) | Command::Expire(compact) => {
                Response::Compact(client.call("Compact", compact).await?)
            }
        },
    };
    let header = response.header_mut();
    *header = pb::ResponseHeader { revision: header.revision, ..Default::default() };
    Ok(response)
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

async fn compare(seed: u64, keys: usize) {
    let (_cluster, etcd, ours) = start().await;
    let mut requests = Requests { rng: fastrand::Rng::with_seed(seed), keys, revision: 1 };
    for step in 0..REQUESTS_PER_SEED {
        let request = requests.generate();
        if is_unchecked_by_etcd(&request) {
            continue;
        }
        let (expected, actual) = tokio::join!(send(&etcd, &request), send(&ours, &request));
        assert_eq!(actual, expected, "seed {seed}, step {step}: {request:?}");
        if let Ok(mut response) = expected {
            requests.revision = response.header_mut().revision;
        }
    }
}

#[tokio::test]
async fn replies_match_on_a_few_contended_keys() {
    compare(1, 4).await;
}

#[tokio::test]
async fn replies_match_on_many_keys() {
    compare(2, MAX_KEYS).await;
}

#[tokio::test]
async fn limits_match() {
    let (_cluster, etcd, ours) = start().await;
    let put = |bytes| pb::PutRequest {
        key: "k".into(),
        value: vec![0; bytes].into(),
        ..Default::default()
    };
    let txn = |success| pb::TxnRequest { success, ..Default::default() };
    let reads =
        |count| vec![pb::RangeRequest { key: "a".into(), ..Default::default() }.into(); count];
    for command in [
        Command::Put(put((1536 << 10) - 40)),
        Command::Put(put(1536 << 10)),
        Command::Txn(txn(vec![put(1536 << 10).into()])),
        Command::Txn(txn(reads(128))),
        Command::Txn(txn(reads(129))),
        Command::Txn(txn(vec![txn(reads(127)).into()])),
        Command::Txn(txn(vec![txn(reads(128)).into()])),
    ] {
        let request = Request::Command(command);
        assert_eq!(send(&ours, &request).await, send(&etcd, &request).await);
    }
}
