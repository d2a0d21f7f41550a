//! Forgetting the past, a bounded step at a time.
//!
//! Compacting only moves a mark, and sweeps free what is behind it. They run inside `apply`, and
//! what they have not reached is still in the digest and in snapshots, so all members agree on it.

use super::History;
use crate::Damage;
use crate::kv::Error;

/// What a sweep spends on a change, on top of the bytes that it frees.
const EFFORT_PER_CHANGE: u64 = 1024;

impl History {
    pub fn compact(&mut self, revision: i64) -> Result<(), Error> {
        if revision <= self.compacted {
            return Err(Error::Compacted);
        }
        if revision > self.revision {
            return Err(Error::FutureRevision);
        }
        self.compacted = revision;
        Ok(())
    }

    /// Compacts all before it, the next revision included, so that every watch must start again.
    pub fn skip_to(&mut self, revision: i64) {
        self.revision = revision.max(self.revision + 2);
        self.compacted = self.revision;
    }

    pub fn needs_sweep(&self, quota: u64) -> bool {
        // The changes of the revision at the mark stay, since a watch may start there.
        let keep_from = if self.bytes() > quota { self.revision } else { self.compacted };
        self.log.oldest().is_some_and(|oldest| oldest.record.mod_revision() < keep_from)
    }

    /// Frees what is compacted, and compacts more while the quota is passed. Stops after about
    /// `effort` bytes' worth of work, but not while above both the quota and `bytes_before`: a
    /// store that is over its quota must not grow.
    pub fn sweep(&mut self, quota: u64, bytes_before: u64, mut effort: u64) -> Result<(), Damage> {
        while (effort > 0 || self.bytes() > quota.max(bytes_before)) && self.needs_sweep(quota) {
            let bytes = self.bytes();
            self.drop_oldest_change()?;
            effort = effort.saturating_sub(EFFORT_PER_CHANGE + bytes - self.bytes());
        }
        Ok(())
    }

    fn drop_oldest_change(&mut self) -> Result<(), Damage> {
        let Some(change) = self.log.pop_oldest() else { return Ok(()) };
        let record = change.record.verified()?;
        self.compacted = self.compacted.max(record.mod_revision() + 1);
        if let Some(previous) = &change.previous {
            self.totals.remove(previous.verified()?);
        }
        let is_latest = || {
            let slot = self.index.get(record.key());
            slot.is_some_and(|slot| slot.latest.position() == record.position())
        };
        if record.is_tombstone() && is_latest() {
            self.index.remove_deleted(record.key());
            self.totals.remove(record);
            self.totals.slots -= 1;
        }
        Ok(())
    }
}
