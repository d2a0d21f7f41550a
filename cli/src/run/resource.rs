//! One resource of a run, from its start to its removal.

use std::fs;

use anyhow::Result;
use kube::ResourceExt;
use quorate_access::ResourceFolder;
use quorate_crds::{Kind, WhenDeleted};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tracing::{info, warn};

use super::reconciler::Reconciler;
use super::{Host, files};

pub struct Resource<K> {
    folder: ResourceFolder,
    /// Dropping it stops the task.
    manifest: watch::Sender<K>,
    task: JoinHandle<()>,
}

impl<K: Kind> Resource<K> {
    pub fn start(host: &mut Host, manifest: K) -> Result<Self> {
        let folder = host.folder.resource(&manifest.name_any());
        let reconciler = Reconciler::start(host, folder.clone(), manifest.clone())?;
        let (manifest, edits) = watch::channel(manifest);
        Ok(Self { folder, manifest, task: tokio::spawn(reconciler.run(edits)) })
    }

    pub fn update(&self, manifest: K) {
        self.manifest.send_replace(manifest);
    }

    /// Resolves once its nodes are gone.
    pub async fn stop(self) {
        drop(self.manifest);
        if let Err(error) = self.task.await {
            warn!("{}: {error}", self.folder.name);
        }
    }

    pub async fn remove(self) {
        let when_deleted = self.manifest.borrow().common().storage.when_deleted;
        let folder = self.folder.clone();
        self.stop().await;
        let (name, dir) = (&folder.name, folder.run.path().display());
        match when_deleted {
            WhenDeleted::Retain => info!("{name}: removed; its data stays in {dir}"),
            WhenDeleted::Delete => match destroy(&folder).await {
                Ok(()) => info!("{name}: removed with its data, as spec.storage.whenDeleted says"),
                Err(error) => warn!("{name}: removed, but not all of its data: {error:#}"),
            },
        }
    }
}

/// The identity goes last, so that no volume is ever without it.
async fn destroy(folder: &ResourceFolder) -> Result<()> {
    for member in folder.read_published()?.into_iter().flat_map(|published| published.members) {
        files::remove_folder(&folder.run.data(&member.name)).await?;
        let log = folder.run.log(&member.name);
        for log in [super::process::rotated(&log), log].iter().filter(|log| log.exists()) {
            fs::remove_file(log)?;
        }
    }
    files::remove_folder(&folder.client_credentials()).await?;
    files::remove_folder(&folder.path()).await
}
