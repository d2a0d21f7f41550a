//! A real `quorate run`, following a folder of manifests.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use quorate_access::{Member, RunFolder, Target};
use quorate_admin::tls::Credentials;
use quorate_harness::faults::{LocalFaults, Signal};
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
    host: &'static str,
}

impl LocalBed {
    pub async fn open() -> Result<Self> {
        Self::on("127.0.0.1")
    }

    pub fn on(host: &'static str) -> Result<Self> {
        let bed = Self { run: Mutex::default(), scratch: scratch_folder()?, host };
        fs::create_dir(bed.path("manifests"))?;
        Ok(bed)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub fn folder(&self) -> RunFolder {
        RunFolder::new(self.path("data"))
    }

    pub async fn signal_manager(&self, signal: Signal) -> Result<()> {
        let pid = self.run.lock().await.as_ref().and_then(Child::id).context("nothing runs")?;
        Ok(nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid.cast_signed()), signal)?)
    }

    /// Stops the run, has `meddle` work on its folder, and starts it again.
    pub async fn while_stopped(&self, meddle: impl FnOnce() -> Result<()>) -> Result<()> {
        let mut run = self.run.lock().await;
        run.as_mut().context("nothing runs")?.kill().await?;
        meddle()?;
        *run = Some(self.start()?);
        Ok(())
    }

    fn start(&self) -> Result<Child> {
        let log = File::options().create(true).append(true).open(self.path("run.log"))?;
        let mut run = run_command(&self.path("manifests"), self.folder().path())?;
        Ok(run.args(["--host", self.host]).stdout(log.try_clone()?).stderr(log).spawn()?)
    }
}

/// Whether `whole` is `part` with defaults added.
fn contains(whole: &Value, part: &Value) -> bool {
    match part.as_object() {
        Some(fields) => {
            whole.is_object() && fields.iter().all(|(name, it)| contains(&whole[name], it))
        }
        None => whole == part,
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
            ensure!(contains(&resource["spec"], &spec), "{resource}");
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

    /// Its secrets stay, as they would in a namespace.
    async fn destroy(&self) -> Result<()> {
        let members = Target::local(self.folder(), NAME)?.members().await?;
        self.run.lock().await.take().context("nothing runs")?.kill().await?;
        await_end(&members).await?;
        let volumes =
            members.into_iter().filter_map(|member| member.data_dir).filter(|it| it.exists());
        Ok(volumes.chain([self.folder().resources()]).try_for_each(fs::remove_dir_all)?)
    }

    fn location(&self) -> [OsString; 2] {
        ["--dir".into(), self.folder().path().into()]
    }

    async fn put_secret(&self, name: &str, entries: &[(&str, &str)]) -> Result<()> {
        let folder = self.folder().secret(name);
        fs::create_dir_all(&folder)?;
        Ok(entries.iter().try_for_each(|(key, text)| fs::write(folder.join(key), text))?)
    }

    async fn credentials_of(&self, user: &str) -> Result<Credentials> {
        let files = self.folder().resource(NAME).client_credentials().join("users").join(user);
        Ok(Credentials::from_files(|name| fs::read_to_string(files.join(name)).ok())?)
    }

    async fn evidence(&self, member: &str) -> Result<Value> {
        Ok(serde_json::from_slice(&fs::read(self.folder().resource(NAME).evidence(member))?)?)
    }

    fn faults(&self, target: &Target) -> LocalFaults {
        LocalFaults(target.clone())
    }

    async fn crash_manager(&self) -> Result<()> {
        self.while_stopped(|| Ok(())).await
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
        await_end(&members).await
    }
}

async fn await_end(members: &[Member]) -> Result<()> {
    until("the nodes to end with their run", async || {
        let alive = members.iter().find(|member| member.pid.is_some_and(is_alive));
        alive.map_or(Ok(()), |member| Err(anyhow::anyhow!("{} lives on", member.name)))
    })
    .await
}

/// An ended process that nobody has reaped yet has no executable.
fn is_alive(pid: u32) -> bool {
    fs::read_link(format!("/proc/{pid}/exe")).is_ok()
}
