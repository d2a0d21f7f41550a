//! The accepted values that a member holds in memory. It has no holes.

use std::collections::VecDeque;

use super::Entry;
use crate::{Ballot, Retention, Slot, Value};

/// The most that one message or record carries, beyond its first value.
const BATCH_BYTES_MAX: usize = 1 << 20;

pub(crate) struct Log {
    /// Slots up to here are chosen and gone.
    truncated: Slot,
    entries: VecDeque<Entry>,
    bytes: usize,
}

impl Log {
    pub fn after(truncated: Slot) -> Self {
        Self { truncated, entries: VecDeque::new(), bytes: 0 }
    }

    pub fn truncated(&self) -> Slot {
        self.truncated
    }

    pub fn last(&self) -> Slot {
        self.truncated + self.entries.len() as Slot
    }

    pub fn get(&self, slot: Slot) -> Option<&Entry> {
        self.entries.get(slot.checked_sub(self.truncated + 1)? as usize)
    }

    pub fn entries_from(&self, first: Slot) -> impl Iterator<Item = &Entry> {
        (first..=self.last()).map(|slot| self.get(slot).expect("the slot is not truncated"))
    }

    /// One batch of the values from `first` to at most `last`.
    pub fn batch(&self, first: Slot, last: Slot) -> Vec<Value> {
        let mut bytes = 0;
        let fitting = (first..=last).zip(self.entries_from(first)).take_while(|(slot, entry)| {
            bytes += entry.value.size();
            *slot == first || bytes <= BATCH_BYTES_MAX
        });
        fitting.map(|(_, entry)| entry.value.clone()).collect()
    }

    /// Later slots stay as they are. Unlike Raft's, they may hold values that are already chosen.
    pub fn put(&mut self, slot: Slot, ballot: Ballot, value: Value) {
        assert!(slot > self.truncated && slot <= self.last() + 1, "slot {slot} is out of place");
        self.bytes += value.size();
        let entry = Entry { ballot, value };
        match self.entries.get_mut((slot - self.truncated - 1) as usize) {
            Some(old) => self.bytes -= std::mem::replace(old, entry).value.size(),
            None => self.entries.push_back(entry),
        }
    }

    pub fn truncate_through(&mut self, slot: Slot) {
        while self.truncated < slot.min(self.last()) {
            self.drop_oldest();
        }
        self.truncated = self.truncated.max(slot);
    }

    pub fn trim(&mut self, chosen: Slot, everywhere: Slot, retention: Retention) {
        while self.truncated < chosen {
            let is_needed = self.truncated >= everywhere;
            if self.bytes <= if is_needed { retention.bytes_max } else { retention.bytes_min } {
                break;
            }
            self.drop_oldest();
        }
    }

    fn drop_oldest(&mut self) {
        self.bytes -= self.entries.pop_front().expect("the log is not empty").value.size();
        self.truncated += 1;
    }
}
