//! When a member replaces its log with a snapshot.

use crate::Limits;

#[derive(Default)]
pub(crate) struct SnapshotSchedule {
    logged_bytes: u64,
    is_requested: bool,
    is_under_way: bool,
}

impl SnapshotSchedule {
    pub fn note_logged(&mut self, bytes: u64) {
        self.logged_bytes += bytes;
    }

    pub fn request(&mut self) {
        self.is_requested = true;
    }

    pub fn is_due(&self, limits: &Limits, state_bytes: u64) -> bool {
        let has_grown = self.logged_bytes >= limits.snapshot_after_bytes.max(state_bytes);
        !self.is_under_way && (self.is_requested || has_grown)
    }

    pub fn note_begun(&mut self) {
        *self = Self { is_under_way: true, ..Self::default() };
    }

    pub fn note_saved(&mut self) {
        self.is_under_way = false;
    }
}
