//! A connection that carries protocol messages both ways, each as one length-prefixed frame. It may
//! drop messages: protocols repeat what matters.

use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures::StreamExt;
use prometheus::{IntCounter, Registry};
use quorate_protocols::Incarnation;
use quorate_replica::sequencing::Contact;
use tokio::io::{AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::sync::mpsc;
use tokio::time::{MissedTickBehavior, interval, sleep};
use tokio_util::codec::LengthDelimitedCodec;
use tracing::info;

use super::{Guest, Linked, Stream};
use crate::metrics::register;

/// Above the largest message, which is a promise that holds a whole window of unchosen values.
const FRAME_BYTES_MAX: usize = 64 << 20;
const QUEUED_BYTES_MAX: usize = 32 << 20;
const MESSAGES_PER_WRITE_MAX: usize = 256;
/// An empty frame goes out this often, so that a connection to a vanished host is noticed.
const KEEP_ALIVE: Duration = Duration::from_secs(1);
const QUIET_PERIODS_MAX: u32 = 5;

/// Two members that dial at once have two links. Each reads from both, and writes to the newer.
pub struct Links {
    table: Mutex<HashMap<Incarnation, Vec<Arc<Link>>>>,
    dropped: IntCounter,
}

struct Link {
    peer: String,
    queue: mpsc::UnboundedSender<Vec<u8>>,
    queued_bytes: AtomicUsize,
}

impl Links {
    pub fn new(registry: &Registry) -> prometheus::Result<Self> {
        let help = "Messages to a peer that was unreachable or slow";
        let dropped = register(registry, IntCounter::new("peer_messages_dropped_total", help))?;
        Ok(Self { table: Mutex::default(), dropped })
    }

    pub fn has(&self, peer: Incarnation) -> bool {
        self.table().contains_key(&peer)
    }

    pub fn incarnation_of(&self, name: &str) -> Option<Incarnation> {
        let table = self.table();
        table
            .iter()
            .find(|(_, links)| links.iter().any(|link| link.peer == name))
            .map(|(id, _)| *id)
    }

    /// True if it was the last link to that peer.
    fn remove(&self, peer: Incarnation, link: &Arc<Link>) -> bool {
        let mut table = self.table();
        let links = table.entry(peer).or_default();
        links.retain(|other| !Arc::ptr_eq(other, link));
        links.is_empty() && table.remove(&peer).is_some()
    }

    fn table(&self) -> MutexGuard<'_, HashMap<Incarnation, Vec<Arc<Link>>>> {
        self.table.lock().expect("a panic ends the process")
    }
}

pub fn send(node: &impl Linked, to: Incarnation, message: Vec<u8>) {
    let newest = node.links().table().get(&to).and_then(|links| links.last().cloned());
    let Some(link) = newest.filter(|link| link.queued_bytes.load(Relaxed) < QUEUED_BYTES_MAX)
    else {
        return node.links().dropped.inc();
    };
    let Some(delay) = node.faults().delay_to(&link.peer) else { return };
    link.queued_bytes.fetch_add(message.len(), Relaxed);
    if delay.is_zero() {
        let _ = link.queue.send(message);
    } else {
        tokio::spawn(async move {
            sleep(delay).await;
            let _ = link.queue.send(message);
        });
    }
}

/// Runs until the connection fails, the peer is revoked, or this member stops working.
pub async fn run(node: Arc<impl Linked>, guest: Guest, stream: Stream) {
    let (queue, queued) = mpsc::unbounded_channel();
    let link = Arc::new(Link { peer: guest.name.clone(), queue, queued_bytes: 0.into() });
    node.links().table().entry(guest.incarnation).or_default().push(link.clone());
    info!(peer = guest.name, "link opened");
    node.contact(&guest, Contact::Opened).await;

    let (reader, writer) = tokio::io::split(stream);
    let cause = tokio::select! {
        Err(cause) = read(&*node, &guest, reader) => cause,
        Err(cause) = write(&link, queued, writer) => cause,
        () = node.parts_with(&guest) => anyhow!("one end is no longer a working member"),
    };
    info!(peer = guest.name, "link closed: {cause:#}");
    if node.links().remove(guest.incarnation, &link) {
        node.contact(&guest, Contact::Closed).await;
        // Another link may have opened, and said so first.
        if node.links().has(guest.incarnation) {
            node.contact(&guest, Contact::Opened).await;
        }
    }
}

fn periods() -> tokio::time::Interval {
    let mut periods = interval(KEEP_ALIVE);
    periods.set_missed_tick_behavior(MissedTickBehavior::Delay);
    periods
}

async fn read(node: &impl Linked, guest: &Guest, reader: ReadHalf<Stream>) -> Result<()> {
    let mut frames =
        LengthDelimitedCodec::builder().max_frame_length(FRAME_BYTES_MAX).new_read(reader);
    let (mut periods, mut quiet_periods) = (periods(), 0);
    while quiet_periods <= QUIET_PERIODS_MAX {
        tokio::select! {
            biased;
            frame = frames.next() => {
                let message = frame.context("the peer closed it")??;
                quiet_periods = 0;
                if !message.is_empty() && !node.faults().is_cut_from(&guest.name) {
                    node.contact(guest, Contact::Message(message.freeze())).await;
                }
            }
            _ = periods.tick() => quiet_periods += 1,
        }
    }
    Err(anyhow!("the peer has been quiet for too long"))
}

async fn write(
    link: &Link,
    mut queued: mpsc::UnboundedReceiver<Vec<u8>>,
    mut writer: WriteHalf<Stream>,
) -> Result<()> {
    let (mut periods, mut messages) = (periods(), Vec::new());
    loop {
        tokio::select! {
            biased;
            _ = queued.recv_many(&mut messages, MESSAGES_PER_WRITE_MAX) => {}
            _ = periods.tick() => messages.push(Vec::new()),
        }
        let bytes: usize = messages.iter().map(Vec::len).sum();
        let mut frames = Vec::with_capacity(bytes + 4 * messages.len());
        for message in messages.drain(..) {
            frames.extend(u32::try_from(message.len())?.to_be_bytes());
            frames.extend(message);
        }
        writer.write_all(&frames).await?;
        writer.flush().await?;
        link.queued_bytes.fetch_sub(bytes, Relaxed);
    }
}
