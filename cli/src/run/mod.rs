//! `quorate run`: resources as local processes, under the same replica manager as on Kubernetes.
//!
//! This module follows the files. A [`Resource`] plays the operator for one resource, and under it
//! a [`keeper`] plays the kubelet for each member.

mod files;
mod greeting;
mod journal;
mod keeper;
mod platform;
mod ports;
mod process;
mod publisher;
mod reconciler;
mod resource;
mod secrets;

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::io::{self, IsTerminal};
use std::net::IpAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use futures::future::join_all;
use quorate_access::{Location, RunFolder};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::sleep;
use tracing::{info, warn};
use tracing_subscriber::EnvFilter;

use crate::arguments::Run;
use crate::manifests::{ManifestFile, Manifests, Source, admit_all};
use ports::PortPicker;
use resource::Resource;

const DEFAULT_DIR: &str = ".quorate";
const POLL_PERIOD: Duration = Duration::from_millis(200);
/// A file that is being saved is empty or cut short for a moment, which reads as a removal.
const SETTLE_BEFORE_REMOVAL: Duration = Duration::from_secs(3);

/// What the resources of one run share.
struct Host {
    folder: RunFolder,
    /// Looked up once, since the answer changes when the file is replaced.
    executable: PathBuf,
    address: IpAddr,
    ports: Mutex<PortPicker>,
}

struct Runner {
    host: Arc<Host>,
    resources: BTreeMap<String, Resource>,
    skipped: Vec<String>,
}

pub async fn run(options: Run, location: Location) -> Result<ExitCode> {
    let Location { dir, namespace: None, context: None, kubeconfig: None } = location else {
        bail!("run starts local processes, so it takes no --namespace, --context or --kubeconfig");
    };
    let folder = RunFolder::new(dir.unwrap_or(DEFAULT_DIR.into()));
    let source = Source::open(options.filename.as_deref())?;
    let files = source.read()?;
    let manifests = admit_all(&files, &folder)?;
    ensure!(!manifests.resources.is_empty(), "the files hold no Quorate resource");
    let _lock = take_folder(&folder)?;

    start_logging();
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let ports = Mutex::new(PortPicker::new(folder.clone(), options.port));
    let host = Arc::new(Host {
        folder,
        executable: std::env::current_exe()?,
        address: options.host,
        ports,
    });
    let mut runner = Runner { host, resources: BTreeMap::new(), skipped: Vec::new() };
    let started = runner.apply(manifests).await;
    if started.is_ok() {
        let mut seen = Ok(files);
        loop {
            let edit = tokio::select! {
                edit = runner.next_edit(&source, &mut seen) => edit,
                _ = interrupt.recv() => break,
                _ = terminate.recv() => break,
            };
            if let Err(error) = runner.apply(edit).await {
                warn!("{error:#}");
            }
        }
        info!("stopping; the data stays in {}", runner.host.folder.path().display());
    }
    join_all(runner.resources.into_values().map(Resource::stop)).await;
    started.map(|()| ExitCode::SUCCESS)
}

impl Runner {
    async fn apply(&mut self, manifests: Manifests) -> Result<()> {
        for object in manifests.skipped.iter().filter(|object| !self.skipped.contains(object)) {
            info!("skipping {object}, which is not a Quorate resource");
        }
        let removed = self.resources.extract_if(.., |name, _| !holds(&manifests, name));
        join_all(removed.map(|(_, resource)| resource.remove())).await;
        self.skipped = manifests.skipped;

        let mut failures = Vec::new();
        for manifest in manifests.resources {
            let name = manifest.name.clone();
            if let Some(resource) = self.resources.get(&name) {
                resource.update(manifest);
                continue;
            }
            match Resource::start(&self.host, manifest) {
                Ok(resource) => drop(self.resources.insert(name, resource)),
                Err(error) => failures.push(format!("could not start {name}: {error:#}")),
            }
        }
        ensure!(failures.is_empty(), "{}", failures.join("; "));
        Ok(())
    }

    /// Waits until the files differ from what was last `seen`, have settled, and are good.
    async fn next_edit(&self, source: &Source, seen: &mut Reading) -> Manifests {
        let (mut latest, mut since) = (seen.clone(), Instant::now());
        loop {
            sleep(POLL_PERIOD).await;
            let reading = source.read().map_err(|error| format!("{error:#}"));
            if reading != latest {
                (latest, since) = (reading, Instant::now());
                continue;
            }
            if reading == *seen {
                continue;
            }
            let files = reading.map_err(anyhow::Error::msg);
            match files.and_then(|files| admit_all(&files, &self.host.folder)) {
                Ok(manifests) => {
                    let removes = self.resources.keys().any(|name| !holds(&manifests, name));
                    if !removes || since.elapsed() >= SETTLE_BEFORE_REMOVAL {
                        *seen = latest;
                        return manifests;
                    }
                }
                Err(error) => {
                    warn!("edit refused, and the last good spec goes on: {error:#}");
                    seen.clone_from(&latest);
                }
            }
        }
    }
}

/// The files' contents, or why they could not be read.
type Reading = Result<Vec<ManifestFile>, String>;

fn holds(manifests: &Manifests, name: &str) -> bool {
    manifests.resources.iter().any(|resource| resource.name == name)
}

/// The folder is this run's for as long as the file stays open.
fn take_folder(folder: &RunFolder) -> Result<File> {
    if !folder.path().exists() {
        files::create_folder(folder.path())?;
        // It holds keys, and is often made inside a checkout.
        files::replace(&folder.path().join(".gitignore"), "*\n")?;
    }
    let path = folder.lock();
    let lock =
        files::private().open(&path).with_context(|| format!("opening {}", path.display()))?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => {
            bail!(
                "another `quorate run` is using {}; choose another --dir",
                folder.path().display()
            )
        }
        Err(error) => Err(error).with_context(|| format!("locking {}", path.display())),
    }
}

fn start_logging() {
    let ours = || EnvFilter::new("warn,quorate::=info");
    tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::try_from_default_env().unwrap_or_else(|_| ours()))
        .with_target(false)
        .with_ansi(io::stdout().is_terminal())
        .log_internal_errors(false)
        .init();
}
