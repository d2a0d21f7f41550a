//! Rounds of random mishaps, each of which must get exactly the right repair.

use std::time::Instant;

use anyhow::{Context, Result};
use quorate_e2e::bed::{Bed, KindBed, LocalBed};
use quorate_e2e::bft::{self, GATEWAYS};
use quorate_e2e::mishap::Mishap;
use quorate_e2e::service::{self, FRONT_ENDS, REPLICAS, Traffic, Upon};
use quorate_e2e::store::{Fate, Store};
use quorate_harness::workload::{Consistency, Mix};
use serde_json::json;

/// Repeated repairs of one member back off, so each round has a store of its own.
const MISHAPS_PER_ROUND: usize = 4;

async fn random_rounds<B: Bed>(open: impl AsyncFn() -> Result<B>) -> Result<()> {
    let (end, first) = (Instant::now() + crate::length()?, crate::seed()?);
    for seed in first.. {
        let round = async |bed: &B| match seed % 4 {
            0 => random_round(bed, seed, "MultiPaxos").await,
            1 => random_round(bed, seed, "RingBroadcast").await,
            2 => random_round_of_bookings(bed, seed).await,
            _ => random_round_with_liars(bed, seed).await,
        };
        let outcome = open().await?.run(round).await;
        outcome.with_context(|| format!("in the round of QUORATE_SEED={seed}"))?;
        if Instant::now() > end {
            break;
        }
    }
    Ok(())
}

async fn random_round(bed: &impl Bed, seed: u64, protocol: &str) -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let replicas = [3, 3, 4, 5][rng.usize(..4)];
    let mishaps = [(); MISHAPS_PER_ROUND].map(|()| Mishap::ALL[rng.usize(..Mishap::ALL.len())]);
    eprintln!("seed {seed}: {replicas} members, {protocol}, {mishaps:?}");
    let spec = json!({"replicas": replicas, "protocol": protocol, "faultInjection": true});
    let (store, mut roll) = Store::found(bed, spec).await?;
    let mut ledgers = Vec::new();
    for mishap in mishaps {
        let workload = store.workload(mishap.mix()).await?;
        let follower = roll.followers()[rng.usize(..replicas - 1)];
        let victim = if rng.bool() { &roll.leader } else { follower };
        let repaired = mishap.befall(&store, &roll, victim).await;
        roll = repaired.with_context(|| format!("{victim} {mishap:?}"))?;
        if rng.u8(..4) == 0 {
            roll = store.kill(&roll, &roll.names()).await?;
        }
        ledgers.push(workload.finish().await?.ledger);
    }
    for ledger in ledgers {
        for name in roll.names() {
            ledger.verify(&store.endpoint(name), Consistency::Linearizable).await?;
        }
    }
    Ok(())
}

/// Each mishap has a victim of its own, so that no repair backs off.
async fn random_round_of_bookings(bed: &impl Bed, seed: u64) -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let (service, mut roll) = service::found(bed).await?;
    let mut victims: Vec<_> = roll.seats.keys().cloned().collect();
    victims.retain(|name| !FRONT_ENDS.contains(&&**name));
    rng.shuffle(&mut victims);
    let mut traffic = Traffic::start(&service.target, Upon::FailTheTest).await?;
    for victim in &victims[..MISHAPS_PER_ROUND] {
        let mishap = Mishap::ALL[rng.usize(..Mishap::ALL.len())];
        eprintln!("seed {seed}: {victim} {mishap:?}");
        let is_distrusted = mishap == Mishap::Frozen && REPLICAS.contains(&&**victim);
        let fate = if is_distrusted { Fate::Rebuilt } else { mishap.fate() };
        mishap.strike(&service, victim).await?;
        roll = service.expect(&roll, &[(victim, fate)]).await?;
        traffic.await_progress().await?;
    }
    traffic.finish().await?;
    service::expect_equal_digests(&service).await
}

/// Gateways outvote a diverged replica, so reads are checked throughout.
async fn random_round_with_liars(bed: &impl Bed, seed: u64) -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let replicas = [4, 4, 7][rng.usize(..3)];
    let (cluster, mut roll) = bft::found(bed, json!({"replicas": replicas})).await?;
    let workload = cluster.workload(Mix::ReadsAndWrites).await?;
    let mishaps = [&Mishap::ALL[..], &[Mishap::Lying, Mishap::Equivocating].repeat(2)].concat();
    for _ in 0..MISHAPS_PER_ROUND {
        let (mishap, backup) = (mishaps[rng.usize(..mishaps.len())], rng.usize(..replicas - 1));
        let is_at_primary = rng.bool() || mishap == Mishap::Equivocating;
        let victim = if is_at_primary { &roll.leader } else { roll.followers()[backup] };
        eprintln!("seed {seed}: {victim} of {replicas} {mishap:?}");
        mishap.strike(&cluster, victim).await?;
        roll = cluster.expect(&roll, &[(victim, mishap.fate())]).await?;
        match rng.u8(..6) {
            0 => roll = cluster.kill(&roll, &roll.names()).await?,
            1 => roll = cluster.kill(&roll, &GATEWAYS[..1]).await?,
            _ => {}
        }
        workload.await_progress(|_| true).await?;
    }
    workload.finish().await?;
    Ok(())
}

#[tokio::test]
async fn faults_locally() -> Result<()> {
    random_rounds(LocalBed::open).await
}

#[tokio::test]
async fn faults_on_kind() -> Result<()> {
    random_rounds(KindBed::open).await
}
