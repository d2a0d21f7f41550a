//! A store under more load than it can take: for long, and all at once.

use std::time::{Duration, Instant};

use anyhow::Result;
use quorate_harness::client::ClientError;
use quorate_harness::load::{self, Load, Request};
use tokio::task::JoinSet;

use crate::Effort;
use crate::contender::{Contender, Ours, on_quorate};
use crate::table::{Goal, Samples, Table, figure};
use crate::throughput::usual_load;

/// Each is twenty spells, which at full effort is a minute.
const STRETCHES: u32 = 10;
const SPELLS_PER_STRETCH: u32 = 20;
/// The default quota holds fewer of the usual writes.
const WRITES_TO_FILL_PER_KEY: u64 = 30;
const DRIFT_MAX: f64 = 1.2;
const FLOOD_REQUESTS: usize = 100_000;
const RESOURCE_EXHAUSTED: &str = "8";

/// One round.
pub async fn measure_drift(effort: Effort) -> Result<Table> {
    let load = usual_load(512, effort);
    let trial = async |store: &Contender| {
        let (doors, mut written) = (store.doors(), 0);
        while written < WRITES_TO_FILL_PER_KEY * effort.keys as u64 {
            written += load.run(&doors, Request::Put, effort.spell).await?.operations();
        }
        let mut stretches = Vec::new();
        for _ in 0..STRETCHES {
            let measured =
                load.run(&doors, Request::Put, SPELLS_PER_STRETCH * effort.spell).await?;
            let [p50, p99, worst] =
                [0.5, 0.99, 1.0].map(|it| measured.latency(it).as_secs_f64() * 1e3);
            stretches.push([measured.per_second(), p50, p99, worst, store.resident_mebibytes()?]);
        }
        Ok(stretches)
    };
    let stretches = on_quorate(Ours::MultiPaxos, &trial).await?;
    let title = format!(
        "512 clients put for {STRETCHES} stretches of {:?}, once history has filled the quota. Drift is \
         the median of the second half over that of the first.",
        SPELLS_PER_STRETCH * effort.spell
    );
    let mut table = Table::new(title, &["", "in turn", "drift", "target"]);
    let rows = [
        ("puts a second", false),
        ("p50 ms", true),
        ("p99 ms", true),
        ("slowest, ms", false),
        ("MiB", true),
    ];
    for (index, (name, has_goal)) in rows.into_iter().enumerate() {
        let all = Vec::from_iter(stretches.iter().map(|it| it[index]));
        let median = |half: &[f64]| Samples::from_iter(half.iter().copied()).median();
        let drift = median(&all[all.len() / 2..]) / median(&all[..all.len() / 2]);
        let verdict = if has_goal { Goal::AtMost(DRIFT_MAX).judge(drift) } else { String::new() };
        let in_turn = Vec::from_iter(all.into_iter().map(figure)).join(", ");
        table.add([name.into(), in_turn, figure(drift), verdict]);
    }
    Ok(table)
}

/// Far more puts at once than a member queues.
pub async fn measure_overload(effort: Effort) -> Result<Table> {
    let load = Load {
        clients: FLOOD_REQUESTS.min(effort.keys * 4),
        connections: 32,
        ..usual_load(1, effort)
    };
    let trial = async |store: &Contender| {
        let (mut flood, value) = (JoinSet::new(), load.value());
        for (index, mut client) in
            load.connect(&store.leaders_door()).await?.into_iter().enumerate()
        {
            let value = value.clone();
            flood.spawn(async move {
                let sent = Instant::now();
                (client.put(load::key(index), value).await.err(), sent.elapsed())
            });
        }
        let (mut refusals, mut others) = (Vec::new(), Vec::new());
        for (failure, took) in flood.join_all().await {
            match failure {
                None => others.push(took),
                Some(ClientError::Status { code, .. }) if code == RESOURCE_EXHAUSTED => {
                    refusals.push(took)
                }
                Some(failure) => return Err(failure.into()),
            }
        }
        let slowest =
            |times: &[Duration]| times.iter().max().map_or(0.0, |it| it.as_secs_f64() * 1e3);
        Ok([
            refusals.len() as f64,
            slowest(&refusals),
            slowest(&others),
            store.resident_mebibytes()?,
        ])
    };
    let mut rounds = Vec::new();
    for _ in 0..effort.rounds {
        rounds.push(on_quorate(Ours::MultiPaxos, &trial).await?);
    }
    let mut table =
        Table::new(format!("{} puts at once, to the leader.", load.clients), &["", "Quorate", ""]);
    let names = [
        "refused",
        "the slowest refusal, ms",
        "the slowest of the rest, ms",
        "memory afterwards, MiB",
    ];
    for (index, name) in names.into_iter().enumerate() {
        table.add_alone(name, rounds.iter().map(|it| it[index]).collect(), None);
    }
    Ok(table)
}
