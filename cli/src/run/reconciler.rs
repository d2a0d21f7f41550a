//! Plays the operator for one resource: supervises its members, and keeps its status.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use kube::api::ObjectMeta;
use quorate_access::{LocalMember, Published, ResourceFolder};
use quorate_crds::{ClientSecurity, Condition, Kind, Status, next_status};
use quorate_supervisor::{Desired, Identity, supervise};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::sleep;
use tracing::{info, warn};

use super::platform::{HOST, Processes};
use super::ports::Claim;
use super::publisher::Publisher;
use super::{Host, files, greeting, secrets};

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
    _claims: Vec<Claim>,
}

impl<K: Kind> Reconciler<K> {
    pub fn start(host: &mut Host, folder: ResourceFolder, manifest: K) -> Result<Self> {
        files::create_folder(&folder.path())?;
        files::create_folder(&folder.run.logs())?;
        let identity = secrets::load_or_create_identity(&folder)?;
        secrets::ensure_credentials(&folder, &identity, manifest.common())?;

        let earlier = folder.read_published()?;
        let (mut members, mut claims) = (Vec::new(), Vec::new());
        for role in manifest.roles() {
            for name in manifest.seats(&role, &identity.record.founders) {
                let kept = earlier.iter().flat_map(|it| &it.members).find(|it| it.name == name);
                let claim = host.ports.claim(&name, kept.map(|member| member.ports))?;
                let (role, ports) = (role.name.into(), claim.ports);
                members.push(LocalMember { name, role, ports, pid: None });
                claims.push(claim);
            }
        }
        let resource = succeed(&earlier.map_or(Value::Null, |it| it.resource), manifest);
        let published = Published { resource: json!(resource), members: members.clone() };
        let publisher = Arc::new(Publisher::start(&folder, published)?);

        let (name, logs) = (&folder.name, folder.run.logs());
        info!("{name}: starting {} member(s), which log to {}", members.len(), logs.display());
        let spec = resource.common();
        let processes =
            Processes::start(&host.executable, &folder, &publisher, members, &identity, spec)?;
        Ok(Self {
            folder,
            resource,
            status: None,
            identity,
            processes,
            publisher,
            greeted: None,
            _claims: claims,
        })
    }

    /// Until `edits` closes. A pass may be cut short anywhere, as when the operator dies.
    pub async fn run(mut self, mut edits: watch::Receiver<K>) {
        loop {
            tokio::select! {
                () = self.pass_and_pause() => {}
                edit = edits.changed() => match edit {
                    Ok(()) => self.take(edits.borrow_and_update().clone()),
                    Err(_) => break,
                },
            }
        }
        if let Err(error) = self.processes.stop().await {
            warn!("{}: {error:#}", self.folder.name);
        }
    }

    fn take(&mut self, manifest: K) {
        let resource = succeed(&json!(self.resource), manifest);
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
        let spec = self.resource.common();
        secrets::ensure_credentials(&self.folder, &self.identity, spec)?;
        let addresses = (self.processes.members())
            .map(|member| (member.name.clone(), format!("{HOST}:{}", member.ports.client)));
        let instances = self.processes.observe(&self.identity, spec)?;
        let desired = Desired {
            paused: spec.paused,
            settings: self.resource.settings(),
            exposure: spec.exposure(vec!["localhost".into(), HOST.into()], addresses),
        };
        let outcome = supervise(&self.processes, &mut self.identity, &desired, &instances).await?;

        let status = next_status(&self.resource, &outcome.health, self.status.as_ref());
        let previous = self.status.replace(status.clone()).unwrap_or_default();
        // Before anything is printed, so that whoever reads a line can act on it at once.
        self.publish()?;
        let name = &self.folder.name;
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
            let _ = crate::print(greeting::greeting(&self.folder, security, &ports));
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
fn succeed<K: Kind>(earlier: &Value, mut manifest: K) -> K {
    let is_changed = earlier["spec"] != json!(manifest)["spec"];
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
