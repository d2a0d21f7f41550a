//! Faults that strike a member from outside, with no help from it.
//!
//! Those that a member acts out itself go through its admin API, which is the same everywhere.

mod local;
mod pods;

use std::io;

pub use local::LocalFaults;
pub use nix::sys::signal::Signal;
pub use pods::{Container, PodFaults};
use quorate_access::{AccessError, Target};
use tokio::process::Command;

/// The end of a log file is padding, or could pass for a torn write, so the damage goes in its
/// first batch.
const DAMAGE_LOG: &str = r#"
    log=$(ls -S log-* | head -n 1)
    test -s "$log"
    printf 'DAMAGED!' | dd of="$log" bs=1 seek=4116 conv=notrunc
"#;

#[derive(Debug, thiserror::Error)]
pub enum FaultError {
    #[error("{member} has no {what}")]
    Missing { member: String, what: &'static str },
    #[error("{command} failed: {complaint}")]
    Command { command: String, complaint: String },
    #[error(transparent)]
    Access(#[from] AccessError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub type Result<T, E = FaultError> = std::result::Result<T, E>;

/// Each returns once the fault is dealt, not once it is felt. On Kubernetes a member goes by the
/// name of its pod.
pub trait Faults: Sync {
    /// Names the member's running process. The name changes with each start.
    fn process(&self, member: &str) -> impl Future<Output = Result<String>> + Send;

    /// Ends it the way that the platform would, which begins with SIGTERM.
    fn terminate(&self, member: &str) -> impl Future<Output = Result<()>> + Send;

    /// Ends them all at once, as abruptly as the platform lets its users.
    fn kill(&self, members: &[&str]) -> impl Future<Output = Result<()>> + Send;

    /// Signals them all at once, behind the platform's back.
    fn signal(&self, members: &[&str], signal: Signal) -> impl Future<Output = Result<()>> + Send;

    /// Destroys their volumes and ends their processes, all before any can be rebuilt.
    fn lose_volumes(&self, members: &[&str]) -> impl Future<Output = Result<()>> + Send;

    /// Runs a shell script in the member's data folder, and gives what it prints.
    fn in_volume(&self, member: &str, script: &str) -> impl Future<Output = Result<String>> + Send;

    /// Overwrites some bytes that the member has synced.
    fn damage_log(&self, member: &str) -> impl Future<Output = Result<()>> + Send {
        async move { self.in_volume(member, DAMAGE_LOG).await.map(drop) }
    }
}

/// The faults of whichever platform a resource is on.
#[expect(clippy::large_enum_variant, reason = "there is one at a time")]
pub enum PlatformFaults {
    Pods(PodFaults),
    Local(LocalFaults),
}

impl PlatformFaults {
    pub fn of(target: &Target) -> Self {
        match target.kubernetes() {
            Some((client, namespace)) => Self::Pods(PodFaults::within(client.clone(), namespace)),
            None => Self::Local(LocalFaults(target.clone())),
        }
    }
}

macro_rules! on_either {
    ($self:ident.$method:ident $arguments:tt) => {
        match $self {
            Self::Pods(faults) => faults.$method $arguments.await,
            Self::Local(faults) => faults.$method $arguments.await,
        }
    };
}

impl Faults for PlatformFaults {
    async fn process(&self, member: &str) -> Result<String> {
        on_either!(self.process(member))
    }

    async fn terminate(&self, member: &str) -> Result<()> {
        on_either!(self.terminate(member))
    }

    async fn kill(&self, members: &[&str]) -> Result<()> {
        on_either!(self.kill(members))
    }

    async fn signal(&self, members: &[&str], signal: Signal) -> Result<()> {
        on_either!(self.signal(members, signal))
    }

    async fn lose_volumes(&self, members: &[&str]) -> Result<()> {
        on_either!(self.lose_volumes(members))
    }

    async fn in_volume(&self, member: &str, script: &str) -> Result<String> {
        on_either!(self.in_volume(member, script))
    }
}

/// What the command prints, if it succeeds.
pub async fn output_of(command: &mut Command) -> Result<String> {
    let output = command.kill_on_drop(true).output().await;
    let failed =
        |complaint| FaultError::Command { command: format!("{:?}", command.as_std()), complaint };
    match output {
        Ok(output) if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).into()),
        Ok(output) => Err(failed(String::from_utf8_lossy(&output.stderr).trim().into())),
        Err(error) => Err(failed(error.to_string())),
    }
}

fn missing(member: &str, what: &'static str) -> FaultError {
    FaultError::Missing { member: member.into(), what }
}
