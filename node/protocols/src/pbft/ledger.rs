//! Turns decided requests into slots, the same way on replicas and gateways.

use super::{CHECKPOINT_SLOTS, Content, Request, WINDOW_SLOTS};
use crate::{Checkpoint, Event, Membership, Slot, Value};

pub(super) struct Ledger {
    pub executed: Slot,
    pub membership: Membership,
}

impl Ledger {
    pub fn at(checkpoint: &Checkpoint) -> Self {
        Self { executed: checkpoint.slot, membership: checkpoint.membership.clone() }
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint::new(self.executed, self.membership.clone())
    }

    /// `None` is the null request.
    pub fn execute(&mut self, request: Option<&Request>, events: &mut Vec<Event>) {
        match request.and_then(|request| Content::decode(&request.body)) {
            Some(Content::Data(data)) => self.commit(Value::Data(data), events),
            Some(Content::Rekey(next))
                if next.version == self.membership.version + 1
                    && next.is_sealed_like(&self.membership) =>
            {
                self.open_epoch(next, events)
            }
            _ => self.commit(Value::Nothing, events),
        }
    }

    /// Nobody who has yet to execute this slot can have voted beyond its window. So the new epoch
    /// begins at the next checkpoint, and the slots between are void whatever was voted in them.
    fn open_epoch(&mut self, next: Membership, events: &mut Vec<Event>) {
        self.membership = next.clone();
        self.commit(Value::Membership(next), events);
        let first_checkpoint = (self.executed + WINDOW_SLOTS).next_multiple_of(CHECKPOINT_SLOTS);
        while self.executed < first_checkpoint {
            self.commit(Value::Nothing, events);
        }
    }

    fn commit(&mut self, value: Value, events: &mut Vec<Event>) {
        self.executed += 1;
        events.push(Event::Committed(self.executed, value));
    }
}
