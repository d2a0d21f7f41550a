//! The multi-role node binary.
//!
//! A `role` is `replicated`, a `front_end` or in a `mesh`. All have the same `servers`,
//! `certificates` and injected `faults`, and the first two the same links to their `peers`.

mod certificates;
mod faults;
mod front_end;
mod mesh;
mod metrics;
mod options;
mod peers;
mod replicated;
mod role;
mod servers;

use std::num::NonZero;

use anyhow::Result;
use quorate_api::{KvApi, PerKeyApi};
use quorate_protocols::broadcast::RingBroadcast;
use quorate_protocols::paxos::Paxos;
use quorate_protocols::pbft::{Mirror, Pbft};
use quorate_protocols::sequenced::Sequenced;
use quorate_replica::Ordered;
use quorate_replica::bft::{Gateways, Replicas};
use quorate_replica::per_key::{PerKeyReplica, Registers};
use quorate_replica::sequencing::{Executor, History, Sequencer};
use quorate_services::kv::Store;
use quorate_services::reservations::Reservations;
use tracing_subscriber::EnvFilter;

pub use options::Options;
use options::{Protocol, RoleName};
use replicated::live;

/// Runs until SIGTERM. It builds its own runtime, and takes over logging and panics.
pub fn run(options: Options) -> Result<()> {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| "info".into());
    tracing_subscriber::fmt().json().flatten_event(true).with_env_filter(filter).init();
    // A panic is a broken invariant, and no other task may carry on with the state that it left.
    std::panic::set_hook(Box::new(|panic| fatal(panic)));

    let runtime = runtime(options.role)?;
    let outcome = runtime.block_on(async {
        match (options.role, options.protocol) {
            (RoleName::Store, Protocol::MultiPaxos) => {
                live::<Store, Ordered<Paxos, _, (), _>, _>(options, KvApi::new).await
            }
            (RoleName::Store, Protocol::RingBroadcast) => {
                live::<Store, Ordered<RingBroadcast, _, (), _>, _>(options, KvApi::new).await
            }
            (RoleName::Store, Protocol::PerKey) => {
                live::<Registers, PerKeyReplica<_>, _>(options, PerKeyApi::new).await
            }
            (RoleName::Store, Protocol::Pbft) => anyhow::bail!("a store cannot use PBFT"),
            (RoleName::Replica, Protocol::Pbft) => {
                live::<Store, Ordered<Pbft, _, Gateways, _>, _>(options, drop).await
            }
            (RoleName::Gateway, _) => {
                live::<Store, Ordered<Mirror, _, Replicas, _>, _>(options, KvApi::new).await
            }
            (RoleName::Sequencer, _) => {
                live::<History, Ordered<RingBroadcast, _, Sequencer, _>, _>(options, drop).await
            }
            (RoleName::Replica, _) => {
                live::<Reservations, Ordered<Sequenced, _, Executor, _>, _>(options, drop).await
            }
            (RoleName::Frontend, _) => front_end::live(options).await,
            (RoleName::Detector, _) => mesh::live(options).await,
        }
    });
    runtime.shutdown_background();
    outcome
}

/// Handing work between threads costs more than it gains unless there are cores to spare.
fn runtime(role: RoleName) -> std::io::Result<tokio::runtime::Runtime> {
    const WORKERS_MAX: usize = 4;
    let workers =
        (std::thread::available_parallelism().map_or(1, NonZero::get) / 2).min(WORKERS_MAX);
    let serves_clients = matches!(role, RoleName::Store | RoleName::Frontend | RoleName::Gateway);
    if workers < 2 || !serves_clients {
        tokio::runtime::Builder::new_current_thread().enable_all().build()
    } else {
        tokio::runtime::Builder::new_multi_thread().worker_threads(workers).enable_all().build()
    }
}

fn fatal(cause: impl std::fmt::Display) -> ! {
    tracing::error!("stopping: {cause}");
    std::process::exit(1)
}
