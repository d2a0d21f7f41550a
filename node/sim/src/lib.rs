//! The seeded simulator. It runs the real protocol, log, state machine and replica manager on a
//! fake clock, network and disk, so a seed replays a run exactly.
//!
//! A run is a storm of faults under client load, then calm, in which the cluster must heal, and
//! last a divergence that only the manager can find.

mod bugs;
mod checks;
mod clients;
mod disk;
mod machine;
mod management;
mod network;
mod snapshots;
mod storm;
mod world;

pub use bugs::Bug;
pub use checks::{Failure, Tally};
pub use disk::SimDisk;
use quorate_protocols::paxos::Paxos;

pub fn simulate(seed: u64, bug: Option<Bug>) -> Result<Tally, Failure> {
    world::World::<Paxos>::new(seed, bug).run()
}
