//! Local processes as a platform for the replica manager.

use std::path;
use std::sync::{Arc, PoisonError};

use anyhow::{Context, Result};
use futures::future::try_join_all;
use quorate_access::{LocalMember, ResourceFolder, read_entries};
use quorate_crds::{CommonSpec, Kind, Role};
use quorate_supervisor::{Entries, Identity, Instance, Launch, Platform, Stream};
use tokio::net::TcpStream;
use tracing::info;

use super::keeper::{self, Keeper};
use super::ports::Claim;
use super::publisher::Publisher;
use super::{Host, files, secrets};

pub struct Processes {
    host: Arc<Host>,
    folder: ResourceFolder,
    publisher: Arc<Publisher>,
    seats: Vec<Seat>,
}

struct Seat {
    role: Role,
    member: LocalMember,
    keeper: Keeper,
    _claim: Claim,
}

pub struct Handle {
    seat: usize,
    life: u64,
}

impl Processes {
    pub fn new(host: Arc<Host>, folder: ResourceFolder, publisher: Arc<Publisher>) -> Self {
        Self { host, folder, publisher, seats: Vec::new() }
    }

    pub fn start_missing<K: Kind>(&mut self, resource: &K, identity: &Identity) -> Result<()> {
        let mut missing = wanted(resource, identity);
        missing.retain(|(_, name)| !self.members().any(|member| member.name == *name));
        if !missing.is_empty() {
            let (name, logs) = (&self.folder.name, self.folder.run.logs());
            info!("{name}: starting {} member(s), which log to {}", missing.len(), logs.display());
        }
        for (role, name) in missing {
            let mut ports = self.host.ports.lock().unwrap_or_else(PoisonError::into_inner);
            let mut claim = ports.claim(self.publisher.ports_of(&name))?;
            if role.name == K::CLIENT_ROLE {
                claim.ports.client = ports.client_port(&name)?.unwrap_or(claim.ports.client);
            }
            let member = LocalMember {
                name,
                role: role.name.into(),
                host: self.host.address,
                ports: claim.ports,
                pid: None,
            };
            self.publisher.set_member(&member.name, Some(member.clone()))?;
            secrets::ensure_token(&self.folder, identity, &role, &member.name)?;
            let seat = keeper::Seat {
                name: member.name.clone(),
                executable: self.host.executable.clone(),
                folder: self.folder.clone(),
                publisher: self.publisher.clone(),
            };
            let keeper = Keeper::start(
                seat,
                arguments(&self.folder, &role, &member, identity, resource.common())?,
            );
            self.seats.push(Seat { role, member, keeper, _claim: claim });
        }
        Ok(())
    }

    pub async fn stop_surplus(&mut self, resource: &impl Kind, identity: &Identity) -> Result<()> {
        let wanted = wanted(resource, identity);
        let is_wanted = |name: &str| wanted.iter().any(|(_, wanted)| wanted == name);
        for name in self.publisher.member_names().into_iter().filter(|name| !is_wanted(name)) {
            self.publisher.set_member(&name, None)?;
        }
        stop_all(self.seats.extract_if(.., |seat| !is_wanted(&seat.member.name)).collect()).await?;
        for seat in resource.abandoned_seats(&identity.record) {
            files::remove_folder(&self.folder.run.data(&seat)).await?;
        }
        Ok(())
    }

    pub fn members(&self) -> impl Iterator<Item = &LocalMember> {
        self.seats.iter().map(|seat| &seat.member)
    }

    /// Makes `spec` the one that processes start from, and says what runs now.
    pub fn observe(
        &self,
        identity: &Identity,
        resource: &impl Kind,
    ) -> Result<Vec<Instance<Handle>>> {
        let (spec, roles) = (resource.common(), resource.roles());
        let instance = |(seat, Seat { role, member, keeper, .. }): (usize, &Seat)| {
            keeper.set_arguments(arguments(&self.folder, role, member, identity, spec)?);
            let life = keeper.life();
            Ok(Instance {
                name: member.name.clone(),
                duty: role.duty,
                is_surplus: roles
                    .iter()
                    .any(|now| now.name == role.name && now.is_surplus(&member.name)),
                peer_address: member.address(member.ports.peer).to_string(),
                process: life.process,
                site: Default::default(),
                outdated: keeper.is_outdated(),
                token: secrets::ensure_token(&self.folder, identity, role, &member.name)?,
                token_holder: role.token_holder(&member.name).into(),
                handle: Handle { seat, life: life.serial },
            })
        };
        self.seats.iter().enumerate().map(instance).collect()
    }

    /// Their ports stay on record.
    pub async fn stop(&mut self) -> Result<()> {
        stop_all(std::mem::take(&mut self.seats)).await
    }
}

fn wanted(resource: &impl Kind, identity: &Identity) -> Vec<(Role, String)> {
    let seats = |role: Role| {
        resource.seats(&role, &identity.record).into_iter().map(move |name| (role, name))
    };
    resource.roles().into_iter().flat_map(seats).collect()
}

async fn stop_all(seats: Vec<Seat>) -> Result<()> {
    try_join_all(seats.into_iter().map(|seat| seat.keeper.stop())).await.map(drop)
}

impl Platform for Processes {
    type Handle = Handle;

    async fn dial_admin(&self, instance: &Instance<Handle>) -> Result<impl Stream> {
        let member = &self.seats[instance.handle.seat].member;
        let stream = TcpStream::connect(member.address(member.ports.admin)).await?;
        stream.set_nodelay(true)?;
        Ok(stream)
    }

    /// The lock on the run's folder rules out another writer.
    async fn save(&self, identity: &Identity) -> Result<()> {
        secrets::save_identity(&self.folder, identity)
    }

    async fn secret(&self, name: &str) -> Result<Entries> {
        Ok(read_entries(&self.folder.run.secret(name))?)
    }

    /// A wipe leaves the member's log where it is.
    async fn keep_evidence(&self, instance: &Instance<Handle>, evidence: &str) -> Result<()> {
        let path = self.folder.evidence(&instance.name);
        path.parent().map_or(Ok(()), files::create_folder)?;
        files::replace(&path, evidence)
    }

    async fn restart(&self, instance: &Instance<Handle>) -> Result<()> {
        self.seats[instance.handle.seat].keeper.restart(instance.handle.life).await
    }

    async fn wipe(&self, instance: &Instance<Handle>, token: String) -> Result<()> {
        self.seats[instance.handle.seat].keeper.wipe(instance.handle.life, token).await
    }
}

fn arguments(
    folder: &ResourceFolder,
    role: &Role,
    member: &LocalMember,
    identity: &Identity,
    spec: &CommonSpec,
) -> Result<Vec<String>> {
    let text = |path| {
        let path = path::absolute(path)?;
        path.to_str().map(String::from).with_context(|| format!("{path:?} is not UTF-8"))
    };
    let data_dir = text(folder.run.data(&member.name))?;
    let launch = Launch {
        role: role.name,
        protocol: role.protocol,
        cluster_id: &identity.cluster_id,
        name: &member.name,
        data_dir: role.has_disk.then_some(&data_dir),
        token_file: &text(folder.token(role.token_holder(&member.name)))?,
        host: Some(&member.host.to_string()),
        client_port: member.ports.client,
        peer_port: member.ports.peer,
        probe_port: member.ports.probe,
        admin_port: member.ports.admin,
        client_security: spec.client_security.as_str(),
        fault_injection: spec.fault_injection,
    };
    Ok(launch.arguments())
}
