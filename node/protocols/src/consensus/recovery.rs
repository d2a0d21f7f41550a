//! Phase 1: winning a ballot, and recovering whatever earlier ballots may have chosen.

use std::collections::BTreeSet;

use super::{Consensus, Election, Entry, Message, Out, Proposer, Role};
use crate::{Ballot, Event, Incarnation, Slot, Value};

#[derive(Default)]
pub(super) struct Preparation {
    promisers: BTreeSet<Incarnation>,
    /// For each slot after the chosen ones, the value accepted in the highest ballot.
    highest: Vec<Entry>,
}

impl<E: Election> Consensus<E> {
    pub(crate) fn stand_above(&mut self, highest: Ballot, out: &mut Out<E>) {
        if self.may_lead() {
            self.promise(highest.next_for(self.me), out);
            self.role = Role::Proposer(Box::<Proposer>::default());
            self.prepare(out);
        }
    }

    /// Starts phase 1 among the current voters.
    pub(super) fn prepare(&mut self, out: &mut Out<E>) {
        let Role::Proposer(proposer) = &mut self.role else { return };
        proposer.preparation = Some(Preparation::default());
        proposer.track(&self.membership, self.chosen);
        self.on_prepare(self.me, self.promised, self.chosen + 1, out);
        self.ask_for_promises(out);
    }

    pub(super) fn ask_for_promises(&self, out: &mut Out<E>) {
        let Role::Proposer(proposer) = &self.role else { return };
        let Some(preparation) = &proposer.preparation else { return };
        for voter in self.membership.voters() {
            if voter != self.me && !preparation.promisers.contains(&voter) {
                out.send(voter, Message::Prepare { ballot: self.promised, first: self.chosen + 1 });
            }
        }
    }

    pub(super) fn on_promise(
        &mut self,
        from: Incarnation,
        ballot: Ballot,
        first: Slot,
        accepted: Vec<Entry>,
        out: &mut Out<E>,
    ) {
        let Role::Proposer(proposer) = &mut self.role else { return };
        let is_current = ballot == self.promised && first == self.chosen + 1;
        let Some(preparation) = proposer.preparation.as_mut().filter(|_| is_current) else {
            return;
        };
        preparation.promisers.insert(from);
        for (index, entry) in accepted.into_iter().enumerate() {
            match preparation.highest.get_mut(index) {
                Some(highest) if highest.ballot >= entry.ballot => {}
                Some(highest) => *highest = entry,
                None => preparation.highest.push(entry),
            }
        }
        // Its own promise must be on disk, or after a crash it could use this ballot again.
        let has_promised = |voter| preparation.promisers.contains(&voter);
        if has_promised(self.me) && self.membership.is_quorum(has_promised) {
            let recovered = std::mem::take(&mut preparation.highest);
            self.take_office(recovered, out);
        }
    }

    fn take_office(&mut self, recovered: Vec<Entry>, out: &mut Out<E>) {
        let Role::Proposer(proposer) = &mut self.role else { return };
        let mut values: Vec<Value> = recovered.into_iter().map(|entry| entry.value).collect();
        // What follows a membership belongs to other voters, and takes a phase 1 among them.
        if let Some(change) = values.iter().position(|value| value.changes(&self.membership)) {
            values.truncate(change + 1);
        }
        proposer.preparation = None;
        proposer.progress.entry(self.me).or_default().note_acknowledged(self.chosen);
        proposer.recovered = self.chosen + values.len() as Slot;
        if !std::mem::replace(&mut proposer.elected, true) {
            out.emit(Event::NewLeader);
        }
        self.failed_elections = 0;
        self.matched = self.chosen;
        self.caught_up |= values.is_empty();
        self.propose_values(values, out);
        self.replicate(out);
        self.send_heartbeats(out);
    }
}
