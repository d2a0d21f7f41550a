//! etcd's KV service.

use std::sync::Arc;

use bytes::Bytes;
use http_body_util::Full;
use quorate_api::{Consistency, Unavailable};
use quorate_services::kv::pb;
use tonic::Code;

use crate::grpc_client::Client;
use crate::server::Server;

pub async fn start() -> (Arc<Server>, Client) {
    let server = Server::start().await;
    let client = Client::connect(server.address).await.unwrap();
    (server, client)
}

pub fn put_request(key: &str, bytes: usize) -> pb::PutRequest {
    pb::PutRequest {
        key: key.to_owned().into(),
        value: vec![7; bytes].into(),
        ..Default::default()
    }
}

pub async fn put(
    client: &Client,
    key: &str,
    bytes: usize,
) -> Result<pb::PutResponse, (Code, String)> {
    client.call("Put", put_request(key, bytes)).await
}

pub fn everything(serializable: bool) -> pb::RangeRequest {
    pb::RangeRequest {
        key: "\0".into(),
        range_end: "\0".into(),
        serializable,
        ..Default::default()
    }
}

pub fn etcd_error<T>(code: Code, text: &str) -> Result<T, (Code, String)> {
    Err((code, format!("etcdserver: {text}")))
}

#[tokio::test]
async fn every_method_answers_with_the_members_header() {
    let (_server, client) = start().await;
    let header = |revision| {
        Some(pb::ResponseHeader { cluster_id: 11, member_id: 22, raft_term: 33, revision })
    };
    assert_eq!(put(&client, "a", 1).await.unwrap().header, header(2));
    let txn = pb::TxnRequest { success: vec![put_request("b", 1).into()], ..Default::default() };
    let txn: pb::TxnResponse = client.call("Txn", txn).await.unwrap();
    assert_eq!((txn.header, txn.succeeded), (header(3), true));
    let range: pb::RangeResponse = client.call("Range", everything(false)).await.unwrap();
    assert_eq!((range.header, range.count), (header(3), 2));
    let delete = pb::DeleteRangeRequest { key: "a".into(), ..Default::default() };
    let delete: pb::DeleteRangeResponse = client.call("DeleteRange", delete).await.unwrap();
    assert_eq!((delete.header, delete.deleted), (header(4), 1));

    let compact = || client.call("Compact", pb::CompactionRequest { revision: 4, physical: true });
    assert_eq!(compact().await, Ok(pb::Ack { header: header(4) }));
    let compacted = etcd_error(Code::OutOfRange, "mvcc: required revision has been compacted");
    assert_eq!(compact().await, compacted);
    assert_eq!(client.call::<()>("Nothing", ()).await.unwrap_err().0, Code::Unimplemented);
}

#[tokio::test]
async fn reads_stay_out_of_the_log_and_are_local_only_on_request() {
    let (server, client) = start().await;
    let (local, linearizable) = (Some(Consistency::Local), Some(Consistency::Linearizable));
    client.call::<()>("Range", everything(false)).await.unwrap();
    client.call::<()>("Range", everything(true)).await.unwrap();
    for failure in [
        vec![everything(true).into()],
        vec![everything(true).into(), everything(false).into()],
        vec![],
        vec![everything(true).into(), put_request("a", 1).into()],
    ] {
        client.call::<()>("Txn", pb::TxnRequest { failure, ..Default::default() }).await.unwrap();
    }
    assert_eq!(
        *server.calls.borrow(),
        [linearizable, local, local, linearizable, linearizable, None]
    );
}

#[tokio::test]
async fn a_hopeless_request_never_reaches_the_backend() {
    let (server, client) = start().await;
    assert_eq!(put(&client, "", 1).await, etcd_error(Code::InvalidArgument, "key is not provided"));
    let too_large = etcd_error(Code::InvalidArgument, "request is too large");
    assert_eq!(put(&client, "a", 1536 << 10).await, too_large);
    assert_eq!(put(&client, "a", 3 << 20).await.unwrap_err().0, Code::ResourceExhausted);
    let reads = |count| pb::TxnRequest {
        success: vec![everything(false).into(); count],
        ..Default::default()
    };
    let nested = pb::TxnRequest { success: vec![reads(40).into(); 40], ..Default::default() };
    let sprawling = pb::TxnRequest { failure: vec![nested.into(); 40], ..Default::default() };
    let too_many = etcd_error(Code::InvalidArgument, "too many operations in txn request");
    assert_eq!(client.call::<()>("Txn", sprawling).await, too_many);
    assert_eq!(*server.calls.borrow(), []);
}

#[tokio::test]
async fn broken_framing_gets_a_status() {
    let (_server, mut client) = start().await;
    let (internal, unimplemented) = ("13", "12");
    for (body, status) in [
        (&b""[..], internal),
        (b"\0\0\0\0\x09short", internal),
        (b"\0\0\0\0\x01\xff", internal),
        (b"\0\0\0\0\0\0\0\0\0\0", internal),
        (b"\x01\0\0\0\0", unimplemented),
    ] {
        let request = http::Request::post("http://localhost/etcdserverpb.KV/Put")
            .header("content-type", "application/grpc")
            .body(tonic::body::Body::new(Full::new(Bytes::from_static(body))));
        let response = client.sender.send_request(request.unwrap()).await.unwrap();
        assert_eq!(response.headers()["grpc-status"], status, "{body:?}");
    }
}

#[tokio::test]
async fn large_values_fill_the_store_and_come_back_whole() {
    let (_server, client) = start().await;
    for n in 0..44 {
        put(&client, &n.to_string(), 1_500_000).await.unwrap();
    }
    let full = etcd_error(Code::ResourceExhausted, "mvcc: database space exceeded");
    assert_eq!(put(&client, "more", 1_500_000).await, full);
    let range: pb::RangeResponse = client.call("Range", everything(false)).await.unwrap();
    assert_eq!(range.kvs.iter().filter(|kv| kv.value == vec![7; 1_500_000]).count(), 44);
}

#[tokio::test]
async fn outages_have_etcds_errors() {
    let (server, client) = start().await;
    for (outage, code, text) in [
        (Unavailable::NotServing, Code::Unavailable, "no leader"),
        (Unavailable::Overloaded, Code::ResourceExhausted, "too many requests"),
        (Unavailable::TimedOut, Code::Unavailable, "request timed out"),
        (Unavailable::Stopped, Code::Unavailable, "server stopped"),
    ] {
        *server.outage.lock().unwrap() = Some(outage);
        assert_eq!(put(&client, "a", 1).await, etcd_error(code, text));
    }
}

#[tokio::test]
async fn a_call_that_requires_a_leader_is_refused_without_one() {
    let (server, mut client) = start().await;
    client.require_leader = true;
    put(&client, "a", 1).await.unwrap();
    *server.outage.lock().unwrap() = Some(Unavailable::NotServing);
    assert_eq!(put(&client, "a", 1).await, etcd_error(Code::Unavailable, "no leader"));
    assert_eq!(server.calls.borrow().len(), 1);
}

#[tokio::test]
async fn a_call_that_requires_a_leader_rides_out_a_hand_over() {
    let (server, mut client) = start().await;
    client.require_leader = true;
    *server.outage.lock().unwrap() = Some(Unavailable::NotServing);
    let hand_over = async {
        // Its answer comes after the server has seen the put.
        client.call::<()>("Nothing", ()).await.unwrap_err();
        *server.outage.lock().unwrap() = None;
    };
    tokio::join!(biased; put(&client, "a", 1), hand_over).0.unwrap();
}
