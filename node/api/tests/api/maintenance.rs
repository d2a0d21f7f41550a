//! A store that is full, large, or being copied.

use bytes::{Buf, Bytes};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use quorate_api::Consistency;
use quorate_services::StateMachine;
use quorate_services::kv::{Store, pb};
use ring::digest::{SHA256, digest};

use crate::grpc::{everything, put, start};
use crate::grpc_client::{Client, Replies};

#[tokio::test]
async fn a_full_store_shows_an_alarm_that_deleting_alone_clears() {
    let (server, client) = start().await;
    let alarms = async || {
        let list =
            client.call::<pb::AlarmResponse>("Maintenance/Alarm", pb::AlarmRequest::default());
        Vec::from_iter(list.await.unwrap().alarms.iter().map(pb::AlarmMember::alarm))
    };
    let mut keys = 0..;
    while put(&client, &keys.next().unwrap().to_string(), 500_000).await.is_ok() {}
    assert_eq!(alarms().await, [pb::AlarmType::Nospace]);
    assert_eq!(server.json("GET /health").await["reason"], "ALARM NOSPACE");
    assert_eq!(server.status("GET /health?exclude=NOSPACE").await, 200);

    let some = pb::DeleteRangeRequest { key: "1".into(), range_end: "2".into(), prev_kv: false };
    client.call::<()>("DeleteRange", some).await.unwrap();
    put(&client, "again", 500_000).await.unwrap();
    assert_eq!((alarms().await, server.status("GET /health").await), (vec![], 200));
}

#[tokio::test]
async fn defragmenting_asks_nothing_of_the_log() {
    let (server, client) = start().await;
    client.call::<()>("Maintenance/Defragment", ()).await.unwrap();
    assert_eq!(*server.calls.borrow(), [Some(Consistency::Local)]);
}

#[tokio::test]
async fn parallel_lists_take_turns_instead_of_all_being_held_in_memory() {
    const LISTS: usize = 30;
    const KEYS: usize = 100_000;
    let (server, client) = start().await;
    server.put_each(0..KEYS, 100);
    let list = async || -> Replies<pb::RangeResponse> {
        let client = Client::connect(server.address).await.unwrap();
        client.download("Range", everything(false)).await.unwrap()
    };
    let mut lists: FuturesUnordered<_> = (0..LISTS).map(|_| list()).collect();
    let (mut begun, mut calls) = (Vec::new(), server.calls.subscribe());
    loop {
        tokio::select! {
            Some(unread) = lists.next() => begun.push(unread),
            _ = calls.wait_for(|calls| calls.len() >= LISTS) => break,
        }
    }
    put(&client, "0", 1).await.unwrap();
    let rest = futures::stream::iter(begun).chain(lists);
    let lengths = rest.then(async |mut list| list.next().await.unwrap().kvs.len());
    assert_eq!(lengths.collect::<Vec<_>>().await, [KEYS; LISTS]);
    let put_off = server.calls.borrow().len() - LISTS - 1;
    assert!(put_off >= LISTS / 2, "only {put_off} were put off");
}

#[tokio::test]
async fn a_snapshot_is_the_whole_store_in_the_documented_form() {
    let (server, client) = start().await;
    server.put_each(0..30, 100_000);
    client.call::<()>("Lease/LeaseGrant", pb::LeaseGrantRequest { ttl: 9, id: 1 }).await.unwrap();
    let mut blobs: Replies<pb::SnapshotResponse> =
        client.download("Maintenance/Snapshot", ()).await.unwrap();
    let (mut file, mut sizes) = (Vec::new(), Vec::new());
    while let Ok(response) = blobs.next().await {
        file.extend(response.blob);
        sizes.push(file.len() + response.remaining_bytes as usize);
    }
    assert!(file.len() % 512 == 32 && sizes.iter().all(|size| *size == file.len()));
    let (body, hash) = file.split_at(file.len() - 32);
    assert_eq!(digest(&SHA256, body).as_ref(), hash);

    let mut rest = Bytes::copy_from_slice(body.strip_prefix(b"quorate-kv\n").unwrap());
    let chunks = std::iter::from_fn(|| {
        let length = rest.get_u32_le() as usize;
        (length > 0).then(|| rest.split_to(length).to_vec())
    });
    assert_eq!(Store::restore(chunks).unwrap().digest(), server.store.lock().unwrap().digest());
}
