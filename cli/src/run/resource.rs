//! One resource of a run, from its start to its removal.

use std::fs;
use std::sync::Arc;

use anyhow::Result;
use quorate_access::ResourceFolder;
use quorate_crds::{Kind, WhenDeleted, each_kind};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tracing::{info, warn};

use super::reconciler::Reconciler;
use super::{Host, files};
use crate::manifests::Admitted;

pub struct Resource {
    folder: ResourceFolder,
    /// Dropping it stops the task.
    manifest: watch::Sender<Admitted>,
    task: JoinHandle<()>,
}

/// `None` if the resource is of another kind.
fn spawn_as<K: Kind>(
    host: &Arc<Host>,
    edits: &watch::Receiver<Admitted>,
) -> Option<Result<JoinHandle<()>>> {
    let manifest = edits.borrow();
    let reconciler = (manifest.object["kind"] == *K::kind(&()))
        .then(|| Reconciler::<K>::start(host, &manifest))?;
    Some(reconciler.map(|reconciler| tokio::spawn(reconciler.run(edits.clone()))))
}

impl Resource {
    pub fn start(host: &Arc<Host>, manifest: Admitted) -> Result<Self> {
        let folder = host.folder.resource(&manifest.name);
        let (manifest, edits) = watch::channel(manifest);
        let task = each_kind!(spawn_as(host, &edits)).into_iter().flatten().next();
        Ok(Self { folder, manifest, task: task.expect("it was admitted as one of the kinds")? })
    }

    pub fn update(&self, manifest: Admitted) {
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
        let when_deleted = self.manifest.borrow().when_deleted;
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
