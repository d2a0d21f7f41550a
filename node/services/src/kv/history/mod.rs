//! Every version that the store holds, by key and by revision.

mod attachments;
mod compaction;
mod differences;
mod integrity;
mod log;

use serde::{Deserialize, Serialize};

use self::attachments::Attachments;
pub(super) use self::log::{Change, Log};
use super::Error;
use super::index::{Direction, Index};
use super::record::{Metadata, Record};
use super::span::Span;
use crate::lthash::LtHash;
use crate::{Damage, Digest};

// Memory beside the records themselves. The quota counts it, so it is part of the rules.
const BYTES_PER_KEY: u64 = 56;
const BYTES_PER_CHANGE: u64 = 42;

/// Each record is either the latest of its key or the `previous` of one change in the log.
#[derive(Clone)]
pub(super) struct History {
    index: Index,
    log: Log,
    attachments: Attachments,
    totals: Totals,
    revision: i64,
    /// The oldest revision that can be read. As in etcd, -1 until the first compaction.
    compacted: i64,
}

/// What a history holds besides its records.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Marks {
    pub revision: i64,
    pub compacted: i64,
    pub log_start: u64,
    pub log_end: u64,
}

/// Functions of the records alone, kept up to date as they come and go.
#[derive(Clone, Default, PartialEq)]
struct Totals {
    hash: LtHash,
    record_bytes: u64,
    slots: u64,
    /// What would be left with no history at all.
    live_bytes: u64,
}

impl Totals {
    fn insert(&mut self, record: &Record) {
        self.hash.insert(record.as_bytes());
        self.record_bytes += record.footprint();
    }

    fn remove(&mut self, record: &Record) {
        self.hash.remove(record.as_bytes());
        self.record_bytes -= record.footprint();
    }

    fn replace_latest(&mut self, old: Option<&Record>, new: &Record) {
        self.slots += u64::from(old.is_none());
        self.live_bytes += live_bytes(new);
        self.live_bytes -= old.map_or(0, live_bytes);
    }
}

fn live_bytes(record: &Record) -> u64 {
    if record.is_tombstone() { 0 } else { record.footprint() + BYTES_PER_KEY }
}

/// What a key with this value adds to [`History::live_bytes`].
pub(super) fn live_bytes_of(key: &[u8], value: &[u8]) -> u64 {
    Record::footprint_of(key.len() + value.len()) + BYTES_PER_KEY
}

impl Default for History {
    fn default() -> Self {
        Self::empty_at(Marks { revision: 1, compacted: -1, log_start: 0, log_end: 0 })
    }
}

impl History {
    /// To be filled by [`Self::insert`], with the [`Self::records`] of another history.
    pub fn empty_at(marks: Marks) -> Self {
        Self {
            index: Index::default(),
            log: Log::starting_at(marks.log_start),
            attachments: Attachments::default(),
            totals: Totals::default(),
            revision: marks.revision,
            compacted: marks.compacted,
        }
    }

    pub fn marks(&self) -> Marks {
        let (log_start, log_end) = (self.log.start(), self.log.end());
        Marks { revision: self.revision, compacted: self.compacted, log_start, log_end }
    }

    pub fn revision(&self) -> i64 {
        self.revision
    }

    pub fn log(&self) -> &Log {
        &self.log
    }

    /// The keys that a lease holds, each checked.
    pub fn attached_to(&self, lease: i64) -> impl Iterator<Item = Result<&Record, Damage>> {
        self.attachments.of(lease).map(Record::verified)
    }

    pub fn live_keys(&self) -> u64 {
        self.index.live_keys()
    }

    pub fn live_bytes(&self) -> u64 {
        self.totals.live_bytes
    }

    pub fn bytes(&self) -> u64 {
        self.totals.record_bytes
            + self.totals.slots * BYTES_PER_KEY
            + self.log.len() * BYTES_PER_CHANGE
    }

    /// A digest of the records together with `rest`.
    pub fn digest(&self, rest: &[u8]) -> Digest {
        self.totals.hash.digest(rest)
    }

    pub fn check_readable(&self, revision: i64) -> Result<(), Error> {
        if revision > self.revision {
            return Err(Error::FutureRevision);
        }
        if revision < self.compacted {
            return Err(Error::Compacted);
        }
        Ok(())
    }

    /// The key's current version, checked.
    pub fn get(&self, key: &[u8]) -> Result<Option<&Record>, Damage> {
        self.index.get(key).map_or(Ok(None), |slot| self.version_at(&slot.latest, self.revision))
    }

    /// The keys of `span` as they were at a readable revision, each checked.
    pub fn scan<'a>(
        &'a self,
        span: Span<'a>,
        revision: i64,
        direction: Direction,
    ) -> impl Iterator<Item = Result<&'a Record, Damage>> {
        let slots = self.index.candidates(span, revision, direction);
        slots.filter_map(move |slot| self.version_at(&slot.latest, revision).transpose())
    }

    /// How many keys [`Self::scan`] would give, without visiting them all.
    pub fn count(&self, span: Span, revision: i64) -> Result<u64, Damage> {
        self.index
            .count(span, revision, &|slot| Ok(self.version_at(&slot.latest, revision)?.is_some()))
    }

    fn version_at<'a>(&'a self, latest: &'a Record, at: i64) -> Result<Option<&'a Record>, Damage> {
        Ok(self.log.rewind(latest, at)?.filter(|record| !record.is_tombstone()))
    }

    /// The metadata of a tombstone, if that were the next change.
    pub fn next_change(&self, revision: i64) -> Metadata {
        Metadata { position: self.log.end(), mod_revision: revision, ..Metadata::default() }
    }

    /// Makes a record the latest of its key. It is either the next change, or older than the log.
    pub fn insert(&mut self, record: Record) {
        let previous = self.index.set(&record);
        self.totals.insert(&record);
        self.totals.replace_latest(previous.as_ref(), &record);
        self.attachments.replace_latest(previous.as_ref(), &record);
        self.revision = self.revision.max(record.mod_revision());
        if record.position() >= self.log.start() {
            self.log.push(Change { record, previous });
        }
    }

    /// Whether a record could come next in [`Self::records`].
    pub fn can_restore(&self, record: &Record) -> bool {
        if record.position() < self.log.start() {
            self.index.get(record.key()).is_none()
        } else {
            record.position() == self.log.end()
        }
    }

    /// Every record once, unchecked, and those of one key in order.
    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.walk().flatten()
    }

    /// [`Self::records`], with a `None` for each step that finds none, so that it can be paced.
    fn walk(&self) -> impl Iterator<Item = Option<&Record>> {
        let start = self.log.start();
        let before_log = move |record: &&Record| record.position() < start;
        // Previous records are scattered in memory; in a loop of their own, the misses overlap.
        let logged = self.log.chunks().flat_map(move |changes| {
            let previous = changes.iter().filter_map(|change| change.previous.as_ref());
            previous.filter(before_log).chain(changes.iter().map(|change| &change.record))
        });
        let latest = self.index.slots().map(move |slot| Some(&slot.latest).filter(before_log));
        latest.chain(logged.map(Some))
    }
}
