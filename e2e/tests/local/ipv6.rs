//! Listening and dialling on `::1`.

use anyhow::{Result, ensure};
use quorate_e2e::bed::{Bed, LocalBed};
use quorate_e2e::mesh::Mesh;
use quorate_e2e::mishap::Mishap;
use quorate_e2e::store::Store;
use quorate_harness::workload::Mix;
use serde_json::json;

#[tokio::test]
async fn a_store_serves_and_heals() -> Result<()> {
    let scenario = async |bed: &LocalBed| {
        let (store, roll) = Store::found(bed, json!({})).await?;
        ensure!(store.addresses().await?.values().all(|it| it.is_ipv6()), "it is on IPv4");
        let workload = store.workload(Mix::ReadsAndWrites).await?;
        Mishap::LostVolume.befall(&store, &roll, roll.followers()[0]).await?;
        workload.finish().await?;
        Ok(())
    };
    LocalBed::on("::1")?.run(scenario).await
}

#[tokio::test]
async fn a_mesh_hears_its_members() -> Result<()> {
    LocalBed::on("::1")?.run(async |bed| Mesh::found(bed, json!({})).await.map(drop)).await
}
