//! What users do to a resource on purpose.

use anyhow::{Result, ensure};
use quorate_admin::Fault;
use quorate_harness::workload::Mix;
use serde_json::json;

use crate::bed::Bed;
use crate::etcd::Etcdctl;
use crate::store::{Fate, Store};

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
    let (store, roll) = Store::found(bed, json!({})).await?;
    let workload = store.workload(Mix::ReadsAndWrites).await?;
    let slow = Fault::Delay(std::time::Duration::from_millis(1));
    ensure!(store.inject(&roll.leader, slow.clone()).await.is_err(), "faults are on by default");

    bed.apply(json!({"faultInjection": true})).await?;

    store.expect(&roll, &roll.all(Fate::Restarted)).await?;
    for name in roll.names() {
        store.expect_event("MemberUpdated", name).await?;
        store.inject(name, slow.clone()).await?;
    }
    workload.finish().await?;
    Ok(())
}
