//! Local processes as a platform for the replica manager.

use std::net::Ipv4Addr;
use std::path::{self, Path};
use std::sync::Arc;

use anyhow::{Context, Result};
use futures::future::try_join_all;
use quorate_access::{LocalMember, ResourceFolder};
use quorate_crds::CommonSpec;
use quorate_supervisor::{Identity, Instance, Launch, Platform, Stream};
use tokio::net::TcpStream;

use super::keeper::{Keeper, Seat};
use super::publisher::Publisher;
use super::secrets;

pub const HOST: &str = "127.0.0.1";

pub struct Processes {
    folder: ResourceFolder,
    seats: Vec<(LocalMember, Keeper)>,
}

pub struct Handle {
    seat: usize,
    life: u64,
}

impl Processes {
    pub fn start(
        executable: &Path,
        folder: &ResourceFolder,
        publisher: &Arc<Publisher>,
        members: Vec<LocalMember>,
        identity: &Identity,
        spec: &CommonSpec,
    ) -> Result<Self> {
        let start = |member: LocalMember| {
            secrets::ensure_token(folder, identity, &member.name)?;
            let arguments = arguments(folder, &member, identity, spec)?;
            let seat = Seat {
                name: member.name.clone(),
                executable: executable.into(),
                folder: folder.clone(),
                publisher: publisher.clone(),
            };
            Ok((member, Keeper::start(seat, arguments)))
        };
        let seats = members.into_iter().map(start).collect::<Result<_>>()?;
        Ok(Self { folder: folder.clone(), seats })
    }

    pub fn members(&self) -> impl Iterator<Item = &LocalMember> {
        self.seats.iter().map(|(member, _)| member)
    }

    /// Makes `spec` the one that processes start from, and says what runs now.
    pub fn observe(&self, identity: &Identity, spec: &CommonSpec) -> Result<Vec<Instance<Handle>>> {
        let instance = |(seat, (member, keeper)): (usize, &(LocalMember, Keeper))| {
            keeper.set_arguments(arguments(&self.folder, member, identity, spec)?);
            let life = keeper.life();
            Ok(Instance {
                name: member.name.clone(),
                peer_address: format!("{HOST}:{}", member.ports.peer),
                process: life.process,
                outdated: keeper.is_outdated(),
                token: secrets::ensure_token(&self.folder, identity, &member.name)?,
                handle: Handle { seat, life: life.serial },
            })
        };
        self.seats.iter().enumerate().map(instance).collect()
    }

    pub async fn stop(self) -> Result<()> {
        try_join_all(self.seats.into_iter().map(|(_, keeper)| keeper.stop())).await.map(drop)
    }
}

impl Platform for Processes {
    type Handle = Handle;

    async fn dial_admin(&self, instance: &Instance<Handle>) -> Result<impl Stream> {
        let (member, _) = &self.seats[instance.handle.seat];
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, member.ports.admin)).await?;
        stream.set_nodelay(true)?;
        Ok(stream)
    }

    /// The lock on the run's folder rules out another writer.
    async fn save(&self, identity: &Identity) -> Result<()> {
        secrets::save_identity(&self.folder, identity)
    }

    async fn restart(&self, instance: &Instance<Handle>) -> Result<()> {
        let (_, keeper) = &self.seats[instance.handle.seat];
        keeper.restart(instance.handle.life).await
    }

    async fn wipe(&self, instance: &Instance<Handle>, token: String) -> Result<()> {
        let (_, keeper) = &self.seats[instance.handle.seat];
        keeper.wipe(instance.handle.life, token).await
    }
}

fn arguments(
    folder: &ResourceFolder,
    member: &LocalMember,
    identity: &Identity,
    spec: &CommonSpec,
) -> Result<Vec<String>> {
    let text = |path| {
        let path = path::absolute(path)?;
        path.to_str().map(String::from).with_context(|| format!("{path:?} is not UTF-8"))
    };
    let launch = Launch {
        role: &member.role,
        cluster_id: &identity.cluster_id,
        name: &member.name,
        data_dir: &text(folder.run.data(&member.name))?,
        token_file: &text(folder.token(&member.name))?,
        host: Some(HOST),
        client_port: member.ports.client,
        peer_port: member.ports.peer,
        probe_port: member.ports.probe,
        admin_port: member.ports.admin,
        client_security: spec.client_security.as_str(),
        fault_injection: spec.fault_injection,
    };
    Ok(launch.arguments())
}
