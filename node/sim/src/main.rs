use std::process::ExitCode;

use clap::Parser;
use quorate_sim::{Bug, Tally, simulate};

/// Runs clusters through seeded storms of faults, and checks every guarantee.
#[derive(Parser)]
struct Arguments {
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

/// Names the seed when an assertion fails inside a run.
struct Running(u64);

impl Drop for Running {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("replay with --seed {}", self.0);
        }
    }
}

fn main() -> ExitCode {
    let Arguments { seed: first, seeds, bug } = Arguments::parse();
    let (mut total, mut failures) = (Tally::default(), 0);
    for seed in (first..).take(seeds as usize) {
        let _running = Running(seed);
        match simulate(seed, bug) {
            Ok(tally) => total.add(&tally),
            Err(failure) => {
                println!("seed {seed}: {failure}");
                failures += 1;
            }
        }
    }
    println!("{total}{} passed, {failures} failed", seeds - failures);
    if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
