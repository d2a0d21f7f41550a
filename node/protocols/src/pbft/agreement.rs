//! The normal case: pre-prepare, prepare, commit, execute.

use std::collections::BTreeMap;

use super::history::Executed;
use super::{
    Equivocation, Hash, Message, NULL, OUTCOMES_PER_MESSAGE_MAX, Out, Outcome, PIPELINE_SLOTS,
    Pbft, Proposal, Record, Request, View, Vote, WINDOW_SLOTS, epoch_of,
};
use crate::{Copies, Incarnation, Slot};

/// Votes are kept for so many slots after the last that was executed.
const VOTES_KEPT_SLOTS: Slot = 512;
/// Forgetting what was accepted can only delay a view change, and takes so many views in a row
/// that each put another request in the slot and prepare none.
pub(super) const ACCEPTED_KEPT: usize = 8;
/// A request mostly follows its pre-prepare closely, if it has not come first.
const REQUEST_LAG_TICKS: u64 = 2;

/// One slot that is yet to be executed. It holds one vote of each kind from each sender.
#[derive(Default)]
pub(super) struct Round {
    prepares: BTreeMap<Incarnation, Vote>,
    commits: BTreeMap<Incarnation, Proposal>,
    /// Whoever has executed a request votes for it in every view, since no other can be decided.
    executions: BTreeMap<Incarnation, Hash>,
    /// The first pre-prepare of the latest view to have had its signature checked.
    genuine: Option<Vote>,
    /// By this replica: one for each request, the latest last.
    pub accepted: Vec<(Vote, Option<Request>)>,
    pub prepared: Option<Proposal>,
    accepted_at: u64,
}

impl Round {
    pub fn accepted_in(&self, view: View) -> Option<Vote> {
        self.accepted.last().map(|(vote, _)| *vote).filter(|vote| vote.proposal.view == view)
    }

    pub fn request(&self, digest: Hash) -> Option<&Request> {
        self.accepted.iter().find(|(vote, _)| vote.proposal.request == digest)?.1.as_ref()
    }

    pub fn accept(&mut self, vote: Vote, request: Option<Request>) {
        if self.accepted.last().is_some_and(|(last, _)| last.proposal.view >= vote.proposal.view) {
            return;
        }
        self.accepted.retain(|(other, _)| other.proposal.request != vote.proposal.request);
        if self.accepted.len() == ACCEPTED_KEPT {
            let prepared = self.prepared.map(|it| it.request);
            self.accepted
                .remove(usize::from(Some(self.accepted[0].0.proposal.request) == prepared));
        }
        self.accepted.push((vote, request));
    }

    pub fn prepare(&mut self, proposal: Proposal) {
        if self.prepared.is_none_or(|earlier| earlier.view < proposal.view) {
            self.prepared = Some(proposal);
            self.accepted.retain(|(vote, _)| {
                vote.proposal.view >= proposal.view || vote.proposal.request == proposal.request
            });
        }
    }

    fn has_executed(&self, voter: Incarnation, request: Hash) -> bool {
        self.executions.get(&voter) == Some(&request)
    }
}

impl Pbft {
    pub(super) fn on_prepare(&mut self, from: Incarnation, vote: Vote) {
        if let Some(round) = self.round(vote.proposal.slot)
            && round.prepares.get(&from).is_none_or(|it| it.proposal.view < vote.proposal.view)
        {
            round.prepares.insert(from, vote);
        }
    }

    pub(super) fn on_commit(&mut self, from: Incarnation, proposal: Proposal) {
        if let Some(round) = self.round(proposal.slot)
            && round.commits.get(&from).is_none_or(|earlier| earlier.view < proposal.view)
        {
            round.commits.insert(from, proposal);
        }
    }

    pub(super) fn on_executed(&mut self, from: Incarnation, outcomes: Vec<Outcome>) {
        for Outcome { slot, request, .. } in outcomes.into_iter().take(OUTCOMES_PER_MESSAGE_MAX) {
            if let Some(round) = self.round(slot) {
                round.executions.entry(from).or_insert(request);
            }
        }
    }

    fn round(&mut self, slot: Slot) -> Option<&mut Round> {
        let executed = self.ledger.executed;
        (executed < slot && slot <= executed + VOTES_KEPT_SLOTS)
            .then(|| self.rounds.entry(slot).or_default())
    }

    /// Votes as far as it can. It accepts slots in order, so a primary gains nothing by a gap.
    pub(super) fn vote(&mut self, out: &mut Out) {
        let Some(opening) = self.opening.as_ref().filter(|_| self.is_voter()) else { return };
        let executed = self.ledger.executed;
        let high_watermark = self.checkpoints.stable_slot() + WINDOW_SLOTS;
        for slot in executed.max(opening.base) + 1..=high_watermark.min(executed + PIPELINE_SLOTS) {
            self.check_signatures(slot);
            let accepted = self.rounds.get(&slot).and_then(|round| round.accepted_in(self.view));
            let Some(vote) = accepted.or_else(|| self.accept(slot, out)) else { return };
            self.commit_if_prepared(vote, out);
        }
    }

    /// Checks one signature for each request that is named, so one in all if the primary is honest.
    fn check_signatures(&mut self, slot: Slot) {
        let (primary, view) = (self.primary(), self.view);
        let Some(round) = self.rounds.get_mut(&slot) else { return };
        for vote in round.prepares.values_mut().filter(|vote| vote.proposal.view == view) {
            let genuine = round.genuine.filter(|genuine| genuine.proposal.view == view);
            let is_known = genuine.is_some_and(|genuine| genuine.proposal == vote.proposal);
            let Some(signed) = vote.signed_by(primary).filter(|_| !is_known) else { continue };
            if signed.is_by_voter_of(&self.epoch) {
                match genuine.and_then(|genuine| genuine.signed_by(primary)) {
                    Some(first) => {
                        self.convictions.entry(primary).or_insert(Equivocation([first, signed]));
                    }
                    None => round.genuine = Some(*vote),
                }
            }
            vote.signature = None;
        }
    }

    fn accept(&mut self, slot: Slot, out: &mut Out) -> Option<Vote> {
        let view = self.view;
        let vote = match self.opening.as_ref()?.carried_in(slot) {
            Some(request) => Vote { proposal: Proposal { view, slot, request }, signature: None },
            None if self.is_primary() => self.pre_prepare(slot, out)?,
            None => self.rounds.get(&slot)?.genuine.filter(|vote| vote.proposal.view == view)?,
        };
        let request = self.request_for(slot, vote.proposal.request, REQUEST_LAG_TICKS)?;
        out.store(Record::Accepted(vote, request.clone()), Copies::One);
        let round = self.rounds.entry(slot).or_default();
        round.accept(vote, request);
        round.accepted_at = self.ticks;
        self.announce(self.as_message(vote), out);
        Some(vote)
    }

    fn pre_prepare(&mut self, slot: Slot, out: &mut Out) -> Option<Vote> {
        let held = self.unordered().next().filter(|_| !self.is_retiring)?;
        for gateway in self.gateways().filter(|gateway| *gateway != held.source) {
            super::send_request(gateway, held.digest, &held.request, &mut out.messages);
        }
        let signed = self.me.sign(Proposal { view: self.view, slot, request: held.digest });
        let vote = Vote { proposal: signed.statement, signature: Some(signed.signature) };
        self.rounds.entry(slot).or_default().genuine = Some(vote);
        Some(vote)
    }

    pub(super) fn as_message(&self, vote: Vote) -> Message {
        if self.is_primary() { Message::PrePrepare(vote) } else { Message::Prepare(vote) }
    }

    /// The requests that have no slot in this view, oldest first.
    pub(super) fn unordered(&self) -> impl Iterator<Item = &super::pool::Held> {
        self.pool
            .awaited()
            .filter(|held| !self.accepted_votes().any(|vote| vote.proposal.request == held.digest))
    }

    /// In this view.
    pub(super) fn accepted_votes(&self) -> impl Iterator<Item = Vote> {
        let near = self.rounds.range(..=self.ledger.executed + PIPELINE_SLOTS);
        near.filter_map(|(_, round)| round.accepted_in(self.view))
    }

    /// `Some(None)` for the null request. One that is missing is fetched after `delay`.
    fn request_for(&mut self, slot: Slot, digest: Hash, delay: u64) -> Option<Option<Request>> {
        if digest == NULL {
            return Some(None);
        }
        let request = self.find_request(slot, digest).cloned();
        if request.is_none() {
            self.pool.want(slot, digest, delay, self.ticks);
        }
        request.map(Some)
    }

    pub(super) fn find_request(&self, slot: Slot, digest: Hash) -> Option<&Request> {
        let executed = || self.history.get(slot).filter(|it| it.digest == digest)?.request.as_ref();
        (self.rounds.get(&slot).and_then(|round| round.request(digest)))
            .or_else(|| Some(&self.pool.get(digest)?.request))
            .or_else(executed)
    }

    fn commit_if_prepared(&mut self, Vote { proposal, signature }: Vote, out: &mut Out) {
        let (me, primary) = (self.me.incarnation, self.primary());
        let Some(round) = self.rounds.get_mut(&proposal.slot) else { return };
        let has_accepted = |voter: &Incarnation| {
            *voter == me
                || (*voter == primary && signature.is_some())
                || round.prepares.get(voter).is_some_and(|vote| vote.proposal == proposal)
                || round.has_executed(*voter, proposal.request)
        };
        if round.prepared != Some(proposal)
            && self.epoch.voters().filter(has_accepted).count() >= self.epoch.quorum()
        {
            round.prepare(proposal);
            out.store(Record::Prepared(proposal), Copies::One);
            out.send_after_sync(me, Message::Commit(proposal));
            self.announce(Message::Commit(proposal), out);
        }
    }

    /// It holds only for the next slot, since any before a later one may change the voters.
    fn decision(&self, slot: Slot) -> Option<Hash> {
        let (round, membership) = (self.rounds.get(&slot)?, &self.ledger.membership);
        let is_committed = |proposal: &&Proposal| {
            let has_committed = |voter: &Incarnation| {
                round.commits.get(voter) == Some(proposal)
                    || round.has_executed(*voter, proposal.request)
            };
            epoch_of(proposal.view) == membership.version
                && membership.voters().filter(has_committed).count() >= membership.quorum()
        };
        let is_vouched_for = |request: &Hash| {
            let vouchers = membership.voters().filter(|voter| round.has_executed(*voter, *request));
            vouchers.count() >= membership.vouchers_needed()
        };
        (round.commits.values().find(is_committed).map(|proposal| proposal.request))
            .or_else(|| round.executions.values().copied().find(is_vouched_for))
    }

    /// False if there was nothing to execute.
    pub(super) fn execute_next(&mut self, out: &mut Out) -> bool {
        let slot = self.ledger.executed + 1;
        let decision = self.decision(slot).filter(|_| self.checkpoints.is_disk_keeping_up());
        let Some(digest) = decision else { return false };
        let Some(request) = self.request_for(slot, digest, 0) else {
            for later in slot + 1..slot + PIPELINE_SLOTS {
                self.decision(later).map(|digest| self.request_for(later, digest, 0));
            }
            return false;
        };
        let round = &self.rounds[&slot];
        let unlogged = request.clone().filter(|_| round.request(digest).is_none());
        let is_timed = round.accepted_in(self.view).is_some() && self.pool.is_awaited(digest);
        self.vigil.note_execution(is_timed.then_some(round.accepted_at), self.ticks);
        self.decisions.push(Record::Decided(slot, digest, unlogged));
        if self.execute(digest, request, out) {
            self.await_sync(out);
        }
        true
    }

    /// True if that has brought it to a checkpoint.
    pub(super) fn execute(
        &mut self,
        digest: Hash,
        request: Option<Request>,
        out: &mut Out,
    ) -> bool {
        let slot = self.ledger.executed + 1;
        self.ledger.execute(request.as_ref(), &mut out.events);
        self.history.push(Executed { slot, digest, request, state: None });
        self.pool.note_executed(digest);
        // What it did in void slots stays until their epoch ends, since a view change may turn on it.
        self.rounds.remove(&slot);
        self.begin_checkpoint_if_due(out)
    }

    pub(super) fn drop_stable_rounds(&mut self) {
        while let Some(done) =
            self.rounds.first_entry().filter(|it| *it.key() <= self.checkpoints.stable_slot())
        {
            done.remove();
        }
    }
}
