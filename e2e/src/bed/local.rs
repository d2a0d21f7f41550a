//! A real `quorate run`, following a folder of manifests.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use quorate_access::{RunFolder, Target};
use quorate_harness::faults::LocalFaults;
use serde_json::Value;
use tempfile::TempDir;
use tokio::process::{Child, Command};
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::{Bed, ClientPort, LOG_LINES_SHOWN, NAME, manifest_of, section};
use crate::tools::{quorate, scratch_folder};
use crate::wait::{PATIENCE, until};

pub struct LocalBed {
    /// Started by the first `apply`. Its nodes end when it does.
    run: Mutex<Option<Child>>,
    scratch: TempDir,
}

impl LocalBed {
    pub async fn open() -> Result<Self> {
        let bed = Self { run: Mutex::default(), scratch: scratch_folder()? };
        fs::create_dir(bed.path("manifests"))?;
        Ok(bed)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub fn folder(&self) -> RunFolder {
        RunFolder::new(self.path("data"))
    }

    fn start(&self) -> Result<Child> {
        let log = File::options().create(true).append(true).open(self.path("run.log"))?;
        let mut run = run_command(&self.path("manifests"), self.folder().path())?;
        Ok(run.stdout(log.try_clone()?).stderr(log).spawn()?)
    }
}

fn run_command(manifests: &Path, dir: &Path) -> Result<Command> {
    let mut command = quorate()?;
    // Its log stands in for Events, so it must not be turned down.
    command.env_remove("RUST_LOG");
    command.args(["run", "-f"]).arg(manifests).arg("--dir").arg(dir);
    Ok(command)
}

impl Bed for LocalBed {
    type Faults = LocalFaults;

    async fn apply_as(&self, kind: &str, spec: Value) -> Result<Target> {
        fs::write(self.path("draft"), manifest_of(kind, NAME, spec.clone()).to_string())?;
        fs::rename(self.path("draft"), self.path("manifests/store.json"))?;
        let mut run = self.run.lock().await;
        if run.is_none() {
            *run = Some(self.start()?);
        }
        until("the run to take the spec", async || {
            let target = Target::local(self.folder(), NAME)?;
            let resource = target.resource().await?;
            let mut fields = spec.as_object().into_iter().flatten();
            ensure!(fields.all(|(name, value)| resource["spec"][name] == *value), "{resource}");
            Ok(target)
        })
        .await
    }

    async fn refusal(&self, manifest: &Value) -> Result<String> {
        fs::write(self.path("bad.json"), manifest.to_string())?;
        let mut run = run_command(&self.path("bad.json"), &self.path("bad"))?;
        let output = timeout(PATIENCE, run.output()).await.context("it is running")??;
        ensure!(!output.status.success(), "it was accepted");
        Ok(String::from_utf8(output.stderr)?)
    }

    async fn delete(&self) -> Result<()> {
        fs::remove_file(self.path("manifests/store.json"))?;
        until("the run to stop the resource", async || {
            ensure!(!self.folder().resource(NAME).is_running()?, "it is running");
            Ok(())
        })
        .await
    }

    fn faults(&self, target: &Target) -> LocalFaults {
        LocalFaults(target.clone())
    }

    async fn crash_manager(&self) -> Result<()> {
        let mut run = self.run.lock().await;
        run.as_mut().context("nothing runs")?.kill().await?;
        *run = Some(self.start()?);
        Ok(())
    }

    async fn client_port(&self, _: &Target) -> Result<ClientPort> {
        let published = self.folder().resource(NAME).read_published()?;
        let member = published.and_then(|mut all| all.members.pop()).context("no members")?;
        Ok(ClientPort { port: member.ports.client, _forwarder: None })
    }

    async fn events(&self) -> Result<String> {
        Ok(fs::read_to_string(self.path("run.log"))?)
    }

    async fn diagnostics(&self) -> String {
        let mut text =
            section("status", fs::read_to_string(self.folder().resource(NAME).published()));
        text += &section("quorate run", self.events().await);
        for log in fs::read_dir(self.folder().path().join("logs")).into_iter().flatten().flatten() {
            let tail = fs::read_to_string(log.path()).map(|whole| {
                let lines: Vec<_> = whole.lines().collect();
                lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n")
            });
            text += &section(&log.path().display().to_string(), tail);
        }
        text
    }

    async fn close(self, has_failed: bool) -> Result<()> {
        let members = match Target::local(self.folder(), NAME) {
            Ok(target) => target.members().await.unwrap_or_default(),
            Err(_) => Vec::new(),
        };
        if let Some(mut run) = self.run.into_inner() {
            run.kill().await?;
        }
        if has_failed {
            eprintln!("the run's folder is kept: {}", self.scratch.keep().display());
        }
        until("the nodes to end with their run", async || {
            let alive = members.iter().find(|member| member.pid.is_some_and(is_alive));
            alive.map_or(Ok(()), |member| Err(anyhow::anyhow!("{} lives on", member.name)))
        })
        .await
    }
}

/// An ended process that nobody has reaped yet has no executable.
fn is_alive(pid: u32) -> bool {
    fs::read_link(format!("/proc/{pid}/exe")).is_ok()
}
