//! Leases and watches across the gateways of a `BftCluster`, while a replica lies.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use quorate_e2e::bed::LocalBed;
use quorate_e2e::bft::GATEWAYS;
use quorate_e2e::store::{Roll, Store};
use quorate_e2e::subject::Subject;
use quorate_e2e::wait::until;
use quorate_harness::faults::{Faults, Signal};
use quorate_services::kv::pb;
use quorate_services::kv::pb::watch_request::RequestUnion;
use serde_json::json;
use tokio::time::sleep;

use crate::faults::{call, hold, is_held};
use crate::grpc_client::{Client, Replies};

const LEASE: Duration = Duration::from_secs(4);

async fn with_gateways(
    test: impl AsyncFnOnce(&Store<'_, LocalBed>, [Client; 2]) -> Result<()>,
) -> Result<()> {
    let scenario = async |cluster: &Store<'_, LocalBed>, _: &Roll| {
        let addresses = cluster.addresses().await?;
        let [first, second] = GATEWAYS.map(|name| Client::connect(addresses[name]));
        test(cluster, [first.await?, second.await?]).await
    };
    Subject::BftWithLiar.run(json!({"clientSecurity": "Plaintext"}), scenario).await
}

async fn expires_but_not_early(client: &Client, renewed: Instant) -> Result<()> {
    until("the lease to expire", async || {
        ensure!(!is_held(client).await?, "it is held");
        Ok(())
    })
    .await?;
    ensure!(renewed.elapsed() >= LEASE, "it expired early");
    Ok(())
}

#[tokio::test]
async fn a_lease_lasts_while_it_is_renewed_and_then_runs_out() -> Result<()> {
    with_gateways(async |_, [first, second]| {
        let (granted, mut renewed) = (Instant::now(), Instant::now());
        hold(&first, LEASE.as_secs() as i64).await?;
        while granted.elapsed() < LEASE + LEASE / 2 {
            sleep(Duration::from_millis(250)).await;
            renewed = Instant::now();
            let reply: pb::LeaseResponse =
                call(&second, "Lease/LeaseKeepAlive", pb::LeaseId { id: 1 }).await?;
            ensure!(reply.ttl > 0, "the lease is gone");
        }
        expires_but_not_early(&first, renewed).await
    })
    .await
}

/// Gateways keep the time, so neither one's death may stop the clock or move it on.
#[tokio::test]
async fn a_lease_runs_out_when_its_gateway_is_dead_and_not_early() -> Result<()> {
    for (victim, survivor) in [(0, 1), (1, 0)] {
        with_gateways(async |cluster, clients| {
            let granted = Instant::now();
            hold(&clients[victim], LEASE.as_secs() as i64).await?;
            // Stopped, so that it is not started again before the lease's end.
            cluster.faults.signal(&[GATEWAYS[victim]], Signal::SIGSTOP).await?;
            expires_but_not_early(&clients[survivor], granted).await?;

            let granted = Instant::now();
            hold(&clients[survivor], LEASE.as_secs() as i64).await?;
            cluster.faults.signal(&[GATEWAYS[victim]], Signal::SIGKILL).await?;
            let address = cluster.addresses().await?[GATEWAYS[victim]];
            let successor = until("the gateway to serve again", async || {
                let client = Client::connect(address).await?;
                is_held(&client).await.map(|_| client)
            })
            .await?;
            expires_but_not_early(&successor, granted).await
        })
        .await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_watch_on_one_gateway_sees_every_write_through_the_other() -> Result<()> {
    with_gateways(async |_, [watcher, writer]| {
        let create = pb::WatchCreateRequest { key: "k".into(), ..Default::default() };
        let create = pb::WatchRequest { request_union: Some(RequestUnion::CreateRequest(create)) };
        let failed = |error| anyhow!("the watch failed: {error:?}");
        let (_requests, mut replies): (_, Replies<pb::WatchResponse>) =
            watcher.duplex("Watch/Watch", create).await.map_err(failed)?;
        ensure!(replies.next().await.map_err(failed)?.created, "it was refused");

        let (mut written, mut seen) = (Vec::new(), Vec::new());
        for value in (0..200).map(|n| bytes::Bytes::from(n.to_string())) {
            let put =
                pb::PutRequest { key: "k".into(), value: value.clone(), ..Default::default() };
            let reply: pb::PutResponse = call(&writer, "Put", put).await?;
            written.push((reply.header.unwrap_or_default().revision, value));
        }
        while seen.len() < written.len() {
            let events = replies.next().await.map_err(failed)?.events.into_iter();
            seen.extend(events.filter_map(|it| it.kv).map(|it| (it.mod_revision, it.value)));
        }
        ensure!(seen == written, "it saw {seen:?}");
        Ok(())
    })
    .await
}
