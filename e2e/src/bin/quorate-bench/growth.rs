//! Whether a cost grows faster than the work: each feature at its usual size, and at ten times that.

use std::time::{Duration, Instant};

use anyhow::Result;
use futures::future::try_join_all;
use quorate_harness::client::{Client, Endpoint};
use quorate_harness::load;
use quorate_services::kv::pb;

use crate::Effort;
use crate::contender::{Contender, Ours, Rounds};
use crate::operations::{fill_in_bulk, grant, require, watch, whole_range};
use crate::table::{Goal, Table, figure};
use crate::throughput::usual_load;

/// Ten times the work may miss the caches more often.
const GROWTH_MAX: f64 = 15.0;
const READS: usize = 200;

/// At its usual size, each has the usual number of keys divided by its figure.
const FEATURES: [(&str, usize); 10] = [
    ("write keys, 128 to a transaction", 1),
    ("count them", 1),
    ("delete them with one request", 1),
    ("write versions of one key", 10),
    ("read it at 200 old revisions", 10),
    ("replay them to a watcher", 10),
    ("compact them", 10),
    ("grant leases", 10),
    ("list them", 10),
    ("revoke them", 10),
];

pub async fn measure(effort: Effort) -> Result<Table> {
    let at = async |keys| {
        let effort = Effort { keys, ..effort };
        Rounds::take(effort, Ours::MultiPaxos, async |store| {
            let parts = [
                on_leases(store, effort).await?.to_vec(),
                on_one_key(store, effort).await?.to_vec(),
                on_keys(store, effort).await?.to_vec(),
            ];
            Ok(parts.into_iter().rev().flatten().collect::<Vec<_>>())
        })
        .await
    };
    let (usual, tenfold) = (at(effort.keys).await?, at(10 * effort.keys).await?);
    let header = [
        "",
        "how many",
        "etcd",
        "Quorate",
        "etcd, ten times",
        "Quorate, ten times",
        "growth",
        "target",
    ];
    let mut table = Table::new("Milliseconds for the whole job.", &header);
    for (index, (name, share)) in FEATURES.into_iter().enumerate() {
        let millis = |all: &Vec<Duration>| all[index].as_secs_f64() * 1e3;
        let ([etcd, ours], [etcd_tenfold, ours_tenfold]) =
            (usual.samples(millis), tenfold.samples(millis));
        let growth = ours_tenfold.median() / ours.median();
        let times = [etcd, ours, etcd_tenfold, ours_tenfold].map(|it| it.to_string());
        let verdict = [figure(growth), Goal::AtMost(GROWTH_MAX).judge(growth)];
        table.add(
            [name.into(), (effort.keys / share).to_string()]
                .into_iter()
                .chain(times)
                .chain(verdict),
        );
    }
    Ok(table)
}

async fn timed<T, E>(job: impl Future<Output = Result<T, E>>) -> Result<(Duration, T), E> {
    let began = Instant::now();
    job.await.map(|done| (began.elapsed(), done))
}

async fn on_keys(store: &Contender, effort: Effort) -> Result<[Duration; 3]> {
    let (doors, load) = (store.leaders_door(), usual_load(16, effort));
    let mut client = doors[0].connect().await?;
    let (written, ()) = timed(fill_in_bulk(load, &doors)).await?;
    let (counted, all) =
        timed(client.range(pb::RangeRequest { count_only: true, ..whole_range() })).await?;
    require(all.count as usize == load.keys, "the count is wrong")?;
    let pb::RangeRequest { key, range_end, .. } = whole_range();
    let deletion = pb::DeleteRangeRequest { key, range_end, ..Default::default() };
    let (deleted, gone): (_, pb::DeleteRangeResponse) =
        timed(client.call("http://localhost/etcdserverpb.KV/DeleteRange", deletion)).await?;
    require(gone.deleted == all.count, "keys are left")?;
    Ok([written, counted, deleted])
}

async fn on_one_key(store: &Contender, effort: Effort) -> Result<[Duration; 4]> {
    let (versions, value) = (effort.keys / 10, usual_load(1, effort).value());
    let mut client = store.leaders_door()[0].connect().await?;
    let put = async |client: &mut Client, _| {
        anyhow::Ok(
            client.put(load::key(0), value.clone()).await?.header.unwrap_or_default().revision,
        )
    };
    let (written, mut revisions) = timed(spread_out(store, effort, versions, put)).await?;
    revisions.sort();
    let reading = async {
        for &revision in revisions.iter().step_by(versions / READS) {
            let old = client.range(pb::RangeRequest {
                key: load::key(0),
                revision,
                ..Default::default()
            });
            require(old.await?.kvs[0].mod_revision == revision, "it is another version")?;
        }
        anyhow::Ok(())
    };
    let (read, ()) = timed(reading).await?;
    let (replayed, ()) =
        timed(async { watch(&mut client, revisions[0], versions).await?.await }).await?;
    let compaction = pb::CompactionRequest { revision: revisions[versions - 1], physical: true };
    let (compacted, ()) =
        timed(client.call("http://localhost/etcdserverpb.KV/Compact", compaction)).await?;
    Ok([written, read, replayed, compacted])
}

async fn on_leases(store: &Contender, effort: Effort) -> Result<[Duration; 3]> {
    let count = effort.keys / 10;
    let granting = async |client: &mut Client, _| anyhow::Ok(grant(client).await?);
    let (granted, leases) = timed(spread_out(store, effort, count, granting)).await?;
    let mut client = store.leaders_door()[0].connect().await?;
    let (listed, all): (_, pb::LeaseLeasesResponse) =
        timed(client.call("http://localhost/etcdserverpb.Lease/LeaseLeases", ())).await?;
    require(all.leases.len() == count, "leases are missing")?;
    let revoking = async |client: &mut Client, index: usize| {
        anyhow::Ok(
            client
                .call::<()>("http://localhost/etcdserverpb.Lease/LeaseRevoke", leases[index])
                .await?,
        )
    };
    Ok([granted, listed, timed(spread_out(store, effort, count, revoking)).await?.0])
}

/// Shares so many requests among 512 clients of the leader.
async fn spread_out<T>(
    store: &Contender,
    effort: Effort,
    count: usize,
    request: impl AsyncFn(&mut Client, usize) -> Result<T>,
) -> Result<Vec<T>> {
    let load = usual_load(512, effort);
    let clients = load.connect(&store.leaders_door()).await?.into_iter().enumerate();
    let shares = clients.map(async |(first, mut client)| {
        let mut answers = Vec::new();
        for index in (first..count).step_by(load.clients) {
            answers.push(request(&mut client, index).await?);
        }
        anyhow::Ok(answers)
    });
    Ok(try_join_all(shares).await?.into_iter().flatten().collect())
}
