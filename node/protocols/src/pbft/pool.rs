//! The requests that have arrived and are yet to be executed, and the fetching of those that have not.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::{Hash, Message, Request};
use crate::{Incarnation, Slot};

/// From one sender, whose oldest makes way.
const HELD_MAX: usize = 64;
const HELD_BYTES_MAX: usize = 24 << 20;
/// By then its gateway has given up.
const HELD_TICKS: u64 = 280;
const EXECUTED_KEPT: usize = 4096;
const WANTED_MAX: usize = 8;
const FETCH_TICKS_MIN: u64 = 4;
const FETCH_TICKS_MAX: u64 = 16;

#[derive(Default)]
pub(super) struct Pool {
    /// In order of arrival.
    held: VecDeque<Held>,
    /// So that a late copy is not taken for a new request. The sessions catch what this forgets.
    executed: BTreeSet<Hash>,
    executed_in_order: VecDeque<Hash>,
    wanted: BTreeMap<Hash, Want>,
    /// A donor is kept until it fails.
    donor_turn: usize,
}

pub(super) struct Held {
    pub digest: Hash,
    pub request: Request,
    pub source: Incarnation,
    /// It is for ordering, and was not just fetched for a slot.
    pub is_awaited: bool,
    pub since: u64,
}

struct Want {
    slot: Slot,
    wanted_at: u64,
    ask_at: u64,
    /// Zero until it has been asked for.
    wait: u64,
}

impl Pool {
    pub fn get(&self, digest: Hash) -> Option<&Held> {
        self.held.iter().find(|held| held.digest == digest)
    }

    pub fn awaited(&self) -> impl Iterator<Item = &Held> {
        self.held.iter().filter(|held| held.is_awaited)
    }

    pub fn is_awaited(&self, digest: Hash) -> bool {
        self.get(digest).is_some_and(|held| held.is_awaited)
    }

    pub fn is_wanted(&self, digest: Hash) -> bool {
        self.wanted.contains_key(&digest)
    }

    pub fn was_executed(&self, digest: Hash) -> bool {
        self.executed.contains(&digest)
    }

    pub fn insert(&mut self, mut held: Held) {
        // Or its donor could push it out again.
        if self.wanted.remove(&held.digest).is_some() && !held.is_awaited {
            held.source = Incarnation::default();
        }
        self.held.retain(|other| other.digest != held.digest);
        let source = held.source;
        self.held.push_back(held);
        loop {
            let theirs = self.held.iter().filter(|held| held.source == source);
            let (count, bytes) =
                theirs.fold((0, 0), |sum, it| (sum.0 + 1, sum.1 + it.request.size()));
            if count <= HELD_MAX && bytes <= HELD_BYTES_MAX {
                return;
            }
            let oldest = self.held.iter().position(|held| held.source == source);
            self.held.remove(oldest.expect("it has too many"));
        }
    }

    pub fn note_executed(&mut self, digest: Hash) {
        self.held.retain(|held| held.digest != digest);
        self.wanted.remove(&digest);
        if self.executed.insert(digest) {
            self.executed_in_order.push_back(digest);
        }
        if self.executed.len() > EXECUTED_KEPT {
            self.executed_in_order.pop_front().map(|oldest| self.executed.remove(&oldest));
        }
    }

    /// To be called for as long as it is missing. It is first asked for after `delay`.
    pub fn want(&mut self, slot: Slot, digest: Hash, delay: u64, now: u64) {
        if self.wanted.len() < WANTED_MAX || self.is_wanted(digest) {
            let new = Want { slot, wanted_at: now, ask_at: now + delay, wait: 0 };
            self.wanted.entry(digest).or_insert(new).wanted_at = now;
        }
    }

    /// The fetches that are due.
    pub fn fetch(
        &mut self,
        donors: impl Iterator<Item = Incarnation>,
        now: u64,
        messages: &mut Vec<(Incarnation, Message)>,
    ) {
        let mut due = self.wanted.iter_mut().filter(|(_, want)| want.ask_at <= now).peekable();
        let Some((_, first)) = due.peek() else { return };
        self.donor_turn += usize::from(first.wait > 0);
        let donors: Vec<_> = donors.collect();
        let Some(donor) = donors.get(self.donor_turn % donors.len().max(1)) else { return };
        for (digest, want) in due {
            want.wait = (2 * want.wait).clamp(FETCH_TICKS_MIN, FETCH_TICKS_MAX);
            want.ask_at = now + want.wait;
            messages.push((*donor, Message::Fetch(want.slot, *digest)));
        }
    }

    pub fn tick(&mut self, now: u64) {
        self.held.retain(|held| now < held.since + HELD_TICKS);
        self.wanted.retain(|_, want| now <= want.wanted_at + 1);
    }
}
