//! A `BftCluster` in a test bed. It is a [`Store`] as far as roll calls and repairs go.

use anyhow::{Context, Result, ensure};
use quorate_admin::voting::STRIKES_MAX;
use serde_json::Value;

use crate::bed::Bed;
use crate::store::{Roll, Store};
use crate::wait::until;

pub const KIND: &str = "BftCluster";
pub const GATEWAYS: [&str; 2] = ["kv-gateway-0", "kv-gateway-1"];

/// With fault injection.
pub async fn found<B: Bed>(bed: &B, mut spec: Value) -> Result<(Store<'_, B>, Roll)> {
    spec["faultInjection"] = true.into();
    Store::found_as(bed, KIND, spec).await
}

/// Waits until the gateway has caught the replica lying, and fails if the lying has stopped or
/// the gateway blames another.
pub async fn expect_caught(cluster: &Store<'_, impl Bed>, gateway: &str, liar: &str) -> Result<()> {
    let suspect = cluster.target.report(liar).await?;
    ensure!(suspect.faults.iter().any(|it| it == "lie"), "{liar} is not lying");
    let struck = until(&format!("{gateway} to catch {liar}"), async || {
        let report = cluster.target.report(gateway).await?;
        let mut conduct = report.replica().context("it does not run")?.witness.conduct.clone();
        conduct.retain(|_, it| it.strikes > 0);
        let strikes = conduct.get(&suspect.incarnation).map(|it| it.strikes);
        ensure!(strikes == Some(STRIKES_MAX), "{conduct:?}");
        Ok(conduct)
    })
    .await?;
    ensure!(struck.len() == 1, "honest replicas have strikes too: {struck:?}");
    Ok(())
}
