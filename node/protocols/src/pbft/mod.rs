//! Practical Byzantine Fault Tolerance, after Castro and Liskov. `docs/bft.md` explains it.
//!
//! A [`Pbft`] replica orders each `request` by `agreement`, certifies `checkpoints`, keeps a `vigil`
//! on its primary, and changes `views` by the rules of `selection`. A gateway's [`Mirror`] follows
//! what enough replicas say that they have executed. Both hand it to a `ledger`.

mod agreement;
mod checkpoints;
mod history;
mod ledger;
mod message;
mod mirror;
mod mischief;
mod peers;
mod pool;
mod records;
mod request;
mod selection;
mod standings;
mod views;
mod vigil;

use std::collections::BTreeMap;

pub use message::{
    Certificate, Claim, Equivocation, Message, NewView, Outcome, Proposal, Standing, Testimony,
    ViewChange, Vote,
};
pub use mirror::Mirror;
pub use mischief::Mischief;
pub use records::Record;
pub use request::{CHUNK_BYTES_MAX, Chunk, Content, Request};

use crate::{
    Checkpoint, Effects, Event, Identity, Incarnation, LogGap, Membership, Ordering, Part,
    Protocol, Retention, Signed, Slot, State, Status, Value,
};

pub type Hash = [u8; 32];
/// Its high half counts the epochs, so that no vote of one means anything in another.
pub type View = u64;

/// The digest of the request that does nothing, and has no body.
pub const NULL: Hash = [0; 32];
pub const CHECKPOINT_SLOTS: Slot = 32;
/// From the low watermark to the high one.
const WINDOW_SLOTS: Slot = 2 * CHECKPOINT_SLOTS;
/// A replica votes at most this far beyond what it has executed.
const PIPELINE_SLOTS: Slot = 32;
const STANDING_TICKS: u64 = 4;
const OUTCOMES_PER_MESSAGE_MAX: usize = 256;
/// Above a new view with ten full view changes.
pub const MESSAGE_BYTES_MAX: usize = 512 << 10;

pub struct Pbft {
    me: Identity,
    ledger: ledger::Ledger,
    /// The members that vote. It trails the ledger's until the new epoch has a stable checkpoint.
    epoch: Membership,
    view: View,
    /// `None` while the view is yet to begin.
    opening: Option<selection::Opening>,
    /// What began it, unless it is the first of its epoch.
    new_view: Option<Signed<NewView>>,
    wish: View,
    /// The latest of each voter, for a view in which this replica is the primary.
    view_changes: BTreeMap<Incarnation, Signed<ViewChange>>,
    rounds: BTreeMap<Slot, agreement::Round>,
    pool: pool::Pool,
    history: history::History,
    /// Nothing waits for these records, so they wait for a tick or another's sync.
    decisions: Vec<Record>,
    checkpoints: checkpoints::Checkpoints,
    applied: State,
    /// The followers have been told of the slots up to here.
    informed: Slot,
    peers: BTreeMap<Incarnation, peers::Peer>,
    standings: standings::Standings,
    vigil: vigil::Vigil,
    convictions: BTreeMap<Incarnation, Equivocation>,
    retention: Retention,
    is_retiring: bool,
    ticks: u64,
}

type Out = Effects<Pbft>;

fn first_view(epoch: u64) -> View {
    (epoch - 1) << 32
}

fn epoch_of(view: View) -> u64 {
    (view >> 32) + 1
}

pub fn primary_of(view: View, membership: &Membership) -> Incarnation {
    let turn = view as u32 as usize % membership.voters().count().max(1);
    membership.voters().nth(turn).unwrap_or_default()
}

fn send_request(
    to: Incarnation,
    digest: Hash,
    request: &Request,
    out: &mut Vec<(Incarnation, Message)>,
) {
    out.extend(request.chunks(digest).map(|chunk| (to, Message::Chunk(chunk))));
}

impl Pbft {
    /// The host has made sure that it is one. It stays known until its link closes.
    pub fn admit_gateway(&mut self, gateway: Incarnation) {
        if self.ledger.membership.get(gateway).is_none() {
            self.peers.entry(gateway).or_default().is_gateway = true;
        }
    }

    pub fn convictions(&self) -> impl Iterator<Item = &Equivocation> {
        self.convictions.values()
    }

    pub fn identity(&self) -> &Identity {
        &self.me
    }

    fn gateways(&self) -> impl Iterator<Item = Incarnation> {
        self.peers.iter().filter(|(_, peer)| peer.is_gateway).map(|(id, _)| *id)
    }

    fn primary(&self) -> Incarnation {
        primary_of(self.view, &self.epoch)
    }

    fn is_primary(&self) -> bool {
        self.primary() == self.me.incarnation
    }

    fn is_voter(&self) -> bool {
        self.epoch.is_voter(self.me.incarnation)
    }

    /// To the other voters, once all that it rests on is stored.
    fn announce(&self, message: Message, out: &mut Out) {
        for voter in self.epoch.voters().filter(|voter| *voter != self.me.incarnation) {
            out.send_after_sync(voter, message.clone());
        }
    }

    fn hear_gateway(&mut self, from: Incarnation, message: Message, out: &mut Out) {
        match message {
            Message::Chunk(chunk) => self.on_chunk(from, chunk),
            Message::Fetch(slot, digest) => self.on_fetch(from, slot, digest, out),
            Message::Standing(standing) => self.on_standing(from, standing, out),
            Message::Read(id) => self.on_read(from, id),
            Message::Nominate(successor) => self.on_nominate(successor, out),
            _ => {}
        }
    }

    fn hear_member(&mut self, from: Incarnation, message: Message, out: &mut Out) {
        match message {
            Message::Chunk(chunk) => self.on_chunk(from, chunk),
            Message::Fetch(slot, digest) => self.on_fetch(from, slot, digest, out),
            Message::PrePrepare(vote) | Message::Prepare(vote) => self.on_prepare(from, vote),
            Message::Commit(proposal) => self.on_commit(from, proposal),
            Message::Executed(outcomes) => self.on_executed(from, outcomes),
            Message::Checkpoint(claim) => self.on_claim(from, claim, out),
            Message::Stable(certificate) => self.on_stable(from, certificate, out),
            Message::Wish(view) => {
                self.peers.entry(from).and_modify(|peer| peer.wish = peer.wish.max(view));
            }
            Message::ViewChange(signed) => self.on_view_change(from, signed, out),
            Message::NewView(signed) => self.on_new_view(from, signed, out),
            Message::Standing(standing) => self.on_standing(from, standing, out),
            Message::Synced(slot) if from == self.me.incarnation => {
                self.checkpoints.note_synced(slot)
            }
            Message::Synced(_)
            | Message::Read(_)
            | Message::ReadAt { .. }
            | Message::Nominate(_) => {}
        }
    }
}

impl Protocol for Pbft {
    type Message = Message;
    type Record = Record;
    type Event = Event;

    fn receive(&mut self, from: Incarnation, message: Message, out: &mut Out) {
        if from == self.me.incarnation {
            self.hear_member(from, message, out);
        } else if self.ledger.membership.get(from).is_some() {
            let peer = self.peers.entry(from).or_default();
            (peer.heard_at, peer.is_gone) = (self.ticks, false);
            self.hear_member(from, message, out);
        } else if self.peers.get(&from).is_some_and(|peer| peer.is_gateway) {
            self.hear_gateway(from, message, out);
        }
    }

    fn tick(&mut self, out: &mut Out) {
        self.ticks += 1;
        self.store_decisions(out);
        let (me, membership) = (self.me.incarnation, &self.ledger.membership);
        self.peers.retain(|id, peer| peer.is_gateway || membership.get(*id).is_some());
        self.peers.values_mut().for_each(|peer| peer.spent = 0);
        self.convictions.retain(|culprit, _| membership.get(*culprit).is_some());
        self.pool.tick(self.ticks);
        self.history.trim(self.checkpoints.stable_slot(), self.retention.bytes_max);
        let donor = self.standings.tick(self.ledger.executed, membership, self.ticks);
        out.events
            .extend(donor.filter(|it| *it != me).map(|donor| Event::SnapshotNeeded { donor }));
        self.watch_primary(out);
        if self.ticks.is_multiple_of(STANDING_TICKS) {
            self.send_standing(out);
            // What it told itself is lost in a restart.
            self.repeat_votes(me, out);
            if self.opening.is_none() && self.is_primary() {
                self.send_view_change(out);
            }
        }
    }

    fn link_closed(&mut self, peer: Incarnation, _: &mut Out) {
        self.standings.forget(peer);
        self.peers.entry(peer).and_modify(|peer| peer.is_gone = true);
        self.peers.retain(|_, peer| !(peer.is_gateway && peer.is_gone));
    }

    fn flush(&mut self, out: &mut Out) {
        while self.execute_next(out) {}
        self.sign_checkpoints(out);
        self.vote(out);
        self.check_primary(out);
        self.follow_wishes(out);
        if !(out.records.is_empty() && out.messages_after_sync.is_empty()) {
            self.store_decisions(out);
        }
        self.inform_followers(out);
        self.pool.fetch(self.standings.voters(), self.ticks, &mut out.messages);
    }
}

impl Ordering for Pbft {
    fn start(me: &Identity, checkpoint: Checkpoint, retention: Retention) -> Self {
        let view = first_view(checkpoint.membership.version);
        let mut checkpoints = checkpoints::Checkpoints::default();
        let ledger = ledger::Ledger::at(&checkpoint);
        checkpoints.move_to(checkpoint.certificate);
        Self {
            me: me.clone(),
            ledger,
            epoch: checkpoint.membership,
            view,
            opening: Some(selection::Opening { base: 0, carried: Vec::new() }),
            new_view: None,
            wish: view,
            view_changes: BTreeMap::new(),
            rounds: BTreeMap::new(),
            pool: Default::default(),
            history: Default::default(),
            decisions: Vec::new(),
            checkpoints,
            applied: State::default(),
            informed: checkpoint.slot,
            peers: BTreeMap::new(),
            standings: Default::default(),
            vigil: vigil::Vigil::starting(),
            convictions: BTreeMap::new(),
            retention,
            is_retiring: false,
            ticks: 0,
        }
    }

    fn part(&self) -> Part {
        Part::Guarded
    }

    fn replay(&mut self, record: Record, out: &mut Out) -> Result<(), LogGap> {
        self.take_back(record, out)
    }

    /// Only a gateway's signature gets anything ordered.
    fn propose(&mut self, _: Value, _: &mut Out) {}

    fn request_read_barrier(&mut self, _: u128, _: &mut Out) {}

    fn applied(&mut self, state: State, _: &mut Out) {
        self.applied = state;
        self.history.note_state(state.slot, state.digest);
        self.checkpoints.note_state(state);
    }

    fn checkpoint(&self) -> Checkpoint {
        self.ledger.checkpoint()
    }

    fn restate(&self, out: &mut Out) {
        self.store_again(out);
    }

    fn install(&mut self, checkpoint: Checkpoint, _: &mut Out) {
        self.ledger = ledger::Ledger::at(&checkpoint);
        self.checkpoints.move_to(checkpoint.certificate);
        // There is no telling which of the requests that it holds were among those skipped.
        (self.pool, self.history) = Default::default();
        self.drop_stable_rounds();
        self.begin_epoch();
    }

    fn retain(&mut self, retention: Retention) {
        self.retention = retention;
    }

    fn hand_over(&mut self, _: &mut Out) {
        self.is_retiring = true;
    }

    fn nominate(&mut self, _: Incarnation, _: &mut Out) {}

    fn status(&self) -> Status {
        let view = match self.is_voter() {
            true => self.opening.as_ref().map(|_| self.view),
            false => self.standings.view(&self.epoch),
        };
        let has_quorum =
            self.standings.heard() + usize::from(self.is_voter()) >= self.epoch.quorum();
        Status {
            leader: view.filter(|_| has_quorum).map(|view| primary_of(view, &self.epoch)),
            term: self.view + 1,
            caught_up: self.standings.has_caught_up,
        }
    }
}
