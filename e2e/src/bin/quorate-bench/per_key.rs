//! Per-key Paxos through plain HTTP, beside etcd through gRPC.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use futures::future::try_join_all;
use nix::sys::signal::{Signal, kill};
use quorate_harness::client::{Client, ClientError, Endpoint};
use quorate_harness::load::{Load, Request};
use quorate_harness::pause::PauseProbe;
use quorate_harness::plain::Plain;

use crate::Effort;
use crate::contender::{Contender, Ours, Rounds};
use crate::table::{COMPARISON, Goal, Table, compare};
use crate::throughput::VALUE_BYTES;

const PROBES: usize = 8;
const PAUSE_GOAL: Goal = Goal::AtMost(20.0);

/// A member's client port, and whether to speak plain HTTP to it.
#[derive(Clone)]
struct Door(SocketAddr, bool);

impl Endpoint for Door {
    fn name(&self) -> String {
        self.0.name()
    }

    async fn connect(&self) -> Result<Client, ClientError> {
        if self.1 { Plain(self.0).connect().await } else { self.0.connect().await }
    }
}

fn doors(store: &Contender) -> Vec<Door> {
    store.addresses().into_iter().map(|address| Door(address, store.is_per_key)).collect()
}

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
        let load = |clients: usize, keys| Load {
            clients,
            connections: clients.div_ceil(8).min(32),
            keys,
            value_bytes: VALUE_BYTES,
        };
        load(512, effort.keys).fill(&doors(store)).await?;
        let mut all = Vec::new();
        for (_, request, clients, keys, _) in cases {
            all.push(load(clients, keys).run(&doors(store), request, effort.spell).await?);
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
            let doors = doors(store);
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
