//! The ordering of a replica that has no say in it: a sequencer numbers the values, and the replica
//! takes them in that order, whichever way they arrive.
//!
//! It logs them only to spare the sequencer a long replay after a restart. A value is durable before
//! it gets here, so nothing waits for this log.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{
    Checkpoint, Copies, Effects, Event, Identity, Incarnation, LogGap, Membership, Ordering, Part,
    Protocol, Retention, Slot, Status, Value,
};

/// Replicas vouch for their state at the multiples of this.
pub const CHECKPOINT_SLOTS: Slot = 64;
/// They also vouch this often for whatever they have: a sequencer that restarts forgets, and one whose
/// history is full makes no new slot.
const CHECKPOINT_TICKS: u64 = 40;
/// For values that wait for their turn, and again for those that wait for the disk. A replay brings
/// what there was no room for.
const HELD_BYTES_MAX: usize = 32 << 20;
/// How long a request for a replay waits for its answer.
const REPLAY_TICKS: u64 = 4;
/// A sequencer that has said nothing for this long is not asked for anything.
pub const SEQUENCER_QUIET_TICKS: u64 = 16;

/// What the three roles of a sequenced service send each other.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Message {
    /// From a front end: a stamped batch, to be numbered.
    Request(Bytes),
    /// From a sequencer, ten times a second, so that a lost last value is noticed.
    Standing(Standing),
    /// From a sequencer: committed values, with consecutive numbers.
    Execute { first: Slot, values: Vec<Value> },
    /// From a replica that has found a gap.
    Replay { first: Slot },
    /// From a replica: it has this state on disk.
    Checkpoint { slot: Slot, digest: [u8; 32] },
    /// From a replica: the replies to the front end's batch of this serial.
    Results { serial: u64, replies: Vec<Bytes> },
    /// From a front end that has had too few of them.
    Resend { serial: u64 },
    /// From a replica to itself, once its log has reached a checkpoint.
    Synced(Slot),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Standing {
    pub coordinator: Option<Incarnation>,
    pub term: u64,
    /// The values up to here are gone.
    pub trimmed: Slot,
    pub head: Slot,
    /// For a front end, once the replicas have their terms.
    pub replicas: Option<Membership>,
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    first: Slot,
    values: Vec<Value>,
}

pub struct Sequenced {
    me: Incarnation,
    applied: Slot,
    membership: Membership,
    /// The values that came before their turn.
    held_back: BTreeMap<Slot, Value>,
    held_bytes: usize,
    /// The values up to `applied` that are yet to be logged. They go once a tick.
    unlogged: Vec<Value>,
    /// The last slot and the size of each record that may not be on disk yet.
    unsynced: VecDeque<(Slot, usize)>,
    /// The checkpoints that have reached the disk, for the host to take.
    pub durable: Vec<Slot>,
    pub counts: Counts,
    /// With the tick at which each last spoke.
    sequencers: BTreeMap<Incarnation, (Standing, u64)>,
    ticks: u64,
    /// The highest number known, now and one tick ago.
    head: Slot,
    earlier_head: Slot,
    asked_at: Option<u64>,
    term: u64,
    caught_up: bool,
}

/// What the network has made necessary.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Counts {
    pub held_back: u64,
    pub duplicates: u64,
    pub replays: u64,
}

type Out = Effects<Sequenced>;

impl Sequenced {
    /// The host has made sure that `from` is a sequencer.
    pub fn hear_sequencer(&mut self, from: Incarnation, message: Message, out: &mut Out) {
        match message {
            Message::Standing(standing) => {
                self.caught_up |= standing.coordinator.is_some() && self.applied >= standing.head;
                (self.head, self.term) =
                    (self.head.max(standing.head), self.term.max(standing.term));
                self.sequencers.insert(from, (standing, self.ticks));
            }
            Message::Execute { first, values } if self.is_disk_keeping_up() => {
                let before = self.applied;
                (first..).zip(values).for_each(|(slot, value)| self.take(slot, value, out));
                self.asked_at.take_if(|_| self.applied > before);
                if self.applied < self.earlier_head || !self.held_back.is_empty() {
                    self.ask_for_replay(out);
                }
            }
            _ => {}
        }
    }

    pub fn sequencers(&self) -> impl Iterator<Item = Incarnation> {
        self.sequencers.keys().copied()
    }

    fn is_disk_keeping_up(&self) -> bool {
        self.unsynced.iter().map(|(_, bytes)| bytes).sum::<usize>() < HELD_BYTES_MAX
    }

    fn take(&mut self, slot: Slot, value: Value, out: &mut Out) {
        self.head = self.head.max(slot);
        if slot <= self.applied || self.held_back.contains_key(&slot) {
            self.counts.duplicates += 1;
        } else if slot == self.applied + 1 {
            self.unlogged.push(value.clone());
            self.commit(value, out);
            self.release(out);
        } else if self.held_bytes < HELD_BYTES_MAX {
            self.counts.held_back += 1;
            self.held_bytes += value.size();
            self.held_back.insert(slot, value);
        }
    }

    fn release(&mut self, out: &mut Out) {
        while let Some(next) =
            self.held_back.first_entry().filter(|it| *it.key() <= self.applied + 1)
        {
            let (slot, value) = next.remove_entry();
            self.held_bytes -= value.size();
            if slot > self.applied {
                self.unlogged.push(value.clone());
                self.commit(value, out);
            }
        }
    }

    fn commit(&mut self, value: Value, out: &mut Out) {
        self.applied += 1;
        if let Value::Membership(next) = &value {
            self.membership = next.clone();
        }
        out.emit(Event::Committed(self.applied, value));
    }

    /// Takes the sequencers that have what is missing in turn, since one of them may be cut off.
    fn ask_for_replay(&mut self, out: &mut Out) {
        if self.asked_at.is_some_and(|at| self.ticks < at + REPLAY_TICKS) {
            return;
        }
        let standings = || self.sequencers.iter().map(|(id, (standing, _))| (*id, standing));
        let has_it = |(id, standing): &(Incarnation, &Standing)| {
            standing.trimmed <= self.applied
                && (standing.head > self.applied || standing.coordinator == Some(*id))
        };
        let able: Vec<Incarnation> = standings().filter(has_it).map(|(id, _)| id).collect();
        self.asked_at = Some(self.ticks);
        if let Some(sequencer) = able.get(self.counts.replays as usize % able.len().max(1)) {
            self.counts.replays += 1;
            out.send(*sequencer, Message::Replay { first: self.applied + 1 });
        } else if standings().any(|(_, standing)| standing.trimmed > self.applied) {
            let others: Vec<_> = self.membership.voters().filter(|id| *id != self.me).collect();
            let donor = others.get(self.ticks as usize % others.len().max(1));
            out.events.extend(donor.map(|&donor| Event::SnapshotNeeded { donor }));
        }
    }

    fn log(&mut self, out: &mut Out) {
        let values = std::mem::take(&mut self.unlogged);
        let first = self.applied + 1 - values.len() as Slot;
        if !values.is_empty() {
            self.unsynced.push_back((self.applied, values.iter().map(Value::size).sum()));
            out.store(Record { first, values }, Copies::One);
        }
        if self.ticks.is_multiple_of(CHECKPOINT_TICKS) {
            for checkpoint in [self.applied - self.applied % CHECKPOINT_SLOTS, self.applied] {
                out.send_after_sync(self.me, Message::Synced(checkpoint));
            }
        }
        for checkpoint in (first.next_multiple_of(CHECKPOINT_SLOTS)..=self.applied)
            .step_by(CHECKPOINT_SLOTS as usize)
        {
            out.send_after_sync(self.me, Message::Synced(checkpoint));
        }
    }
}

impl Protocol for Sequenced {
    type Message = Message;
    type Record = Record;
    type Event = Event;

    /// Another replica may be lying, so it has no say.
    fn receive(&mut self, from: Incarnation, message: Message, _: &mut Out) {
        if let (true, Message::Synced(slot)) = (from == self.me, message) {
            self.unsynced.retain(|(last, _)| *last > slot);
            self.durable.push(slot);
        }
    }

    fn tick(&mut self, out: &mut Out) {
        self.ticks += 1;
        self.sequencers.retain(|_, (_, heard)| self.ticks < *heard + SEQUENCER_QUIET_TICKS);
        // What was announced only just now may still be on its way.
        if self.applied < self.earlier_head {
            self.ask_for_replay(out);
        } else {
            self.caught_up |= self.status().leader.is_some() && self.earlier_head > 0;
        }
        self.earlier_head = self.head;
        self.log(out);
    }

    fn link_closed(&mut self, peer: Incarnation, _: &mut Out) {
        self.sequencers.remove(&peer);
    }

    fn flush(&mut self, _: &mut Out) {}
}

impl Ordering for Sequenced {
    fn part(&self) -> Part {
        Part::Relayed
    }

    fn start(me: &Identity, checkpoint: Checkpoint, _: Retention) -> Self {
        Self {
            me: me.incarnation,
            applied: checkpoint.slot,
            membership: checkpoint.membership,
            held_back: BTreeMap::new(),
            held_bytes: 0,
            unlogged: Vec::new(),
            unsynced: VecDeque::new(),
            durable: Vec::new(),
            counts: Counts::default(),
            sequencers: BTreeMap::new(),
            ticks: 0,
            head: 0,
            earlier_head: 0,
            asked_at: None,
            term: 0,
            caught_up: false,
        }
    }

    fn replay(&mut self, Record { first, values }: Record, out: &mut Out) -> Result<(), LogGap> {
        let known = (self.applied + 1).checked_sub(first).ok_or(LogGap(self.applied + 1))?;
        values.into_iter().skip(known as usize).for_each(|value| self.commit(value, out));
        Ok(())
    }

    /// Only the sequencer takes proposals, and none from a replica.
    fn propose(&mut self, _: Value, _: &mut Out) {}

    fn request_read_barrier(&mut self, _: u128, _: &mut Out) {}

    fn checkpoint(&self) -> Checkpoint {
        Checkpoint::new(self.applied, self.membership.clone())
    }

    fn restate(&self, _: &mut Out) {}

    fn install(&mut self, checkpoint: Checkpoint, out: &mut Out) {
        (self.applied, self.membership) = (checkpoint.slot, checkpoint.membership);
        self.unlogged.clear();
        self.release(out);
    }

    fn retain(&mut self, _: Retention) {}

    fn hand_over(&mut self, _: &mut Out) {}

    fn nominate(&mut self, _: Incarnation, _: &mut Out) {}

    fn status(&self) -> Status {
        let standings = self.sequencers.values().map(|(standing, _)| standing);
        let latest = standings.filter(|it| it.coordinator.is_some()).max_by_key(|it| it.term);
        Status {
            leader: latest.and_then(|it| it.coordinator),
            term: self.term,
            caught_up: self.caught_up,
        }
    }
}
