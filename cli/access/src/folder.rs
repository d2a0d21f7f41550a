//! The layout of a local run's folder. `quorate run` writes it, and anybody may read it.
//!
//! ```text
//! POD/                  a member's volume: the node's own files and nothing else
//! NAME-client/          ca.crt, tls.crt and tls.key for clients
//!   users/USER/         the same, for each of spec.clientCertificates
//! secrets/SECRET/KEY    written by users, for the Secrets that a spec names
//! logs/POD.log          what the node prints
//! resources/NAME/
//!   identity.json       cluster id, CAs and the manager's record
//!   admin/              credentials for the admin port, and cluster-id
//!   tokens/POD          each member's token, or under ROLE one for all that have no disk
//!   evidence/POD.json   what was kept of the last member in that seat that went wrong
//!   requests/KEY        written by other commands, for the annotation quorate.dev/KEY
//!   published.json      the resource, its status, and each member's ports and pid
//!   events.json         the last things that the manager did and saw
//!   running.lock        locked for as long as published.json is kept current
//! run.lock              locked by the one run that owns the folder
//! ```

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};

use quorate_crds::{Ports, names};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{AccessError, Event};

#[derive(Clone, Debug)]
pub struct RunFolder(PathBuf);

/// The paths that belong to one resource.
#[derive(Clone, Debug)]
pub struct ResourceFolder {
    pub run: RunFolder,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Published {
    /// As an API server would give it: with defaults, a generation and a status.
    pub resource: serde_json::Value,
    pub members: Vec<LocalMember>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LocalMember {
    pub name: String,
    pub role: String,
    /// A loopback address.
    pub host: IpAddr,
    pub ports: Ports,
    pub pid: Option<u32>,
}

impl LocalMember {
    pub fn address(&self, port: u16) -> SocketAddr {
        SocketAddr::new(self.host, port)
    }
}

impl RunFolder {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn lock(&self) -> PathBuf {
        self.0.join("run.lock")
    }

    pub fn data(&self, member: &str) -> PathBuf {
        self.0.join(member)
    }

    pub fn logs(&self) -> PathBuf {
        self.0.join("logs")
    }

    pub fn log(&self, member: &str) -> PathBuf {
        self.logs().join(format!("{member}.log"))
    }

    pub fn secret(&self, name: &str) -> PathBuf {
        self.0.join("secrets").join(name)
    }

    pub fn resources(&self) -> PathBuf {
        self.0.join("resources")
    }

    /// Of the resources that run now.
    pub(crate) fn running(&self) -> Result<Vec<String>, AccessError> {
        let no_run = |_| AccessError::NoRun(self.0.display().to_string());
        let listing = fs::read_dir(self.resources()).map_err(no_run)?.flatten();
        let names = listing.filter_map(|entry| entry.file_name().into_string().ok());
        Ok(names.filter(|name| self.resource(name).is_running().unwrap_or(false)).collect())
    }

    pub fn resource(&self, name: &str) -> ResourceFolder {
        ResourceFolder { run: self.clone(), name: name.into() }
    }
}

impl ResourceFolder {
    pub fn path(&self) -> PathBuf {
        self.run.resources().join(&self.name)
    }

    pub fn client_credentials(&self) -> PathBuf {
        self.run.0.join(names::client_secret(&self.name))
    }

    pub fn admin_credentials(&self) -> PathBuf {
        self.path().join("admin")
    }

    pub fn identity(&self) -> PathBuf {
        self.path().join("identity.json")
    }

    pub fn token(&self, member: &str) -> PathBuf {
        self.path().join("tokens").join(member)
    }

    pub fn evidence(&self, member: &str) -> PathBuf {
        self.path().join("evidence").join(format!("{member}.json"))
    }

    pub fn requests(&self) -> PathBuf {
        self.path().join("requests")
    }

    pub(crate) fn annotate(&self, key: &str, value: Option<&str>) -> Result<(), AccessError> {
        let path = self.requests().join(key.rsplit('/').next().unwrap_or(key));
        let draft = self.path().join(format!("request-{}", std::process::id()));
        let written = match value {
            Some(value) => fs::write(&draft, value).and_then(|()| fs::rename(&draft, &path)),
            None => fs::remove_file(&path),
        };
        written.map_err(|cause| AccessError::File { path, cause })
    }

    pub fn published(&self) -> PathBuf {
        self.path().join("published.json")
    }

    pub fn running_lock(&self) -> PathBuf {
        self.path().join("running.lock")
    }

    /// What was last published, however long ago. `None` if the resource has never run here.
    pub fn read_published(&self) -> Result<Option<Published>, AccessError> {
        read_json(self.published())
    }

    pub fn events(&self) -> PathBuf {
        self.path().join("events.json")
    }

    pub fn read_events(&self) -> Result<Vec<Event>, AccessError> {
        read_json(self.events()).map(Option::unwrap_or_default)
    }

    /// A lock dies with its holder, so this is right even after SIGKILL.
    pub fn is_running(&self) -> Result<bool, AccessError> {
        let path = self.running_lock();
        let attempt = File::open(&path).map_err(TryLockError::Error);
        match attempt.and_then(|file| file.try_lock_shared()) {
            Ok(()) => Ok(false),
            Err(TryLockError::WouldBlock) => Ok(true),
            Err(TryLockError::Error(cause)) if cause.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(TryLockError::Error(cause)) => Err(AccessError::File { path, cause }),
        }
    }

    /// What is published now. A run that has ended leaves pids and a status that mean nothing.
    pub(crate) fn read_current(&self) -> Result<Published, AccessError> {
        let is_running = self.is_running()?;
        let (name, dir) = (self.name.clone(), self.run.0.clone());
        match self.read_published()? {
            Some(published) if is_running => Ok(published),
            Some(_) => Err(AccessError::NotRunning { name, dir }),
            None => Err(self.no_resource()),
        }
    }

    pub(crate) fn no_resource(&self) -> AccessError {
        AccessError::NoResource { name: self.name.clone(), place: self.run.0.display().to_string() }
    }
}

fn read_json<T: DeserializeOwned>(path: PathBuf) -> Result<Option<T>, AccessError> {
    match fs::read(&path).and_then(|json| Ok(serde_json::from_slice(&json)?)) {
        Ok(read) => Ok(Some(read)),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(AccessError::File { path, cause }),
    }
}

/// Reads a folder as if it were a Secret.
pub fn read_entries(folder: &Path) -> Result<BTreeMap<String, String>, AccessError> {
    let listing = fs::read_dir(folder);
    let listing = listing.map_err(|cause| AccessError::File { path: folder.into(), cause })?;
    let read = |entry: fs::DirEntry| {
        Some((entry.file_name().into_string().ok()?, fs::read_to_string(entry.path()).ok()?))
    };
    Ok(listing.flatten().filter_map(read).collect())
}
