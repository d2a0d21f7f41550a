//! What users do to a resource on purpose.

use anyhow::{Result, ensure};
use quorate_admin::Fault;
use quorate_crds::Status;
use quorate_harness::faults::Faults;
use quorate_harness::workload::Mix;
use serde_json::json;

use crate::bed::{Bed, STORE_KIND};
use crate::bft;
use crate::etcd::Etcdctl;
use crate::service::{self, Traffic, Upon};
use crate::store::{Fate, Store, finish_unharmed};
use crate::wait::until;

pub async fn a_deleted_resource_comes_back_with_its_data(bed: &impl Bed) -> Result<()> {
    let (store, roll) = Store::found(bed, json!({})).await?;
    let workload = store.workload(Mix::ReadsAndWrites).await?;
    let etcdctl = Etcdctl::with(&store.target.client_credentials().await?)?;
    etcdctl.run(&bed.client_port(&store.target).await?, "put greeting hello").await?;

    bed.delete().await?;
    bed.apply(json!({})).await?;

    store.expect(&roll, &roll.all(Fate::Restarted)).await?;
    workload.finish().await?;
    let read = etcdctl.run(&bed.client_port(&store.target).await?, "get greeting").await?;
    ensure!(read == "greeting\nhello\n", "the old certificate read {read:?}");
    Ok(())
}

pub async fn a_changed_spec_rolls_the_members(bed: &impl Bed) -> Result<()> {
    roll_a_store(bed, STORE_KIND).await
}

pub async fn a_changed_spec_rolls_a_bft_cluster(bed: &impl Bed) -> Result<()> {
    roll_a_store(bed, bft::KIND).await
}

async fn roll_a_store(bed: &impl Bed, kind: &str) -> Result<()> {
    let (store, roll) = Store::found_as(bed, kind, json!({})).await?;
    let workload = store.roaming_workload().await?;
    let slow = Fault::Delay(std::time::Duration::from_millis(1));
    ensure!(store.inject(&roll.leader, slow.clone()).await.is_err(), "faults are on by default");

    bed.apply_as(kind, json!({"faultInjection": true})).await?;

    store.expect(&roll, &roll.all_restarted()).await?;
    for name in roll.names() {
        store.expect_event("MemberUpdated", name).await?;
        store.inject(name, slow.clone()).await?;
    }
    finish_unharmed(workload).await.map(drop)
}

pub async fn a_changed_spec_rolls_a_service(bed: &impl Bed) -> Result<()> {
    let (service, roll) = service::found(bed).await?;
    let traffic = Traffic::start(&service.target, Upon::FailTheTest).await?;
    let mut spec = service::spec();
    spec["faultInjection"] = false.into();
    bed.apply_as(service::KIND, spec).await?;
    service.expect(&roll, &roll.all_restarted()).await?;
    traffic.finish().await
}

pub async fn a_hibernated_store_wakes_with_its_data(bed: &impl Bed) -> Result<()> {
    let (store, roll) = Store::found(bed, json!({})).await?;
    let workload = store.workload(Mix::ReadsAndWrites).await?;
    bed.apply(json!({"hibernated": true})).await?;
    until("every process to end", async || {
        store.has_condition(Status::AVAILABLE, false, "Hibernated").await?;
        for name in roll.names() {
            ensure!(store.faults.process(name).await.is_err(), "{name} runs");
        }
        Ok(())
    })
    .await?;
    bed.apply(json!({"hibernated": false})).await?;
    store.expect(&roll, &roll.all_restarted()).await?;
    workload.finish().await?;
    Ok(())
}
