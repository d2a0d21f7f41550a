//! Plays the operator for one resource: supervises its members, and keeps its status.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use kube::ResourceExt;
use kube::api::ObjectMeta;
use quorate_access::{Published, ResourceFolder, read_entries};
use quorate_crds::{ClientSecurity, Condition, Kind, Notice, Status, names, next_status};
use quorate_supervisor::{Desired, Errands, Identity, supervise};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::sleep;
use tracing::{info, warn};

use super::journal::Journal;
use super::platform::Processes;
use super::publisher::Publisher;
use super::{Host, files, greeting, secrets};
use crate::manifests::Admitted;

const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);

pub struct Reconciler<K> {
    folder: ResourceFolder,
    resource: K,
    status: Option<Status>,
    identity: Identity,
    errands: Errands,
    processes: Processes,
    publisher: Arc<Publisher>,
    journal: Journal,
    /// What the last greeting told clients to use.
    greeted: Option<ClientSecurity>,
}

impl<K: Kind> Reconciler<K> {
    pub fn start(host: &Arc<Host>, manifest: &Admitted) -> Result<Self> {
        let folder = host.folder.resource(&manifest.name);
        files::create_folder(&folder.requests())?;
        files::create_folder(&folder.run.logs())?;
        let identity = secrets::load_or_create_identity(&folder)?;
        let earlier = folder.read_published()?;
        let (earlier, mut members) =
            earlier.map(|it| (it.resource, it.members)).unwrap_or_default();
        if let Some(member) = members.iter().find(|member| member.host != host.address) {
            bail!("its members know each other at {0}, so it needs --host {0}", member.host);
        }
        members.iter_mut().for_each(|member| member.pid = None);
        let resource: K = succeed(&earlier, manifest);
        secrets::ensure_credentials(&folder, &identity, resource.common(), None)?;

        let publisher =
            Arc::new(Publisher::start(&folder, Published { resource: json!(resource), members })?);
        let mut processes = Processes::new(host.clone(), folder.clone(), publisher.clone());
        if !resource.common().hibernated {
            processes.start_missing(&resource, &identity)?;
        }
        Ok(Self {
            journal: Journal::open(&folder),
            folder,
            resource,
            status: None,
            identity,
            errands: Errands::default(),
            processes,
            publisher,
            greeted: None,
        })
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
        if self.resource.common().hibernated {
            self.errands = Errands::default();
            self.processes.stop().await?;
            let status = self.status.clone().unwrap_or_default();
            self.announce(status.hibernated(self.resource.meta().generation))?;
            return Ok(Duration::MAX);
        }
        self.processes.stop_surplus(&self.resource, &self.identity).await?;
        self.processes.start_missing(&self.resource, &self.identity)?;
        let (spec, desired) = (self.resource.common().clone(), self.desired()?);
        let instances = self.processes.observe(&self.identity, &self.resource)?;
        let Self { processes, identity, errands, .. } = self;
        let outcome = supervise(processes, identity, errands, &desired, &instances).await?;
        secrets::ensure_credentials(&self.folder, identity, &spec, outcome.server_ca.as_deref())?;

        let mut status = next_status(&self.resource, &outcome.health, self.status.as_ref());
        status.note_records(&identity.record, &identity.backups, outcome.backed_up.as_ref());
        status.note_leader(|name| Some(self.publisher.pid_of(name)?.to_string()));
        let is_ready = status.holds(Status::READY);
        self.announce(status)?;
        if let Some(action) = outcome.acted {
            let (is_warning, reason) = (action.is_repair(), action.reason);
            self.journal.record(Notice { is_warning, reason, message: action.message })?;
        }
        let security = spec.client_security;
        if is_ready && self.greeted.replace(security) != Some(security) {
            let serving = self.processes.members().filter(|member| member.role == K::CLIENT_ROLE);
            let addresses: Vec<_> = serving.map(|it| it.address(it.ports.client)).collect();
            // Nobody reading is no reason to stop serving.
            let _ =
                crate::print(greeting::greeting(&self.folder, K::CLIENT_API, security, &addresses));
        }
        Ok(outcome.again_in)
    }

    fn desired(&self) -> Result<Desired> {
        let mut asking = self.resource.clone();
        let requests = read_entries(&self.folder.requests())?.into_iter();
        asking
            .annotations_mut()
            .extend(requests.map(|(key, it)| (format!("{}/{key}", names::GROUP), it)));
        let members = || self.processes.members();
        let hosts = members().map(|it| it.host.to_string()).chain(["localhost".into()]).collect();
        let addresses =
            members().map(|it| (it.name.clone(), it.address(it.ports.client).to_string()));
        Ok(Desired {
            paused: self.resource.common().paused,
            goal: self.resource.goal(),
            exposure: self.resource.exposure(hosts, addresses),
            wishes: asking.wishes(),
        })
    }

    fn announce(&mut self, status: Status) -> Result<()> {
        let previous = self.status.replace(status.clone()).unwrap_or_default();
        // Before anything is printed, so that whoever reads a line can act on it at once.
        self.publish()?;
        for notice in status.notices_since(&previous) {
            self.journal.record(notice)?;
        }
        let name = &self.folder.name;
        for condition in status.conditions.iter().filter(|it| is_news(it, &previous)) {
            let Condition { type_, status, reason, message, .. } = condition;
            info!("{name}: {type_}={status} ({reason}): {message}");
        }
        Ok(())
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
