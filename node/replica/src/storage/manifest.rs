//! Which files make up the state.

use std::io;

use serde::{Deserialize, Serialize};

use super::frames::{read_file, replace_file};
use super::segment::HEAD_BYTES;
use super::{Disk, DiskFile, SavedSnapshot, StorageError};

const FILE: &str = "manifest";
pub(super) const SNAPSHOT_PREFIX: &str = "snapshot-";
const SEGMENT_PREFIX: &str = "log-";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Manifest {
    /// How many times the log has been opened.
    pub boot: u64,
    /// `None` until the member is founded or has joined.
    pub snapshot: Option<SavedSnapshot>,
    /// Oldest first.
    pub closed: Vec<Extent>,
    /// The segment that is being appended to.
    pub open: Option<u64>,
}

/// The first `bytes` bytes of a segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Extent {
    pub segment: u64,
    pub bytes: u64,
}

pub(super) fn segment_name(segment: u64) -> String {
    format!("{SEGMENT_PREFIX}{segment:010}")
}

pub(super) fn holds_data(name: &str) -> bool {
    name.starts_with(SEGMENT_PREFIX) || name.starts_with(SNAPSHOT_PREFIX)
}

impl Manifest {
    pub fn read(disk: &impl Disk) -> Result<Self, StorageError> {
        read_file(disk, FILE)?.ok_or_else(|| StorageError::Damaged(format!("{FILE} is missing")))
    }

    pub fn write(&self, disk: &impl Disk) -> io::Result<()> {
        replace_file(disk, FILE, self)
    }

    pub fn files(&self) -> Vec<String> {
        let segments = self.closed.iter().map(|extent| extent.segment).chain(self.open);
        let snapshot = self.snapshot.iter().map(|snapshot| snapshot.file.clone());
        segments.map(segment_name).chain(snapshot).collect()
    }

    /// Reads the manifest, and checks that no later segment has been written to.
    pub fn read_current(disk: &impl Disk) -> Result<Self, StorageError> {
        // In this order, since a segment is written to only once the manifest names it.
        let mut newest = None;
        for name in disk.list()?.into_iter().filter(|name| name.starts_with(SEGMENT_PREFIX)) {
            let size = disk.open(&name)?.map_or(Ok(0), |file| file.size())?;
            newest = newest.max((size > HEAD_BYTES).then_some(name));
        }
        let manifest = Self::read(disk)?;
        if newest > manifest.open.map(segment_name) {
            return Err(StorageError::Damaged(format!("{FILE} is older than the log")));
        }
        Ok(manifest)
    }
}
