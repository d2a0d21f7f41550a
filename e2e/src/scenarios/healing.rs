//! Faults that the store must mend by itself.

use anyhow::{Context, Result, ensure};
use quorate_admin::Fault;
use quorate_harness::faults::Faults;
use quorate_harness::workload::Mix;
use serde_json::json;

use crate::bed::Bed;
use crate::mishap::Mishap;
use crate::store::{Fate, Roll, Store};
use crate::wait::until;

fn leader(roll: &Roll) -> &str {
    &roll.leader
}

fn follower(roll: &Roll) -> &str {
    roll.followers()[0]
}

async fn survive(bed: &impl Bed, mishap: Mishap, victim: fn(&Roll) -> &str) -> Result<()> {
    let spec =
        if mishap.needs_fault_injection() { json!({"faultInjection": true}) } else { json!({}) };
    let (store, roll) = Store::found(bed, spec).await?;
    let workload = store.workload(mishap.mix()).await?;
    let repaired = mishap.befall(&store, &roll, victim(&roll)).await?;
    workload.finish().await?;
    store.expect(&repaired, &[]).await.map(drop)
}

pub async fn a_terminated_leader_is_restarted(bed: &impl Bed) -> Result<()> {
    survive(bed, Mishap::Terminated, leader).await
}

pub async fn a_killed_leader_is_restarted(bed: &impl Bed) -> Result<()> {
    survive(bed, Mishap::Killed, leader).await
}

pub async fn a_frozen_leader_is_restarted(bed: &impl Bed) -> Result<()> {
    survive(bed, Mishap::Frozen, leader).await
}

pub async fn a_member_that_lost_its_volume_is_rebuilt(bed: &impl Bed) -> Result<()> {
    survive(bed, Mishap::LostVolume, leader).await
}

pub async fn a_log_damaged_while_in_use_is_rebuilt(bed: &impl Bed) -> Result<()> {
    survive(bed, Mishap::DamagedLog, follower).await
}

pub async fn a_log_found_damaged_at_start_is_rebuilt(bed: &impl Bed) -> Result<()> {
    survive(bed, Mishap::DamagedLogAndKilled, leader).await
}

pub async fn a_corrupted_leader_is_rebuilt(bed: &impl Bed) -> Result<()> {
    survive(bed, Mishap::Corrupted, leader).await
}

pub async fn a_diverged_member_is_rebuilt(bed: &impl Bed) -> Result<()> {
    survive(bed, Mishap::Diverged, follower).await?;
    for member in ["kv-store-0", "kv-store-1", "kv-store-2"] {
        let Ok(evidence) = bed.evidence(member).await else { continue };
        let differences = evidence["differences"].to_string();
        anyhow::ensure!(
            differences.contains("key \\\"quorate-harness/"),
            "no key is named: {differences}"
        );
        anyhow::ensure!(evidence["reports"][2]["phase"]["digests"].is_array(), "{evidence}");
        return Ok(());
    }
    anyhow::bail!("no evidence was kept")
}

pub async fn a_ring_broadcast_store_heals_alike(bed: &impl Bed) -> Result<()> {
    let (store, mut roll) = Store::found(bed, json!({"protocol": "RingBroadcast"})).await?;
    let workload = store.workload(Mix::ReadsAndWrites).await?;
    for mishap in [Mishap::Killed, Mishap::LostVolume] {
        roll = mishap.befall(&store, &roll, leader(&roll)).await?;
    }
    workload.finish().await?;
    Ok(())
}

pub async fn all_members_killed_at_once_come_back(bed: &impl Bed) -> Result<()> {
    kill_all(bed, 3).await
}

pub async fn one_member_survives_a_kill(bed: &impl Bed) -> Result<()> {
    kill_all(bed, 1).await
}

async fn kill_all(bed: &impl Bed, replicas: usize) -> Result<()> {
    let (store, roll) = Store::found(bed, json!({"replicas": replicas})).await?;
    ensure!(roll.seats.len() == replicas, "{roll:?}");
    let workload = store.workload(Mix::ReadsAndWrites).await?;
    store.kill(&roll, &roll.names()).await?;
    workload.finish().await?;
    store.has_destroyed_nothing().await
}

pub async fn five_members_survive_two_faults_at_once(bed: &impl Bed) -> Result<()> {
    let (store, roll) = Store::found(bed, json!({"replicas": 5})).await?;
    ensure!(roll.seats.len() == 5, "{roll:?}");
    let workload = store.workload(Mix::ReadsAndWrites).await?;
    let victims = [leader(&roll), follower(&roll)];
    store.faults.lose_volumes(&victims).await?;
    workload.await_progress(|name| !victims.contains(&name)).await?;
    store.expect(&roll, &victims.map(|name| (name, Fate::Rebuilt))).await?;
    workload.finish().await?;
    Ok(())
}

pub async fn a_rebuild_outlives_its_manager(bed: &impl Bed) -> Result<()> {
    let (store, roll) = Store::found(bed, json!({"faultInjection": true})).await?;
    let workload = store.workload(Mix::ReadsAndWrites).await?;
    let (victim, others) = (follower(&roll), [leader(&roll), roll.followers()[1]]);
    // Cut off from every donor, the newcomer stays in the middle of its rebuild.
    for other in others {
        store.inject(other, Fault::Cut(victim.into())).await?;
    }
    store.faults.lose_volumes(&[victim]).await?;
    let learner = until("the newcomer to be admitted", async || {
        let report = store.target.report(leader(&roll)).await?;
        let member = report.replica().and_then(|state| state.membership.named(victim));
        Ok(member.filter(|member| !member.voter).context("it is no learner")?.incarnation)
    })
    .await?;
    workload.await_progress(|name| name != victim).await?;
    ensure!(!bed.events().await?.contains("MemberPromoted"), "the rebuild is already over");

    bed.crash_manager().await?;
    for other in others {
        until("the cut to be mended", async || store.inject(other, Fault::Clear).await).await?;
    }
    store.expect_event("MemberPromoted", victim).await?;
    let after = store.ready().await?;
    ensure!(after.seats[victim].incarnation == learner, "the rebuild began again: {after:?}");
    for other in others {
        ensure!(
            after.seats[other].incarnation == roll.seats[other].incarnation,
            "{other} was rebuilt"
        );
    }
    workload.finish().await?;
    Ok(())
}
