//! Backups in files, restores, and recovery from a lost quorum.

use std::fs;

use anyhow::{Context, Result, ensure};
use quorate_crds::Status;
use quorate_harness::client::Endpoint;
use quorate_harness::faults::Faults;
use quorate_harness::member::ServiceEndpoint;
use quorate_harness::workload::{Consistency, Mix};
use quorate_services::kv::pb;
use serde_json::{Value, json};

use crate::bed::{Bed, STORE_KIND, expect_refused};
use crate::etcd::Etcdctl;
use crate::service::{self, Desk, FRONT_ENDS, REPLICAS};
use crate::store::{Roll, Store};
use crate::wait::until;
use crate::{bft, tools};

const BOOKING: &str = "reserveVehicle MTLU1111 MTL1001 01052031 02052031";

/// Every key, with the revision.
pub async fn contents(store: &Store<'_, impl Bed>) -> Result<(Vec<pb::KeyValue>, i64)> {
    let all = pb::RangeRequest { key: "\0".into(), range_end: "\0".into(), ..Default::default() };
    let found = ServiceEndpoint(store.target.clone()).connect().await?.range(all).await?;
    Ok((found.kvs, found.header.context("there is no header")?.revision))
}

pub async fn a_store_is_restored_from_a_file(bed: &impl Bed) -> Result<()> {
    restore_a_store(bed, STORE_KIND).await
}

pub async fn a_bft_cluster_is_restored_from_a_file(bed: &impl Bed) -> Result<()> {
    restore_a_store(bed, bft::KIND).await
}

async fn restore_a_store(bed: &impl Bed, kind: &str) -> Result<()> {
    let (store, _) = Store::found_as(bed, kind, json!({})).await?;
    store.workload(Mix::ReadsAndWrites).await?.finish().await?;
    let ((keys, revision), cluster_id) =
        (contents(&store).await?, store.target.administrator().await?.1);

    let store = back_up_destroy_and_restore(bed, kind, json!({})).await?;

    let (restored, resumed) = contents(&store).await?;
    ensure!(restored == keys, "{} keys came back as {} others", keys.len(), restored.len());
    ensure!(resumed > revision + 1_000_000_000, "it went from revision {revision} to {resumed}");
    ensure!(store.target.administrator().await?.1 != cluster_id, "the cluster's id is the same");
    let create = pb::WatchCreateRequest {
        key: "a".into(),
        start_revision: revision + 1,
        ..Default::default()
    };
    let watch = pb::WatchRequest {
        request_union: Some(pb::watch_request::RequestUnion::CreateRequest(create)),
    };
    let mut client = ServiceEndpoint(store.target.clone()).connect().await?;
    let mut stream = client.open("http://localhost/etcdserverpb.Watch/Watch", watch).await?;
    let answers: [pb::WatchResponse; 2] = [stream.receive().await?, stream.receive().await?];
    ensure!(answers[1].compact_revision == resumed, "an old watcher was told {answers:?}");
    store.workload(Mix::ReadsAndWrites).await?.finish().await?;
    Ok(())
}

pub async fn a_service_is_restored_from_a_file(bed: &impl Bed) -> Result<()> {
    let (service, _) = service::found(bed).await?;
    let books = book(&service).await?;
    // It has the least to say for itself, and must not be believed.
    service.inject(REPLICAS[0], quorate_admin::Fault::Lie).await?;
    let service = back_up_destroy_and_restore(bed, service::KIND, service::spec()).await?;
    expect_books(&service, &books).await
}

async fn book(service: &Store<'_, impl Bed>) -> Result<String> {
    let mut desk = Desk::at(&service.target, FRONT_ENDS[0]).await?;
    desk.expect(BOOKING, &["SUCCESS:"]).await?;
    desk.expect("removeVehicle MTLM1111 MTL2001", &["SUCCESS:"]).await?;
    desk.soap("listAvailableVehicle MTLM1111").await
}

async fn expect_books(service: &Store<'_, impl Bed>, books: &str) -> Result<()> {
    let mut desk = Desk::at(&service.target, FRONT_ENDS[1]).await?;
    let found = desk.soap("listAvailableVehicle MTLM1111").await?;
    ensure!(found == books, "the fleet was {books}, and is {found}");
    desk.expect("cancelReservation MTLU1111 MTL1001", &["SUCCESS:"]).await
}

pub(super) async fn back_up_destroy_and_restore<'a, B: Bed>(
    bed: &'a B,
    kind: &str,
    mut spec: Value,
) -> Result<Store<'a, B>> {
    let folder = tools::scratch_folder()?;
    let [good, cut, altered] =
        ["good", "cut", "altered"].map(|it| folder.path().join(it).display().to_string());
    bed.quorate(&format!("backup kv {good}")).await?;
    expect_refused(bed.quorate(&format!("backup kv {good}")).await, "exists already")?;
    expect_refused(
        bed.quorate(&format!("restore kv {good}")).await,
        "is not waiting for a backup",
    )?;
    let mut bytes = fs::read(&good)?;
    fs::write(&cut, &bytes[..bytes.len() - 100])?;
    bytes[200] ^= 1;
    fs::write(&altered, bytes)?;

    bed.destroy().await?;
    spec["restoreFrom"] = json!({});
    bed.apply_as(kind, spec.clone()).await?;
    expect_refused(
        bed.quorate(&format!("restore kv {cut}")).await,
        &format!("{cut} is cut short"),
    )?;
    expect_refused(
        bed.quorate(&format!("restore kv {altered}")).await,
        &format!("{altered} does not match its checksum"),
    )?;
    bed.quorate(&format!("restore kv {good}")).await?;
    Ok(Store::found_as(bed, kind, spec).await?.0)
}

pub async fn a_store_that_lost_two_of_three_volumes_is_recovered(bed: &impl Bed) -> Result<()> {
    recover_a_store(bed, STORE_KIND).await
}

pub async fn a_bft_cluster_that_lost_its_quorum_is_recovered(bed: &impl Bed) -> Result<()> {
    recover_a_store(bed, bft::KIND).await
}

async fn recover_a_store(bed: &impl Bed, kind: &str) -> Result<()> {
    let (store, roll) = Store::found_as(bed, kind, json!({})).await?;
    let etcdctl = Etcdctl::with(&store.target.client_credentials().await?)?;
    let ledger = store.workload(Mix::ReadsAndWrites).await?.finish().await?.ledger;
    let (keys, revision) = contents(&store).await?;

    recover(&store, &roll, &[&roll.leader, roll.followers()[0]]).await?;

    let (recovered, resumed) = contents(&store).await?;
    ensure!(recovered == keys && resumed > revision + 1_000_000_000, "it is at revision {resumed}");
    ledger.verify(&ServiceEndpoint(store.target.clone()), Consistency::Linearizable).await?;
    etcdctl.run(&bed.client_port(&store.target).await?, "put old certificate").await.map(drop)
}

pub async fn a_service_that_lost_its_quorum_is_recovered(bed: &impl Bed) -> Result<()> {
    let (service, roll) = service::found(bed).await?;
    let books = book(&service).await?;
    recover(&service, &roll, &[&roll.leader, roll.followers()[0]]).await?;
    expect_books(&service, &books).await
}

pub(super) async fn recover<B: Bed>(
    store: &Store<'_, B>,
    roll: &Roll,
    victims: &[&str],
) -> Result<()> {
    let (bed, folder) = (store.bed, tools::scratch_folder()?);
    let [copy, spare] = ["copy", "spare"].map(|it| folder.path().join(it).display().to_string());
    expect_refused(bed.quorate("recover kv --yes").await, "has a quorum")?;
    store.faults.lose_volumes(victims).await?;
    until("the lost quorum", async || {
        store.has_condition(Status::AVAILABLE, false, "QuorumLost").await
    })
    .await?;
    bed.quorate(&format!("backup kv {spare}")).await?;
    expect_refused(bed.quorate("recover kv").await, "nothing was changed")?;

    let told = bed.quorate(&format!("recover kv --yes --save {copy}")).await?;

    ensure!(told.contains("APPLIED") && told.contains("no backup in S3"), "{told}");
    ensure!(fs::read(copy)?.starts_with(b"quorate-"), "no copy was saved");
    let after = store.ready().await?;
    let is_new = |name: &str| after.seats[name].incarnation != roll.seats[name].incarnation;
    ensure!(roll.names().into_iter().all(is_new), "an old member is left: {after:?}");
    Ok(())
}
