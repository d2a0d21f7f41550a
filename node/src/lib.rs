//! The multi-role node binary.
//!
//! A `role` is either `replicated` or in a `mesh`. All have the same `servers`, `certificates` and
//! injected `faults`.

mod certificates;
mod faults;
mod mesh;
mod metrics;
mod options;
mod replicated;
mod role;
mod servers;

use std::num::NonZero;

use anyhow::Result;
use quorate_api::KvApi;
use quorate_protocols::paxos::Paxos;
use quorate_services::kv;
use tracing_subscriber::EnvFilter;

pub use options::Options;
use options::RoleName;

/// Runs until SIGTERM. It builds its own runtime, and takes over logging and panics.
pub fn run(options: Options) -> Result<()> {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| "info".into());
    tracing_subscriber::fmt().json().flatten_event(true).with_env_filter(filter).init();
    // A panic is a broken invariant, and no other task may carry on with the state that it left.
    std::panic::set_hook(Box::new(|panic| fatal(panic)));

    let runtime = runtime(options.role)?;
    let outcome = match options.role {
        RoleName::Store => {
            runtime.block_on(replicated::live::<Paxos, kv::Store, _>(options, KvApi::new))
        }
        RoleName::Detector => runtime.block_on(mesh::live(options)),
    };
    runtime.shutdown_background();
    outcome
}

/// Handing work between threads costs more than it gains unless there are cores to spare.
fn runtime(role: RoleName) -> std::io::Result<tokio::runtime::Runtime> {
    const WORKERS_MAX: usize = 4;
    let workers =
        (std::thread::available_parallelism().map_or(1, NonZero::get) / 2).min(WORKERS_MAX);
    if workers < 2 || role == RoleName::Detector {
        tokio::runtime::Builder::new_current_thread().enable_all().build()
    } else {
        tokio::runtime::Builder::new_multi_thread().worker_threads(workers).enable_all().build()
    }
}

fn fatal(cause: impl std::fmt::Display) -> ! {
    tracing::error!("stopping: {cause}");
    std::process::exit(1)
}
