//! Faults for the processes and folders of `quorate run`.

use std::path::PathBuf;

use futures::future::try_join_all;
use nix::sys::signal::kill;
use nix::unistd::Pid;
use quorate_access::Target;
use tokio::process::Command;

use super::{Faults, Result, Signal, missing, output_of};

pub struct LocalFaults(pub Target);

impl LocalFaults {
    async fn pid(&self, member: &str) -> Result<Pid> {
        let pid = self.0.member(member).await?.pid.and_then(|pid| i32::try_from(pid).ok());
        // To `kill`, zero means a whole group.
        pid.filter(|pid| *pid > 0).map(Pid::from_raw).ok_or_else(|| missing(member, "process"))
    }

    async fn data_dir(&self, member: &str) -> Result<PathBuf> {
        self.0.member(member).await?.data_dir.ok_or_else(|| missing(member, "data folder"))
    }
}

impl Faults for LocalFaults {
    async fn process(&self, member: &str) -> Result<String> {
        Ok(self.pid(member).await?.to_string())
    }

    async fn terminate(&self, member: &str) -> Result<()> {
        self.signal(&[member], Signal::SIGTERM).await
    }

    async fn kill(&self, members: &[&str]) -> Result<()> {
        self.signal(members, Signal::SIGKILL).await
    }

    async fn signal(&self, members: &[&str], signal: Signal) -> Result<()> {
        for pid in try_join_all(members.iter().map(|member| self.pid(member))).await? {
            kill(pid, signal).map_err(std::io::Error::from)?;
        }
        Ok(())
    }

    async fn lose_volumes(&self, members: &[&str]) -> Result<()> {
        // Stopped, they can neither write new files nor report the old ones missing.
        self.signal(members, Signal::SIGSTOP).await?;
        for member in members {
            tokio::fs::remove_dir_all(self.data_dir(member).await?).await?;
        }
        self.signal(members, Signal::SIGKILL).await
    }

    async fn in_volume(&self, member: &str, script: &str) -> Result<String> {
        let folder = self.data_dir(member).await?;
        output_of(Command::new("sh").args(["-ec", script]).current_dir(folder)).await
    }
}
