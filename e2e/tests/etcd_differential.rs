//! The same seeded requests go to a real etcd 3.5, found on `PATH`, and to our KV service. Every
//! reply and every error must be the same.

#[path = "../../node/api/tests/api/grpc_client.rs"]
mod grpc_client;
#[path = "../../node/services/tests/kv/random.rs"]
mod random;
#[path = "../../node/api/tests/api/server.rs"]
mod server;

use std::net::{SocketAddr, TcpListener};
use std::process::Stdio;
use std::time::Duration;

use grpc_client::Client;
use quorate_services::kv::pb::request_op::Request as Op;
use quorate_services::kv::{Command, Error, Query, Response, pb};
use random::{Request, Requests};
use tonic::Code;

const REQUESTS_PER_SEED: usize = 10_000;
/// etcd's sort keeps ties in key order only up to this many keys.
const MAX_KEYS: usize = 12;

struct Etcd {
    client: Client,
    _process: tokio::process::Child,
    _data: tempfile::TempDir,
}

impl Etcd {
    async fn start() -> Self {
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [client, peer]: [SocketAddr; 2] = listeners.map(|port| port.local_addr().unwrap());
        let data = tempfile::tempdir().unwrap();
        let mut process = tokio::process::Command::new("etcd")
            .arg(format!("--data-dir={}", data.path().display()))
            .arg(format!("--listen-client-urls=http://{client}"))
            .arg(format!("--advertise-client-urls=http://{client}"))
            .arg(format!("--listen-peer-urls=http://{peer}"))
            .arg(format!("--initial-advertise-peer-urls=http://{peer}"))
            .arg(format!("--initial-cluster=default=http://{peer}"))
            .args(["--unsafe-no-fsync", "--log-level=panic"])
            .stdout(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .expect("etcd 3.5 must be on PATH; e2e/tools.sh installs it");
        loop {
            assert_eq!(process.try_wait().unwrap(), None, "etcd exited");
            if let Ok(client) = Client::connect(client).await
                && client.call::<()>("Txn", ()).await.is_ok()
            {
                return Self { client, _process: process, _data: data };
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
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
    let etcd = Etcd::start().await;
    let ours = Client::connect(server::Server::start().await.address).await.unwrap();
    let mut requests = Requests { rng: fastrand::Rng::with_seed(seed), keys, revision: 1 };
    for step in 0..REQUESTS_PER_SEED {
        let request = requests.generate();
        if is_unchecked_by_etcd(&request) {
            continue;
        }
        let (expected, actual) = tokio::join!(send(&etcd.client, &request), send(&ours, &request));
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
    let etcd = Etcd::start().await;
    let ours = Client::connect(server::Server::start().await.address).await.unwrap();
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
        assert_eq!(send(&ours, &request).await, send(&etcd.client, &request).await);
    }
}
