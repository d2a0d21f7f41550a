//! A front end of the reservation service: the sockets around a
//! [`quorate_replica::sequencing::FrontEnd`], which the `work_loop` owns.

mod metrics;
mod work_loop;

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use bytes::Bytes;
use quorate_admin::{Fault, Incarnation, Order, Phase, Report, names};
use quorate_api::{Backend, Consistency, Origin, ReservationApi, Unavailable};
use quorate_replica::Contact;
use quorate_services::reservations::Reservations;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tracing::info;

use crate::Options;
use crate::certificates::{Certifier, read_token};
use crate::faults::Faults;
use crate::peers::{self, Guest, Linked, Links, link};
use crate::role::{ANSWER_DEADLINE, Role, STOP_DEADLINE, stop_signal};
use crate::servers::{
    self, CLIENTS_MAX, ClientApi, Clients, Listeners, Stream, Subject, accept_each,
};
use metrics::Metrics;
use work_loop::Input;

const INPUTS_MAX: usize = 32_768;

struct Desk {
    options: Options,
    incarnation: Incarnation,
    certifier: Certifier,
    faults: Faults,
    links: Links,
    metrics: Metrics,
    inputs: mpsc::Sender<Input>,
    /// It stays so through an outage of the others, in which every front end would turn unready.
    has_been_in_touch: AtomicBool,
    is_stopping: AtomicBool,
}

pub async fn live(options: Options) -> Result<()> {
    let stop_signal = stop_signal(&options)?;
    let listeners = Listeners::bind(&options).await?;
    let peer_listener = servers::listen(&options, options.peer_port).await?;
    let key = rcgen::KeyPair::generate()?.serialize_pem();
    let certifier = Certifier::new(&options, read_token(&options)?.credentials, key)?;
    let incarnation = names::incarnation_of(&certifier.public_key);
    info!(member = options.name, %incarnation, cluster = options.cluster, "starting");

    let ((inputs, queue), metrics) = (mpsc::channel(INPUTS_MAX), Metrics::new()?);
    let desk = Arc::new(Desk {
        options,
        incarnation,
        certifier,
        faults: Faults::default(),
        links: Links::new(&metrics.registry)?,
        metrics,
        inputs,
        has_been_in_touch: false.into(),
        is_stopping: false.into(),
    });
    tokio::spawn(work_loop::run(desk.clone(), queue));
    tokio::spawn(servers::serve_probes(desk.clone(), listeners.probe));
    tokio::spawn(servers::serve_admin(desk.clone(), listeners.admin));
    tokio::spawn(peers::connect_partners(desk.clone()));
    let answering = desk.clone();
    tokio::spawn(accept_each(peer_listener, peers::CONNECTIONS_MAX, move |stream| {
        let desk = answering.clone();
        async move {
            let (guest, _, stream) = peers::accept(&*desk, stream).await?;
            link::run(desk, guest, stream).await;
            Ok(())
        }
    }));
    let clients = Clients::serve(
        desk.clone(),
        listeners.client,
        CLIENTS_MAX,
        ReservationApi::new(desk.clone()),
    );

    stop_signal.await;
    info!("stopping");
    desk.is_stopping.store(true, Ordering::Relaxed);
    let _ = timeout(STOP_DEADLINE, clients.drain()).await;
    Ok(())
}

impl Role for Desk {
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
        let (answer, answered) = oneshot::channel();
        let asking = async {
            self.inputs.send(Input::Report(answer)).await.ok()?;
            answered.await.ok()
        };
        let phase = match self.is_stopping.load(Ordering::Relaxed) {
            true => Phase::Stopping,
            false => Phase::Fronting(timeout(ANSWER_DEADLINE, asking).await.ok()??),
        };
        Some(self.report_as(self.incarnation, phase))
    }

    async fn obey(self: Arc<Self>, order: Order) -> Result<()> {
        match order {
            Order::Certify(certificates) => {
                self.certifier.adopt(self.certifier.check(&certificates, self.incarnation)?)
            }
            Order::InjectFault { fault: Fault::Cut(peer), seconds } => {
                ensure!(
                    self.certifier.duty_of(&peer).is_some(),
                    "{peer} is not a peer of {}",
                    self.options.name
                );
                self.faults.add(Fault::Cut(peer), Duration::from_secs(seconds))?;
            }
            _ => bail!("a front end is trusted, and stores nothing"),
        }
        Ok(())
    }

    async fn obstacle(&self) -> Option<&'static str> {
        match self.report().await.map(|report| report.phase) {
            None => Some("its work loop does not answer"),
            Some(Phase::Stopping) => Some("it is stopping"),
            Some(_) if self.has_been_in_touch.load(Ordering::Relaxed) => None,
            Some(_) => Some("it has not reached a sequencer and two replicas yet"),
        }
    }

    async fn render_metrics(&self) -> prometheus::Result<Vec<u8>> {
        self.metrics.render(self.report().await.as_ref())
    }
}

impl Linked for Desk {
    fn me(&self) -> Incarnation {
        self.incarnation
    }

    fn links(&self) -> &Links {
        &self.links
    }

    fn membership_version(&self) -> Option<u64> {
        Some(0)
    }

    fn welcomes(&self, guest: &Guest) -> bool {
        guest.partner.is_some()
    }

    async fn parts_with(&self, _: &Guest) {
        std::future::pending().await
    }

    async fn contact(&self, guest: &Guest, contact: Contact) {
        if let Some(partner) = &guest.partner {
            let _ = self.inputs.send(Input::Partner(partner.clone(), contact)).await;
        }
    }
}

impl Backend<Reservations> for Desk {
    async fn submit(&self, command: Bytes) -> Result<Bytes, Unavailable> {
        let (waiter, reply) = oneshot::channel();
        let request = async {
            self.inputs
                .try_send(Input::Submit(command, waiter))
                .map_err(|_| Unavailable::Overloaded)?;
            reply.await.unwrap_or(Err(Unavailable::Stopped))
        };
        self.metrics.requests.measure(&self.metrics.requests.write_seconds, request).await
    }

    async fn read(&self, query: Infallible, _: Consistency) -> Result<Bytes, Unavailable> {
        match query {}
    }

    fn origin(&self) -> Origin {
        Origin { member_id: self.incarnation.0, ..Origin::default() }
    }

    /// This service has no feed.
    fn subscribe(&self) -> watch::Receiver<Option<Arc<()>>> {
        watch::channel(None).1
    }
}

impl ClientApi for ReservationApi<Desk> {
    async fn serve(&self, stream: Stream, shutdown: CancellationToken) {
        let Some(Subject { name, .. }) = Subject::of(&stream) else { return };
        let is_secure = matches!(stream, Stream::Right(_));
        self.serve_connection(stream, is_secure, name, shutdown).await;
    }
}
