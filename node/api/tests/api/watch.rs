//! Watches, under the conditions in which etcd's have failed their users.

use http_body_util::{BodyExt, Full};
use prost::Message;
use quorate_api::Unavailable;
use quorate_services::kv::pb::watch_request::RequestUnion;
use quorate_services::kv::{Command, pb};
use tokio::sync::mpsc::UnboundedSender;
use tonic::Code;

use crate::grpc::{etcd_error, everything, put, put_request, start};
use crate::grpc_client::{Client, Replies};
use crate::server::Server;

pub type Watch = (UnboundedSender<pb::WatchRequest>, Replies<pb::WatchResponse>);

pub fn all_keys(start_revision: i64) -> pb::WatchCreateRequest {
    let (key, range_end) = ("\0".into(), "\0".into());
    pb::WatchCreateRequest { key, range_end, start_revision, ..Default::default() }
}

pub fn create(request: pb::WatchCreateRequest) -> pb::WatchRequest {
    pb::WatchRequest { request_union: Some(RequestUnion::CreateRequest(request)) }
}

fn progress() -> pb::WatchRequest {
    pb::WatchRequest { request_union: Some(RequestUnion::ProgressRequest(pb::Empty {})) }
}

pub async fn open(client: &Client, request: pb::WatchCreateRequest) -> Watch {
    let mut watch: Watch = client.duplex("Watch/Watch", create(request)).await.unwrap();
    let created = watch.1.next().await.unwrap();
    assert!(created.created && !created.canceled, "{created:?}");
    watch
}

fn revisions(response: &pb::WatchResponse) -> impl Iterator<Item = i64> {
    response.events.iter().map(|event| event.kv.as_ref().unwrap().mod_revision)
}

fn compact(revision: i64) -> bytes::Bytes {
    Command::Compact(pb::CompactionRequest { revision, physical: false }).encode()
}

impl Server {
    pub fn put_each(&self, keys: impl Iterator<Item = impl ToString>, bytes: usize) {
        let puts = keys.map(|key| Command::Put(put_request(&key.to_string(), bytes)).encode());
        assert!(self.apply_all(puts).iter().all(Result::is_ok));
    }
}

#[tokio::test]
async fn progress_never_overtakes_events_and_reaches_the_revision_of_the_whole_store() {
    let (server, client) = start().await;
    server.put_each(0..5000, 1000);
    let (requests, mut replies) =
        open(&client, pb::WatchCreateRequest { range_end: "a".into(), ..all_keys(1) }).await;
    requests.send(progress()).unwrap();
    let mut seen = Vec::new();
    let mut response = replies.next().await.unwrap();
    while response.watch_id != -1 {
        seen.extend(revisions(&response));
        response = replies.next().await.unwrap();
    }
    assert_eq!((seen, response.header.unwrap().revision), ((2..=5001).collect(), 5001));

    put(&client, "outside the range", 1).await.unwrap();
    requests.send(progress()).unwrap();
    assert_eq!(replies.next().await.unwrap().header.unwrap().revision, 5002);
}

#[tokio::test]
async fn a_watch_from_a_member_that_was_further_ahead_is_not_sent_back_in_time() {
    let (server, client) = start().await;
    let (requests, mut replies) = open(&client, all_keys(10)).await;
    requests.send(progress()).unwrap();
    requests.send(create(all_keys(10))).unwrap();
    assert!(replies.next().await.unwrap().created);
    server.put_each(2..=9, 1);
    let response = replies.next().await.unwrap();
    assert_eq!((response.watch_id, response.header.unwrap().revision), (-1, 9));
}

#[tokio::test]
async fn an_idle_watch_that_asked_for_it_hears_of_progress() {
    let (_server, client) = start().await;
    let quiet = pb::WatchCreateRequest {
        key: "quiet".into(),
        progress_notify: true,
        watch_id: 7,
        ..Default::default()
    };
    let (_, mut replies) = open(&client, quiet).await;
    put(&client, "other", 1).await.unwrap();
    let mut response = replies.next().await.unwrap();
    while response.header.unwrap().revision < 2 {
        response = replies.next().await.unwrap();
    }
    assert_eq!((response.watch_id, response.events.len()), (7, 0));
}

#[tokio::test]
async fn hundreds_of_watches_with_previous_values_on_one_stream_lose_nothing() {
    const WATCHES: usize = 300;
    let (server, client) = start().await;
    server.put_each(std::iter::once("k"), 100);
    let request = pb::WatchCreateRequest { prev_kv: true, ..all_keys(3) };
    let (requests, mut replies) = open(&client, request.clone()).await;
    (1..WATCHES).for_each(|_| requests.send(create(request.clone())).unwrap());
    let mut next = [3; WATCHES];
    for _ in 0..20 {
        server.put_each(std::iter::repeat_n("k", 25), 100);
        tokio::task::yield_now().await;
    }
    while next != [503; WATCHES] {
        let response = replies.next().await.unwrap();
        let next = &mut next[response.watch_id as usize];
        for pb::Event { kv, prev_kv, .. } in response.events {
            assert_eq!(
                (prev_kv.unwrap().mod_revision + 1, kv.unwrap().mod_revision),
                (*next, *next)
            );
            *next += 1;
        }
    }
}

#[tokio::test]
async fn a_watcher_that_does_not_read_has_little_queued_and_is_told_what_it_missed() {
    let (server, client) = start().await;
    let (_, mut slow) = open(&Client::connect(server.address).await.unwrap(), all_keys(0)).await;
    let (_, mut prompt) = open(&client, all_keys(0)).await;
    for revision in 2..1002 {
        put(&client, "k", 100_000).await.unwrap();
        assert!(revisions(&prompt.next().await.unwrap()).eq([revision]));
    }
    server.apply_all([compact(1001)]);

    let (mut seen, mut response) = (Vec::new(), slow.next().await.unwrap());
    while !response.canceled {
        seen.extend(revisions(&response));
        response = slow.next().await.unwrap();
    }
    assert_eq!(response.compact_revision, 1001);
    assert!(seen.len() < 100 && seen.iter().copied().eq(2..2 + seen.len() as i64), "{seen:?}");
}

#[tokio::test]
async fn compaction_takes_nothing_from_a_watcher_that_keeps_up_or_starts_at_its_revision() {
    let (server, client) = start().await;
    let (_, mut replies) = open(&client, all_keys(0)).await;
    let put = Command::Put(put_request("k", 1)).encode();
    let delete =
        Command::DeleteRange(pb::DeleteRangeRequest { key: "k".into(), ..Default::default() });
    server.apply_all([put.clone(), put, delete.encode(), compact(4)]);
    assert!(revisions(&replies.next().await.unwrap()).eq(2..=4));

    let (_, mut late) =
        open(&client, pb::WatchCreateRequest { prev_kv: true, ..all_keys(4) }).await;
    let event = late.next().await.unwrap().events.remove(0);
    assert_eq!((event.r#type(), event.prev_kv.unwrap().mod_revision), (pb::EventType::Delete, 3));
}

#[tokio::test]
async fn one_revision_is_split_only_for_a_watch_that_allows_it() {
    let (server, client) = start().await;
    server.put_each(0..10, 600_000);
    let request = pb::WatchCreateRequest { prev_kv: true, ..all_keys(0) };
    let (_, mut whole) = open(&client, request.clone()).await;
    let (_, mut split) = open(&client, pb::WatchCreateRequest { fragment: true, ..request }).await;
    let delete =
        pb::DeleteRangeRequest { key: "\0".into(), range_end: "\0".into(), prev_kv: false };
    client.call::<()>("DeleteRange", delete).await.unwrap();

    assert_eq!(whole.next().await.unwrap().events.len(), 10);
    for is_more in [true, true, true, true, false] {
        let response = split.next().await.unwrap();
        assert_eq!((response.events.len(), response.fragment), (2, is_more));
    }
}

#[tokio::test]
async fn a_very_large_revision_arrives_whole_in_each_form() {
    const KEYS: usize = 60_000;
    let (server, client) = start().await;
    server.put_each(0..KEYS, 100);
    let delete =
        pb::DeleteRangeRequest { key: "\0".into(), range_end: "\0".into(), prev_kv: false };
    server.apply_all([Command::DeleteRange(delete).encode()]);
    server.put_each(std::iter::once("after"), 1);

    let request = pb::WatchCreateRequest { prev_kv: true, ..all_keys(KEYS as i64 + 2) };
    let (_, mut whole) = open(&client, request.clone()).await;
    let expected = whole.next().await.unwrap().events;
    assert_eq!((expected.len(), whole.next().await.unwrap().events.len()), (KEYS, 1));

    let (_, mut split) =
        open(&client, pb::WatchCreateRequest { fragment: true, ..request.clone() }).await;
    let mut joined = split.next().await.unwrap();
    while joined.fragment {
        let more = split.next().await.unwrap();
        joined.events.extend(more.events);
        joined.fragment = more.fragment;
    }
    assert!(joined.events == expected);

    let body = Full::new(serde_json::to_vec(&create(request)).unwrap().into());
    let post = http::Request::post("http://localhost/v3/watch").body(tonic::body::Body::new(body));
    let (mut json, mut text) =
        (client.sender.clone().send_request(post.unwrap()).await.unwrap(), Vec::new());
    while !text.ends_with(b"]}}\n") {
        text.extend(json.frame().await.unwrap().unwrap().into_data().unwrap());
    }
    let line = text.split(|byte| *byte == b'\n').nth(1).unwrap();
    let mut message: std::collections::BTreeMap<String, pb::WatchResponse> =
        serde_json::from_slice(line).unwrap();
    assert!(message.remove("result").unwrap().events == expected);
}

#[tokio::test]
async fn a_large_read_does_not_starve_a_watch_on_its_connection() {
    let (server, mut client) = start().await;
    server.put_each(0..600, 100_000);
    let (_, mut replies) = open(&client, all_keys(0)).await;
    let list = everything(false).encode_to_vec();
    let framed = [&[0, 0, 0, 0, list.len() as u8], &list[..]].concat();
    let request = http::Request::post("http://localhost/etcdserverpb.KV/Range")
        .header("content-type", "application/grpc")
        .body(tonic::body::Body::new(Full::new(framed.into())));
    let mut list = client.sender.send_request(request.unwrap()).await.unwrap().into_body();

    server.put_each(std::iter::once("k"), 1);
    let mut event = std::pin::pin!(replies.next());
    loop {
        tokio::select! {
            biased;
            event = &mut event => break assert_eq!(event.unwrap().events.len(), 1),
            frame = list.frame() => assert!(frame.unwrap().unwrap().is_data(), "the list came first"),
        }
    }
}

#[tokio::test]
async fn a_stream_ends_without_a_leader_if_it_requires_one_and_always_at_shutdown() {
    let (server, mut client) = start().await;
    let (_, mut patient) = open(&client, all_keys(0)).await;
    client.require_leader = true;
    let (_, mut strict) = open(&client, all_keys(0)).await;
    *server.outage.lock().unwrap() = Some(Unavailable::NotServing);
    assert_eq!(strict.next().await, etcd_error(Code::Unavailable, "no leader"));
    server.shutdown.cancel();
    assert_eq!(patient.next().await, etcd_error(Code::Unavailable, "server stopped"));
}
