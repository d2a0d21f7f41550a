//! Which files make up the state, and how much of the log is known to be durable.

use std::io;

use serde::{Deserialize, Serialize};

use super::disk::Cursor;
use super::frames::{FrameReader, FrameWriter, read_file, replace_file};
use super::{Disk, DiskFile, SavedSnapshot, StorageError};

const FILE: &str = "manifest";
pub(super) const MARK_FILE: &str = "mark";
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

    /// How much of the open segment the mark vouches for.
    pub fn marked(&self, mark: Option<Extent>) -> Result<Option<Extent>, StorageError> {
        if mark.is_some_and(|mark| Some(mark.segment) > self.open) {
            return Err(StorageError::Damaged(format!("{FILE} is older than the log")));
        }
        let unmarked = self.open.map(|segment| Extent { segment, bytes: 0 });
        Ok(mark.filter(|mark| Some(mark.segment) == self.open).or(unmarked))
    }
}

/// The mark says how far the log had been synced. It is written after every sync and never synced
/// itself, so after a power cut it may be old or torn, but it never claims too much.
pub(super) fn write_mark(file: &impl DiskFile, durable: Extent) -> io::Result<()> {
    let mut bytes = Vec::with_capacity(64);
    FrameWriter::new(&mut bytes).write_record(&durable)?;
    file.write_at(0, &bytes)
}

pub(super) fn read_mark(disk: &impl Disk) -> io::Result<Option<Extent>> {
    let read = |file| FrameReader::new(Cursor::at(&file, 0), MARK_FILE).read_record().ok();
    Ok(disk.open(MARK_FILE)?.and_then(read))
}
