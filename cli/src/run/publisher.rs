//! Keeps a resource's `published.json` current, for the other commands to read.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use quorate_access::{LocalMember, Ports, Published, ResourceFolder};
use serde_json::Value;
use tokio::sync::Notify;

use super::files;

pub struct Publisher {
    path: PathBuf,
    state: Mutex<State>,
    process_changed: Notify,
    _running: File,
}

struct State {
    wanted: Published,
    written: Option<Published>,
}

impl Publisher {
    /// Takes the lock only after writing, so that no reader takes an earlier run's word as current.
    pub fn start(folder: &ResourceFolder, published: Published) -> Result<Self> {
        let (path, lock) = (folder.published(), folder.running_lock());
        let mut state = State { wanted: published, written: None };
        state.write(&path)?;
        let running = (files::private().open(&lock).and_then(|file| file.lock().map(|()| file)))
            .with_context(|| format!("locking {}", lock.display()))?;
        Ok(Self { path, state: state.into(), process_changed: Notify::new(), _running: running })
    }

    pub fn set_resource(&self, resource: Value) -> Result<()> {
        self.update(|published| published.resource = resource)
    }

    pub fn member_names(&self) -> Vec<String> {
        self.state().wanted.members.iter().map(|member| member.name.clone()).collect()
    }

    /// Also from an earlier run.
    pub fn ports_of(&self, name: &str) -> Option<Ports> {
        self.state().wanted.members.iter().find(|it| it.name == name).map(|it| it.ports)
    }

    pub fn pid_of(&self, name: &str) -> Option<u32> {
        self.state().wanted.members.iter().find(|it| it.name == name)?.pid
    }

    /// Adds, replaces or removes it.
    pub fn set_member(&self, name: &str, member: Option<LocalMember>) -> Result<()> {
        self.update(|Published { members, .. }| {
            match members.iter().position(|it| it.name == name) {
                Some(at) => drop(members.splice(at..=at, member)),
                None => members.extend(member),
            }
        })
    }

    pub fn set_pid(&self, member: &str, pid: Option<u32>) -> Result<()> {
        self.process_changed.notify_one();
        self.update(|published| {
            let named = published.members.iter_mut().filter(|each| each.name == member);
            named.for_each(|member| member.pid = pid);
        })
    }

    /// Resolves when a process has started or ended since it last resolved.
    pub async fn process_changed(&self) {
        self.process_changed.notified().await;
    }

    fn update(&self, change: impl FnOnce(&mut Published)) -> Result<()> {
        let mut state = self.state();
        change(&mut state.wanted);
        state.write(&self.path)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn write(&mut self, path: &Path) -> Result<()> {
        if self.written.as_ref() != Some(&self.wanted) {
            files::replace(path, serde_json::to_vec_pretty(&self.wanted)?)?;
            self.written = Some(self.wanted.clone());
        }
        Ok(())
    }
}
