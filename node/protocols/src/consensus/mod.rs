//! A log that a majority agrees on, by the two phases of Paxos (Lamport, "Paxos Made Simple",
//! section 3). Every member is proposer, acceptor and learner; `docs/paxos.md` gives the argument
//! for its safety. That does not depend on who stands for election or when, which is the part that
//! [`crate::paxos`] and [`crate::broadcast`] each supply.
//!
//! Three rules go beyond the paper:
//!
//! - An acceptor takes a ballot's values only in slot order, so a log has no holes.
//! - A membership governs the slots after the one that holds it. A leader proposes nothing past an
//!   unchosen one, and runs phase 1 again, among the new voters, once it is chosen.
//! - Whoever knows a slot to be chosen has promised at least the ballot that chose it.

mod acceptor;
mod follower;
mod leader;
mod learner;
mod log;
mod message;
mod progress;
mod reads;
mod recovery;
#[cfg(test)]
mod ring_tests;
#[cfg(test)]
mod tests;

pub use message::{Entry, Heartbeat, Message, Record};
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::follower::Follower;
use self::leader::Proposer;
use self::log::Log;
use crate::{
    Ballot, Checkpoint, Effects, Event, Identity, Incarnation, LogGap, Membership, Ordering,
    Protocol, Retention, Slot, Status, Value,
};

pub(crate) const HEARTBEAT_TICKS: u32 = 2;
/// 450 ms: longer than a 300 ms stall that begins just before a heartbeat is due.
const ELECTION_TICKS: u32 = 18;

/// A way to choose who stands for election.
pub trait Election: Default + Send + 'static {
    type Message: Serialize + DeserializeOwned + PartialEq + Send;
    /// Whether every member hears at once that a value is chosen, or only one that waits for it.
    const ANNOUNCES_TO_ALL: bool;

    /// The member has given up on its leader, and may lead itself.
    fn begin(member: &mut Consensus<Self>, out: &mut Out<Self>);

    fn receive(
        member: &mut Consensus<Self>,
        from: Incarnation,
        message: Self::Message,
        out: &mut Out<Self>,
    );

    fn tick(member: &mut Consensus<Self>, out: &mut Out<Self>);

    /// The member has passed a value to its leader.
    fn note_forwarded(_: &mut Consensus<Self>) {}
}

pub struct Consensus<E> {
    pub(crate) election: E,
    pub(crate) me: Incarnation,
    retention: Retention,
    pub(crate) promised: Ballot,
    pub(crate) log: Log,
    /// Every slot up to here is chosen, and has been announced.
    pub(crate) chosen: Slot,
    /// Every slot up to here is chosen, or was accepted in the promised ballot.
    pub(crate) matched: Slot,
    /// Governs the slot after `chosen`.
    pub(crate) membership: Membership,
    role: Role,
    /// Promises made since a leader was last heard. Each doubles the wait for the next election,
    /// so that one ends even when disks are slower than the time-out.
    failed_elections: u32,

    caught_up: bool,
    leaving: bool,
}

enum Role {
    Follower(Follower),
    Proposer(Box<Proposer>),
}

pub type Out<E> = Effects<Consensus<E>>;

impl<E: Election> Protocol for Consensus<E> {
    type Message = Message<E::Message>;
    type Record = Record;
    type Event = Event;

    fn receive(&mut self, from: Incarnation, message: Self::Message, out: &mut Out<E>) {
        match message {
            Message::Election(message) => E::receive(self, from, message, out),
            Message::Prepare { ballot, first } => self.on_prepare(from, ballot, first, out),
            Message::Promise { ballot, first, accepted } => {
                self.on_promise(from, ballot, first, accepted, out);
            }
            Message::Reject { promised } => self.on_reject(promised, out),
            Message::Accept { ballot, first, values, chosen } => {
                self.on_accept(ballot, first, values, chosen, out);
            }
            Message::Accepted { ballot, through } => self.on_accepted(from, ballot, through, out),
            Message::Gap { ballot, through } => self.on_gap(from, ballot, through),
            Message::Chosen { ballot, chosen } => drop(self.follow(ballot, chosen, out)),
            Message::Heartbeat(heartbeat) => self.on_heartbeat(heartbeat, out),
            Message::Confirm { ballot, round } => self.on_confirm(from, ballot, round),
            Message::Learn { promised, first, values } => {
                self.on_learn(promised, first, values, out);
            }
            Message::Truncated { through } if through > self.chosen => {
                out.emit(Event::SnapshotNeeded { donor: from });
            }
            Message::Truncated { .. } => {}
            Message::Forward(value) => self.enqueue(from, value),
            Message::ReadRequest { id } => self.on_read_request(from, id),
            Message::ReadGrant { ballot, id, chosen } => {
                self.follow(ballot, chosen, out);
                out.emit(Event::ReadBarrier { id, slot: chosen });
            }
            Message::HandOver { ballot, chosen } => self.on_hand_over(ballot, chosen, out),
            Message::Nominate(successor) => self.on_nominate(successor),
        }
    }

    fn tick(&mut self, out: &mut Out<E>) {
        E::tick(self, out);
        match self.role {
            Role::Follower(_) => self.tick_follower(out),
            Role::Proposer(_) => self.tick_proposer(out),
        }
    }

    fn link_closed(&mut self, peer: Incarnation, out: &mut Out<E>) {
        if matches!(self.role, Role::Follower(_)) && self.promised.proposer == peer {
            self.campaign(out);
        }
    }

    fn flush(&mut self, out: &mut Out<E>) {
        self.propose_backlog(out);
        self.replicate(out);
        self.serve_reads(out);
        self.try_hand_over(out);
    }
}

impl<E: Election> Ordering for Consensus<E> {
    fn start(me: &Identity, checkpoint: Checkpoint, retention: Retention) -> Self {
        let me = me.incarnation;
        Self {
            me,
            retention,
            promised: checkpoint.ballot,
            log: Log::after(checkpoint.slot),
            chosen: checkpoint.slot,
            matched: checkpoint.slot,
            membership: checkpoint.membership,
            role: Role::Follower(Follower::impatient()),
            failed_elections: 0,
            election: E::default(),
            caught_up: false,
            leaving: false,
        }
    }

    fn replay(&mut self, record: Record, out: &mut Out<E>) -> Result<(), LogGap> {
        self.replay_record(record, out)
    }

    fn propose(&mut self, value: Value, out: &mut Out<E>) {
        match self.leader() {
            Some(leader) if leader != self.me => {
                out.send(leader, Message::Forward(value));
                E::note_forwarded(self);
            }
            _ => self.enqueue(self.me, value),
        }
    }

    fn request_read_barrier(&mut self, id: u128, out: &mut Out<E>) {
        match self.leader() {
            Some(leader) if leader != self.me => out.send(leader, Message::ReadRequest { id }),
            _ => self.on_read_request(self.me, id),
        }
    }

    fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            ballot: self.promised,
            ..Checkpoint::new(self.chosen, self.membership.clone())
        }
    }

    fn unsettled(&self) -> Vec<Value> {
        self.log.entries_from(self.chosen + 1).map(|entry| entry.value.clone()).collect()
    }

    fn restate(&self, out: &mut Out<E>) {
        self.restate_records(out);
    }

    fn install(&mut self, checkpoint: Checkpoint, out: &mut Out<E>) {
        assert!(checkpoint.slot > self.chosen, "a snapshot moves a member forward");
        self.promise(checkpoint.ballot, out);
        self.abandon_ballot();
        self.log.truncate_through(checkpoint.slot);
        self.chosen = checkpoint.slot;
        self.membership = checkpoint.membership;
        self.rematch();
    }

    fn retain(&mut self, retention: Retention) {
        self.retention = retention;
    }

    fn hand_over(&mut self, _: &mut Out<E>) {
        self.leaving = true;
        if self.leader() != Some(self.me) {
            self.abandon_ballot();
        }
    }

    fn nominate(&mut self, successor: Incarnation, out: &mut Out<E>) {
        match self.leader() {
            Some(leader) if leader != self.me => out.send(leader, Message::Nominate(successor)),
            _ => self.on_nominate(successor),
        }
    }

    fn status(&self) -> Status {
        Status { leader: self.leader(), term: self.promised.round, caught_up: self.caught_up }
    }
}

impl<E: Election> Consensus<E> {
    pub(crate) fn leader(&self) -> Option<Incarnation> {
        match &self.role {
            Role::Follower(follower) => follower.hears_leader.then_some(self.promised.proposer),
            Role::Proposer(proposer) => proposer.elected.then_some(self.me),
        }
    }

    /// This member's proposer, if it is running `ballot`.
    fn proposer_of(&mut self, ballot: Ballot) -> Option<&mut Proposer> {
        match &mut self.role {
            Role::Proposer(proposer) if ballot == self.promised => Some(proposer),
            _ => None,
        }
    }
}
