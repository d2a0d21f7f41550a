//! Changes in the order in which they were made.

use std::cmp::Ordering::Greater;

use crate::Damage;
use crate::kv::record::Record;

/// About one record in this many is a landmark.
const LANDMARK_SPACING: u32 = 32;
/// Most reads of the past go back no further than this, and need no landmark.
const STEPS_BEFORE_LANDMARK: usize = 2;
const DROPPED_BYTES_MAX: u64 = 8 << 20;

/// A put or a delete: all that a watch event says.
#[derive(Clone)]
pub(in crate::kv) struct Change {
    pub record: Record,
    /// The key's record before it, which lives until this change leaves the log.
    pub previous: Option<Record>,
}

/// A record's position is its place here, so the log also chains each key's records together.
#[derive(Clone, Default)]
pub(in crate::kv) struct Log {
    start: u64,
    changes: imbl::Vector<Change>,
    /// Short cuts into long chains, as (hash of the key, revision, position).
    landmarks: imbl::OrdSet<(u32, i64, u64)>,
    /// The last changes to have left, so that compaction does not end a watch that is keeping up.
    /// They are no part of the replicated state.
    dropped: imbl::Vector<Change>,
    dropped_bytes: u64,
}

impl Change {
    fn footprint(&self) -> u64 {
        self.record.footprint() + self.previous.as_ref().map_or(0, Record::footprint)
    }

    fn landmark(&self) -> Option<(u32, i64, u64)> {
        let record = &self.record;
        (self.previous.is_some() && record.checksum().is_multiple_of(LANDMARK_SPACING))
            .then(|| (crc32fast::hash(record.key()), record.mod_revision(), record.position()))
    }
}

impl Log {
    pub fn starting_at(start: u64) -> Self {
        Self { start, ..Self::default() }
    }

    pub fn start(&self) -> u64 {
        self.start
    }

    /// The position of the next change.
    pub fn end(&self) -> u64 {
        self.start + self.len()
    }

    pub fn len(&self) -> u64 {
        self.changes.len() as u64
    }

    pub fn oldest(&self) -> Option<&Change> {
        self.changes.front()
    }

    /// Every change in order, a few dozen at a time.
    pub fn chunks(&self) -> impl Iterator<Item = &[Change]> {
        self.changes.leaves()
    }

    pub fn push(&mut self, change: Change) {
        if let Some(landmark) = change.landmark() {
            self.landmarks.insert(landmark);
        }
        self.changes.push_back(change);
    }

    pub fn pop_oldest(&mut self) -> Option<Change> {
        let change = self.changes.pop_front()?;
        self.start += 1;
        if let Some(landmark) = change.landmark() {
            self.landmarks.remove(&landmark);
        }
        self.dropped_bytes += change.footprint();
        self.dropped.push_back(change.clone());
        while self.dropped_bytes > DROPPED_BYTES_MAX {
            self.dropped_bytes -= self.dropped.pop_front().map_or(0, |oldest| oldest.footprint());
        }
        Some(change)
    }

    /// The position of the first change at or after `revision`.
    pub fn position_of(&self, revision: i64) -> u64 {
        let order = |change: &Change| change.record.mod_revision().cmp(&revision).then(Greater);
        let (Ok(offset) | Err(offset)) = self.changes.binary_search_by(order);
        self.start + offset as u64
    }

    /// Unchecked. `None` if some are gone.
    pub fn changes_from(&self, position: u64) -> Option<impl Iterator<Item = &Change>> {
        let first = self.start - self.dropped.len() as u64;
        let change_at = move |at: u64| match at.checked_sub(self.start) {
            Some(offset) => &self.changes[offset as usize],
            None => &self.dropped[(at - first) as usize],
        };
        (position >= first).then(|| (position..self.end()).map(change_at))
    }

    /// Of the changes that [`Self::changes_from`] gives. It copies few of them.
    pub fn slice(&self, position: u64, count: usize) -> imbl::Vector<Change> {
        let first = self.start - self.dropped.len() as u64;
        let mut slice = (&self.dropped + &self.changes).split_off((position - first) as usize);
        slice.truncate(count);
        slice
    }

    /// Fault injection: swaps the record at the same position, if the log still holds it.
    pub fn replace(&mut self, record: &Record) {
        let offset = record.position().checked_sub(self.start);
        if let Some(change) = offset.and_then(|offset| self.changes.get_mut(offset as usize)) {
            if let Some(landmark) = change.landmark() {
                self.landmarks.remove(&landmark);
            }
            change.record = record.clone();
        }
    }

    /// The record that was a key's latest at `revision`, which must not be compacted.
    pub fn rewind<'a>(
        &'a self,
        latest: &'a Record,
        revision: i64,
    ) -> Result<Option<&'a Record>, Damage> {
        let mut record = latest;
        let mut steps = 0;
        while record.verified()?.mod_revision() > revision {
            if steps == STEPS_BEFORE_LANDMARK {
                record = self.landmark_after(record.key(), revision)?.unwrap_or(record);
            }
            match &self.get(record.position())?.previous {
                Some(previous) => record = previous,
                None => return Ok(None),
            }
            steps += 1;
        }
        Ok(Some(record))
    }

    fn landmark_after(&self, key: &[u8], revision: i64) -> Result<Option<&Record>, Damage> {
        let hash = crc32fast::hash(key);
        for &(_, _, position) in
            self.landmarks.range((hash, revision + 1, 0)..=(hash, i64::MAX, u64::MAX))
        {
            let record = self.get(position)?.record.verified()?;
            if record.key() == key {
                return Ok(Some(record));
            }
        }
        Ok(None)
    }

    fn get(&self, position: u64) -> Result<&Change, Damage> {
        let offset = position.checked_sub(self.start);
        offset
            .and_then(|offset| self.changes.get(offset as usize))
            .ok_or_else(|| Damage(format!("change {position} is missing from the history")))
    }
}
