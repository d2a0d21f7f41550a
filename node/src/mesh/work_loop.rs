//! The one thread that owns the mesh and its socket.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use quorate_admin::MeshReport;
use quorate_protocols::TICK;
use quorate_protocols::mesh::{DATAGRAM_BYTES_MAX, Mesh, Outgoing, Roster, Seal, State};
use tokio::net::UdpSocket;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until};
use tracing::{debug, info};

use super::Watcher;
use crate::fatal;

/// A flood cannot keep the timers from their turn.
const DATAGRAMS_PER_TURN_MAX: usize = 1024;
/// It serves after this even if some member is unaccounted for.
const ACQUAINTANCE_WAIT_MAX: Duration = Duration::from_secs(10);
const IDLE_WAIT: Duration = Duration::from_secs(1);

pub type Request = Box<dyn FnOnce(&mut WorkLoop) + Send>;

pub struct WorkLoop {
    pub mesh: Mesh,
    /// Once true, it stays so.
    pub is_serving: bool,
    watcher: Arc<Watcher>,
    seal: Seal,
    socket: Arc<std::net::UdpSocket>,
    began: Instant,
    roster: Option<String>,
    first_enrolled: Option<Instant>,
}

impl WorkLoop {
    pub fn spawn(
        watcher: Arc<Watcher>,
        mesh: Mesh,
        seal: Seal,
        socket: std::net::UdpSocket,
        requests: mpsc::Receiver<Request>,
    ) -> io::Result<()> {
        socket.set_nonblocking(true)?;
        let work = Self {
            mesh,
            is_serving: false,
            watcher,
            seal,
            socket: Arc::new(socket),
            began: Instant::now(),
            roster: None,
            first_enrolled: None,
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let run = move || runtime.block_on(work.run(requests)).unwrap_or_else(|error| fatal(error));
        std::thread::Builder::new().name("mesh".into()).spawn(run).map(drop)
    }

    pub fn enrol(&mut self, roster: Roster) {
        info!(members = roster.members.len(), timing = ?roster.timing, "enrolled");
        self.roster = Some(roster.digest());
        self.first_enrolled.get_or_insert_with(Instant::now);
        self.mesh.enrol(roster, self.began.elapsed());
    }

    pub fn leave(&mut self) {
        self.mesh.leave(self.began.elapsed());
    }

    pub fn report(&self) -> MeshReport {
        let links = self.mesh.own_links();
        let neighbours: BTreeSet<&String> = links.iter().map(|link| &link.from).collect();
        let mut members = self.mesh.members();
        members.retain(|it| it.state == State::Suspected || neighbours.contains(&it.name));
        let (roster, cuts) = (self.roster.clone(), self.mesh.cuts());
        MeshReport { roster, is_serving: self.is_serving, members, links, cuts }
    }

    async fn run(mut self, mut requests: mpsc::Receiver<Request>) -> io::Result<()> {
        let arrivals = UdpSocket::from_std(self.socket.try_clone()?)?;
        let mut request: Option<Request> = None;
        loop {
            while self.watcher.faults.is_frozen() {
                sleep(TICK).await;
            }
            if let Some(request) = request.take() {
                request(&mut self);
            }
            // Tokio learns to wait again only from a read of its own that finds nothing.
            let _ = arrivals.try_io(tokio::io::Interest::READABLE, || self.drain_socket());
            let _ = self.drain_socket();
            self.mesh.poll(self.began.elapsed());
            self.empty_outbox();
            self.record_changes();

            let due =
                self.mesh.next_due().map_or(Instant::now() + IDLE_WAIT, |due| self.began + due);
            tokio::select! {
                readable = arrivals.readable() => readable?,
                () = sleep_until(due) => {}
                next = requests.recv() => request = next,
            }
        }
    }

    /// Ends with `WouldBlock` once nothing is left.
    fn drain_socket(&mut self) -> io::Result<()> {
        // One byte more shows a datagram that is too long.
        let mut buffer = [0; DATAGRAM_BYTES_MAX + 1];
        for _ in 0..DATAGRAMS_PER_TURN_MAX {
            let (length, source) = self.socket.recv_from(&mut buffer)?;
            let bytes = &buffer[..length];
            if !self.is_cut_from_sender_of(bytes)
                && let Err(reason) = self.mesh.receive(source, bytes, self.began.elapsed())
            {
                self.watcher.metrics.count_dropped(reason);
            }
        }
        Ok(())
    }

    fn is_cut_from_sender_of(&self, bytes: &[u8]) -> bool {
        let sender = || self.mesh.name_of(self.seal.sender(self.mesh.id(), bytes)?);
        self.watcher.options.fault_injection
            && sender().is_some_and(|name| self.watcher.faults.is_cut_from(name))
    }

    fn empty_outbox(&mut self) {
        for Outgoing { to, address, bytes } in std::mem::take(&mut self.mesh.outbox) {
            let name = self.mesh.name_of(to).unwrap_or_default();
            let Some(delay) = self.watcher.faults.delay_to(name) else { continue };
            self.watcher.metrics.sent_bytes.inc_by(bytes.len() as u64);
            let socket = self.socket.clone();
            // A datagram that cannot be sent is a lost one.
            let send = move || {
                if let Err(error) = socket.send_to(&bytes, address) {
                    debug!(%address, "could not send: {error}");
                }
            };
            if delay.is_zero() {
                send();
            } else {
                tokio::spawn(async move {
                    sleep(delay).await;
                    send();
                });
            }
        }
    }

    fn record_changes(&mut self) {
        for change in std::mem::take(&mut self.mesh.changes) {
            self.watcher.journal.send_modify(|journal| journal.record(&change, &self.mesh));
        }
        self.is_serving = self.is_serving
            || self.first_enrolled.is_some_and(|since| {
                self.mesh.is_acquainted() || since.elapsed() > ACQUAINTANCE_WAIT_MAX
            });
    }
}
