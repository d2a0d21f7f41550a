//! Serving the others: their requests, their read barriers, and whatever the network has lost.

use super::pool::Held;
use super::request::Assembly;
use super::{
    CHUNK_BYTES_MAX, Chunk, Hash, Message, OUTCOMES_PER_MESSAGE_MAX, Out, Pbft, Standing, View,
    WINDOW_SLOTS, epoch_of, send_request,
};
use crate::{Incarnation, Slot};

/// The work that one peer can ask for in a tick, in signatures to check or chunks to send.
pub(super) const ALLOWANCE: usize = 128;

const STANDING_COST: usize = ALLOWANCE / 4;

/// Another member, or a gateway.
#[derive(Default)]
pub(super) struct Peer {
    pub is_gateway: bool,
    /// Its link has closed, and it has not been heard since.
    pub is_gone: bool,
    pub heard_at: u64,
    pub wish: View,
    pub spent: usize,
    standing: Option<Standing>,
    assembly: Assembly,
    /// The request that its last chunk was of.
    last_sent: Hash,
    /// A gateway's latest read barrier, and the slot that it waits for.
    read: Option<(u128, Slot)>,
}

impl Pbft {
    /// False if the peer has had its share of this tick. It will ask again.
    pub(super) fn afford(&mut self, peer: Incarnation, cost: usize) -> bool {
        self.peers.get_mut(&peer).is_none_or(|peer| {
            peer.spent += cost;
            peer.spent - cost < ALLOWANCE
        })
    }

    pub(super) fn on_chunk(&mut self, source: Incarnation, chunk: Chunk) {
        let digest = chunk.request;
        self.peers.entry(source).and_modify(|peer| peer.last_sent = digest);
        // One backup alone could have old requests ordered without end.
        let relayers = || self.peers.values().filter(|peer| peer.last_sent == digest).count();
        let is_relayed = self.is_primary() && relayers() >= self.epoch.vouchers_needed();
        let Some(peer) = self.peers.get_mut(&source) else { return };
        let is_direct = peer.is_gateway;
        let is_awaited = (is_direct || is_relayed)
            && !self.pool.was_executed(digest)
            && !self.pool.is_awaited(digest);
        let is_wanted = self.pool.is_wanted(digest);
        let Some(request) = (is_awaited || is_wanted).then(|| peer.assembly.add(chunk)).flatten()
        else {
            return;
        };
        // A gateway is trusted, so its own link vouches for its request.
        if is_direct
            || self.afford(source, 2)
                && self.epoch.operator().is_some_and(|key| request.is_authentic(digest, key))
        {
            let is_awaited = is_awaited && (is_direct || !is_wanted);
            self.pool.insert(Held { digest, request, source, is_awaited, since: self.ticks });
        }
    }

    pub(super) fn on_fetch(&mut self, from: Incarnation, slot: Slot, digest: Hash, out: &mut Out) {
        if let Some(request) = self.find_request(slot, digest).cloned()
            && self.afford(from, request.body.len().div_ceil(CHUNK_BYTES_MAX))
        {
            send_request(from, digest, &request, &mut out.messages);
        }
    }

    /// A write that any client has seen was prepared by a quorum, so every other quorum has an
    /// honest member that will wait for it.
    pub(super) fn on_read(&mut self, gateway: Incarnation, id: u128) {
        let prepared = self.rounds.iter().rev().find(|(_, round)| round.prepared.is_some());
        let slot = prepared.map_or(0, |(slot, _)| *slot).max(self.ledger.executed);
        self.peers.entry(gateway).and_modify(|peer| peer.read = Some((id, slot)));
    }

    /// Tells those who follow without a vote what has been applied, and answers the barriers.
    pub(super) fn inform_followers(&mut self, out: &mut Out) {
        let (slot, state) = (self.applied.slot, self.applied.digest);
        let informed = std::mem::replace(&mut self.informed, slot);
        for (id, peer) in &mut self.peers {
            if informed < slot && !self.ledger.membership.is_voter(*id) {
                let outcomes = self.history.outcomes_after(informed).take(OUTCOMES_PER_MESSAGE_MAX);
                out.send(*id, Message::Executed(outcomes.collect()));
            }
            if let Some((barrier, _)) = peer.read.take_if(|(_, awaited)| *awaited <= slot) {
                out.send(*id, Message::ReadAt { id: barrier, slot, state });
            }
        }
    }

    pub(super) fn send_standing(&self, out: &mut Out) {
        let standing = Standing {
            view: self.view,
            is_active: self.opening.is_some(),
            stable: self.checkpoints.stable_slot(),
            executed: self.ledger.executed,
        };
        let members = self.ledger.membership.incarnations().filter(|id| *id != self.me.incarnation);
        members.chain(self.gateways()).for_each(|id| out.send(id, Message::Standing(standing)));
    }

    /// Only what has not changed since its last standing is taken to be stuck.
    pub(super) fn on_standing(&mut self, from: Incarnation, theirs: Standing, out: &mut Out) {
        let Some(peer) = self.peers.get_mut(&from) else { return };
        let (before, is_gateway) = (peer.standing.replace(theirs), peer.is_gateway);
        if self.ledger.membership.is_voter(from) {
            self.standings.note(from, theirs, self.ticks);
        }
        if !self.afford(from, STANDING_COST) {
            return;
        }
        let is_stuck = before.is_none_or(|before| before.executed == theirs.executed);
        let lag = self.ledger.executed.saturating_sub(theirs.executed);
        if lag > 0
            && (is_stuck || lag > WINDOW_SLOTS)
            && self.history.get(theirs.executed + 1).is_some()
        {
            let outcomes = self.history.outcomes_after(theirs.executed);
            out.send(from, Message::Executed(outcomes.take(OUTCOMES_PER_MESSAGE_MAX).collect()));
        }
        if is_gateway {
            return;
        }
        if before.is_some_and(|before| before.stable == theirs.stable) {
            self.repeat_checkpoints(from, theirs.stable, out);
        }
        if self.is_voter()
            && self.epoch.is_voter(from)
            && epoch_of(theirs.view) == self.epoch.version
        {
            self.repeat_view_change(from, theirs, out);
            if is_stuck && theirs.view == self.view {
                self.repeat_votes(from, out);
            }
        }
    }

    fn repeat_checkpoints(&self, to: Incarnation, their_stable: Slot, out: &mut Out) {
        let stable = self.checkpoints.stable.iter().filter(|it| it.claim.slot > their_stable);
        stable.for_each(|certificate| out.send(to, Message::Stable(certificate.clone())));
        for claim in self.checkpoints.own_claims().filter(|it| it.statement.slot > their_stable) {
            out.send_after_sync(to, Message::Checkpoint(claim.clone()));
        }
    }

    fn repeat_view_change(&self, to: Incarnation, theirs: Standing, out: &mut Out) {
        if self.wish > theirs.view {
            out.send_after_sync(to, Message::Wish(self.wish));
        }
        if (theirs.view, theirs.is_active) < (self.view, true) {
            match &self.new_view {
                Some(new_view) => out.send_after_sync(to, Message::NewView(new_view.clone())),
                None if self.opening.is_none() && to == self.primary() => {
                    self.send_view_change(out)
                }
                None => {}
            }
        }
    }

    pub(super) fn repeat_votes(&self, to: Incarnation, out: &mut Out) {
        for vote in self.accepted_votes() {
            out.send_after_sync(to, self.as_message(vote));
            if self.rounds[&vote.proposal.slot].prepared == Some(vote.proposal) {
                out.send_after_sync(to, Message::Commit(vote.proposal));
            }
        }
    }
}
