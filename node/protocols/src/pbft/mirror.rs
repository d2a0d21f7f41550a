//! A gateway's side of PBFT. It signs requests and sends them to every replica, and takes a slot as
//! decided once f+1 of them agree on its request and on the state that it led to.
//!
//! Its host runs the requests on a copy of the state, which must come to that same digest. So every
//! reply, watch event and expiry that it passes on is one that an honest replica has worked out.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;

use super::ledger::Ledger;
use super::pool::{Held, Pool};
use super::request::Assembly;
use super::standings::Standings;
use super::{
    Content, Hash, Message, NULL, OUTCOMES_PER_MESSAGE_MAX, Outcome, PIPELINE_SLOTS, Record,
    Request, STANDING_TICKS, Standing, View, primary_of, send_request,
};
use crate::voting::{Conduct, Voter};
use crate::{
    Checkpoint, Effects, Event, Identity, Incarnation, LogGap, Ordering, Part, Protocol, Retention,
    Slot, State, Status, Value,
};

/// Votes count for so many slots after the last that was executed.
const POLLS_MAX: Slot = 1024;
const STATES_KEPT: usize = 4096;
/// No client's read has this id.
const FIRST_BARRIER: u128 = 0;

pub struct Mirror {
    me: Identity,
    ledger: Ledger,
    /// Each slot is a poll.
    voter: Voter,
    /// Until they have been applied.
    decided: BTreeMap<Slot, Outcome>,
    /// For consecutive slots, newest first.
    states: VecDeque<State>,
    pool: Pool,
    assemblies: BTreeMap<Incarnation, Assembly>,
    standings: Standings,
    /// `None` while no quorum is in touch.
    view: Option<View>,
    term: u64,
    /// A barrier has held since it started. Before that, its copy may be of any age.
    is_current: bool,
    barrier: Option<Barrier>,
    ticks: u64,
}

struct Barrier {
    id: u128,
    answers: BTreeMap<Incarnation, (Slot, Hash)>,
    /// The request that stands in for it, once the answers have taken too long.
    ordered_as: Option<Hash>,
}

type Out = Effects<Mirror>;

impl Mirror {
    pub fn conduct(&self) -> &BTreeMap<Incarnation, Conduct> {
        self.voter.conduct()
    }

    fn broadcast(&self, message: Message, out: &mut Out) {
        self.ledger.membership.voters().for_each(|voter| out.send(voter, message.clone()));
    }

    fn order(&mut self, content: &Content, out: &mut Out) -> Hash {
        let (digest, request) = Request::signed(&self.me, content);
        for member in self.ledger.membership.incarnations() {
            send_request(member, digest, &request, &mut out.messages);
        }
        let (source, since) = (self.me.incarnation, self.ticks);
        self.pool.insert(Held { digest, request, source, is_awaited: true, since });
        digest
    }

    fn count(&mut self, from: Incarnation, outcome: Outcome) {
        let Outcome { slot, request, state } = outcome;
        let executed = self.ledger.executed;
        if executed < slot && slot <= executed + POLLS_MAX && !self.decided.contains_key(&slot) {
            self.voter.open(slot, self.ticks);
        }
        let vote = vec![Bytes::from([request, state].concat())];
        if self.voter.vote(slot, from, vote, self.ticks).is_some() && slot > executed {
            self.decided.insert(slot, outcome);
        }
    }

    /// False if there was nothing to execute.
    fn execute_next(&mut self, out: &mut Out) -> bool {
        let next = self.ledger.executed + 1;
        let Some(digest) = self.decided.get(&next).map(|it| it.request) else { return false };
        let request = self.pool.get(digest).map(|held| &held.request);
        if request.is_none() && digest != NULL {
            for (slot, Outcome { request, .. }) in self.decided.range(next..next + PIPELINE_SLOTS) {
                if *request != NULL && self.pool.get(*request).is_none() {
                    self.pool.want(*slot, *request, 0, self.ticks);
                }
            }
            return false;
        }
        let epoch = self.ledger.membership.version;
        self.ledger.execute(request, &mut out.events);
        self.pool.note_executed(digest);
        if self.ledger.membership.version > epoch {
            self.meet_replicas();
        }
        if let Some(Barrier { id, .. }) = self.barrier.take_if(|it| it.ordered_as == Some(digest)) {
            self.pass_barrier(id, next, out);
        }
        true
    }

    fn meet_replicas(&mut self) {
        let membership = &self.ledger.membership;
        self.voter.set_replicas(membership.voters());
        self.assemblies.retain(|replica, _| membership.is_voter(*replica));
    }

    /// A barrier holds once a quorum has answered with states that this copy has been through.
    fn settle_barrier(&mut self, out: &mut Out) {
        let (membership, newest) = (&self.ledger.membership, self.states[0].slot);
        let is_matched = |(slot, digest): &&(Slot, Hash)| {
            let age = newest.checked_sub(*slot).and_then(|age| usize::try_from(age).ok());
            age.and_then(|age| self.states.get(age)).is_some_and(|own| own.digest == *digest)
        };
        let holds = |barrier: &mut Barrier| {
            let answers = membership.voters().filter_map(|voter| barrier.answers.get(&voter));
            answers.filter(is_matched).count() >= membership.quorum()
        };
        if let Some(Barrier { id, .. }) = self.barrier.take_if(holds) {
            self.pass_barrier(id, newest, out);
        }
    }

    fn pass_barrier(&mut self, id: u128, slot: Slot, out: &mut Out) {
        self.is_current = true;
        self.follow_view(out);
        out.emit(Event::ReadBarrier { id, slot });
    }

    fn follow_view(&mut self, out: &mut Out) {
        let membership = &self.ledger.membership;
        let is_served = self.is_current && self.standings.heard() >= membership.quorum();
        let view = self.standings.view(membership).filter(|_| is_served);
        if view > std::mem::replace(&mut self.view, view) {
            self.term = self.term.max(view.unwrap_or_default() + 1);
            out.emit(Event::NewLeader);
        }
    }
}

impl Protocol for Mirror {
    type Message = Message;
    /// It stores none.
    type Record = Record;
    type Event = Event;

    fn receive(&mut self, from: Incarnation, message: Message, out: &mut Out) {
        if !self.ledger.membership.is_voter(from) {
            return;
        }
        match message {
            Message::Executed(outcomes) => outcomes
                .into_iter()
                .take(OUTCOMES_PER_MESSAGE_MAX)
                .for_each(|it| self.count(from, it)),
            // The vote on its digest will vouch for it.
            Message::Chunk(chunk) if self.pool.get(chunk.request).is_none() => {
                let (digest, source, since) = (chunk.request, from, self.ticks);
                if let Some(request) = self.assemblies.entry(from).or_default().add(chunk) {
                    self.pool.insert(Held { digest, request, source, is_awaited: false, since });
                }
            }
            Message::ReadAt { id, slot, state } => {
                if let Some(barrier) = self.barrier.as_mut().filter(|barrier| barrier.id == id) {
                    barrier.answers.insert(from, (slot, state));
                }
            }
            Message::Standing(standing) => {
                self.standings.note(from, standing, self.ticks);
                self.follow_view(out);
            }
            _ => {}
        }
    }

    fn tick(&mut self, out: &mut Out) {
        self.ticks += 1;
        let executed = self.ledger.executed;
        self.voter.tick(self.ticks, |slot| slot > executed);
        self.pool.tick(self.ticks);
        let donor = self.standings.tick(executed, &self.ledger.membership, self.ticks);
        out.events.extend(donor.map(|donor| Event::SnapshotNeeded { donor }));
        self.follow_view(out);
        if self.ticks.is_multiple_of(STANDING_TICKS) {
            self.broadcast(Message::Standing(Standing { executed, ..Standing::default() }), out);
            if !self.is_current && self.standings.has_caught_up {
                self.request_read_barrier(FIRST_BARRIER, out);
            }
        }
    }

    fn link_closed(&mut self, peer: Incarnation, _: &mut Out) {
        self.standings.forget(peer);
    }

    fn flush(&mut self, out: &mut Out) {
        while self.execute_next(out) {}
        self.settle_barrier(out);
        // The primary sends other gateways' requests unasked. If one is missing, it is not to be relied on.
        let primary = self.status().leader;
        let donors = self.standings.voters().filter(|voter| Some(*voter) != primary);
        self.pool.fetch(donors, self.ticks, &mut out.messages);
    }
}

impl Ordering for Mirror {
    fn start(me: &Identity, checkpoint: Checkpoint, _: Retention) -> Self {
        let mut mirror = Self {
            me: me.clone(),
            ledger: Ledger::at(&checkpoint),
            voter: Voter::new(checkpoint.membership.vouchers_needed()),
            decided: BTreeMap::new(),
            states: VecDeque::new(),
            pool: Pool::default(),
            assemblies: BTreeMap::new(),
            standings: Standings::default(),
            view: None,
            term: 0,
            is_current: false,
            barrier: None,
            ticks: 0,
        };
        mirror.meet_replicas();
        mirror
    }

    fn part(&self) -> Part {
        Part::Gateway
    }

    fn replay(&mut self, _: Record, _: &mut Out) -> Result<(), LogGap> {
        Ok(())
    }

    fn propose(&mut self, value: Value, out: &mut Out) {
        match value {
            Value::Data(data) => drop(self.order(&Content::Data(data), out)),
            Value::Membership(next) => drop(self.order(&Content::Rekey(next), out)),
            Value::Nothing => {}
        }
    }

    /// One that is asked for again falls back to ordering.
    fn request_read_barrier(&mut self, id: u128, out: &mut Out) {
        if let Some(barrier) = self.barrier.take().filter(|barrier| barrier.id == id) {
            let ordered_as = Some(self.order(&Content::Barrier(self.me.incarnation, id), out));
            self.barrier = Some(Barrier { ordered_as, ..barrier });
        } else {
            self.barrier = Some(Barrier { id, answers: BTreeMap::new(), ordered_as: None });
        }
        self.broadcast(Message::Read(id), out);
    }

    fn applied(&mut self, state: State, out: &mut Out) {
        if self.decided.remove(&state.slot).is_some_and(|agreed| agreed.state != state.digest) {
            out.emit(Event::Diverged(state.slot));
        }
        self.states.truncate(STATES_KEPT - 1);
        self.states.push_front(state);
    }

    fn checkpoint(&self) -> Checkpoint {
        self.ledger.checkpoint()
    }

    fn restate(&self, _: &mut Out) {}

    fn install(&mut self, checkpoint: Checkpoint, _: &mut Out) {
        self.ledger = Ledger::at(&checkpoint);
        self.decided.retain(|slot, _| *slot > checkpoint.slot);
        self.states.clear();
        self.meet_replicas();
    }

    fn retain(&mut self, _: Retention) {}

    fn hand_over(&mut self, _: &mut Out) {}

    fn nominate(&mut self, successor: Incarnation, out: &mut Out) {
        self.broadcast(Message::Nominate(successor), out);
    }

    fn status(&self) -> Status {
        Status {
            leader: self.view.map(|view| primary_of(view, &self.ledger.membership)),
            term: self.term,
            caught_up: self.is_current,
        }
    }
}
