//! The digests of the state at recent slots.

use std::collections::VecDeque;

use quorate_protocols::Slot;
use quorate_services::Digest;

const SLOTS_KEPT: usize = 16_384;

pub(crate) struct Digests {
    /// For consecutive slots, newest first.
    recent: VecDeque<Digest>,
    newest: Slot,
}

impl Digests {
    pub fn starting_at(slot: Slot, digest: Digest) -> Self {
        Self { recent: VecDeque::from([digest]), newest: slot }
    }

    pub fn push(&mut self, digest: Digest) {
        self.recent.truncate(SLOTS_KEPT - 1);
        self.recent.push_front(digest);
        self.newest += 1;
    }

    pub fn replace_newest(&mut self, digest: Digest) {
        self.recent[0] = digest;
    }

    pub fn at(&self, slot: Slot) -> Option<Digest> {
        self.recent.get(self.newest.checked_sub(slot)? as usize).copied()
    }

    /// Dense near the present and on round numbers further back, so that two members' samples
    /// share a slot whatever the write rate, though they are taken at slightly different times.
    pub fn sample(&self) -> Vec<(Slot, Digest)> {
        const PER_STEP: usize = 16;
        let mut slots: Vec<Slot> = [1, 8, 64, 1024]
            .into_iter()
            .flat_map(|step| (0..=self.newest / step).rev().map(move |n| n * step).take(PER_STEP))
            .collect();
        slots.sort_unstable_by(|a, b| b.cmp(a));
        slots.dedup();
        slots.into_iter().filter_map(|slot| Some((slot, self.at(slot)?))).collect()
    }
}
