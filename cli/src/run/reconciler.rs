//! Plays the operator for one resource: supervises its members, and keeps its status.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use kube::api::ObjectMeta;
use quorate_access::{Published, ResourceFolder};
use quorate_crds::{ClientSecurity, Condition, Kind, Status, next_status};
use quorate_supervisor::{Desired, Identity, supervise};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::sleep;
use tracing::{info, warn};

use super::platform::{HOST, Processes};
use super::publisher::Publisher;
use super::{Host, files, greeting, secrets};
use crate::manifests::Admitted;

const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);

pub struct Reconciler<K> {
    folder: ResourceFolder,
    resource: K,
    status: Option<Status>,
    identity: Identity,
    processes: Processes,
    publisher: Arc<Publisher>,
    /// What the last greeting told clients to use.
    greeted: Option<ClientSecurity>,
}

impl<K: Kind> Reconciler<K> {
    pub fn start(host: &Arc<Host>, manifest: &Admitted) -> Result<Self> {
        let folder = host.folder.resource(&manifest.name);
        files::create_folder(&folder.path())?;
        files::create_folder(&folder.run.logs())?;
        let identity = secrets::load_or_create_identity(&folder)?;
        let earlier = folder.read_published()?;
        let (earlier, mut members) =
            earlier.map(|it| (it.resource, it.members)).unwrap_or_default();
        members.iter_mut().for_each(|member| member.pid = None);
        let resource: K = succeed(&earlier, manifest);
        secrets::ensure_credentials(&folder, &identity, resource.common())?;

        let publisher =
            Arc::new(Publisher::start(&folder, Published { resource: json!(resource), members })?);
        let mut processes = Processes::new(host.clone(), folder.clone(), publisher.clone());
        processes.start_missing(&resource, &identity)?;
        Ok(Self { folder, resource, status: None, identity, processes, publisher, greeted: None })
    }

    /// Until `edits` closes. A pass may be cut short anywhere, as when the operator dies.
    pub async fn run(mut self, mut edits: watch::Receiver<Admitted>) {
        loop {
            tokio::select! {
                () = self.pass_and_pause() => {}
                edit = edits.changed() => match edit {
                    Ok(()) => self.take(&edits.borrow_and_update()),
                    Err(_) => break,
                },
            }
        }
        if let Err(error) = self.processes.stop().await {
            warn!("{}: {error:#}", self.folder.name);
        }
    }

    fn take(&mut self, manifest: &Admitted) {
        let resource: K = succeed(&json!(self.resource), manifest);
        if let Some(generation) = resource.meta().generation
            && self.resource.meta().generation != Some(generation)
        {
            info!("{}: the spec has changed, to generation {generation}", self.folder.name);
        }
        self.resource = resource;
    }

    async fn pass_and_pause(&mut self) {
        let pause = self.pass().await.unwrap_or_else(|error| {
            warn!("{}: {error:#}", self.folder.name);
            PAUSE_AFTER_FAILURE
        });
        tokio::select! {
            () = sleep(pause) => {}
            () = self.publisher.process_changed() => {}
        }
    }

    async fn pass(&mut self) -> Result<Duration> {
        self.publish()?;
        self.processes.stop_surplus(&self.resource, &self.identity).await?;
        self.processes.start_missing(&self.resource, &self.identity)?;
        let spec = self.resource.common();
        secrets::ensure_credentials(&self.folder, &self.identity, spec)?;
        let addresses = (self.processes.members())
            .map(|member| (member.name.clone(), format!("{HOST}:{}", member.ports.client)));
        let instances = self.processes.observe(&self.identity, &self.resource)?;
        let desired = Desired {
            paused: spec.paused,
            goal: self.resource.goal(),
            exposure: self.resource.exposure(vec!["localhost".into(), HOST.into()], addresses),
        };
        let outcome = supervise(&self.processes, &mut self.identity, &desired, &instances).await?;

        let mut status = next_status(&self.resource, &outcome.health, self.status.as_ref());
        status.note_leader(|name| Some(self.publisher.pid_of(name)?.to_string()));
        let previous = self.status.replace(status.clone()).unwrap_or_default();
        // Before anything is printed, so that whoever reads a line can act on it at once.
        self.publish()?;
        let name = &self.folder.name;
        for notice in status.notices_since(&previous) {
            info!("{name}: {}: {}", notice.reason, notice.message);
        }
        for condition in status.conditions.iter().filter(|it| is_news(it, &previous)) {
            let Condition { type_, status, reason, message, .. } = condition;
            info!("{name}: {type_}={status} ({reason}): {message}");
        }
        if let Some(action) = outcome.acted {
            info!("{name}: {}: {}", action.reason, action.message);
        }
        let security = spec.client_security;
        if status.holds(Status::READY) && self.greeted.replace(security) != Some(security) {
            let serving = self.processes.members().filter(|member| member.role == K::CLIENT_ROLE);
            let ports: Vec<u16> = serving.map(|member| member.ports.client).collect();
            // Nobody reading is no reason to stop serving.
            let _ = crate::print(greeting::greeting(&self.folder, K::CLIENT_API, security, &ports));
        }
        Ok(outcome.again_in)
    }

    fn publish(&self) -> Result<()> {
        let mut resource = json!(self.resource);
        resource["status"] = json!(self.status.clone().unwrap_or_default());
        self.publisher.set_resource(resource)
    }
}

/// Gives a manifest the metadata that an API server would, as the successor of `earlier`.
fn succeed<K: Kind>(earlier: &Value, admitted: &Admitted) -> K {
    let mut manifest = K::deserialize(&admitted.object).expect("it was admitted as this kind");
    let is_changed = earlier["spec"] != admitted.object["spec"];
    let generation =
        earlier["metadata"]["generation"].as_i64().unwrap_or(0) + i64::from(is_changed);
    let ObjectMeta { name, labels, annotations, .. } = manifest.meta().clone();
    let generation = Some(generation);
    *manifest.meta_mut() =
        ObjectMeta { name, labels, annotations, generation, ..Default::default() };
    manifest
}

/// Ready's message repeats those of the others, so only its own changes are worth a line.
fn is_news(condition: &Condition, previous: &Status) -> bool {
    previous.condition(&condition.type_).is_none_or(|old| {
        (&old.status, &old.reason) != (&condition.status, &condition.reason)
            || (condition.type_ == Status::READY && old.message != condition.message)
    })
}
