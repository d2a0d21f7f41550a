//! What a host needs of a member, whether or not its protocol keeps one log.

use std::sync::Arc;

use bytes::Bytes;
use quorate_admin::{Directive, ReplicaReport};
use quorate_protocols::pbft::Mischief;
use quorate_protocols::{Identity, Incarnation, Membership, Ordering, Slot, Status};
use quorate_services::{Damage, Digest, Settings, StateMachine};

use crate::storage::{Disk, Log, StorageError};
use crate::{Contact, Image, Liaison, Limits, Outbox, Partner, Replica};

type Query<P, W> = <<P as Participant<W>>::State as StateMachine>::Query;

/// The host feeds it inputs, flushes it when none is left, and empties the outbox. After any `Damage`
/// it must be dropped. `W` is whatever the host uses to find the client that is waiting.
pub trait Participant<W>: Sized + Send + 'static {
    type State: StateMachine;

    /// `image` must already be the log's snapshot, with nothing logged after it.
    fn start(identity: &Identity, boot: u64, image: Image<Self::State>, limits: Limits) -> Self;
    /// `None` for a blank member.
    fn recover(
        identity: &Identity,
        log: &Log<impl Disk>,
        limits: Limits,
    ) -> Result<Option<Self>, StorageError>;
    fn tick(&mut self);
    fn flush(&mut self) -> Result<(), Damage>;
    fn outbox(&mut self) -> &mut Outbox<Self::State, W>;

    fn contact(&mut self, _: &Arc<Partner>, _: Contact) -> Result<(), Damage> {
        Ok(())
    }
    fn direct(&mut self, _: Directive) {}
    /// Follows each flush.
    fn tell_partners(&mut self, _: Option<Mischief>) -> Result<(), Damage> {
        Ok(())
    }

    fn submit(&mut self, command: Bytes, waiter: W);
    fn read(&mut self, query: Query<Self, W>, waiter: W);
    /// Answers from whatever this member has.
    fn read_locally(&mut self, query: Query<Self, W>, waiter: W) -> Result<(), Damage>;
    /// Like a membership, they are proposed once. The manager looks at the result, and asks again.
    fn propose_settings(&mut self, settings: Settings);
    fn propose_membership(&mut self, next: Membership);
    fn receive(&mut self, from: Incarnation, bytes: &[u8]);
    fn link_closed(&mut self, _: Incarnation) {}
    /// Every append up to this number is on disk.
    fn synced(&mut self, number: u64);
    fn request_snapshot(&mut self);
    fn snapshot_saved(&mut self);
    fn hand_over(&mut self) {}
    fn nominate(&mut self, _: Incarnation) {}
    /// Brings what [`Outbox::snapshot_donor`] asked for.
    fn install(&mut self, _: Image<Self::State>) -> Result<(), Damage> {
        Ok(())
    }
    /// Fault injection.
    fn tamper(&mut self, change: fn(&mut Self::State) -> bool) -> bool;

    // These hold only after a flush.
    fn status(&self) -> Status;
    fn serves(&self) -> bool;
    fn applied(&self) -> Slot;
    fn applied_bytes(&self) -> u64;
    fn membership(&self) -> &Membership;
    fn digest_at(&self, slot: Slot) -> Option<Digest>;
    fn image(&self) -> Image<Self::State>;
    /// The state to give to a peer.
    fn snapshot(&self) -> Image<Self::State>;
    /// With the writes whose fate it has not learned.
    fn salvage(&self) -> Result<Self::State, Damage>;
    fn machine(&self) -> Self::State;
    fn feed(&self) -> <Self::State as StateMachine>::Feed;
    fn report(&self) -> ReplicaReport;
}

/// A replica of an ordered service, with its dealings with other roles.
pub struct Ordered<P: Ordering, S: StateMachine, L, W> {
    pub replica: Replica<P, S, W>,
    liaison: L,
}

impl<P: Ordering, S: StateMachine, L: Liaison<P, S>, W> From<Replica<P, S, W>>
    for Ordered<P, S, L, W>
{
    fn from(replica: Replica<P, S, W>) -> Self {
        Self { liaison: L::start(&replica), replica }
    }
}

impl<P: Ordering, S: StateMachine, L: Liaison<P, S>, W: Send + 'static> Participant<W>
    for Ordered<P, S, L, W>
{
    type State = S;

    fn start(identity: &Identity, boot: u64, image: Image<S>, limits: Limits) -> Self {
        Replica::start(identity, boot, image, limits).into()
    }

    fn recover(
        identity: &Identity,
        log: &Log<impl Disk>,
        limits: Limits,
    ) -> Result<Option<Self>, StorageError> {
        Ok(Replica::recover(identity, log, limits)?.map(Self::from))
    }

    fn tick(&mut self) {
        self.replica.tick();
        self.liaison.tick(&mut self.replica);
    }

    fn flush(&mut self) -> Result<(), Damage> {
        self.replica.flush()
    }

    fn outbox(&mut self) -> &mut Outbox<S, W> {
        &mut self.replica.outbox
    }

    fn contact(&mut self, partner: &Arc<Partner>, contact: Contact) -> Result<(), Damage> {
        self.liaison.contact(&mut self.replica, partner, contact)
    }

    fn direct(&mut self, directive: Directive) {
        self.liaison.direct(&mut self.replica, directive)
    }

    fn tell_partners(&mut self, mischief: Option<Mischief>) -> Result<(), Damage> {
        self.liaison.flush(&mut self.replica, mischief)
    }

    fn submit(&mut self, command: Bytes, waiter: W) {
        self.replica.submit(command, waiter)
    }

    fn read(&mut self, query: S::Query, waiter: W) {
        self.replica.read(query, waiter)
    }

    fn read_locally(&mut self, query: S::Query, waiter: W) -> Result<(), Damage> {
        self.replica.read_locally(query, waiter)
    }

    fn propose_settings(&mut self, settings: Settings) {
        self.replica.propose_settings(settings)
    }

    fn propose_membership(&mut self, next: Membership) {
        self.replica.propose_membership(next)
    }

    fn receive(&mut self, from: Incarnation, bytes: &[u8]) {
        self.replica.receive(from, bytes)
    }

    fn link_closed(&mut self, peer: Incarnation) {
        self.replica.link_closed(peer)
    }

    fn synced(&mut self, number: u64) {
        self.replica.synced(number)
    }

    fn request_snapshot(&mut self) {
        self.replica.request_snapshot()
    }

    fn snapshot_saved(&mut self) {
        self.replica.snapshot_saved()
    }

    fn hand_over(&mut self) {
        self.replica.hand_over()
    }

    fn nominate(&mut self, successor: Incarnation) {
        self.replica.nominate(successor)
    }

    fn install(&mut self, image: Image<S>) -> Result<(), Damage> {
        self.replica.install(image)
    }

    fn tamper(&mut self, change: fn(&mut S) -> bool) -> bool {
        self.replica.tamper(change)
    }

    fn status(&self) -> Status {
        self.replica.status()
    }

    fn serves(&self) -> bool {
        self.replica.serves()
    }

    fn applied(&self) -> Slot {
        self.replica.applied()
    }

    fn applied_bytes(&self) -> u64 {
        self.replica.applied_bytes()
    }

    fn membership(&self) -> &Membership {
        self.replica.membership()
    }

    fn digest_at(&self, slot: Slot) -> Option<Digest> {
        self.replica.digest_at(slot)
    }

    fn image(&self) -> Image<S> {
        self.replica.image()
    }

    fn snapshot(&self) -> Image<S> {
        self.replica.snapshot()
    }

    fn salvage(&self) -> Result<S, Damage> {
        self.replica.salvage()
    }

    fn machine(&self) -> S {
        self.replica.machine().clone()
    }

    fn feed(&self) -> S::Feed {
        self.replica.machine().feed()
    }

    fn report(&self) -> ReplicaReport {
        let mut report = self.replica.report();
        self.liaison.complete_report(&self.replica, &mut report);
        report
    }
}
