//! What a healthy store does with its CPU.

use anyhow::{Result, ensure};
use quorate_harness::load::{Load, Request};

use crate::Effort;
use crate::contender::{Contender, Ours, Rounds};
use crate::operations::{fill_in_bulk, swaps};
use crate::table::{COMPARISON, Goal, Table, compare, figure};

pub const VALUE_BYTES: usize = 256;

const LARGE_VALUE_BYTES: usize = 1 << 20;
/// Few enough for large values to fit the quota.
const LARGE_KEYS: usize = 64;

#[derive(Clone, Copy)]
pub struct Case {
    work: Work,
    clients: usize,
    /// Over all members, starting with a follower. Otherwise all clients are at the leader.
    is_spread: bool,
    is_large: bool,
    goal: Option<Goal>,
}

#[derive(Clone, Copy, Debug)]
enum Work {
    Put,
    Swap,
    Read,
}

pub const PAXOS_CASES: [Case; 14] = [
    Case::new(Work::Put, 1),
    Case::new(Work::Put, 1).spread(),
    Case::new(Work::Put, 64).at_least(3.0),
    Case::new(Work::Put, 64).spread().at_least(3.0),
    Case::new(Work::Put, 512).at_least(3.0),
    Case::new(Work::Put, 512).spread().at_least(3.0),
    Case::new(Work::Swap, 64).at_least(3.0),
    Case::new(Work::Swap, 64).spread().at_least(3.0),
    Case::new(Work::Swap, 512).at_least(3.0),
    Case::new(Work::Swap, 512).spread().at_least(3.0),
    Case::new(Work::Read, 1),
    Case::new(Work::Read, 512),
    Case::new(Work::Read, 512).spread(),
    Case::new(Work::Put, 8).large(),
];

pub const TLS_CASES: [Case; 4] = [
    Case::new(Work::Put, 64).spread().at_least(3.0),
    Case::new(Work::Put, 512).spread().at_least(3.0),
    Case::new(Work::Swap, 64).spread().at_least(3.0),
    Case::new(Work::Swap, 512).spread().at_least(3.0),
];

pub const LARGE_CLUSTER_CASES: [Case; 3] = [
    Case::new(Work::Put, 1),
    Case::new(Work::Put, 512).spread(),
    Case::new(Work::Read, 512).spread(),
];

/// Large values come last, so that the others do not pay for the snapshots that they cause.
pub const BFT_CASES: [Case; 7] = [
    Case::new(Work::Put, 1),
    Case::new(Work::Put, 64),
    Case::new(Work::Put, 512).at_least(1.5),
    Case::new(Work::Read, 1),
    Case::new(Work::Read, 512),
    Case::new(Work::Put, 1).large(),
    Case::new(Work::Put, 8).large(),
];

struct Figures {
    per_second: f64,
    /// The median and 99th-percentile latency in milliseconds, and microseconds of CPU.
    costs: [f64; 3],
}

impl Case {
    const fn new(work: Work, clients: usize) -> Self {
        Self { work, clients, is_spread: false, is_large: false, goal: None }
    }

    const fn spread(self) -> Self {
        Self { is_spread: true, ..self }
    }

    const fn large(self) -> Self {
        Self { is_large: true, ..self }
    }

    const fn at_least(self, ratio: f64) -> Self {
        Self { goal: Some(Goal::AtLeast(ratio)), ..self }
    }

    fn name(&self, ours: Ours) -> String {
        let request = format!("{:?}", self.work).to_lowercase();
        let size = if self.is_large { " of 1 MiB" } else { "" };
        let plural = if self.clients == 1 { "" } else { "s" };
        let place = match (ours, self.is_spread, self.clients) {
            (Ours::Bft, ..) => "at etcd's leader or the gateway",
            (_, false, _) => "at the leader",
            (_, true, 1) => "at a follower",
            (_, true, _) => "spread",
        };
        format!("{request}{size}, {} client{plural} {place}", self.clients)
    }

    async fn run(&self, store: &Contender, effort: Effort) -> Result<Figures> {
        let Self { work, clients, is_spread, is_large, .. } = *self;
        let (keys, value_bytes) =
            if is_large { (LARGE_KEYS, LARGE_VALUE_BYTES) } else { (effort.keys, VALUE_BYTES) };
        let load = Load { keys, value_bytes, ..usual_load(clients, effort) };
        let doors = if is_spread { store.doors() } else { store.leaders_door() };
        let cpu_before = store.cpu_time()?;
        let measured = match work {
            Work::Put => load.run(&doors, Request::Put, effort.spell).await?,
            Work::Swap => swaps(load, &doors, effort.spell).await?,
            Work::Read => load.run(&doors, Request::Get, effort.spell).await?,
        };
        let cpu = (store.cpu_time()? - cpu_before).as_secs_f64() / measured.operations() as f64;
        let millis = |quantile| measured.latency(quantile).as_secs_f64() * 1e3;
        Ok(Figures {
            per_second: measured.per_second(),
            costs: [millis(0.5), millis(0.99), cpu * 1e6],
        })
    }
}

pub fn usual_load(clients: usize, effort: Effort) -> Load {
    Load {
        clients,
        connections: clients.div_ceil(8).min(32),
        keys: effort.keys,
        value_bytes: VALUE_BYTES,
    }
}

pub async fn measure(effort: Effort, ours: Ours, cases: &[Case]) -> Result<Table> {
    let rounds = Rounds::take(effort, ours, async |store| {
        let term = store.term().await?;
        fill_in_bulk(usual_load(16, effort), &store.doors()).await?;
        let mut figures = Vec::new();
        for case in cases {
            figures.push(case.run(store, effort).await?);
        }
        ensure!(store.term().await? == term, "the leader changed during the round");
        Ok(figures)
    })
    .await?;

    let title = format!(
        "{ours:?}, operations a second: {VALUE_BYTES}-byte values over {} keys, linearizable reads. The last \
         columns are etcd / Quorate, and CPU is an operation's, summed over the members.",
        effort.keys
    );
    let mut table = Table::new(title, &[&COMPARISON[..], &["p50 ms", "p99 ms", "CPU µs"]].concat());
    for (index, case) in cases.iter().enumerate() {
        let rates =
            compare(&case.name(ours), rounds.samples(|all| all[index].per_second), case.goal);
        let costs = (0..3).map(|cost| {
            let both = rounds.samples(|all| all[index].costs[cost]);
            both.map(|samples| figure(samples.median())).join(" / ")
        });
        table.add(rates.into_iter().chain(costs));
    }
    Ok(table)
}
