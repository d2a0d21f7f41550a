//! Changes of size.

use anyhow::{Result, ensure};
use quorate_harness::workload::Consistency;
use serde_json::json;

use crate::bed::Bed;
use crate::service::{self, Traffic, Upon};
use crate::store::{Roll, Store, finish_unharmed};
use crate::wait::until;

/// Waits until there are so many, and fails if anything has happened to those that were to stay.
async fn resized(store: &Store<'_, impl Bed>, before: &Roll, count: usize) -> Result<Roll> {
    let after = until(&format!("{count} members"), async || {
        let roll = store.ready().await?;
        ensure!(roll.seats.len() == count, "there are {:?}", roll.names());
        Ok(roll)
    })
    .await?;
    for (name, occupant) in &after.seats {
        ensure!(before.seats.get(name).is_none_or(|it| it == occupant), "{name} was touched");
    }
    Ok(after)
}

pub async fn a_store_grows_shrinks_and_grows_with_no_failed_request(bed: &impl Bed) -> Result<()> {
    let (store, mut roll) = Store::found(bed, json!({})).await?;
    let workload = store.roaming_workload().await?;
    for replicas in [5, 3, 5] {
        bed.apply(json!({"replicas": replicas})).await?;
        roll = resized(&store, &roll, replicas).await?;
        let report = store.target.report(&roll.leader).await?;
        let sizes = report.replica().map(|it| (it.membership.size, it.membership.voters().count()));
        ensure!(sizes == Some((replicas, replicas)), "the membership has {sizes:?}");
    }
    store.expect_event("MemberRetired", "kv-store-4").await?;
    let ledger = finish_unharmed(workload).await?;
    ledger.verify(&store.endpoint("kv-store-4"), Consistency::Linearizable).await?;

    // Whichever member leads, this is likely to retire it, and leaves no quorum to spare.
    bed.apply(json!({"replicas": 1})).await?;
    resized(&store, &roll, 1).await?;
    Ok(ledger.verify(&store.endpoint("kv-store-0"), Consistency::Linearizable).await?)
}

pub async fn a_service_is_resized_under_bookings(bed: &impl Bed) -> Result<()> {
    let (service, mut roll) = service::found(bed).await?;
    let traffic = Traffic::start(&service.target, Upon::FailTheTest).await?;
    for (sequencers, replicas) in [(5, 3), (1, 5)] {
        let mut spec = service::spec();
        (spec["sequencers"], spec["replicas"]) = (sequencers.into(), replicas.into());
        bed.apply_as(service::KIND, spec).await?;
        roll = resized(&service, &roll, sequencers + replicas + 2).await?;
    }
    traffic.finish().await.map(drop)
}
