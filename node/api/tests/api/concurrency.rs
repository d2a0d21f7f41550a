//! Locks and elections.

use quorate_services::kv::pb;
use tokio::task::JoinHandle;
use tonic::Code;

use crate::grpc::start;
use crate::grpc_client::{Client, Replies};
use crate::watch::{Watch, all_keys, open};

type Locking = JoinHandle<Result<pb::LockResponse, (Code, String)>>;

/// Returns once the lease's key is in the queue.
async fn queue(client: &Client, (_, changes): &mut Watch, lease: i64) -> Locking {
    client
        .call::<()>("Lease/LeaseGrant", pb::LeaseGrantRequest { ttl: 60, id: lease })
        .await
        .unwrap();
    let (client, request) = (client.clone(), pb::LockRequest { name: "l".into(), lease });
    let locking = tokio::spawn(async move { client.call("Lock/Lock", request).await });
    changes.next().await.unwrap();
    locking
}

async fn revoke(client: &Client, id: i64) {
    client.call::<()>("Lease/LeaseRevoke", pb::LeaseId { id }).await.unwrap();
}

#[tokio::test]
async fn a_lock_goes_in_turn_to_each_waiter_that_still_has_its_lease_and_still_waits() {
    let (_server, client) = start().await;
    let mut changes = open(&client, all_keys(0)).await;
    let holder = queue(&client, &mut changes, 1).await.await.unwrap().unwrap();
    let expiring = queue(&client, &mut changes, 2).await;
    let impatient = queue(&client, &mut changes, 3).await;
    let next = queue(&client, &mut changes, 26).await;

    impatient.abort();
    let left = changes.1.next().await.unwrap().events.remove(0);
    assert_eq!((left.r#type(), left.kv.unwrap().key), (pb::EventType::Delete, "l/3".into()));
    revoke(&client, 2).await;
    assert_eq!(expiring.await.unwrap(), Err((Code::Unknown, "mutex: session is expired".into())));
    assert!(!next.is_finished());
    client.call::<()>("Lock/Unlock", pb::UnlockRequest { key: holder.key }).await.unwrap();
    assert_eq!(next.await.unwrap().unwrap().key, "l/1a");
}

#[tokio::test]
async fn a_waiter_whose_lease_ends_with_the_holders_does_not_get_the_lock() {
    let (server, client) = start().await;
    let mut changes = open(&client, all_keys(0)).await;
    queue(&client, &mut changes, 1).await.await.unwrap().unwrap();
    let waiter = queue(&client, &mut changes, 2).await;
    server.apply_all(
        [1, 2].map(|id| quorate_services::kv::Command::LeaseRevoke(pb::LeaseId { id }).encode()),
    );
    assert!(waiter.await.unwrap().is_err());
}

#[tokio::test]
async fn a_call_that_is_given_up_while_it_joins_leaves_no_key() {
    let (server, client) = start().await;
    client.call::<()>("Lease/LeaseGrant", pb::LeaseGrantRequest { ttl: 60, id: 1 }).await.unwrap();
    let (_, mut changes) = open(&client, all_keys(0)).await;
    server.held.send_replace(true);
    let mut calls = server.calls.subscribe();
    tokio::select! {
        _ = client.call::<()>("Lock/Lock", pb::LockRequest { name: "l".into(), lease: 1 }) => unreachable!("it is held"),
        _ = calls.wait_for(|calls| calls.len() == 2) => {}
    }
    // Its answer comes after the server has seen the cancellation.
    client.call::<()>("Nothing", ()).await.unwrap_err();
    server.held.send_replace(false);
    while changes.next().await.unwrap().events.pop().unwrap().r#type() != pb::EventType::Delete {}
}

#[tokio::test]
async fn the_winner_is_the_last_to_write_its_key_so_a_stale_call_cannot_delete_it() {
    let (_server, client) = start().await;
    let mut changes = open(&client, all_keys(0)).await;
    queue(&client, &mut changes, 1).await.await.unwrap().unwrap();
    let retry = queue(&client, &mut changes, 2).await;
    let stale_join = pb::PutRequest { key: "l/2".into(), lease: 2, ..Default::default() };
    let stale: pb::PutResponse = client.call("Put", stale_join).await.unwrap();
    revoke(&client, 1).await;
    let own = pb::RangeRequest { key: retry.await.unwrap().unwrap().key, ..Default::default() };
    let own: pb::RangeResponse = client.call("Range", own).await.unwrap();
    assert!(own.kvs[0].mod_revision > stale.header.unwrap().revision);
}

#[tokio::test]
async fn an_observer_follows_each_leader_and_its_proclamations() {
    let (_server, client) = start().await;
    let mut observer: Replies<pb::LeaderResponse> =
        client.download("Election/Observe", pb::LeaderRequest { name: "e".into() }).await.unwrap();
    let mut observed = async || observer.next().await.unwrap().kv.unwrap().value;
    let campaign = async |value: &'static str| {
        let request = pb::CampaignRequest { name: "e".into(), lease: 0, value: value.into() };
        client.call::<pb::CampaignResponse>("Election/Campaign", request).await.unwrap().leader
    };
    let leader = campaign("first").await;
    assert_eq!(observed().await, "first");
    let proclaim = pb::ProclaimRequest { leader: leader.clone(), value: "news".into() };
    client.call::<()>("Election/Proclaim", proclaim.clone()).await.unwrap();
    assert_eq!(observed().await, "news");

    let resign = client.call::<()>("Election/Resign", pb::ResignRequest { leader });
    tokio::join!(campaign("second"), resign).1.unwrap();
    assert_eq!(observed().await, "second");
    let late = client.call::<()>("Election/Proclaim", proclaim).await;
    assert_eq!(late, Err((Code::Unknown, "election: not leader".into())));
}
