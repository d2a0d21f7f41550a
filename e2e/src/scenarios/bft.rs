//! A `BftCluster` under replicas that crash and lie.

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use quorate_admin::Fault;
use quorate_crds::{MemberState, Status};
use quorate_harness::client::Endpoint;
use quorate_harness::workload::{Consistency, Mix};
use serde_json::json;

use super::admission::expect_refusals;
use crate::bed::{Bed, NAME};
use crate::bft::{self, GATEWAYS, KIND};
use crate::mishap::Mishap;
use crate::store::{Fate, Roll, Store};
use crate::wait::until;

/// One cluster takes all three, since founding it is most of the time on Kubernetes.
pub async fn a_bft_cluster_outlives_a_liar_a_killed_primary_and_an_equivocator(
    bed: &impl Bed,
) -> Result<()> {
    // Paused, so that the liar lasts until its accusations have been seen.
    let (cluster, roll) = bft::found(bed, json!({"paused": true})).await?;
    let workload = cluster.workload(Mix::ReadsAndWrites).await?;
    let liar = roll.followers()[0];
    Mishap::Lying.strike(&cluster, liar).await?;
    expect_blamed_alone(&cluster, liar).await?;
    workload.await_progress(|_| true).await?;
    bed.apply_as(KIND, json!({"faultInjection": true})).await?;
    let mut roll = Mishap::Lying.expect_repair(&cluster, &roll, liar).await?;

    for mishap in [Mishap::Killed, Mishap::Equivocating] {
        workload.await_progress(|_| true).await?;
        roll = mishap.befall(&cluster, &roll, &roll.leader).await?;
    }
    workload.finish().await?;
    cluster.expect(&roll, &[]).await.map(drop)
}

async fn expect_blamed_alone(cluster: &Store<'_, impl Bed>, liar: &str) -> Result<()> {
    bft::expect_caught(cluster, GATEWAYS[0], liar).await?;
    until("the liar to accuse others, and be blamed itself", async || {
        let report = cluster.target.report(liar).await?;
        let claims = report.replica().context("it does not run")?;
        let accuses = !claims.silent.is_empty() && !claims.witness.equivocations.is_empty();
        ensure!(accuses, "it accuses nobody");
        let status = cluster.has_condition(Status::READY, false, "Paused").await?;
        let unwell = status.members.iter().filter(|it| it.state != MemberState::Healthy);
        let unwell: Vec<_> = unwell.map(|it| (&*it.name, it.state)).collect();
        ensure!(unwell == [(liar, MemberState::Faulty)], "{unwell:?}");
        Ok(())
    })
    .await
}

pub async fn a_bft_cluster_that_cannot_work_is_refused_by_field(bed: &impl Bed) -> Result<()> {
    let specs = [
        ("spec.replicas", json!({"replicas": 5})),
        ("spec.gateways", json!({"gateways": 0})),
        ("spec.protocol", json!({"protocol": "MultiPaxos"})),
        ("spec.historyRetention", json!({"historyRetention": "soon"})),
    ];
    expect_refusals(bed, KIND, specs).await
}

/// The ordeal gives the roll after its repair.
async fn survive<B: Bed>(
    bed: &B,
    replicas: usize,
    ordeal: impl AsyncFnOnce(&Store<'_, B>, &Roll) -> Result<Roll>,
) -> Result<()> {
    let (cluster, roll) = bft::found(bed, json!({"replicas": replicas})).await?;
    ensure!(roll.followers().len() == replicas - 1, "{roll:?}");
    let workload = cluster.workload(Mix::ReadsAndWrites).await?;
    let repaired = ordeal(&cluster, &roll).await?;
    workload.finish().await?;
    cluster.expect(&repaired, &[]).await.map(drop)
}

async fn survive_at_the_primary(bed: &impl Bed, mishap: Mishap) -> Result<()> {
    survive(bed, 4, async |cluster, roll| mishap.befall(cluster, roll, &roll.leader).await).await
}

pub async fn a_frozen_bft_primary_is_restarted(bed: &impl Bed) -> Result<()> {
    survive_at_the_primary(bed, Mishap::Frozen).await
}

pub async fn a_bft_primary_that_lost_its_volume_is_rebuilt(bed: &impl Bed) -> Result<()> {
    survive_at_the_primary(bed, Mishap::LostVolume).await
}

pub async fn a_corrupted_bft_primary_is_rebuilt(bed: &impl Bed) -> Result<()> {
    survive_at_the_primary(bed, Mishap::Corrupted).await
}

pub async fn a_killed_bft_gateway_is_started_afresh(bed: &impl Bed) -> Result<()> {
    survive(bed, 4, async |cluster, roll| cluster.kill(roll, &GATEWAYS[..1]).await).await
}

pub async fn a_whole_bft_cluster_killed_at_once_comes_back(bed: &impl Bed) -> Result<()> {
    survive(bed, 4, async |cluster, roll| cluster.kill(roll, &roll.names()).await).await
}

pub async fn seven_bft_replicas_outlive_two_liars(bed: &impl Bed) -> Result<()> {
    survive(bed, 7, async |cluster, roll| {
        let liars = [&roll.leader, roll.followers()[0]];
        let lie = |liar| cluster.inject(liar, Fault::Lie);
        tokio::try_join!(lie(liars[0]), lie(liars[1]))?;
        cluster.expect(roll, &liars.map(|liar| (liar, Fate::Rebuilt))).await
    })
    .await
}

/// It travels in chunks: as a request, and to a rebuilt replica and a new gateway in a snapshot.
pub async fn a_large_value_crosses_a_bft_cluster_and_its_repairs(bed: &impl Bed) -> Result<()> {
    survive(bed, 4, async |cluster, roll| {
        let key = Bytes::from_static(b"large");
        let value: Bytes = std::iter::repeat_with(|| fastrand::u8(..)).take(1_400_000).collect();
        cluster.endpoint(GATEWAYS[0]).connect().await?.put(key.clone(), value.clone()).await?;
        let is_intact = async || {
            let found = cluster.endpoint(GATEWAYS[1]).connect().await?.get(key.clone()).await?;
            ensure!(found.is_some_and(|it| it.value == value), "the value has changed");
            Ok(())
        };
        is_intact().await?;
        let roll = Mishap::Lying.befall(cluster, roll, roll.followers()[0]).await?;
        let roll = cluster.kill(&roll, &GATEWAYS[1..]).await?;
        is_intact().await.map(|()| roll)
    })
    .await
}

pub async fn bft_gateways_are_added_and_removed(bed: &impl Bed) -> Result<()> {
    let (cluster, before) = bft::found(bed, json!({})).await?;
    let written = cluster.workload(Mix::ReadsAndWrites).await?.finish().await?.ledger;
    for gateways in [3, 1] {
        bed.apply_as(KIND, json!({"faultInjection": true, "gateways": gateways})).await?;
        let roll = cluster.ready().await?;
        ensure!(roll.seats.len() == 4 + gateways, "{roll:?}");
        let is_as_before = |(name, now)| before.seats.get(name).is_none_or(|then| then == now);
        ensure!(roll.seats.iter().all(is_as_before), "{before:?} became {roll:?}");
        let last = cluster.endpoint(&format!("{NAME}-gateway-{}", gateways - 1));
        written.verify(&last, Consistency::Linearizable).await?;
    }
    Ok(())
}
