//! The failure detector: acknowledged heartbeats, and a deadline for each peer that adapts to the
//! network. `docs/failure-detector.md` describes it.
//!
//! It judges links, and trusts its host to say truly who sent a packet. A [`crate::mesh`] runs it
//! over UDP, and a replica over its peer links.

mod communicator;
mod monitor;
mod packet;
mod timing;
mod window;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use communicator::Communicator;
use monitor::Monitor;
pub use monitor::Standing;
pub use packet::{Body, Boot, Packet, UNKNOWN_BOOT};
pub use timing::{PERIOD_MAX, Timing};

/// A timer that fires later than this shows that the host was not running.
const PAUSE_MIN: Duration = Duration::from_millis(50);

/// Every `now` is a reading of one monotonic clock. The host takes in the packets that are waiting
/// before it calls [`Self::poll`], and empties `outbox` and `events`.
pub struct Detector<Id> {
    pub outbox: Vec<(Id, Packet)>,
    pub events: Vec<(Id, Event)>,
    boot: Boot,
    timing: Timing,
    peers: BTreeMap<Id, Peer>,
    timers: BTreeSet<(Duration, Id)>,
    /// Above every serial used so far, so that a peer which is removed and added sees no replay.
    serial_floor: u64,
    last_run: Duration,
}

struct Peer {
    attention: Attention,
    /// The latest that is known.
    boot: Boot,
    communicator: Communicator,
    monitor: Monitor,
    /// Its entry in the queue.
    timer: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attention {
    /// Its heartbeats are acknowledged. It gets none, and has no deadline.
    Dormant,
    /// Like `Full`, without retries: for a peer that is known to be down.
    Probing,
    Full,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// For the first time since it was added or restarted.
    Heard,
    Suspected,
    Restored,
    /// A later boot than the one known has turned up.
    Restarted,
}

/// What became of a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Receipt {
    /// The peer's newest heartbeat, made for this very boot.
    Alive,
    /// The answer to a heartbeat that was waiting for one.
    Acknowledged,
    /// A first contact or a latecomer, which proves nothing about the present.
    Inconclusive,
    Replayed,
    /// From an earlier boot of the peer, or for another boot of this process.
    Stale,
    Stranger,
}

/// How the link from one peer looks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reading {
    pub boot: Boot,
    pub standing: Standing,
    /// The term D of its deadline.
    pub delay: Duration,
    /// The share of its last 64 heartbeats that did not arrive.
    pub loss: f32,
    /// How long it may now be silent.
    pub timeout: Duration,
    /// `None` while it acknowledges nothing.
    pub round_trip: Option<Duration>,
}

impl<Id: Copy + Ord> Detector<Id> {
    pub fn new(boot: Boot, timing: Timing) -> Self {
        Self {
            outbox: Vec::new(),
            events: Vec::new(),
            boot,
            timing,
            peers: BTreeMap::new(),
            timers: BTreeSet::new(),
            serial_floor: 0,
            last_run: Duration::ZERO,
        }
    }

    pub fn starting_at_serial(self, serial_floor: u64) -> Self {
        Self { serial_floor, ..self }
    }

    pub fn boot(&self) -> Boot {
        self.boot
    }

    /// Goes on under a higher number.
    pub fn renumber(&mut self, boot: Boot) {
        self.boot = boot;
    }

    pub fn timing(&self) -> Timing {
        self.timing
    }

    /// Promises and deadlines already made stand, so peers need not change at the same moment.
    pub fn retime(&mut self, timing: Timing) {
        self.timing = timing;
    }

    /// Adds the peer if it is new. One that wakes has a deadline at once, even if it never sends.
    pub fn attend(&mut self, id: Id, attention: Attention, now: Duration) {
        let (timing, first_serial) = (self.timing, self.serial_floor);
        let peer = self.peers.entry(id).or_insert_with(|| Peer {
            attention: Attention::Dormant,
            boot: UNKNOWN_BOOT,
            communicator: Communicator::new(first_serial),
            monitor: Monitor::default(),
            timer: None,
        });
        if peer.attention == Attention::Dormant && attention != Attention::Dormant {
            peer.communicator.start(now);
            peer.monitor.expect(now, &timing);
        }
        peer.attention = attention;
        self.requeue(id);
    }

    pub fn remove(&mut self, id: Id) {
        if let Some(timer) = self.peers.remove(&id).and_then(|peer| peer.timer) {
            self.timers.remove(&(timer, id));
        }
    }

    /// Sends the next heartbeat now, unless one is waiting for its answer.
    pub fn hurry(&mut self, id: Id, now: Duration) {
        if let Some(peer) = self.peers.get_mut(&id) {
            peer.communicator.hurry(now);
            self.requeue(id);
        }
    }

    /// Takes note of a peer's boot, from whatever source. Only a later one is news.
    pub fn learn_boot(&mut self, id: Id, boot: Boot, now: Duration) {
        let Some(peer) = self.peers.get_mut(&id).filter(|peer| boot > peer.boot) else { return };
        if std::mem::replace(&mut peer.boot, boot) != UNKNOWN_BOOT {
            self.events.push((id, Event::Restarted));
        }
        peer.monitor = Monitor::default();
        peer.monitor.expect(now, &self.timing);
        peer.communicator.start(now);
        self.requeue(id);
    }

    /// Other traffic has come from the peer, behind which its heartbeats may be queued.
    pub fn vouch(&mut self, id: Id, now: Duration) {
        if let Some(peer) = self.peers.get_mut(&id) {
            self.events.extend(peer.monitor.hear(now, &self.timing).map(|event| (id, event)));
            self.requeue(id);
        }
    }

    pub fn receive(&mut self, from: Id, packet: Packet, now: Duration) -> Receipt {
        self.allow_for_pause(now);
        self.learn_boot(from, packet.boot, now);
        let Some(peer) = self.peers.get_mut(&from) else { return Receipt::Stranger };
        let is_for_this_boot = packet.addressee == self.boot;
        let receipt = match packet.body {
            _ if packet.boot < peer.boot => Receipt::Stale,
            Body::Ack if !is_for_this_boot => Receipt::Stale,
            Body::Ack => peer.communicator.acknowledge(packet.serial, now),
            Body::Alive { period_ms, is_punctual } => {
                let Some(is_newest) = peer.monitor.serials.admit(packet.serial) else {
                    return Receipt::Replayed;
                };
                // Even a stale one is answered, since that is how its sender learns of this boot.
                let ack =
                    Packet { boot: self.boot, addressee: packet.boot, body: Body::Ack, ..packet };
                self.outbox.push((from, ack));
                if is_for_this_boot && is_newest {
                    let period = Duration::from_millis(period_ms.into()).min(PERIOD_MAX);
                    peer.monitor.measure(packet.serial, period, is_punctual, now);
                    let event = peer.monitor.hear(now, &self.timing);
                    self.events.extend(event.map(|event| (from, event)));
                    Receipt::Alive
                } else if is_for_this_boot || packet.addressee == UNKNOWN_BOOT {
                    Receipt::Inconclusive
                } else {
                    Receipt::Stale
                }
            }
        };
        self.requeue(from);
        receipt
    }

    /// Sends the heartbeats that are due, and suspects the peers whose deadlines have passed.
    pub fn poll(&mut self, now: Duration) {
        self.allow_for_pause(now);
        while let Some(&(_, id)) = self.timers.first().filter(|(at, _)| *at <= now) {
            let peer = self.peers.get_mut(&id).expect("a timer goes with its peer");
            if peer.monitor.expire(now) {
                self.events.push((id, Event::Suspected));
            }
            if peer.communicator.due() <= now {
                let retries = self.timing.retries * u8::from(peer.attention == Attention::Full);
                let timing = Timing { retries, ..self.timing };
                let (serial, body) = peer.communicator.send(now, &timing);
                self.serial_floor = self.serial_floor.wrapping_add(1);
                let alive = Packet { boot: self.boot, addressee: peer.boot, serial, body };
                self.outbox.push((id, alive));
            }
            self.requeue(id);
        }
    }

    pub fn next_due(&self) -> Option<Duration> {
        self.timers.first().map(|(at, _)| *at)
    }

    /// When the peer will be suspected, unless it is heard first.
    pub fn deadline(&self, id: Id) -> Option<Duration> {
        self.peers.get(&id)?.monitor.deadline()
    }

    /// Of every peer that is not dormant.
    pub fn readings(&self) -> impl Iterator<Item = (Id, Reading)> {
        self.peers.keys().filter_map(|id| Some((*id, self.reading(*id)?)))
    }

    pub fn reading(&self, id: Id) -> Option<Reading> {
        let peer = self.peers.get(&id).filter(|peer| peer.attention != Attention::Dormant)?;
        Some(Reading {
            boot: peer.boot,
            standing: peer.monitor.standing,
            delay: peer.monitor.delay(&self.timing),
            loss: peer.monitor.serials.loss(),
            timeout: peer.monitor.timeout(&self.timing),
            round_trip: peer.communicator.round_trip,
        })
    }

    /// Time in which this process did not run is held against nobody: the others may have stood
    /// still with it.
    fn allow_for_pause(&mut self, now: Duration) {
        let last_run = std::mem::replace(&mut self.last_run, now);
        if self.next_due().is_some_and(|due| now > due.max(last_run) + PAUSE_MIN) {
            for (_, id) in self.timers.clone() {
                self.peers.entry(id).and_modify(|peer| peer.monitor.postpone(now - last_run));
                self.requeue(id);
            }
        }
    }

    fn requeue(&mut self, id: Id) {
        let peer = self.peers.get_mut(&id).expect("only a peer is queued");
        let send = peer.communicator.due();
        let next = peer.monitor.deadline().map_or(send, |deadline| deadline.min(send));
        let next = (peer.attention != Attention::Dormant).then_some(next);
        if next != peer.timer {
            if let Some(old) = std::mem::replace(&mut peer.timer, next) {
                self.timers.remove(&(old, id));
            }
            self.timers.extend(next.map(|at| (at, id)));
        }
    }
}
