//! The members of a mesh on loopback, from the binary that pods run. The manager enrols them and
//! then stands aside, so that the traffic is theirs and a killed one stays dead.

use std::net::SocketAddr;
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use quorate_admin::Exposure;
use quorate_admin::detector::Timing;
use quorate_e2e::etcd::free_addresses;
use quorate_e2e::mesh::Events;
use quorate_e2e::tools::{built, scratch_folder};
use quorate_e2e::wait::until;
use quorate_manager::{Goal, Process};
use quorate_supervisor::{
    Desired, Entries, Identity, Instance, Launch, Platform, Stream, supervise,
};
use tokio::net::TcpStream;
use tokio::process::Child;

use super::Gossips;

const ROLE: &str = "detector";

pub struct Detectors {
    processes: Vec<Child>,
    streams: Vec<Events>,
}

impl Detectors {
    pub async fn start(size: usize, timing: Timing) -> Result<Self> {
        let (folder, mut identity) = (scratch_folder()?, Identity::generate()?);
        let (token, token_file) = (identity.issue_token(ROLE, true)?, folder.path().join("token"));
        std::fs::write(&token_file, &token)?;
        let addresses = free_addresses(4 * size)?;
        let seats = addresses.as_chunks::<4>().0;
        let (mut processes, mut instances) = (Vec::new(), Vec::new());
        for (index, [client, peer, probe, admin]) in seats.iter().enumerate() {
            let name = format!("mesh-{ROLE}-{index}");
            let launch = Launch {
                role: ROLE,
                protocol: None,
                cluster_id: &identity.cluster_id,
                name: &name,
                data_dir: None,
                token_file: token_file.to_str().context("the path is not UTF-8")?,
                host: Some("127.0.0.1"),
                client_port: client.port(),
                peer_port: peer.port(),
                probe_port: probe.port(),
                admin_port: admin.port(),
                client_security: "Plaintext",
                fault_injection: false,
            };
            processes.push(
                built("quorate-node")?.args(launch.arguments()).stdout(Stdio::null()).spawn()?,
            );
            instances.push(Instance {
                name,
                duty: None,
                peer_address: peer.to_string(),
                process: Process::Running { since: 0 },
                site: Default::default(),
                is_surplus: false,
                outdated: false,
                token: token.clone(),
                token_holder: ROLE.into(),
                handle: *admin,
            });
        }
        let exposure = Exposure { server_names: vec!["localhost".into()], ..Exposure::default() };
        let desired = Desired {
            wishes: Default::default(),
            paused: true,
            goal: Goal::Watch { timing, autodiscovery: false },
            exposure,
        };
        until("the mesh to form", async || {
            let ready =
                supervise(&Loopback, &mut identity, &mut Default::default(), &desired, &instances)
                    .await?
                    .health
                    .ready;
            ensure!(ready.holds == Some(true), "{}", ready.message);
            Ok(())
        })
        .await?;
        let mut streams = Vec::new();
        for [client, ..] in seats {
            streams.push(Events::follow(TcpStream::connect(client).await?, None).await?);
        }
        Ok(Self { processes, streams })
    }
}

impl Gossips for Detectors {
    fn processes(&mut self) -> &mut [Child] {
        &mut self.processes
    }

    fn verdicts(&self) -> Vec<Vec<Instant>> {
        let times = |events: &Events| events.alarms().iter().map(|event| event.arrived).collect();
        self.streams.iter().map(times).collect()
    }
}

/// A paused manager only dials.
struct Loopback;

impl Platform for Loopback {
    type Handle = SocketAddr;

    async fn dial_admin(&self, instance: &Instance<SocketAddr>) -> Result<impl Stream> {
        Ok(TcpStream::connect(instance.handle).await?)
    }

    async fn save(&self, _: &Identity) -> Result<()> {
        bail!("the manager is paused")
    }

    async fn secret(&self, name: &str) -> Result<Entries> {
        bail!("there is no Secret {name}")
    }

    async fn keep_evidence(&self, _: &Instance<Self::Handle>, _: &str) -> Result<()> {
        bail!("a mesh rebuilds nobody")
    }

    async fn restart(&self, _: &Instance<SocketAddr>) -> Result<()> {
        bail!("the manager is paused")
    }

    async fn wipe(&self, _: &Instance<SocketAddr>, _: String) -> Result<()> {
        bail!("the manager is paused")
    }
}
