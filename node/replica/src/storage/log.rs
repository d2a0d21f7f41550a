//! The write-ahead log. Its records are opaque, and one writer owns it and the manifest.

use std::io;

use quorate_protocols::{Incarnation, Slot};
use quorate_services::StateMachine;
use serde::de::DeserializeOwned;

use super::disk::Cursor;
use super::manifest::{Manifest, holds_data};
use super::segment::{HEAD_BYTES, Segment};
use super::{Disk, SavedSnapshot, StorageError, open_required};
use crate::Image;

pub enum LogTask {
    Append(Append),
    /// The next append restates all that a snapshot at this slot leaves out. Once such a snapshot
    /// is adopted, everything before it can go.
    StartOver {
        after: Slot,
    },
    /// Makes a saved snapshot the one to recover from, unless a later one already is.
    Adopt(SavedSnapshot),
}

#[derive(Default)]
pub struct Append {
    pub number: u64,
    pub records: Vec<u8>,
    /// Written again, in a sync of their own.
    pub second_copies: Vec<u8>,
}

#[derive(Default)]
pub struct LogDone {
    /// The number of the last append, all of which are now durable.
    pub synced: Option<u64>,
    pub bytes: u64,
    /// For each snapshot that was offered, the files that are no longer needed. Removing a large
    /// file takes long, so that is left to whoever saved the snapshot.
    pub obsolete: Vec<Vec<String>>,
}

pub struct Log<D: Disk> {
    disk: D,
    incarnation: Incarnation,
    manifest: Manifest,
    segment: Segment<D::File>,
    /// The segment that begins with a restatement, and its slot. A crash may tear that, so this is
    /// not remembered across one.
    started_over: Option<(u64, Slot)>,
}

impl<D: Disk> Log<D> {
    /// Closes the segment that was open at the crash, and starts another, so that nothing is ever
    /// written next to a torn tail.
    pub fn open(disk: D, incarnation: Incarnation) -> Result<Self, StorageError> {
        let mut manifest = Manifest::read_current(&disk)?;
        if let Some(open) = manifest.open {
            let mut segment = Segment::open(&disk, incarnation, open)?;
            segment.recover()?;
            manifest.closed.push(segment.extent());
        }
        // Before any write, since these may be what has filled the disk. The sync makes sure that
        // no older manifest, which may name them, comes back.
        disk.sync_folder()?;
        remove_unlisted(&disk, &manifest)?;

        manifest.closed.retain(|extent| extent.bytes > HEAD_BYTES);
        let number = manifest.open.map_or(1, |open| open + 1);
        let segment = Segment::create(&disk, incarnation, number)?;
        (manifest.open, manifest.boot) = (Some(number), manifest.boot + 1);
        manifest.write(&disk)?;

        remove_unlisted(&disk, &manifest)?;
        Ok(Self { disk, incarnation, manifest, segment, started_over: None })
    }

    /// Different at each start on this disk, and rising.
    pub fn boot(&self) -> u64 {
        self.manifest.boot
    }

    pub(crate) fn load_snapshot<S: StateMachine>(&self) -> Result<Option<Image<S>>, StorageError> {
        let load = |snapshot: &SavedSnapshot| {
            let file = open_required(&self.disk, &snapshot.file)?;
            Image::read(Cursor::at(&file, 0), |_| Ok(None))
        };
        self.manifest.snapshot.as_ref().map(load).transpose()
    }

    /// Visits the records that were there at the start, a batch at a time.
    pub fn replay(
        &self,
        mut visit: impl FnMut(&[u8]) -> Result<(), StorageError>,
    ) -> Result<(), StorageError> {
        self.manifest.closed.iter().try_for_each(|extent| {
            Segment::open(&self.disk, self.incarnation, extent.segment)?
                .read_durable(extent.bytes, &mut visit)
        })
    }

    /// The same, decoded. Gives their size.
    pub(crate) fn replay_records<R: DeserializeOwned>(
        &self,
        mut visit: impl FnMut(Vec<R>) -> Result<(), StorageError>,
    ) -> Result<u64, StorageError> {
        let mut size = 0;
        self.replay(|mut bytes| {
            size += bytes.len() as u64;
            let mut records = Vec::new();
            while !bytes.is_empty() {
                let record;
                (record, bytes) = postcard::take_from_bytes(bytes)
                    .map_err(|error| StorageError::Damaged(format!("a log record: {error}")))?;
                records.push(record);
            }
            visit(records)
        })?;
        Ok(size)
    }

    /// Group commit: neighbouring appends share one write and one sync.
    pub fn run(&mut self, tasks: impl IntoIterator<Item = LogTask>) -> io::Result<LogDone> {
        let (mut done, mut group) = (LogDone::default(), Vec::new());
        for task in tasks {
            match task {
                LogTask::Append(append) => {
                    done.synced = Some(append.number);
                    done.bytes += append.records.len() as u64;
                    group.push(append);
                }
                LogTask::StartOver { after } => {
                    self.commit(&mut group)?;
                    self.start_over(after)?;
                }
                LogTask::Adopt(snapshot) => {
                    self.commit(&mut group)?;
                    done.obsolete.push(self.adopt(snapshot)?);
                }
            }
        }
        self.commit(&mut group)?;
        Ok(done)
    }

    fn commit(&mut self, group: &mut Vec<Append>) -> io::Result<()> {
        if !group.is_empty() {
            self.segment.append(group.iter().map(|append| &append.records[..]))?;
            self.segment.append(group.iter().map(|append| &append.second_copies[..]))?;
            group.clear();
        }
        Ok(())
    }

    fn start_over(&mut self, after: Slot) -> io::Result<()> {
        let closed = self.segment.extent();
        let number = closed.segment + 1;
        self.segment = Segment::create(&self.disk, self.incarnation, number)?;
        self.manifest.closed.push(closed);
        self.manifest.open = Some(number);
        self.started_over = Some((number, after));
        self.manifest.write(&self.disk)
    }

    fn adopt(&mut self, snapshot: SavedSnapshot) -> io::Result<Vec<String>> {
        let mut before = self.manifest.files();
        before.push(snapshot.file.clone());
        // The restatement is certainly ahead of its own snapshot in the queue, and of no other.
        if let Some((first, _)) = self.started_over.take_if(|(_, after)| *after == snapshot.slot) {
            self.manifest.closed.retain(|extent| extent.segment >= first);
        }
        if self.manifest.snapshot.as_ref().is_none_or(|current| current.slot <= snapshot.slot) {
            self.manifest.snapshot = Some(snapshot);
        }
        self.manifest.write(&self.disk)?;
        let needed = self.manifest.files();
        before.retain(|name| !needed.contains(name));
        Ok(before)
    }
}

fn remove_unlisted(disk: &impl Disk, manifest: &Manifest) -> io::Result<()> {
    let needed = manifest.files();
    let unlisted = |name: &&String| holds_data(name) && !needed.contains(name);
    disk.list()?.iter().filter(unlisted).try_for_each(|name| disk.remove(name))
}
