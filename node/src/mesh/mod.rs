//! A member of a failure detector mesh: the socket and servers around a
//! [`quorate_protocols::mesh::Mesh`].
//!
//! The `work_loop` owns the mesh, on a thread of its own so that no client can delay a heartbeat.
//! Everything else asks it.

mod api;
mod journal;
mod metrics;
mod work_loop;

use std::net::UdpSocket;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use quorate_admin::{Fault, Incarnation, Order, Phase, Report};
use quorate_protocols::mesh::{MEMBERS_MAX, MemberId, Mesh, Seal};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{sleep, timeout};
use tracing::info;

use crate::Options;
use crate::certificates::{Certifier, read_token};
use crate::faults::Faults;
use crate::role::{ANSWER_DEADLINE, Role, STOP_DEADLINE, stop_signal};
use crate::servers::{self, Clients, Listeners};
use journal::Journal;
use metrics::Metrics;
use work_loop::{Request, WorkLoop};

const REQUESTS_MAX: usize = 256;
/// Each may hold a stream of events. So many fit the default memory limit.
const CLIENTS_MAX: usize = 1024;
const FAREWELL_POLL: Duration = Duration::from_millis(5);

struct Watcher {
    options: Options,
    certifier: Certifier,
    faults: Faults,
    metrics: Metrics,
    journal: watch::Sender<Journal>,
    requests: mpsc::Sender<Request>,
    is_stopping: AtomicBool,
}

pub async fn live(options: Options) -> Result<()> {
    let stop_signal = stop_signal(&options)?;
    let listeners = Listeners::bind(&options).await?;
    let socket = UdpSocket::bind(&servers::addresses(&options, options.peer_port)[..])
        .with_context(|| format!("listening on UDP port {}", options.peer_port))?;
    let token = read_token(&options)?;
    let key = token.shared_key.context("the token is not for a mesh")?;
    let seal = Seal { cluster: u64::from_str_radix(&options.cluster, 16)?, key };
    // There is no disk to count starts on. The mesh corrects for a clock that has gone back.
    let boot = SystemTime::UNIX_EPOCH.elapsed()?.as_millis() as u64;
    info!(member = options.name, incarnation = %Incarnation(boot), cluster = options.cluster, "starting");

    let mesh = Mesh::new(&options.name, boot, seal.clone());
    let (requests, request_queue) = mpsc::channel(REQUESTS_MAX);
    let own_key = rcgen::KeyPair::generate()?.serialize_pem();
    let watcher = Arc::new(Watcher {
        certifier: Certifier::new(&options, token.credentials, own_key)?,
        faults: Faults::default(),
        metrics: Metrics::new()?,
        journal: watch::Sender::new(Journal::new(Incarnation(boot))),
        is_stopping: false.into(),
        requests,
        options,
    });
    WorkLoop::spawn(watcher.clone(), mesh, seal, socket, request_queue)?;
    tokio::spawn(servers::serve_probes(watcher.clone(), listeners.probe));
    tokio::spawn(servers::serve_admin(watcher.clone(), listeners.admin));
    let api = api::MeshApi(watcher.clone());
    let clients = Clients::serve(watcher.clone(), listeners.client, CLIENTS_MAX, api);

    stop_signal.await;
    info!("stopping");
    watcher.is_stopping.store(true, Ordering::Relaxed);
    let _ = timeout(STOP_DEADLINE, async { tokio::join!(watcher.leave(), clients.drain()) }).await;
    Ok(())
}

impl Watcher {
    /// `None` if the work loop is stuck.
    async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&mut WorkLoop) -> T + Send + 'static,
    ) -> Option<T> {
        let (answer, answered) = oneshot::channel();
        let request: Request = Box::new(move |work| drop(answer.send(question(work))));
        let asking = async {
            self.requests.send(request).await.ok()?;
            answered.await.ok()
        };
        timeout(ANSWER_DEADLINE, asking).await.ok()?
    }

    async fn leave(&self) {
        self.ask(WorkLoop::leave).await;
        while self.ask(|work| work.mesh.has_spread_its_news()).await == Some(false) {
            sleep(FAREWELL_POLL).await;
        }
    }
}

impl Role for Watcher {
    fn options(&self) -> &Options {
        &self.options
    }

    fn certifier(&self) -> &Certifier {
        &self.certifier
    }

    fn faults(&self) -> &Faults {
        &self.faults
    }

    async fn report(&self) -> Option<Report> {
        let (incarnation, mesh) = self.ask(|work| (work.mesh.incarnation(), work.report())).await?;
        let is_stopping = self.is_stopping.load(Ordering::Relaxed);
        let phase = if is_stopping { Phase::Stopping } else { Phase::Watching(mesh) };
        Some(self.report_as(incarnation, phase))
    }

    async fn obey(self: Arc<Self>, order: Order) -> Result<()> {
        let stuck = "the work loop does not answer";
        match order {
            Order::Certify(certificates) => {
                let incarnation = self.ask(|work| work.mesh.incarnation()).await.context(stuck)?;
                self.certifier.adopt(self.certifier.check(&certificates, incarnation)?);
                Ok(())
            }
            Order::Enrol(roster) => {
                ensure!(
                    roster.members.len() <= MEMBERS_MAX,
                    "a mesh has at most {MEMBERS_MAX} members"
                );
                self.ask(|work| work.enrol(roster)).await.context(stuck)
            }
            Order::InjectFault { fault: Fault::Cut(peer), seconds } => {
                let id = MemberId::of(&peer);
                let is_peer = move |work: &mut WorkLoop| {
                    id != work.mesh.id() && work.mesh.name_of(id).is_some()
                };
                ensure!(
                    self.ask(is_peer).await.context(stuck)?,
                    "{peer} is not a peer of {}",
                    self.options.name
                );
                self.faults.add(Fault::Cut(peer), Duration::from_secs(seconds))
            }
            Order::InjectFault { fault, .. } => bail!("{fault} is for kinds that store data"),
            _ => bail!("a member of a mesh stores nothing"),
        }
    }

    async fn obstacle(&self) -> Option<&'static str> {
        match self.ask(|work| work.is_serving).await {
            _ if self.is_stopping.load(Ordering::Relaxed) => Some("it is stopping"),
            None => Some("its work loop does not answer"),
            Some(false) => Some("it does not know the other members yet"),
            Some(true) => None,
        }
    }

    async fn render_metrics(&self) -> prometheus::Result<Vec<u8>> {
        let listed = self.ask(|work| work.mesh.members().len()).await;
        self.metrics.render(self.report().await.as_ref(), listed)
    }
}
