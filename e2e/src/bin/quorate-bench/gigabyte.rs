//! A store that holds a gigabyte: its memory, a restart and a rebuild.

use std::time::{Duration, Instant};

use anyhow::Result;
use quorate_e2e::bed::{Bed, LocalBed};
use quorate_e2e::store::{Fate, Roll, Store};
use quorate_harness::client::Endpoint;
use quorate_harness::faults::Faults;
use quorate_harness::load::{self, Load, Request};
use quorate_services::kv::pb;
use tokio::time::sleep;

use crate::Effort;
use crate::contender::{Ours, Rounds};
use crate::operations::{fill_in_bulk, whole_range};
use crate::table::{COMPARISON, Goal, Samples, Table, compare};
use crate::throughput::usual_load;

/// Long enough for snapshots to be written, and for both allocators to give back what they will.
const REST: Duration = Duration::from_secs(10);
const PAGE_KEYS: i64 = 10_000;
const SLICE: Duration = Duration::from_millis(500);

/// At full effort, a million keys of 1,000 bytes.
fn contents(effort: Effort) -> Load {
    Load { keys: 10 * effort.keys, value_bytes: 1000, ..usual_load(16, effort) }
}

pub async fn measure_memory(effort: Effort) -> Result<Table> {
    let load = contents(effort);
    let rounds = Rounds::take(effort, Ours::Roomy, async |store| {
        sleep(effort.spell).await;
        let idle = store.resident_mebibytes()?;
        fill_in_bulk(load, &store.doors()).await?;
        sleep(REST).await;
        let written = store.resident_mebibytes()?;
        // etcd maps its file, so only what has been read counts.
        let mut client = store.leaders_door()[0].connect().await?;
        for first in (0..load.keys).step_by(PAGE_KEYS as usize) {
            let key = load::key(first);
            client.range(pb::RangeRequest { key, limit: PAGE_KEYS, ..whole_range() }).await?;
        }
        sleep(REST).await;
        Ok([idle, written, store.resident_mebibytes()?])
    })
    .await?;
    let held = format!("holding {} MB", load.keys * load.value_bytes / 1_000_000);
    let rows = [
        ("empty and idle".into(), 0.5),
        (format!("{held}, once it is written"), 1.0),
        (format!("{held}, once it has been read"), 1.0),
    ];
    let mut table = Table::new("Resident memory of the largest member, in MiB.", &COMPARISON);
    for (index, (name, most)) in rows.into_iter().enumerate() {
        table.add(compare(&name, rounds.samples(|all| all[index]), Some(Goal::AtMost(most))));
    }
    Ok(table)
}

pub async fn measure_repairs(effort: Effort) -> Result<Table> {
    let (load, writers) = (contents(effort), usual_load(64, effort));
    let megabytes = (load.keys * load.value_bytes) as f64 / 1e6;
    let round = async |bed: &LocalBed| {
        let (store, roll) = Store::found(bed, Ours::Roomy.resource().1).await?;
        let leader = [store.addresses().await?[&roll.leader]];
        let [first, second] = [0, 1].map(|at| roll.followers()[at]);
        fill_in_bulk(load, &leader).await?;
        sleep(REST).await;

        let began = Instant::now();
        let roll = store.kill(&roll, &[first]).await?;
        let restart = began.elapsed();
        let (idle, roll) = rebuild(&store, &roll, first).await?;
        let usual = writers.run(&leader, Request::Put, effort.spell).await?.per_second();
        let mut slices = Vec::new();
        let writing = async {
            loop {
                slices.push(writers.run(&leader, Request::Put, SLICE).await?);
            }
        };
        let (busy, _) = tokio::select! {
            rebuilt = rebuild(&store, &roll, second) => rebuilt?,
            Err::<(), _>(failure) = writing => return Err(failure),
        };
        let meanwhile = slices.iter().map(|it| it.operations()).sum::<u64>() as f64
            / slices.iter().map(|it| it.elapsed.as_secs_f64()).sum::<f64>();
        let [restart, idle, busy] = [restart, idle, busy].map(|it| megabytes / it.as_secs_f64());
        Ok([restart, idle, busy, meanwhile / usual])
    };
    let mut rounds = Vec::new();
    for _ in 0..effort.rounds {
        rounds.push(LocalBed::open().await?.run(round).await?);
    }
    let rows = [
        ("a restart, MB/s", None),
        ("a rebuild when idle, MB/s", Some(Goal::AtLeast(200.0))),
        ("a rebuild under 64 clients, MB/s", Some(Goal::AtLeast(100.0))),
        ("their share of their usual throughput", Some(Goal::AtLeast(0.5))),
    ];
    let title = format!(
        "Repairs of a member that holds {megabytes} MB of values, from the fault to Ready."
    );
    let mut table = Table::new(title, &["", "Quorate", "target"]);
    for (index, (name, goal)) in rows.into_iter().enumerate() {
        table.add_alone(name, Samples::from_iter(rounds.iter().map(|it| it[index])), goal);
    }
    Ok(table)
}

async fn rebuild(
    store: &Store<'_, LocalBed>,
    roll: &Roll,
    victim: &str,
) -> Result<(Duration, Roll)> {
    let began = Instant::now();
    store.faults.lose_volumes(&[victim]).await?;
    let roll = store.expect(roll, &[(victim, Fate::Rebuilt)]).await?;
    Ok((began.elapsed(), roll))
}
