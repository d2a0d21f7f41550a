use std::process::ExitCode;

use clap::Parser;
use quorate_sim::{Bug, Protocol, simulate_all};

/// Runs clusters through seeded storms of faults, and checks every guarantee.
#[derive(Parser)]
struct Arguments {
    #[arg(long, default_value = "multi-paxos")]
    protocol: Protocol,
    /// The first seed
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many seeds to run
    #[arg(long, default_value_t = 1)]
    seeds: u64,
    /// Plant a bug, to see it caught
    #[arg(long)]
    bug: Option<Bug>,
}

fn main() -> ExitCode {
    let Arguments { protocol, seed, seeds, bug } = Arguments::parse();
    let (total, failures) = simulate_all(protocol, seed..seed.saturating_add(seeds), bug);
    for (seed, failure) in &failures {
        println!("seed {seed}: {failure}");
    }
    println!("{total}{} passed, {} failed", seeds - failures.len() as u64, failures.len());
    if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
