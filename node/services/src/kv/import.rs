//! Filling a store with the keys of another, versions and all.

use super::history::{History, Marks};
use super::record::{Metadata, Record};
use super::{Store, pb};

/// The imported keys take the positions before it, as if their changes had been compacted.
const LOG_START: u64 = 1 << 32;

impl Store {
    /// Empty, to [adopt](Self::adopt) the keys that another store had at `revision`.
    pub fn importing(revision: i64) -> Self {
        let marks =
            Marks { revision, compacted: revision, log_start: LOG_START, log_end: LOG_START };
        Self { history: History::empty_at(marks), ..Self::default() }
    }

    /// Each key once. False, and nothing is done, if its lease has not been granted.
    pub fn adopt(&mut self, found: &pb::KeyValue) -> bool {
        let pb::KeyValue { mod_revision, create_revision, version, lease, .. } = *found;
        let is_held = lease == 0 || self.leases.get(&lease).is_some();
        if is_held {
            let position = self.history.live_keys();
            let metadata = Metadata { position, mod_revision, create_revision, version, lease };
            self.history.insert(Record::new(&found.key, &found.value, metadata));
        }
        is_held
    }
}
