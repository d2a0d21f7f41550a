//! `quorate chaos`, as a user runs it.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use nix::unistd::Pid;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStderr, Command};

use crate::bed::{Bed, NAME};
use crate::tools::{quorate, repository};

pub struct Chaos {
    child: Child,
    progress: Lines<BufReader<ChildStderr>>,
    shown: String,
}

/// Its JSON result.
pub struct Outcome(pub Value);

impl Chaos {
    /// `-f` takes a name in deploy/examples/chaos.
    pub fn start(bed: &impl Bed, arguments: &[&str]) -> Result<Self> {
        Self::start_with(quorate()?, bed, arguments)
    }

    /// For a CLI with an environment of its own.
    pub fn start_with(mut command: Command, bed: &impl Bed, arguments: &[&str]) -> Result<Self> {
        command.current_dir(repository().join("deploy/examples/chaos"));
        command.args(["chaos", NAME, "-o", "json"]).args(bed.location()).args(arguments);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let progress = BufReader::new(child.stderr.take().context("it is not piped")?).lines();
        Ok(Self { child, progress, shown: String::new() })
    }

    /// Runs it, and fails unless these checks, and no others, have passed.
    pub async fn pass(bed: &impl Bed, arguments: &[&str], checks: &[&str]) -> Result<Outcome> {
        let outcome = Self::start(bed, arguments)?.finish("Passed").await?;
        ensure!(outcome.checks("Passed") == checks, "{}", outcome.0["checks"]);
        Ok(outcome)
    }

    pub async fn wait_for(&mut self, words: &str) -> Result<()> {
        while let Some(line) = self.progress.next_line().await? {
            self.shown += &format!("{line}\n");
            if line.contains(words) {
                return Ok(());
            }
        }
        anyhow::bail!("it ended without {words:?}:\n{}", self.shown)
    }

    pub fn pid(&self) -> Result<Pid> {
        Ok(Pid::from_raw(self.child.id().context("it has ended")?.cast_signed()))
    }

    /// Fails unless it has this verdict and its exit status, and has cleared up.
    pub async fn finish(mut self, verdict: &str) -> Result<Outcome> {
        let mut rest = self.progress.into_inner();
        let (output, _) =
            tokio::try_join!(self.child.wait_with_output(), rest.read_to_string(&mut self.shown))?;
        let outcome: Value = serde_json::from_slice(&output.stdout).context(self.shown.clone())?;
        let code = ["Passed", "Failed"].iter().position(|it| *it == verdict).unwrap_or(2);
        let is_clean = outcome["leftBehind"] == Value::Array(Vec::new());
        ensure!(
            outcome["verdict"] == verdict && output.status.code() == Some(code as i32) && is_clean,
            "{}{}, {}: {}; left behind: {}; checks: {}",
            self.shown,
            output.status,
            outcome["verdict"],
            outcome["reason"],
            outcome["leftBehind"],
            outcome["checks"],
        );
        Ok(Outcome(outcome))
    }
}

impl Outcome {
    /// The names of those with this result.
    pub fn checks(&self, result: &str) -> Vec<&str> {
        let checks = self.0["checks"].as_array().into_iter().flatten();
        checks.filter(|it| it["result"] == result).filter_map(|it| it["name"].as_str()).collect()
    }

    pub fn expect_event(&self, words: &str) -> Result<()> {
        let events = self.0["events"].to_string();
        ensure!(events.contains(words), "no {words:?} in {events}");
        Ok(())
    }
}

pub const STORE_CHECKS: &[&str] = &["Linearizability", "No lost writes", "Watch order", "Recovery"];
pub const PER_KEY_CHECKS: &[&str] = &["Linearizability", "No lost writes", "Recovery"];
pub const SERVICE_CHECKS: &[&str] = &["Bookings and budgets", "Recovery"];
pub const MESH_CHECKS: &[&str] = &["Detection time", "No false verdicts", "Recovery"];
