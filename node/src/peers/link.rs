//! A connection that carries protocol messages both ways, each as one length-prefixed frame. It may
//! drop messages: protocols repeat what matters.
//!
//! What one peer can make a member hold is bounded: its links, their frames, and the messages that
//! wait for the work loop.

use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use bytes::{Bytes, BytesMut};
use futures::StreamExt;
use prometheus::{IntCounter, Registry};
use quorate_protocols::{Incarnation, pbft};
use quorate_replica::Contact;
use tokio::io::{AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::time::{MissedTickBehavior, interval, sleep};
use tokio_util::codec::LengthDelimitedCodec;
use tracing::info;

use super::{Guest, Linked, Stream};
use crate::metrics::register;

/// Above the largest message, which is a promise that holds a whole window of unchosen values.
const FRAME_BYTES_MAX: usize = 64 << 20;
/// In each lane.
const QUEUED_BYTES_MAX: usize = 32 << 20;
/// Under PBFT, a message this large is a chunk, and gives way to the smaller ones.
const BULK_BYTES_MIN: usize = pbft::CHUNK_BYTES_MAX / 2;
const BULK_PER_WRITE_MAX: usize = 4;
/// A peer is not read while the work loop has yet to take so many of its messages, or bytes.
const UNREAD_MAX: usize = 256;
const UNREAD_BYTES_MAX: usize = 8 << 20;
const LINKS_PER_PEER_MAX: usize = 4;
const MESSAGES_PER_WRITE_MAX: usize = 256;
/// An empty frame goes out this often, so that a connection to a vanished host is noticed.
const KEEP_ALIVE: Duration = Duration::from_secs(1);
const QUIET_PERIODS_MAX: u32 = 5;

/// Two members that dial at once have two links. Each reads from both, and writes to the newer.
pub struct Links {
    table: Mutex<HashMap<Incarnation, Vec<Arc<Link>>>>,
    /// By seat, so that a peer gains nothing by opening another link.
    room: Mutex<HashMap<String, Arc<Semaphore>>>,
    dropped: IntCounter,
}

struct Link {
    peer: String,
    urgent: Lane,
    bulk: Lane,
    superseded: Notify,
}

struct Lane {
    queue: mpsc::UnboundedSender<Vec<u8>>,
    bytes: AtomicUsize,
}

type Queued = mpsc::UnboundedReceiver<Vec<u8>>;

/// A message that counts against its sender for as long as it is held.
struct Unread {
    message: BytesMut,
    _share: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Unread {
    fn as_ref(&self) -> &[u8] {
        &self.message
    }
}

impl Lane {
    fn new() -> (Self, Queued) {
        let (queue, queued) = mpsc::unbounded_channel();
        (Self { queue, bytes: 0.into() }, queued)
    }

    fn note_taken(&self, messages: &[Vec<u8>]) {
        self.bytes.fetch_sub(messages.iter().map(Vec::len).sum(), Relaxed);
    }
}

impl Links {
    pub fn new(registry: &Registry) -> prometheus::Result<Self> {
        let help = "Messages to a peer that was unreachable or slow";
        let dropped = register(registry, IntCounter::new("peer_messages_dropped_total", help))?;
        Ok(Self { table: Mutex::default(), room: Mutex::default(), dropped })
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

    fn room_for(&self, seat: &str) -> Arc<Semaphore> {
        let mut room = self.room.lock().expect("a panic ends the process");
        room.entry(seat.into()).or_insert_with(|| Semaphore::new(UNREAD_BYTES_MAX).into()).clone()
    }

    fn add(&self, peer: Incarnation, link: Arc<Link>) {
        let mut table = self.table();
        let links = table.entry(peer).or_default();
        links.push(link);
        links.iter().rev().skip(LINKS_PER_PEER_MAX).for_each(|old| old.superseded.notify_one());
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
    let is_bulk = message.len() >= BULK_BYTES_MIN && node.options().is_byzantine();
    let lane = newest.as_ref().map(|link| (link, if is_bulk { &link.bulk } else { &link.urgent }));
    let Some((link, lane)) = lane.filter(|(_, lane)| lane.bytes.load(Relaxed) < QUEUED_BYTES_MAX)
    else {
        return node.links().dropped.inc();
    };
    let Some(delay) = node.faults().delay_to(&link.peer) else { return };
    lane.bytes.fetch_add(message.len(), Relaxed);
    if delay.is_zero() {
        let _ = lane.queue.send(message);
    } else {
        let queue = lane.queue.clone();
        tokio::spawn(async move {
            sleep(delay).await;
            let _ = queue.send(message);
        });
    }
}

/// Runs until the connection fails, the peer is revoked, or this member stops working.
pub async fn run(node: Arc<impl Linked>, guest: Guest, stream: Stream) {
    let ((urgent, urgent_queued), (bulk, bulk_queued)) = (Lane::new(), Lane::new());
    let link = Arc::new(Link { peer: guest.name.clone(), urgent, bulk, superseded: Notify::new() });
    node.links().add(guest.incarnation, link.clone());
    info!(peer = guest.name, "link opened");
    node.contact(&guest, Contact::Opened).await;

    let (reader, writer) = tokio::io::split(stream);
    let cause = tokio::select! {
        Err(cause) = read(&*node, &guest, reader) => cause,
        Err(cause) = write(&link, urgent_queued, bulk_queued, writer) => cause,
        () = link.superseded.notified() => anyhow!("the peer has opened newer links"),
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
    let bytes_max =
        if node.options().is_byzantine() { pbft::MESSAGE_BYTES_MAX } else { FRAME_BYTES_MAX };
    let mut frames = LengthDelimitedCodec::builder().max_frame_length(bytes_max).new_read(reader);
    let room = node.links().room_for(&guest.name);
    let (mut periods, mut quiet_periods) = (periods(), 0);
    while quiet_periods <= QUIET_PERIODS_MAX {
        tokio::select! {
            biased;
            frame = frames.next() => {
                let message = frame.context("the peer closed it")??;
                quiet_periods = 0;
                if !message.is_empty() && !node.faults().is_cut_from(&guest.name) {
                    let share = message.len().clamp(UNREAD_BYTES_MAX / UNREAD_MAX, UNREAD_BYTES_MAX);
                    let _share = room.clone().acquire_many_owned(share as u32).await?;
                    let message = Bytes::from_owner(Unread { message, _share });
                    node.contact(guest, Contact::Message(message)).await;
                }
            }
            _ = periods.tick() => quiet_periods += 1,
        }
    }
    Err(anyhow!("the peer has been quiet for too long"))
}

async fn write(
    link: &Link,
    mut urgent: Queued,
    mut bulk: Queued,
    mut writer: WriteHalf<Stream>,
) -> Result<()> {
    let (mut periods, mut messages, mut chunks) = (periods(), Vec::new(), Vec::new());
    loop {
        tokio::select! {
            biased;
            _ = urgent.recv_many(&mut messages, MESSAGES_PER_WRITE_MAX) => {}
            _ = bulk.recv_many(&mut chunks, BULK_PER_WRITE_MAX) => {}
            _ = periods.tick() => messages.push(Vec::new()),
        }
        // So that a stream of urgent messages cannot starve them.
        chunks.extend(bulk.try_recv());
        let bytes: usize = messages.iter().chain(&chunks).map(|it| 4 + it.len()).sum();
        let mut frames = Vec::with_capacity(bytes);
        for message in messages.iter().chain(&chunks) {
            frames.extend(u32::try_from(message.len())?.to_be_bytes());
            frames.extend_from_slice(message);
        }
        link.urgent.note_taken(&std::mem::take(&mut messages));
        link.bulk.note_taken(&std::mem::take(&mut chunks));
        writer.write_all(&frames).await?;
        writer.flush().await?;
    }
}
