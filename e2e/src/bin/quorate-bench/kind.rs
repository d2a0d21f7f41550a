//! Founding, rest and repair on kind. Each round has a new store.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use quorate_admin::Fault;
use quorate_crds::MemberState;
use quorate_e2e::bed::{ApiWrites, Bed, KindBed};
use quorate_e2e::store::{Fate, Roll, Store};
use quorate_e2e::wait::until;
use quorate_harness::faults::Faults;
use quorate_harness::load::Load;
use serde_json::json;
use tokio::time::sleep;

use crate::Effort;
use crate::contender::cpu_time;
use crate::table::{Goal, Samples, Table};

/// Over the full number of keys, this makes 100 MB.
const VALUE_BYTES: usize = 1000;
/// In spells. The full rest outlasts a whole scrub.
const REST_SPELLS: u32 = 10;
const PROCESS_STATISTICS: &str =
    r#"cat /proc/$(ctr -n k8s.io tasks list | awk -v id="$1" '$1 == id { print $2 }')/stat"#;

type KindStore<'a> = Store<'a, KindBed>;

const FIGURES: [(&str, Option<f64>); 6] = [
    ("apply to Ready, s", Some(15.0)),
    ("the busiest member at rest, % of a core", Some(5.0)),
    ("all members at rest, % of a core", None),
    ("the operator's API writes at rest", Some(0.0)),
    ("the leader's volume lost to Ready, s", Some(20.0)),
    ("`fault corrupt` at rest to reported, s", Some(30.0)),
];

pub async fn measure(effort: Effort) -> Result<Table> {
    let mut rounds = Vec::new();
    for _ in 0..effort.rounds {
        rounds.push(KindBed::open_alone().await?.run(async |bed| round(bed, effort).await).await?);
    }
    let megabytes = effort.keys * VALUE_BYTES / 1_000_000;
    let title = format!(
        "On kind, with {megabytes} MB stored after the first row. Targets are for the worst round."
    );
    let mut table = Table::new(title, &["", "Quorate", "target"]);
    for (index, (name, bound)) in FIGURES.into_iter().enumerate() {
        let samples: Samples = rounds.iter().map(|figures| figures[index]).collect();
        let verdict = bound.map(|bound| Goal::AtMost(bound).judge(samples.max()));
        table.add([name.into(), samples.to_string(), verdict.unwrap_or_default()]);
    }
    Ok(table)
}

async fn round(bed: &KindBed, effort: Effort) -> Result<[f64; FIGURES.len()]> {
    let writes = ApiWrites::watch(bed).await?;
    let applied = Instant::now();
    let (store, roll) = Store::found(bed, json!({"faultInjection": true})).await?;
    let founding = applied.elapsed().as_secs_f64();

    let load = Load { clients: 256, connections: 4, keys: effort.keys, value_bytes: VALUE_BYTES };
    load.fill(&[store.endpoint(&roll.leader)]).await?;
    // For the snapshots that the load has set off.
    sleep(effort.spell).await;
    let roll = store.expect(&roll, &[]).await?;

    let writes_before = writes.total().await?;
    let shares = cpu_percentages(&store, &roll, effort.spell * REST_SPELLS).await?;
    let writes = (writes.total().await? - writes_before) as f64;

    let lost = Instant::now();
    store.faults.lose_volumes(&[&roll.leader]).await?;
    let roll = store.expect(&roll, &[(&roll.leader, Fate::Rebuilt)]).await?;
    let rebuilding = lost.elapsed().as_secs_f64();

    let finding = time_to_find_corruption(&store, &roll).await?.as_secs_f64();
    // So that the next round finds the operator with nothing else to do.
    bed.delete().await?;
    Ok([founding, shares.max(), shares.sum(), writes, rebuilding, finding])
}

async fn cpu_percentages(store: &KindStore<'_>, roll: &Roll, rest: Duration) -> Result<Samples> {
    let percentage = async |name| {
        let container = store.faults.container(name).await?;
        let used = async || cpu_time(&container.on_node(PROCESS_STATISTICS, &container.id).await?);
        let (before, start) = (used().await?, Instant::now());
        sleep(rest).await;
        anyhow::Ok(100.0 * (used().await? - before).div_duration_f64(start.elapsed()))
    };
    Ok(try_join_all(roll.names().into_iter().map(percentage)).await?.into_iter().collect())
}

/// No client reads the value, so only the scrub can find it.
async fn time_to_find_corruption(store: &KindStore<'_>, roll: &Roll) -> Result<Duration> {
    let victim = &roll.leader;
    let incarnation = Some(roll.seats[victim].incarnation.to_string());
    let injected = Instant::now();
    store.inject(victim, Fault::Corrupt).await?;
    until("the corruption to be found", async || {
        let members = store.target.status().await?.members;
        let member = members.iter().find(|member| member.name == *victim).context("it is gone")?;
        ensure!(
            member.state == MemberState::Faulty || member.incarnation != incarnation,
            "{member:?}"
        );
        Ok(injected.elapsed())
    })
    .await
}
