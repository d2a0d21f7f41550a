//! One life of one node: this same executable, as a child process.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::process::{Child, ChildStdin, Command};
use tokio::time::{interval, timeout};
use tracing::warn;

use super::files;

/// Between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(5);
const LOG_BYTES_MAX: u64 = 16 << 20;
const LOG_CHECK_PERIOD: Duration = Duration::from_secs(10);
const LAST_WORDS_BYTES_MAX: u64 = 2048;

pub struct NodeProcess {
    child: Child,
    /// The node ends when this closes, as it does however this process dies.
    _lifeline: Option<ChildStdin>,
    log: PathBuf,
    /// Where in the log this life begins.
    log_start: u64,
}

impl NodeProcess {
    pub fn start(executable: &Path, arguments: &[String], log: PathBuf) -> Result<Self> {
        let output = (files::private().append(true).open(&log))
            .with_context(|| format!("opening {}", log.display()))?;
        let log_start = output.metadata()?.len();
        let mut child = Command::new(executable)
            .args(["node", "--exit-with-stdin"])
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(output.try_clone()?)
            .stderr(output)
            // Ctrl-C then reaches this process alone. And should this process be killed, the
            // kernel wakes and hangs up on a stopped node, whose group has become an orphan.
            .process_group(0)
            .kill_on_drop(true)
            .spawn()
            .with_context(|| format!("starting {}", executable.display()))?;
        Ok(Self { _lifeline: child.stdin.take(), child, log, log_start })
    }

    pub fn pid(&self) -> Option<u32> {
        self.child.id()
    }

    /// Resolves, with the reason, when the node ends by itself. Keeps its log short meanwhile.
    pub async fn exited(&mut self) -> String {
        let mut checks = interval(LOG_CHECK_PERIOD);
        loop {
            tokio::select! {
                status = self.child.wait() => return match status {
                    Ok(status) => self.explain(status),
                    Err(error) => error.to_string(),
                },
                _ = checks.tick() => if let Err(error) = self.rotate_log() {
                    warn!("could not rotate {}: {error}", self.log.display());
                },
            }
        }
    }

    pub async fn end(mut self) {
        if let Some(pid) = self.pid() {
            // A stopped process acts on SIGTERM only once it is continued. A failure to send
            // either is covered by the SIGKILL below.
            for signal in [Signal::SIGTERM, Signal::SIGCONT] {
                let _ = kill(Pid::from_raw(pid.cast_signed()), signal);
            }
        }
        if timeout(GRACE, self.child.wait()).await.is_err()
            && let Err(error) = self.child.kill().await
        {
            warn!("could not kill a node: {error}");
        }
    }

    fn explain(&self, status: ExitStatus) -> String {
        let has_failed = status.code().is_some_and(|code| code != 0);
        match self.last_words() {
            Ok(Some(words)) if has_failed => format!("{status}; {words}"),
            _ => status.to_string(),
        }
    }

    fn last_words(&self) -> io::Result<Option<String>> {
        let mut log = File::open(&self.log)?;
        let tail_start = log.metadata()?.len().saturating_sub(LAST_WORDS_BYTES_MAX);
        log.seek(SeekFrom::Start(tail_start.max(self.log_start)))?;
        let mut tail = Vec::new();
        log.read_to_end(&mut tail)?;
        Ok(String::from_utf8_lossy(&tail).trim_end().lines().last().map(Into::into))
    }

    /// Copies rather than renames, because the node holds the file open.
    fn rotate_log(&mut self) -> io::Result<()> {
        if fs::metadata(&self.log).is_ok_and(|log| log.len() > LOG_BYTES_MAX) {
            fs::copy(&self.log, rotated(&self.log))?;
            File::create(&self.log)?;
            self.log_start = 0;
        }
        Ok(())
    }
}

/// Where a log's earlier part is kept.
pub fn rotated(log: &Path) -> PathBuf {
    log.with_added_extension("old")
}
