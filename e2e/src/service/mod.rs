//! A reservation service in a test bed. It is a [`Store`] as far as roll calls and repairs go.

mod desk;
mod traffic;

use anyhow::{Context, Result, ensure};
pub use desk::Desk;
use futures::future::try_join_all;
use quorate_admin::ReplicaReport;
use quorate_admin::voting::Conduct;
use serde_json::{Value, json};
pub use traffic::{Traffic, Upon};

use crate::bed::{Bed, NAME};
use crate::store::{Roll, Store};
use crate::wait::until;

pub const KIND: &str = "ReplicatedReservationService";
pub const REPLICAS: [&str; 4] = ["kv-replica-0", "kv-replica-1", "kv-replica-2", "kv-replica-3"];
pub const FRONT_ENDS: [&str; 2] = ["kv-frontend-0", "kv-frontend-1"];

/// Id, type and price.
const FLEET: [(&str, &str, u32); 6] = [
    ("MTL1001", "Sedan", 80),
    ("MTL1002", "Sedan", 85),
    ("MTL2001", "SUV", 120),
    ("WPG1001", "Sedan", 75),
    ("WPG2001", "SUV", 110),
    ("BNF1001", "Sedan", 85),
];

/// With a small fleet and fault injection, and otherwise the defaults.
pub fn spec() -> Value {
    let vehicle = |(id, kind, price): (&str, &str, u32)| -> Value {
        json!({"id": id, "plate": format!("P-{id}"), "type": kind, "price": f64::from(price)})
    };
    json!({"faultInjection": true, "fleet": FLEET.map(vehicle)})
}

pub async fn found<B: Bed>(bed: &B) -> Result<(Store<'_, B>, Roll)> {
    let (service, roll) = Store::found_as(bed, KIND, spec()).await?;
    ensure!(roll.leader.starts_with(&format!("{NAME}-sequencer")), "{} leads", roll.leader);
    Ok((service, roll))
}

pub fn vehicle_id(index: usize) -> String {
    format!("BNF{index:06}")
}

/// Spread over the front ends.
pub async fn desks(service: &Store<'_, impl Bed>, count: usize) -> Result<Vec<Desk>> {
    let front_ends = FRONT_ENDS.iter().cycle().take(count);
    try_join_all(front_ends.map(|name| Desk::at(&service.target, name))).await
}

/// Adds the vehicles up to this index, sharing them out among the desks.
pub async fn stock(desks: Vec<Desk>, vehicles: usize) -> Result<()> {
    let step = desks.len();
    let managers = desks.into_iter().enumerate().map(async |(first, mut desk)| {
        for id in (first..vehicles).step_by(step).map(vehicle_id) {
            desk.expect(&format!("addVehicle BNFM0001 P{id} SUV {id} 80"), &["SUCCESS:"]).await?;
        }
        anyhow::Ok(())
    });
    try_join_all(managers).await.map(drop)
}

pub async fn replica_reports(service: &Store<'_, impl Bed>) -> Result<Vec<ReplicaReport>> {
    try_join_all(REPLICAS.map(async |name| {
        service.target.report(name).await?.replica().cloned().context("it does not run")
    }))
    .await
}

pub async fn expect_equal_digests(service: &Store<'_, impl Bed>) -> Result<()> {
    until("four equal digests", async || {
        let reports = replica_reports(service).await?;
        let newest: Vec<_> = reports.iter().map(|report| report.digests.first()).collect();
        ensure!(newest.iter().all(|it| it.is_some() && *it == newest[0]), "{newest:?}");
        Ok(())
    })
    .await
}

/// What the first front end has seen of the replica's present incarnation.
pub async fn conduct(service: &Store<'_, impl Bed>, replica: &str) -> Result<Conduct> {
    let report = service.target.report(FRONT_ENDS[0]).await?;
    let seen = report.front_end().and_then(|it| it.replicas.get(replica)).context("no vote")?;
    ensure!(seen.0 == service.target.report(replica).await?.incarnation, "it is an earlier one");
    Ok(seen.1)
}
