//! Looking for damage, and causing it on purpose.

use super::{History, Totals};
use crate::kv::index::Direction;
use crate::kv::record::Record;
use crate::kv::span::Span;
use crate::{Damage, ScrubDepth};

/// What a scrub spends on reaching a record, in terms of bytes checked.
const WORK_PER_RECORD: usize = 1024;
/// Roughly a millisecond at each depth.
const CHECKSUM_WORK_PER_PAUSE: usize = 8 << 20;
const DIGEST_WORK_PER_PAUSE: usize = 1 << 20;

impl History {
    pub fn scrub(&self, depth: ScrubDepth, pace: &mut dyn FnMut()) -> Result<(), Damage> {
        let work_per_pause = match depth {
            ScrubDepth::Checksums => CHECKSUM_WORK_PER_PAUSE,
            ScrubDepth::Digest => DIGEST_WORK_PER_PAUSE,
        };
        let mut work = 0;
        let mut spend = |bytes: usize| {
            work += WORK_PER_RECORD + bytes;
            if work >= work_per_pause {
                work = 0;
                pace();
            }
        };
        let mut totals = Totals::default();
        for step in self.walk() {
            if let Some(record) = step {
                record.verified()?;
                if depth == ScrubDepth::Digest {
                    totals.insert(record);
                }
            }
            spend(step.map_or(0, |record| record.as_bytes().len()));
        }
        if depth == ScrubDepth::Checksums {
            return Ok(());
        }
        let mut live_keys = 0;
        for slot in self.index.slots() {
            if !self.index.get(slot.latest.key()).is_some_and(|found| std::ptr::eq(found, slot)) {
                return Err(Damage("the index cannot find one of its own keys".into()));
            }
            totals.replace_latest(None, &slot.latest);
            live_keys += u64::from(!slot.latest.is_tombstone());
            spend(0);
        }
        if totals != self.totals || live_keys != self.live_keys() {
            return Err(Damage("the digest does not match the stored versions".into()));
        }
        Ok(())
    }

    pub fn corrupt(&mut self) -> bool {
        let Some(victim) = self.first_live_record() else { return false };
        self.swap_in(&victim.corrupted());
        true
    }

    pub fn diverge(&mut self) -> bool {
        let Some(victim) = self.first_live_record() else { return false };
        let changed = Record::new(victim.key(), victim.corrupted().value(), victim.metadata());
        self.totals.insert(&changed);
        self.totals.remove(&victim);
        self.totals.replace_latest(Some(&victim), &changed);
        self.swap_in(&changed);
        true
    }

    fn first_live_record(&self) -> Option<Record> {
        let mut live = self.index.candidates(Span::ALL, self.revision, Direction::Ascending);
        live.next().map(|slot| slot.latest.clone())
    }

    /// Replaces the record instead of writing to it, since earlier clones share it.
    fn swap_in(&mut self, record: &Record) {
        self.index.set(record);
        self.log.replace(record);
    }
}
