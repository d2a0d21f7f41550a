//! Faults about which the manager must do nothing but tell.

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use quorate_admin::Phase;
use quorate_crds::{Condition, Status};
use quorate_harness::client::Endpoint;
use quorate_harness::faults::{Faults, Signal};
use quorate_harness::workload::{Consistency, Mix};
use serde_json::json;
use tokio::time::timeout;

use crate::bed::Bed;
use crate::store::{Fate, Store};
use crate::wait::{PATIENCE, stays, until};

/// Logs only grow, so the first batch of each stands for the whole.
const FINGERPRINT: &str =
    "cksum identity; for log in log-*; do head -c 4160 $log | tail -c 64 | cksum; done";

pub async fn two_lost_volumes_are_a_lost_quorum(bed: &impl Bed) -> Result<()> {
    let (store, roll) = Store::found(bed, json!({})).await?;
    let earlier = store.workload(Mix::ReadsAndWrites).await?.finish().await?;
    let survivor = roll.leader.as_str();
    let files = store.faults.in_volume(survivor, FINGERPRINT).await?;

    lose_quorum(&store, &roll.followers()).await?;

    ensure!(store.faults.in_volume(survivor, FINGERPRINT).await? == files, "its files changed");
    ensure!(store.faults.process(survivor).await? == roll.seats[survivor].process, "it restarted");
    let report = store.target.report(survivor).await?;
    let membership = &report.replica().context("the survivor has no state")?.membership;
    let are_voters = roll.seats.values().all(|seat| membership.is_voter(seat.incarnation));
    ensure!(are_voters, "the membership changed: {membership:?}");
    Ok(earlier.ledger.verify(&store.endpoint(survivor), Consistency::Local).await?)
}

pub async fn three_lost_volumes_found_nothing(bed: &impl Bed) -> Result<()> {
    let (store, roll) = Store::found(bed, json!({})).await?;
    lose_quorum(&store, &roll.names()).await
}

async fn lose_quorum<B: Bed>(store: &Store<'_, B>, victims: &[&str]) -> Result<()> {
    let workload = store.workload(Mix::ReadsAndWrites).await?;
    store.faults.lose_volumes(victims).await?;
    let is_lost = async || {
        let status = store.has_condition(Status::AVAILABLE, false, "QuorumLost").await?;
        ensure!(!status.holds(Status::READY), "it is Ready");
        are_blank(store, victims).await
    };
    until("the lost quorum to be reported", &is_lost).await?;
    let successes = workload.successes();
    stays("nothing is founded", &is_lost).await?;
    ensure!(workload.successes() == successes, "a request succeeded without a quorum");
    workload.abandon().await?;
    store.has_destroyed_nothing().await
}

async fn are_blank<B: Bed>(store: &Store<'_, B>, members: &[&str]) -> Result<()> {
    for member in members {
        let phase = store.target.report(member).await?.phase;
        ensure!(matches!(phase, Phase::Blank { .. }), "{member} is {phase:?}");
    }
    Ok(())
}

pub async fn a_paused_manager_repairs_nothing(bed: &impl Bed) -> Result<()> {
    let (store, roll) = Store::found(bed, json!({"paused": true})).await?;
    let workload = store.workload(Mix::ReadsAndWrites).await?;
    let victim = roll.followers()[0];
    store.faults.lose_volumes(&[victim]).await?;
    let is_only_reported = async || {
        let status = store.has_condition(Status::READY, false, "Paused").await?;
        let says_why = |ready: &Condition| ready.message.contains("lost its volume");
        ensure!(status.condition(Status::READY).is_some_and(says_why), "{status:?}");
        are_blank(&store, &[victim]).await
    };
    until("the lost volume to be reported", &is_only_reported).await?;
    stays("nothing is repaired", &is_only_reported).await?;
    store.has_destroyed_nothing().await?;

    bed.apply(json!({"paused": false})).await?;
    store.expect(&roll, &[(victim, Fate::Rebuilt)]).await?;
    workload.finish().await?;
    Ok(())
}

/// The old leader wakes up to requests that were sent after the others had moved on.
pub async fn a_thawed_leader_serves_nothing_stale(bed: &impl Bed) -> Result<()> {
    let (store, roll) = Store::found(bed, json!({"paused": true})).await?;
    let workload = store.workload(Mix::ReadsAndWrites).await?;
    let key = Bytes::from_static(b"epoch");
    let mut old = store.endpoint(&roll.leader).connect().await?;
    old.put(key.clone(), "before".into()).await?;

    store.faults.signal(&[&roll.leader], Signal::SIGSTOP).await?;
    workload.await_progress(|name| name != roll.leader).await?;
    store.endpoint(roll.followers()[0]).connect().await?.put(key.clone(), "after".into()).await?;
    let leader = [roll.leader.as_str()];
    let thaw = store.faults.signal(&leader, Signal::SIGCONT);
    let (read, thawed) = tokio::join!(timeout(PATIENCE, old.get(key)), thaw);
    thawed?;
    // A refusal is a fair answer from a member that has just lost its lead.
    if let Ok(found) = read? {
        ensure!(found.as_ref().is_some_and(|it| it.value == "after"), "it read {found:?}");
    }
    workload.finish().await?;
    store.expect(&roll, &[]).await.map(drop)
}
