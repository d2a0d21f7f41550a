//! What a healthy store does with its CPU and memory.

use anyhow::{Result, ensure};
use quorate_harness::load::{Load, Request};

use crate::Effort;
use crate::contender::{Contender, Rounds};
use crate::table::{COMPARISON, Goal, Table, compare, figure};

pub const VALUE_BYTES: usize = 256;

struct Case {
    request: Request,
    clients: usize,
    connections: usize,
    /// Over all members, starting with a follower. Otherwise all clients are at the leader.
    spread: bool,
}

const CASES: [Case; 9] = [
    Case { request: Request::Put, clients: 1, connections: 1, spread: false },
    Case { request: Request::Put, clients: 1, connections: 1, spread: true },
    Case { request: Request::Put, clients: 64, connections: 8, spread: false },
    Case { request: Request::Put, clients: 64, connections: 8, spread: true },
    Case { request: Request::Put, clients: 512, connections: 32, spread: false },
    Case { request: Request::Put, clients: 512, connections: 32, spread: true },
    Case { request: Request::Get, clients: 1, connections: 1, spread: false },
    Case { request: Request::Get, clients: 512, connections: 32, spread: false },
    Case { request: Request::Get, clients: 512, connections: 32, spread: true },
];

struct Figures {
    per_second: f64,
    /// The median and 99th-percentile latency in milliseconds, and microseconds of CPU.
    costs: [f64; 3],
}

impl Case {
    fn name(&self) -> String {
        let request = if self.request == Request::Put { "put" } else { "read" };
        match (self.clients, self.spread) {
            (1, false) => format!("{request}, 1 client at the leader"),
            (1, true) => format!("{request}, 1 client at a follower"),
            (clients, false) => format!("{request}, {clients} clients at the leader"),
            (clients, true) => format!("{request}, {clients} clients spread"),
        }
    }

    fn goal(&self) -> Option<Goal> {
        (self.request == Request::Put && self.clients == 512).then_some(Goal::AtLeast(3.0))
    }

    async fn run(&self, store: &Contender, effort: Effort) -> Result<Figures> {
        let Self { request, clients, connections, spread } = *self;
        let load = Load { clients, connections, keys: effort.keys, value_bytes: VALUE_BYTES };
        let members = store.addresses();
        let endpoints = if spread { &members[..] } else { &members[members.len() - 1..] };
        let cpu_before = store.cpu_time()?;
        let measured = load.run(endpoints, request, effort.spell).await?;
        let cpu = (store.cpu_time()? - cpu_before).as_secs_f64() / measured.operations() as f64;
        let millis = |quantile| measured.latency(quantile).as_secs_f64() * 1e3;
        Ok(Figures {
            per_second: measured.per_second(),
            costs: [millis(0.5), millis(0.99), cpu * 1e6],
        })
    }
}

pub async fn measure(effort: Effort) -> Result<Table> {
    let rounds = Rounds::take(effort, async |store| {
        let term = store.term().await?;
        let fill =
            Load { clients: 512, connections: 32, keys: effort.keys, value_bytes: VALUE_BYTES };
        fill.fill(&store.addresses()).await?;
        let mut figures = Vec::new();
        for case in &CASES {
            figures.push(case.run(store, effort).await?);
        }
        ensure!(store.term().await? == term, "the leader changed during the round");
        Ok(figures)
    })
    .await?;

    let title = format!(
        "Operations a second: {VALUE_BYTES}-byte values over {} keys, linearizable reads. The last \
         columns are etcd / Quorate, and CPU is an operation's, summed over the members.",
        effort.keys
    );
    let mut table = Table::new(title, &[&COMPARISON[..], &["p50 ms", "p99 ms", "CPU µs"]].concat());
    for (index, case) in CASES.iter().enumerate() {
        let rates = compare(&case.name(), rounds.samples(|all| all[index].per_second), case.goal());
        let costs = (0..3).map(|cost| {
            let both = rounds.samples(|all| all[index].costs[cost]);
            both.map(|samples| figure(samples.median())).join(" / ")
        });
        table.add(rates.into_iter().chain(costs));
    }
    Ok(table)
}

pub async fn measure_idle_memory(effort: Effort) -> Result<Table> {
    let rounds = Rounds::take(effort, async |store| {
        tokio::time::sleep(effort.spell).await;
        store.resident_mebibytes()
    })
    .await?;
    let mut table = Table::new("Resident memory of the largest member, in MiB.", &COMPARISON);
    table.add(compare("empty and idle", rounds.samples(|mebibytes| *mebibytes), None));
    Ok(table)
}
