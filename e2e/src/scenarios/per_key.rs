//! A store with protocol `PerKey`.

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use futures::future::try_join_all;
use http::header::{ETAG, IF_MATCH, IF_NONE_MATCH};
use http::{HeaderValue, Method};
use quorate_admin::Fault;
use quorate_harness::client::Endpoint;
use quorate_harness::load::Load;
use quorate_harness::member::{MemberEndpoint, ServiceEndpoint};
use quorate_harness::plain::Plain;
use quorate_harness::workload::{Consistency, Mix, Workload};
use serde_json::{Value, json};

use super::backups::{back_up_destroy_and_restore, recover};
use crate::bed::{Bed, STORE_KIND, expect_refused};
use crate::etcd::Etcdctl;
use crate::mishap::Mishap;
use crate::store::{Fate, Store};

fn spec() -> Value {
    json!({"protocol": "PerKey", "faultInjection": true})
}

async fn workload(
    store: &Store<'_, impl Bed>,
    mix: Mix,
) -> Result<Workload<Plain<MemberEndpoint>>> {
    let endpoints = MemberEndpoint::all(&store.target).await?.into_iter().map(Plain).collect();
    Ok(Workload::start(endpoints, mix, fastrand::u64(..)).await?)
}

fn door(store: &Store<'_, impl Bed>) -> Plain<ServiceEndpoint> {
    Plain(ServiceEndpoint(store.target.clone()))
}

pub async fn a_per_key_store_heals_from_a_kill_and_a_lost_volume(bed: &impl Bed) -> Result<()> {
    let (store, mut roll) = Store::found(bed, spec()).await?;
    ensure!(roll.leader.is_empty(), "{} leads", roll.leader);
    let workload = workload(&store, Mix::ReadsAndWrites).await?;
    for (mishap, victim) in [(Mishap::Killed, "kv-store-2"), (Mishap::LostVolume, "kv-store-0")] {
        roll = mishap.befall(&store, &roll, victim).await?;
    }
    workload.finish().await?;
    Ok(())
}

pub async fn a_per_key_member_finds_its_own_wrong_value(bed: &impl Bed) -> Result<()> {
    let (store, roll) = Store::found(bed, spec()).await?;
    door(&store).connect().await?.put("cold".into(), "right".into()).await?;
    let workload = workload(&store, Mix::WritesOnly).await?;
    store.inject("kv-store-1", Fault::Diverge).await?;
    store.expect_event("MemberRevoked", "kv-store-1 found damage: its value of key").await?;
    store.expect(&roll, &[("kv-store-1", Fate::Rebuilt)]).await?;
    workload.finish().await?;
    for name in roll.names() {
        let held = Plain(store.endpoint(name)).connect().await?.list("cold", true).await?;
        ensure!(held.len() == 1 && held[0].value == "right", "{name} holds {held:?}");
    }
    Ok(())
}

pub async fn a_per_key_store_is_restored_and_recovered(bed: &impl Bed) -> Result<()> {
    let (store, _) = Store::found(bed, spec()).await?;
    let ledger = workload(&store, Mix::ReadsAndWrites).await?.finish().await?.ledger;
    let load = Load { clients: 32, connections: 1, keys: 3000, value_bytes: 0 };
    load.fill(&[door(&store)]).await?;
    let before = door(&store).connect().await?.list("", false).await?;
    ensure!(before.len() > load.keys, "only {} keys are listed", before.len());

    let store = back_up_destroy_and_restore(bed, STORE_KIND, spec()).await?;
    ensure!(door(&store).connect().await?.list("", false).await? == before, "other keys came back");

    recover(&store, &store.ready().await?, &["kv-store-0", "kv-store-2"]).await?;
    ensure!(door(&store).connect().await?.list("", false).await? == before, "other keys are left");
    ledger.verify(&door(&store), Consistency::Local).await?;
    workload(&store, Mix::ReadsAndWrites).await?.finish().await?;
    Ok(())
}

pub async fn a_per_key_store_speaks_all_of_plain_http_and_no_etcd(bed: &impl Bed) -> Result<()> {
    let (store, roll) = Store::found(bed, spec()).await?;
    let etcdctl = Etcdctl::with(&store.target.client_credentials().await?)?;
    expect_refused(etcdctl.run(&bed.client_port(&store.target).await?, "get a").await, "PerKey")?;
    expect_refused(bed.quorate("import kv --from http://127.0.0.1:1").await, "PerKey")?;
    bed.quorate("put kv by-hand 1").await?;

    let mut client = door(&store).connect().await?;
    let mut call = async |method, condition| -> Result<(u16, HeaderValue)> {
        let answer = client.http(method, "/a", condition, "v".into()).await?;
        Ok((answer.status().as_u16(), answer.headers().get(ETAG).cloned().unwrap_or(0.into())))
    };
    let absent = || Some((IF_NONE_MATCH, HeaderValue::from_static("*")));
    let at = |tag: &HeaderValue| Some((IF_MATCH, tag.clone()));
    let (created, first) = call(Method::PUT, absent()).await?;
    let (repeated, _) = call(Method::PUT, absent()).await?;
    let (replaced, second) = call(Method::PUT, at(&first)).await?;
    let (stale, _) = call(Method::DELETE, at(&first)).await?;
    let (deleted, _) = call(Method::DELETE, at(&second)).await?;
    let (missing, _) = call(Method::DELETE, None).await?;
    let (again, third) = call(Method::PUT, None).await?;
    let codes = [created, repeated, replaced, stale, deleted, missing, again];
    ensure!(codes == [201, 412, 200, 412, 204, 404, 201], "{codes:?}");
    ensure!(third != first && third != second, "a version came again");

    let large = Bytes::from(vec![b'x'; 1 << 20]);
    for index in 0..6 {
        client.put(format!("large/{index}").into(), large.clone()).await?;
    }
    client.delete("large/2".into()).await?;
    let listed = client.list("large/", false).await?;
    ensure!(
        listed.len() == 5 && listed.iter().all(|it| it.value == large),
        "{} are listed",
        listed.len()
    );
    let refusal = client.put("huge".into(), vec![0; 2 << 20].into()).await;
    ensure!(refusal.is_err_and(|error| error.to_string().contains("TooLarge")), "it took 2 MiB");

    // Each is answered with a version of its own, though most share a round.
    let puts = roll.names().into_iter().cycle().take(60).map(async |name| {
        let mut client = store.endpoint(name).connect().await?;
        let answer = client.http(Method::PUT, "/hot", None, "v".into()).await?;
        answer.headers().get(ETAG).cloned().context("there is no ETag")
    });
    let tags = std::collections::BTreeSet::from_iter(try_join_all(puts).await?);
    ensure!(tags.len() == 60, "60 writes got {} versions", tags.len());
    Ok(())
}
