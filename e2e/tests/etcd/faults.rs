//! What has gone wrong for etcd's users when members fail or leaders change.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use quorate_admin::Fault;
use quorate_e2e::bed::{Bed, LocalBed};
use quorate_e2e::store::{Roll, Store};
use quorate_e2e::wait::{PATIENCE, until};
use quorate_harness::faults::{Faults, Signal};
use quorate_services::kv::pb;
use quorate_services::kv::pb::watch_request::RequestUnion;
use serde_json::json;
use tokio::time::sleep;

use crate::grpc_client::{Client, Replies};

struct Trio<'a> {
    store: Store<'a, LocalBed>,
    roll: Roll,
    clients: BTreeMap<String, Client>,
}

/// The manager is paused, so that it does not restart a member that a test has frozen.
async fn with_trio(test: impl AsyncFnOnce(&Trio) -> Result<()>) -> Result<()> {
    let scenario = async |bed: &LocalBed| {
        let spec = json!({"clientSecurity": "Plaintext", "paused": true, "faultInjection": true, "tokenRetention": "3s"});
        let (store, roll) = Store::found(bed, spec).await?;
        let mut clients = BTreeMap::new();
        for (name, address) in store.addresses().await? {
            clients.insert(name, Client::connect(address).await?);
        }
        test(&Trio { store, roll, clients }).await
    };
    LocalBed::open().await?.run(scenario).await
}

pub async fn call<Out: prost::Message + Default + 'static>(
    client: &Client,
    method: &str,
    request: impl prost::Message + 'static,
) -> Result<Out> {
    client.call(method, request).await.map_err(|error| anyhow!("{method}: {error:?}"))
}

fn key(name: &'static str) -> pb::RangeRequest {
    pb::RangeRequest { key: name.into(), ..Default::default() }
}

pub async fn hold(client: &Client, ttl: i64) -> Result<()> {
    call::<()>(client, "Lease/LeaseGrant", pb::LeaseGrantRequest { ttl, id: 1 }).await?;
    call(client, "Put", pb::PutRequest { key: "held".into(), lease: 1, ..Default::default() }).await
}

pub async fn is_held(client: &Client) -> Result<bool> {
    Ok(call::<pb::RangeResponse>(client, "Range", key("held")).await?.count == 1)
}

#[tokio::test]
async fn a_lease_runs_out_however_often_the_leader_changes_and_not_early() -> Result<()> {
    with_trio(async |Trio { roll, clients, .. }| {
        let client = &clients[&roll.leader];
        let (granted, mut moves) = (Instant::now(), 0);
        hold(client, 4).await?;
        for seat in roll.seats.values().cycle() {
            let target_id = seat.incarnation.0;
            call::<()>(client, "Maintenance/MoveLeader", pb::MoveLeaderRequest { target_id })
                .await?;
            moves += 1;
            sleep(Duration::from_secs(1)).await;
            if !is_held(client).await? {
                break;
            }
            ensure!(granted.elapsed() < PATIENCE, "it lives on after {moves} leaders");
        }
        ensure!(granted.elapsed() >= Duration::from_secs(4), "it expired early");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_leader_that_wakes_up_revokes_no_lease_that_was_renewed_meanwhile() -> Result<()> {
    const SECONDS: u64 = 4;
    with_trio(async |Trio { store, roll, clients }| {
        let client = &clients[roll.followers()[0]];
        hold(client, SECONDS as i64).await?;
        for (signal, seconds) in [(Signal::SIGSTOP, SECONDS + 1), (Signal::SIGCONT, 1)] {
            store.faults.signal(&[&roll.leader], signal).await?;
            for _ in 0..4 * seconds {
                let renewed: pb::LeaseResponse =
                    call(client, "Lease/LeaseKeepAlive", pb::LeaseId { id: 1 }).await?;
                ensure!(renewed.ttl > 0, "the lease is gone after {signal}");
                sleep(Duration::from_millis(250)).await;
            }
        }
        until("the old leader to serve", async || is_held(&clients[&roll.leader]).await).await?;
        until("the abandoned lease to expire", async || {
            ensure!(!is_held(client).await?, "it is held");
            Ok(())
        })
        .await
    })
    .await
}

#[tokio::test]
async fn a_leader_that_is_cut_off_ends_the_streams_that_require_one() -> Result<()> {
    with_trio(async |Trio { store, roll, clients }| {
        let mut client = clients[&roll.leader].clone();
        client.require_leader = true;
        let create = RequestUnion::CreateRequest(pb::WatchCreateRequest {
            key: "k".into(),
            ..Default::default()
        });
        let watch =
            client.duplex("Watch/Watch", pb::WatchRequest { request_union: Some(create) }).await;
        let (_requests, mut replies): (_, Replies<pb::WatchResponse>) =
            watch.ok().context("no watch")?;
        ensure!(replies.next().await.is_ok_and(|reply| reply.created), "it was refused");
        for follower in roll.followers() {
            store.inject(&roll.leader, Fault::Cut(follower.into())).await?;
        }
        let end = replies.next().await;
        ensure!(end.as_ref().is_err_and(|(_, text)| text == "etcdserver: no leader"), "{end:?}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_transaction_that_fails_on_a_read_fails_on_every_member() -> Result<()> {
    with_trio(async |Trio { roll, clients, .. }| {
        let client = &clients[roll.followers()[0]];
        let put = pb::PutRequest { key: "k".into(), ..Default::default() };
        for _ in 0..2 {
            call::<()>(client, "Put", put.clone()).await?;
        }
        call::<()>(client, "Compact", pb::CompactionRequest { revision: 3, physical: false })
            .await?;
        let success = vec![put.into(), pb::RangeRequest { revision: 2, ..key("k") }.into()];
        let refused =
            call::<()>(client, "Txn", pb::TxnRequest { success, ..Default::default() }).await;
        ensure!(format!("{refused:?}").contains("compacted"), "{refused:?}");
        let mut hashes = Vec::new();
        for client in clients.values() {
            let reply: pb::HashResponse = call(client, "Maintenance/HashKV", ()).await?;
            hashes.push((reply.hash_revision, reply.hash));
        }
        ensure!(hashes == [(3, hashes[0].1); 3], "{hashes:?}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_token_works_on_every_member_for_as_long_as_it_is_used() -> Result<()> {
    with_trio(async |Trio { roll, clients, .. }| {
        let (first, root) = (&clients[&roll.leader], || "root".to_owned());
        call::<()>(
            first,
            "Auth/UserAdd",
            pb::UserAddRequest { name: root(), password: root(), ..Default::default() },
        )
        .await?;
        call::<()>(
            first,
            "Auth/UserGrantRole",
            pb::UserGrantRoleRequest { user: root(), role: root() },
        )
        .await?;
        call::<()>(first, "Auth/AuthEnable", ()).await?;
        let login = pb::AuthenticateRequest { name: root(), password: root() };
        let token =
            Some(call::<pb::AuthenticateResponse>(first, "Auth/Authenticate", login).await?.token);
        let read = async |client: &Client| {
            let client = Client { token: token.clone(), ..client.clone() };
            call::<()>(&client, "Range", pb::RangeRequest { serializable: true, ..key("k") }).await
        };
        for client in clients.values().cycle().take(24) {
            read(client).await?;
            sleep(Duration::from_millis(250)).await;
        }
        // Each look prolongs it, so each rest is longer than the last.
        for rest in [5, 15, 45] {
            sleep(Duration::from_secs(rest)).await;
            if format!("{:?}", read(first).await).contains("invalid auth token") {
                return Ok(());
            }
        }
        Err(anyhow!("an idle token never expires"))
    })
    .await
}
