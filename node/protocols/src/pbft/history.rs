//! The executed requests that a replica keeps for those who are behind.

use std::collections::VecDeque;

use super::{Hash, Outcome, Request};
use crate::Slot;

#[derive(Default)]
pub(super) struct History {
    /// In order. Void slots have none.
    entries: VecDeque<Executed>,
    bytes: usize,
}

pub(super) struct Executed {
    pub slot: Slot,
    pub digest: Hash,
    pub request: Option<Request>,
    /// Known once the slot has been applied.
    pub state: Option<Hash>,
}

impl Executed {
    fn size(&self) -> usize {
        size_of::<Self>() + self.request.as_ref().map_or(0, |request| request.body.len())
    }
}

impl History {
    pub fn push(&mut self, executed: Executed) {
        self.bytes += executed.size();
        self.entries.push_back(executed);
    }

    pub fn note_state(&mut self, slot: Slot, state: Hash) {
        if let Ok(at) = self.entries.binary_search_by_key(&slot, |entry| entry.slot) {
            self.entries[at].state = Some(state);
        }
    }

    pub fn get(&self, slot: Slot) -> Option<&Executed> {
        self.after(slot.checked_sub(1)?).next().filter(|entry| entry.slot == slot)
    }

    pub fn after(&self, slot: Slot) -> impl Iterator<Item = &Executed> {
        self.entries.range(self.entries.partition_point(|entry| entry.slot <= slot)..)
    }

    pub fn outcomes_after(&self, slot: Slot) -> impl Iterator<Item = Outcome> {
        self.after(slot)
            .map_while(|it| Some(Outcome { slot: it.slot, request: it.digest, state: it.state? }))
    }

    /// What follows the stable checkpoint stays, since no snapshot can stand in for it.
    pub fn trim(&mut self, stable: Slot, bytes_max: usize) {
        while self.bytes > bytes_max
            && let Some(oldest) = self.entries.pop_front_if(|entry| entry.slot <= stable)
        {
            self.bytes -= oldest.size();
        }
    }
}
