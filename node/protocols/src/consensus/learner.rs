//! The learner: announcing chosen values, and passing them to a candidate that is behind.

use super::{Consensus, Election, Message, Out, Record, Role};
use crate::{Ballot, Copies, Event, Incarnation, Slot, Value};

impl<E: Election> Consensus<E> {
    /// The log must hold the chosen values up to `slot`.
    pub(super) fn choose_through(&mut self, slot: Slot, out: &mut Out<E>) {
        let version = self.membership.version;
        self.announce_through(slot, out);
        // If every member forgot it, they would need a quorum of the old voters to learn it again.
        if self.membership.version != version {
            out.store(Record::Chosen(self.chosen), Copies::One);
        }
    }

    pub(super) fn announce_through(&mut self, slot: Slot, out: &mut Out<E>) {
        while self.chosen < slot {
            self.chosen += 1;
            let mut value = self.log.get(self.chosen).expect("a chosen slot is held").value.clone();
            match &value {
                Value::Membership(next) if value.changes(&self.membership) => {
                    self.membership = next.clone();
                }
                // A later leader recovered it after another change had taken its version.
                Value::Membership(_) => value = Value::Nothing,
                Value::Data(_) | Value::Nothing => {}
            }
            out.emit(Event::Committed(self.chosen, value));
        }
    }

    pub(crate) fn teach(&self, to: Incarnation, first: Slot, out: &mut Out<E>) {
        if first <= self.log.truncated() {
            out.send(to, Message::Truncated { through: self.log.truncated() });
        } else {
            let values = self.log.batch(first, self.chosen);
            out.send(to, Message::Learn { promised: self.promised, first, values });
        }
    }

    pub(super) fn on_learn(
        &mut self,
        promised: Ballot,
        first: Slot,
        mut values: Vec<Value>,
        out: &mut Out<E>,
    ) {
        let known = (self.chosen + 1).checked_sub(first).map(|known| known as usize);
        let Some(known) = known.filter(|known| *known < values.len()) else { return };
        let is_stuck = match &self.role {
            Role::Follower(follower) => !follower.hears_leader,
            Role::Proposer(proposer) => proposer.preparation.is_some(),
        };
        if !is_stuck {
            return;
        }
        values.drain(..known);
        self.promise(promised, out);
        self.abandon_ballot();
        self.matched = self.chosen;
        self.accept(values, Slot::MAX, out);
        self.rematch();
        self.campaign(out);
    }
}
