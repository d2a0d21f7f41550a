//! `quorate switchover` and `quorate replace`.

use anyhow::{Result, ensure};
use serde_json::json;

use crate::bed::{Bed, expect_refused};
use crate::store::{Fate, Roll, Store};
use crate::{bft, service};

pub async fn a_store_switches_over_and_has_its_leader_replaced(bed: &impl Bed) -> Result<()> {
    let (store, roll) = Store::found(bed, json!({})).await?;
    let workload = store.roaming_workload().await?;
    switch_over_and_replace(&store, &roll).await?;
    workload.finish().await?;
    expect_refused(bed.quorate("replace kv-store-7").await, "it has kv-store-0")?;
    ensure!(bed.quorate("status").await?.contains("PaxosStore"), "it is not listed");
    Ok(())
}

pub async fn a_bft_cluster_switches_over_and_has_members_replaced(bed: &impl Bed) -> Result<()> {
    let (cluster, roll) = bft::found(bed, json!({})).await?;
    let roll = switch_over_and_replace(&cluster, &roll).await?;
    expect_refused(bed.quorate("switchover kv kv-gateway-0").await, "not a healthy replica")?;
    bed.quorate("replace kv kv-gateway-0").await?;
    cluster.expect(&roll, &[("kv-gateway-0", Fate::Rebuilt)]).await.map(drop)
}

pub async fn a_service_switches_over_and_has_members_replaced(bed: &impl Bed) -> Result<()> {
    let (service, roll) = service::found(bed).await?;
    let roll = switch_over_and_replace(&service, &roll).await?;
    bed.quorate("replace kv-replica-3").await?;
    service.expect(&roll, &[("kv-replica-3", Fate::Rebuilt)]).await.map(drop)
}

pub async fn a_member_that_cannot_be_spared_is_not_replaced(bed: &impl Bed) -> Result<()> {
    let (store, roll) = Store::found(bed, json!({"replicas": 2})).await?;
    expect_refused(bed.quorate("replace kv-store-1").await, "scale kv up first")?;
    store.expect(&roll, &[]).await?;
    store.has_destroyed_nothing().await
}

async fn switch_over_and_replace<B: Bed>(store: &Store<'_, B>, roll: &Roll) -> Result<Roll> {
    let successor = roll.followers()[1];
    let said = store.bed.quorate(&format!("switchover kv {successor}")).await?;
    ensure!(said.contains(&format!("handed over to {successor}")), "{said}");
    store.expect_event("LeaderChanged", &format!("lost the lead to {successor}")).await?;
    store.expect(roll, &[]).await?;

    store.bed.quorate(&format!("replace {successor}")).await?;
    store
        .expect_event("MemberRevoked", &format!("{successor} is to be replaced, as asked"))
        .await?;
    store.expect(roll, &[(successor, Fate::Rebuilt)]).await
}
