//! Four properties of a store under loss: a single winner that is neither lost nor brought back, a
//! missing key, convergence after retries, and service down to the last quorum.

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use futures::future::try_join_all;
use quorate_admin::Fault;
use quorate_harness::client::{Client, Endpoint};
use quorate_harness::faults::{Faults, Signal};
use quorate_harness::plain::Plain;
use serde_json::json;

use crate::bed::Bed;
use crate::store::Store;
use crate::wait::until;

pub async fn multi_paxos_passes_the_validators(bed: &impl Bed) -> Result<()> {
    validate(bed, "MultiPaxos").await
}

pub async fn ring_broadcast_passes_the_validators(bed: &impl Bed) -> Result<()> {
    validate(bed, "RingBroadcast").await
}

pub async fn per_key_paxos_passes_the_validators(bed: &impl Bed) -> Result<()> {
    validate(bed, "PerKey").await
}

/// Ten members, each of which loses a tenth of its messages, with no repairs.
async fn validate(bed: &impl Bed, protocol: &str) -> Result<()> {
    let spec =
        json!({"protocol": protocol, "replicas": 10, "faultInjection": true, "paused": true});
    let (store, roll) = Store::found(bed, spec).await?;
    let mut clients = Vec::new();
    for name in roll.names() {
        store.inject(name, Fault::Loss(0.1)).await?;
        clients.push((name, Plain(store.endpoint(name)).connect().await?));
    }
    ensure!(agreed(&clients, "never").await?.is_none(), "a key that nobody wrote has a value");
    for key in ["a", "b", "c"] {
        race(&clients, key, 1).await?;
        clients[0].1.delete(key.into()).await?;
        ensure!(agreed(&clients, key).await?.is_none(), "{key} came back");
        race(&clients, key, 2).await?;
    }
    for round in 0..4 {
        race(&clients, "retried", round).await?;
    }
    clients[0].1.delete("a".into()).await?;
    let kept = agreed(&clients, "b").await?;

    fastrand::shuffle(&mut clients);
    clients.sort_by_key(|(name, _)| *name == roll.leader);
    while clients.len() > 5 {
        ensure!(agreed(&clients, "b").await? == kept && kept.is_some(), "b is lost");
        ensure!(agreed(&clients, "a").await?.is_none(), "a came back");
        race(&clients, "swept", clients.len()).await?;
        // A killed one would be started again.
        let (victim, _) = clients.pop().context("there are more than five")?;
        store.faults.signal(&[victim], Signal::SIGSTOP).await?;
    }
    let answer = clients[0].1.get("b".into()).await;
    ensure!(answer.is_err(), "half of the members answered {answer:?}");
    let stopped = roll.names().into_iter().filter(|name| clients.iter().all(|it| it.0 != *name));
    store.faults.signal(&Vec::from_iter(stopped), Signal::SIGCONT).await?;
    store.has_destroyed_nothing().await
}

/// Every member is given a value of its own at once, and all must end with one of those.
async fn race(clients: &[(&str, Client)], key: &'static str, round: usize) -> Result<()> {
    let value = |name: &str| Bytes::from(format!("{name}/{round}"));
    let put = async |(name, client): &(&str, Client)| {
        until("a write", async || Ok(client.clone().put(key.into(), value(name)).await?)).await
    };
    try_join_all(clients.iter().map(put)).await?;
    let winner = agreed(clients, key).await?.with_context(|| format!("{key} is lost"))?;
    ensure!(clients.iter().any(|(name, _)| value(name) == winner), "{key} holds {winner:?}");
    Ok(())
}

async fn agreed(clients: &[(&str, Client)], key: &'static str) -> Result<Option<Bytes>> {
    let get = async |(_, client): &(&str, Client)| {
        until("a read", async || Ok(client.clone().get(key.into()).await?)).await
    };
    let mut found = try_join_all(clients.iter().map(get)).await?;
    found.dedup();
    ensure!(found.len() == 1, "members disagree about {key}: {found:?}");
    Ok(found.remove(0).map(|entry| entry.value))
}
