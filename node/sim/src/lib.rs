//! The seeded simulator. It runs the real protocol, log, state machine and replica manager on a
//! fake clock, network and disk, so a seed replays a run exactly.
//!
//! A run is a storm of faults under client load, then calm, in which the cluster must heal, and
//! last a divergence that only the manager can find. Under PBFT, up to f replicas turn traitor in
//! the storm, and service must resume in the calm while they still are.

mod bugs;
mod checks;
mod clients;
mod disk;
mod leases;
mod machine;
mod management;
pub mod mesh;
mod network;
mod protocols;
mod resizing;
mod sightings;
mod snapshots;
mod spec;
mod storm;
mod subjects;
mod traitors;
mod watchers;
mod world;

use std::num::NonZero;
use std::ops::Range;
use std::sync::Mutex;
use std::thread;

pub use bugs::Bug;
pub use checks::{Failure, Tally};
pub use disk::SimDisk;
use quorate_protocols::broadcast::RingBroadcast;
use quorate_protocols::paxos::Paxos;
pub use traitors::Treason;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Protocol {
    MultiPaxos,
    RingBroadcast,
    Pbft,
    PerKey,
}

pub fn simulate(protocol: Protocol, seed: u64, bug: Option<Bug>) -> Result<Tally, Failure> {
    match protocol {
        Protocol::MultiPaxos => world::World::<Paxos>::new(seed, bug).run(),
        Protocol::RingBroadcast => world::World::<RingBroadcast>::new(seed, bug).run(),
        Protocol::PerKey => world::World::<subjects::PerKey>::new(seed, bug).run(),
        Protocol::Pbft => world::World::<protocols::Bft>::new(seed, bug).run(),
    }
}

/// Runs the seeds on every core, and gives the sum of those that passed and the ones that did not.
pub fn simulate_all(
    protocol: Protocol,
    seeds: Range<u64>,
    bug: Option<Bug>,
) -> (Tally, Vec<(u64, Failure)>) {
    let (queue, outcome) = (Mutex::new(seeds), Mutex::new((Tally::default(), Vec::new())));
    let next = || queue.lock().expect("no run holds the lock").next();
    let work = || {
        while let Some(seed) = next() {
            let _running = Running(seed);
            let run = simulate(protocol, seed, bug);
            let (total, failures) = &mut *outcome.lock().expect("no run holds the lock");
            match run {
                Ok(tally) => total.add(&tally),
                Err(failure) => failures.push((seed, failure)),
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, NonZero::get) {
            scope.spawn(work);
        }
    });
    outcome.into_inner().expect("no run holds the lock")
}

/// Names the seed when an assertion fails inside a run.
struct Running(u64);

impl Drop for Running {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("replay with --seed {}", self.0);
        }
    }
}
