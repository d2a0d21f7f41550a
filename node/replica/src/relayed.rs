//! The replies to batches that front ends sent, kept for as long as they may be asked for again.

use std::collections::BTreeMap;

use quorate_protocols::{Incarnation, Slot, Stamp};

/// More than can run at once. The one that has been idle for longest goes.
const FRONT_ENDS_MAX: usize = 32;
/// A replica that is further behind than this many batches skips their replies.
const UNSENT_KEPT: usize = 16;
/// It skips larger ones, such as listings, as soon as nobody waits for them.
const UNSENT_BYTES_MAX: usize = 256 << 10;

pub(crate) struct Relayed<R> {
    by_front_end: BTreeMap<Incarnation, (Slot, BTreeMap<u64, Vec<R>>)>,
    new: Vec<(Incarnation, u64)>,
}

impl<R> Default for Relayed<R> {
    fn default() -> Self {
        Self { by_front_end: BTreeMap::new(), new: Vec::new() }
    }
}

impl<R> Relayed<R> {
    pub fn keep(&mut self, slot: Slot, stamp: Stamp, replies: Vec<R>, size_of: fn(&R) -> usize) {
        let (last_slot, batches) = self.by_front_end.entry(stamp.origin).or_default();
        *last_slot = slot;
        batches.insert(stamp.serial, replies);
        self.new.push((stamp.origin, stamp.serial));
        // What its front end no longer waits for is still sent once, for the count of strikes.
        let unsent = |serial: &u64| {
            self.new.iter().rev().take(UNSENT_KEPT).any(|it| *it == (stamp.origin, *serial))
        };
        let is_small =
            |replies: &[R]| replies.iter().map(size_of).sum::<usize>() <= UNSENT_BYTES_MAX;
        batches.retain(|serial, replies| {
            *serial >= stamp.floor || (unsent(serial) && is_small(replies))
        });
        if self.by_front_end.len() > FRONT_ENDS_MAX {
            let idlest =
                self.by_front_end.iter().min_by_key(|(_, (slot, _))| *slot).map(|(id, _)| *id);
            self.by_front_end.retain(|id, _| Some(*id) != idlest);
        }
    }

    /// The front ends and serials of the batches that have run since the last call.
    pub fn take_new(&mut self) -> Vec<(Incarnation, u64)> {
        std::mem::take(&mut self.new)
    }

    pub fn get(&self, front_end: Incarnation, serial: u64) -> Option<&[R]> {
        self.by_front_end.get(&front_end)?.1.get(&serial).map(Vec::as_slice)
    }
}
