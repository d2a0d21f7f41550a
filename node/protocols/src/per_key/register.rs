//! What is known of one key, and the values that a member has learned.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::Ballot;

/// Memory beside a register's key and value, for the quota.
const BYTES_PER_REGISTER: u64 = 256;

pub type Key = Bytes;
/// Its order follows from its history alone, so a simulated run can be replayed.
pub(super) type ByKey<T> = HashMap<Key, T, BuildHasherDefault<DefaultHasher>>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Content {
    pub version: u64,
    pub value: Bytes,
}

/// A key's whole state, so that any later one replaces it and nothing is ever wiped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proposal {
    pub ballot: Ballot,
    /// For each member, the ballot in which its last edits ran. That is how a retry knows.
    pub marks: Vec<Ballot>,
    /// `None` in a tombstone.
    pub content: Option<Content>,
    /// Made by the proposer, so it is the same on every member.
    pub checksum: u32,
}

impl Proposal {
    pub fn new(key: &[u8], ballot: Ballot, marks: Vec<Ballot>, content: Option<Content>) -> Self {
        let unsummed = Self { ballot, marks, content, checksum: 0 };
        Self { checksum: unsummed.sum(key), ..unsummed }
    }

    pub fn is_intact(&self, key: &[u8]) -> bool {
        self.checksum == self.sum(key)
    }

    pub fn value_bytes(&self) -> usize {
        self.content.as_ref().map_or(0, |content| content.value.len())
    }

    fn sum(&self, key: &[u8]) -> u32 {
        let mut sum = crc32fast::Hasher::new();
        sum.update(key);
        for ballot in [&self.ballot].into_iter().chain(&self.marks) {
            sum.update([ballot.round, ballot.proposer.0].map(u64::to_le_bytes).as_flattened());
        }
        if let Some(Content { version, value }) = &self.content {
            sum.update(&version.to_le_bytes());
            sum.update(value);
        }
        sum.finalize()
    }
}

/// The latest proposal that a member has for a key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Held {
    pub proposal: Arc<Proposal>,
    pub is_chosen: bool,
}

/// Tells two [`Held`] apart without their values.
pub type Likeness = (Ballot, u32, bool);

/// Members hold different values under one ballot, and no side has more of them.
pub(super) struct Dispute;

impl Held {
    pub(super) fn likeness(&self) -> Likeness {
        (self.proposal.ballot, self.proposal.checksum, self.is_chosen)
    }

    /// That of the highest ballot. A copy that has gone wrong is outvoted, so it does not spread.
    pub(super) fn prevailing<'a>(
        all: impl Iterator<Item = &'a Self> + Clone,
    ) -> Result<Option<Self>, Dispute> {
        let highest = all.clone().map(|held| held.proposal.ballot).max();
        let top = || all.clone().filter(|held| Some(held.proposal.ballot) == highest);
        let is_like = |a: &Self, b: &Self| a.proposal.checksum == b.proposal.checksum;
        let copies = |held: &Self| top().filter(|other| is_like(held, other)).count();
        let Some(best) = top().max_by_key(|held| copies(held)) else { return Ok(None) };
        if top().any(|other| !is_like(best, other) && copies(other) == copies(best)) {
            return Err(Dispute);
        }
        Ok(Some(Self { proposal: best.proposal.clone(), is_chosen: top().any(|it| it.is_chosen) }))
    }
}

/// The keys from `from` on, and before `until`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    pub from: Key,
    pub until: Option<Key>,
}

impl Span {
    pub const ALL: Self = Self { from: Bytes::from_static(&[0]), until: None };

    pub fn only(key: Key) -> Self {
        Self { until: Some(successor(&key)), from: key }
    }

    pub(super) fn reaches(&self, key: &Key) -> bool {
        self.until.as_ref().is_none_or(|until| key < until)
    }
}

pub(super) fn successor(key: &[u8]) -> Key {
    [key, &[0]].concat().into()
}

/// For each key, the latest proposal that this member knows to be chosen. A clone is a cheap,
/// frozen view.
#[derive(Clone, Default)]
pub struct Learned {
    registers: imbl::OrdMap<Key, Arc<Proposal>>,
    totals: Totals,
    /// No ballot in it has ever had a higher round.
    pub revision: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Totals {
    pub bytes: u64,
    /// Without the tombstones.
    pub keys: u64,
    /// Of the checksums.
    pub sum: u64,
}

impl Totals {
    pub fn add(&mut self, key: &[u8], proposal: &Proposal) {
        self.combine(key, proposal, u64::wrapping_add);
    }

    fn combine(&mut self, key: &[u8], proposal: &Proposal, with: fn(u64, u64) -> u64) {
        let bytes = BYTES_PER_REGISTER + (key.len() + proposal.value_bytes()) as u64;
        self.bytes = with(self.bytes, bytes);
        self.keys = with(self.keys, proposal.content.is_some().into());
        self.sum = with(self.sum, proposal.checksum.into());
    }
}

impl Learned {
    pub fn get(&self, key: &Key) -> Option<&Arc<Proposal>> {
        self.registers.get(key)
    }

    pub fn within(&self, span: &Span) -> impl Iterator<Item = (&Key, &Arc<Proposal>)> {
        self.registers.range(span.from.clone()..).take_while(|(key, _)| span.reaches(key))
    }

    pub fn totals(&self) -> Totals {
        self.totals
    }

    pub fn tombstones(&self) -> u64 {
        self.registers.len() as u64 - self.totals.keys
    }

    pub fn insert(&mut self, key: Key, proposal: Arc<Proposal>) {
        self.revision = self.revision.max(proposal.ballot.round);
        self.totals.add(&key, &proposal);
        if let Some(old) = self.registers.insert(key.clone(), proposal) {
            self.totals.combine(&key, &old, u64::wrapping_sub);
        }
    }

    pub fn remove(&mut self, key: &Key) {
        if let Some(old) = self.registers.remove(key) {
            self.totals.combine(key, &old, u64::wrapping_sub);
        }
    }
}
