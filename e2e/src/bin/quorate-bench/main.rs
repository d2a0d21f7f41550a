//! Measures a store beside etcd and a mesh beside Serf, and both on kind.

mod contender;
mod day_two;
mod door;
mod endurance;
mod failover;
mod features;
mod gigabyte;
mod growth;
mod kind;
mod latency;
mod loss;
mod mesh;
mod operations;
mod per_key;
mod reservations;
mod table;
mod throughput;

use std::time::Duration;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use quorate_e2e::tools::tool;
use quorate_harness::faults::output_of;
use tokio::process::Command;

use contender::Ours;
use table::Goal;
use throughput::{BFT_CASES, LARGE_CLUSTER_CASES, PAXOS_CASES, TLS_CASES};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Measures a store beside etcd and a mesh beside Serf, and both on kind
#[derive(Parser)]
struct Arguments {
    /// [default: all]
    sections: Vec<Section>,
    /// One short round, which shows that the benchmark works and nothing more
    #[arg(long)]
    quick: bool,
    /// How many times to take each figure [default: 5]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: Option<u16>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Section {
    /// Puts, compare-and-swaps and linearizable reads a second, with their latency and CPU
    Throughput,
    /// Puts and compare-and-swaps, with TLS for clients and peers on both sides
    Tls,
    /// One client's latency, the tail at a steady rate, and a read's CPU
    Latency,
    /// Puts and reads on five and seven members
    LargeClusters,
    /// Many keys, many versions and many leases, at two sizes
    Growth,
    /// Lease renewal, the JSON gateway, watches and paged listing
    Features,
    /// The pause in writes when the leader is killed, and when it is frozen
    Failover,
    /// Elections caused by a short stall, and by saturated cores
    Stability,
    /// Resident memory when idle, and with a gigabyte
    Memory,
    /// A restart and rebuilds of a member that holds a gigabyte
    Repairs,
    /// Ten minutes of full load on a full store
    Drift,
    /// More requests at once than a member queues
    Overload,
    /// Puts, reads, large values and a failed primary, on four PBFT replicas and a gateway
    Bft,
    /// Bookings and cancellations through SOAP and JSON, beside etcd's puts
    Reservations,
    /// Puts under ring broadcast, beside Multi-Paxos
    Ring,
    /// Per-key Paxos: puts, reads, a hot key, and the pause when a member fails
    PerKey,
    /// The three protocols of a store against message loss
    Loss,
    /// A mesh of 10 and of 50 members beside Serf. Nothing else may be using loopback
    Mesh,
    /// The pause in writes during a rolling restart and a change of size
    Planned,
    /// An import, backups and restores
    Backups,
    /// Founding, repair and rest, on the cluster of $KUBECONFIG with the operator installed
    Kind,
    /// How soon a mesh on that cluster reports a killed node
    DeadNode,
    /// The memory of its operator, with a few resources and with 200
    Operator,
}

#[derive(Clone, Copy)]
struct Effort {
    rounds: usize,
    /// How long one load runs.
    spell: Duration,
    keys: usize,
}

const FULL: Effort = Effort { rounds: 5, spell: Duration::from_secs(3), keys: 100_000 };
const QUICK: Effort = Effort { rounds: 1, spell: Duration::from_millis(500), keys: 5_000 };

/// One thread, since a second costs the load generator more CPU than it is worth.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let Arguments { mut sections, quick, rounds } = Arguments::parse();
    if sections.is_empty() {
        sections = Section::value_variants().into();
    }
    let mut effort = if quick { QUICK } else { FULL };
    effort.rounds = rounds.map_or(effort.rounds, usize::from);
    describe_conditions(effort).await?;
    for section in sections {
        eprintln!("measuring: {section:?}");
        let table = match section {
            Section::Throughput => {
                throughput::measure(effort, Ours::MultiPaxos, &PAXOS_CASES).await?
            }
            Section::Tls => throughput::measure(effort, Ours::Secure, &TLS_CASES).await?,
            Section::Latency => latency::measure(effort).await?,
            Section::LargeClusters => {
                println!(
                    "\n{}",
                    throughput::measure(effort, Ours::Members(5), &LARGE_CLUSTER_CASES).await?
                );
                throughput::measure(effort, Ours::Members(7), &LARGE_CLUSTER_CASES).await?
            }
            Section::Growth => growth::measure(effort).await?,
            Section::Features => features::measure(effort).await?,
            Section::Failover => {
                let goals = [0.1, 0.5].map(|share| Some(Goal::AtMost(share)));
                failover::measure_pauses(effort, Ours::MultiPaxos, goals).await?
            }
            Section::Stability => failover::measure_stability(effort).await?,
            Section::Memory => gigabyte::measure_memory(effort).await?,
            Section::Repairs => gigabyte::measure_repairs(effort).await?,
            Section::Drift => endurance::measure_drift(effort).await?,
            Section::Overload => endurance::measure_overload(effort).await?,
            Section::Bft => {
                println!("\n{}", throughput::measure(effort, Ours::Bft, &BFT_CASES).await?);
                failover::measure_pauses(effort, Ours::Bft, [Some(Goal::AtMost(1.0)), None]).await?
            }
            Section::Reservations => reservations::measure_beside_etcd(effort).await?,
            Section::Ring => reservations::measure_ring_broadcast(effort).await?,
            Section::PerKey => per_key::measure(effort).await?,
            Section::Loss => loss::measure(effort).await?,
            Section::Mesh => mesh::measure_beside_serf(effort).await?,
            Section::Planned => day_two::measure_planned_pauses(effort).await?,
            Section::Backups => day_two::measure_backups(effort).await?,
            Section::Operator => day_two::measure_operator_memory(effort).await?,
            Section::Kind => kind::measure(effort).await?,
            Section::DeadNode => mesh::measure_beside_kubernetes(effort).await?,
        };
        println!("\n{table}");
    }
    Ok(())
}

async fn describe_conditions(effort: Effort) -> Result<()> {
    let etcd = output_of(tool("etcd")?.arg("--version")).await?;
    let cores = std::thread::available_parallelism()?;
    let load = std::fs::read_to_string("/proc/loadavg")?;
    println!(
        "{}; {cores} cores, shared with the load generator; load average {} at the start.",
        etcd.lines().next().unwrap_or_default(),
        load.split(' ').next().unwrap_or_default(),
    );
    println!("Each figure is the median of {} rounds, with its range.", effort.rounds);
    // Pausing the nodes would make their leases expire, and the control plane restart.
    let nodes =
        ["ps", "--quiet", "--filter=status=running", "--filter=label=io.x-k8s.kind.cluster"];
    match output_of(Command::new("docker").args(nodes)).await.unwrap_or_default().lines().count() {
        0 => println!("No kind cluster is running."),
        nodes => println!("{nodes} kind nodes are running, and take CPU from both stores."),
    }
    if cfg!(debug_assertions) || effort.keys < FULL.keys {
        println!("This is a quick or unoptimised run: its figures mean nothing.");
    }
    Ok(())
}
