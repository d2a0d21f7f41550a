//! The acceptor: promising, accepting, and keeping both on disk.

use super::{Consensus, Election, Follower, Heartbeat, Message, Out, Record, Role};
use crate::{Ballot, Copies, Event, Incarnation, LogGap, Slot, Value};

impl<E: Election> Consensus<E> {
    /// Raises the promise. A ballot of this member's own ends with it, so a proposer's ballot is
    /// always the promised one.
    pub(super) fn promise(&mut self, ballot: Ballot, out: &mut Out<E>) {
        if ballot > self.promised {
            self.promised = ballot;
            out.store(Record::Promised(ballot), Copies::Two);
            self.role = Role::Follower(Follower::default());
            self.failed_elections = self.failed_elections.saturating_add(1);
            self.rematch();
        }
    }

    pub(super) fn rematch(&mut self) {
        let unchosen = self.log.entries_from(self.chosen + 1);
        let of_promised = unchosen.take_while(|entry| entry.ballot == self.promised);
        self.matched = self.chosen + of_promised.count() as Slot;
    }

    pub(super) fn on_prepare(
        &mut self,
        from: Incarnation,
        ballot: Ballot,
        first: Slot,
        out: &mut Out<E>,
    ) {
        if ballot < self.promised {
            out.send(from, Message::Reject { promised: self.promised });
        } else if first <= self.chosen {
            // Chosen values may have been truncated, so it has to learn them before it leads.
            self.teach(from, first, out);
        } else {
            self.promise(ballot, out);
            let accepted = self.log.entries_from(first).cloned().collect();
            out.send_after_sync(from, Message::Promise { ballot, first, accepted });
        }
    }

    /// What any message from an elected leader tells. False if that leader has been superseded.
    pub(super) fn follow(&mut self, ballot: Ballot, chosen: Slot, out: &mut Out<E>) -> bool {
        if ballot < self.promised {
            out.send(ballot.proposer, Message::Reject { promised: self.promised });
            return false;
        }
        self.promise(ballot, out);
        if self.leader().is_none() {
            out.emit(Event::NewLeader);
        }
        self.role = Role::Follower(Follower::of_leader());
        self.failed_elections = 0;
        self.choose_through(chosen.min(self.matched), out);
        self.caught_up |= self.chosen >= chosen;
        true
    }

    pub(super) fn on_accept(
        &mut self,
        ballot: Ballot,
        first: Slot,
        mut values: Vec<Value>,
        chosen: Slot,
        out: &mut Out<E>,
    ) {
        if !self.follow(ballot, chosen, out) {
            return;
        }
        let Some(repeated) = (self.matched + 1).checked_sub(first) else {
            return out.send(ballot.proposer, Message::Gap { ballot, through: self.matched });
        };
        values.drain(..values.len().min(repeated as usize));
        self.accept(values, chosen, out);
        out.send_after_sync(ballot.proposer, Message::Accepted { ballot, through: self.matched });
    }

    /// Accepts values for the slots after `matched`, in the promised ballot. Those up to `chosen`
    /// are known to be chosen.
    pub(super) fn accept(&mut self, values: Vec<Value>, chosen: Slot, out: &mut Out<E>) {
        if values.is_empty() {
            return;
        }
        let (ballot, first) = (self.promised, self.matched + 1);
        for value in &values {
            self.matched += 1;
            self.log.put(self.matched, ballot, value.clone());
        }
        let chosen = chosen.clamp(self.chosen, self.matched);
        out.store(Record::Accepted { ballot, first, values, chosen }, Copies::One);
        self.choose_through(chosen, out);
    }

    pub(super) fn on_heartbeat(&mut self, heartbeat: Heartbeat, out: &mut Out<E>) {
        let Heartbeat { ballot, round, .. } = heartbeat;
        if !self.follow(ballot, heartbeat.chosen, out) {
            return;
        }
        let (leader, through) = (ballot.proposer, self.matched);
        // It promises nothing, so it does not wait for the disk.
        out.send(leader, Message::Confirm { ballot, round });
        if through < heartbeat.sent {
            out.send(leader, Message::Gap { ballot, through });
        }
        if through > heartbeat.acknowledged {
            out.send_after_sync(leader, Message::Accepted { ballot, through });
        }
        self.log.trim(self.chosen, heartbeat.everywhere, self.retention);
    }

    pub(super) fn replay_record(&mut self, record: Record, out: &mut Out<E>) -> Result<(), LogGap> {
        let chosen = match record {
            Record::Promised(ballot) => {
                self.promised = self.promised.max(ballot);
                self.chosen
            }
            Record::Accepted { first, .. } if first > self.log.last() + 1 => {
                return Err(LogGap(self.log.last() + 1));
            }
            Record::Accepted { ballot, first, values, chosen } => {
                for (slot, value) in (first..).zip(values).filter(|(slot, _)| *slot > self.chosen) {
                    self.log.put(slot, ballot, value);
                }
                chosen
            }
            Record::Chosen(chosen) => chosen,
        };
        if chosen > self.log.last() {
            return Err(LogGap(self.log.last() + 1));
        }
        self.announce_through(chosen, out);
        self.log.trim(self.chosen, 0, self.retention);
        self.rematch();
        Ok(())
    }

    pub(super) fn restate_records(&self, out: &mut Out<E>) {
        out.store(Record::Promised(self.promised), Copies::Two);
        for (first, entry) in (self.chosen + 1..).zip(self.log.entries_from(self.chosen + 1)) {
            let (ballot, values) = (entry.ballot, vec![entry.value.clone()]);
            out.store(Record::Accepted { ballot, first, values, chosen: self.chosen }, Copies::One);
        }
    }
}
