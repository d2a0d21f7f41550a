//! How soon a lost leader is replaced, and that a slow one is not.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use nix::sys::signal::{Signal, kill};
use quorate_harness::load::{Load, Request};
use quorate_harness::pause::{ATTEMPT_TIMEOUT, PauseProbe};
use tokio::time::sleep;

use crate::Effort;
use crate::contender::{Contender, Ours, Rounds};
use crate::table::{COMPARISON, Goal, Table, compare};
use crate::throughput::VALUE_BYTES;

const STALL: Duration = Duration::from_millis(300);
const STALLS_PER_ROUND: usize = 3;
const SPINNERS_PER_CORE: usize = 2;

async fn probe_followers(store: &Contender) -> Result<PauseProbe> {
    Ok(PauseProbe::start(&store.addresses_but_the_leaders()).await?)
}

/// The goals are for a killed leader and a frozen one.
pub async fn measure_pauses(effort: Effort, ours: Ours, goals: [Option<Goal>; 2]) -> Result<Table> {
    let title = format!(
        "The longest pause in writes, in ms. A client on each follower or gateway retries after \
         {ATTEMPT_TIMEOUT:?}."
    );
    let mut table = Table::new(title, &COMPARISON);
    let faults = [("leader killed", Signal::SIGKILL), ("leader frozen", Signal::SIGSTOP)];
    for ((name, signal), goal) in faults.into_iter().zip(goals) {
        let rounds = Rounds::take(effort, ours, async |store| {
            let term = store.term().await?;
            let probe = probe_followers(store).await?;
            kill(store.leader_pid(), signal)?;
            let pause = probe.finish().await?;
            ensure!(store.term().await? > term, "there was no election");
            Ok(pause)
        })
        .await?;
        let millis = rounds.samples(|pause| pause.as_secs_f64() * 1e3);
        table.add(compare(name, millis, goal));
    }
    Ok(table)
}

pub async fn measure_stability(effort: Effort) -> Result<Table> {
    let stalled = Rounds::take(effort, Ours::MultiPaxos, async |store| {
        causes_election(store, stall(store)).await
    })
    .await?;
    let starved = Rounds::take(effort, Ours::MultiPaxos, async |store| {
        causes_election(store, saturate(store, effort)).await
    })
    .await?;
    let header = ["", "etcd", "Quorate", "target"];
    let mut table = Table::new("Rounds with an election that nothing called for.", &header);
    for (name, rounds) in [
        (format!("leader stalled {STALLS_PER_ROUND} times for {STALL:?}"), stalled),
        (format!("{SPINNERS_PER_CORE} busy threads a core, and 64 clients"), starved),
    ] {
        let [etcd, quorate] = rounds.samples(|&elected| f64::from(elected)).map(|it| it.sum());
        table.add([name, etcd.to_string(), quorate.to_string(), Goal::AtMost(0.0).judge(quorate)]);
    }
    Ok(table)
}

async fn causes_election(
    store: &Contender,
    ordeal: impl Future<Output = Result<()>>,
) -> Result<bool> {
    let term = store.term().await?;
    ordeal.await?;
    Ok(store.term().await? > term)
}

async fn stall(store: &Contender) -> Result<()> {
    for _ in 0..STALLS_PER_ROUND {
        let probe = probe_followers(store).await?;
        kill(store.leader_pid(), Signal::SIGSTOP)?;
        sleep(STALL).await;
        kill(store.leader_pid(), Signal::SIGCONT)?;
        probe.finish().await?;
    }
    Ok(())
}

/// Keeps every core busy until it is dropped.
pub struct Spinners {
    _wanted: Arc<()>,
}

impl Spinners {
    pub fn start() -> Result<Self> {
        let wanted = Arc::new(());
        for _ in 0..SPINNERS_PER_CORE * std::thread::available_parallelism()?.get() {
            let wanted = Arc::downgrade(&wanted);
            std::thread::spawn(move || while wanted.strong_count() > 0 {});
        }
        Ok(Self { _wanted: wanted })
    }
}

async fn saturate(store: &Contender, effort: Effort) -> Result<()> {
    let _spinners = Spinners::start()?;
    let load = Load { clients: 64, connections: 8, keys: effort.keys, value_bytes: VALUE_BYTES };
    load.run(&store.addresses(), Request::Put, 2 * effort.spell).await?;
    Ok(())
}
