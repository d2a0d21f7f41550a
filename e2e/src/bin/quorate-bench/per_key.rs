//! Per-key Paxos through plain HTTP, beside etcd through gRPC.

use std::time::Duration;

use anyhow::Result;
use futures::future::try_join_all;
use nix::sys::signal::{Signal, kill};
use quorate_harness::load::{Load, Request};
use quorate_harness::pause::PauseProbe;

use crate::Effort;
use crate::contender::{Ours, Rounds};
use crate::table::{COMPARISON, Goal, Table, compare};
use crate::throughput::{VALUE_BYTES, usual_load};

const PROBES: usize = 8;
const PAUSE_GOAL: Goal = Goal::AtMost(20.0);

pub async fn measure(effort: Effort) -> Result<Table> {
    let cases = [
        ("puts a second, 1 client", Request::Put, 1, effort.keys, None),
        ("puts a second, 64 clients", Request::Put, 64, effort.keys, None),
        ("puts a second, 512 clients", Request::Put, 512, effort.keys, Some(Goal::AtLeast(2.0))),
        ("reads a second, 1 client", Request::Get, 1, effort.keys, None),
        ("reads a second, 512 clients", Request::Get, 512, effort.keys, None),
        ("puts a second to one key, 64 clients", Request::Put, 64, 1, None),
    ];
    let rounds = Rounds::take(effort, Ours::PerKey, async |store| {
        let load = |clients, keys| Load { keys, ..usual_load(clients, effort) };
        load(512, effort.keys).fill(&store.doors()).await?;
        let mut all = Vec::new();
        for (_, request, clients, keys, _) in cases {
            all.push(load(clients, keys).run(&store.doors(), request, effort.spell).await?);
        }
        Ok(all)
    })
    .await?;
    let title = format!(
        "Per-key Paxos: {VALUE_BYTES}-byte values over {} keys, clients spread over the members. \
         A pause is the longest that any of {PROBES} clients of the other members sees; etcd loses its leader.",
        effort.keys
    );
    let mut table = Table::new(title, &COMPARISON);
    for (index, (name, .., goal)) in cases.into_iter().enumerate() {
        table.add(compare(name, rounds.samples(|all| all[index].per_second()), goal));
    }
    let slowest = rounds.samples(|all| millis(all[cases.len() - 1].latency(1.0)));
    table.add(compare("the slowest of those, ms", slowest, None));

    for (name, signal) in [("killed", Signal::SIGKILL), ("frozen", Signal::SIGSTOP)] {
        let rounds = Rounds::take(effort, Ours::PerKey, async |store| {
            let doors = store.doors();
            let others = doors[..doors.len() - 1].chunks(1).cycle().take(PROBES);
            let probes = try_join_all(others.map(PauseProbe::start)).await?;
            kill(store.leader_pid(), signal)?;
            Ok(try_join_all(probes.into_iter().map(PauseProbe::finish)).await?.into_iter().max())
        })
        .await?;
        let pauses = rounds.samples(|pause| millis(pause.unwrap_or_default()));
        let verdict = PAUSE_GOAL.judge(pauses[1].median());
        let mut row = compare(&format!("pause, a member {name}, ms"), pauses, None);
        row[4] = verdict;
        table.add(row);
    }
    Ok(table)
}

pub fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}
