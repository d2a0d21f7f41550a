//! What a replica keeps in its log. A record may be replayed twice, or over a later snapshot, so
//! none ever moves anything back.

use serde::{Deserialize, Serialize};

use super::{Certificate, Hash, NULL, NewView, Out, Pbft, Proposal, Request, View, Vote};
use crate::{Copies, LogGap, Signed, Slot};

/// A stored format, encoded by position.
#[derive(Debug, Serialize, Deserialize)]
pub enum Record {
    /// With its request, unless that is null.
    Accepted(Vote, Option<Request>),
    Prepared(Proposal),
    /// With its request, unless that is null or was accepted in this slot.
    Decided(Slot, Hash, Option<Request>),
    Stable(Certificate),
    Wished(View),
    /// It votes in no earlier view.
    Left(View),
    Entered(Signed<NewView>),
}

impl Pbft {
    pub(super) fn take_back(&mut self, record: Record, out: &mut Out) -> Result<(), LogGap> {
        let next = self.ledger.executed + 1;
        match record {
            Record::Accepted(vote, request) if vote.proposal.slot >= next => {
                self.rounds.entry(vote.proposal.slot).or_default().accept(vote, request)
            }
            Record::Prepared(proposal) if proposal.slot >= next => {
                self.rounds.entry(proposal.slot).or_default().prepare(proposal)
            }
            Record::Decided(slot, digest, request) if slot >= next => {
                let request = request.or_else(|| self.find_request(slot, digest).cloned());
                if slot > next || (request.is_none() && digest != NULL) {
                    return Err(LogGap(next));
                }
                self.execute(digest, request, out);
            }
            Record::Stable(certificate) if self.checkpoints.is_pending(certificate.claim.slot) => {
                self.move_watermarks(certificate, out)
            }
            Record::Wished(view) => self.wish = self.wish.max(view),
            Record::Left(view) if view > self.view => self.move_to(view),
            Record::Entered(signed) if signed.statement.view >= self.view => {
                let opening = self.opening_of(&signed.statement).ok_or(LogGap(next))?;
                self.begin_view(signed, opening);
            }
            _ => {}
        }
        Ok(())
    }

    /// Ahead of any other record, which may rest on them.
    pub(super) fn store_decisions(&mut self, out: &mut Out) {
        out.records.splice(..0, self.decisions.drain(..).map(|record| (record, Copies::One)));
    }

    /// All that follows the stable checkpoint, which is where snapshots are taken.
    pub(super) fn store_again(&self, out: &mut Out) {
        out.store(Record::Wished(self.wish), Copies::One);
        match &self.new_view {
            Some(signed) => out.store(Record::Entered(signed.clone()), Copies::Two),
            None if self.opening.is_none() => out.store(Record::Left(self.view), Copies::Two),
            None => {}
        }
        for round in self.rounds.values() {
            for (vote, request) in &round.accepted {
                out.store(Record::Accepted(*vote, request.clone()), Copies::One);
            }
            round.prepared.into_iter().for_each(|it| out.store(Record::Prepared(it), Copies::One));
        }
        // Last, or the rounds of void slots would be skipped as executed.
        for executed in self.history.after(self.checkpoints.stable_slot()) {
            let record = Record::Decided(executed.slot, executed.digest, executed.request.clone());
            out.store(record, Copies::One);
        }
    }
}
