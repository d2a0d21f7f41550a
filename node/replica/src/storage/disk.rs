//! One flat folder. The node has a real one, and the simulator one that loses unsynced writes.

use std::io::{self, Read, Write};

pub trait Disk {
    type File: DiskFile;

    /// Makes an empty file, in place of any other of that name.
    fn create(&self, name: &str) -> io::Result<Self::File>;
    fn open(&self, name: &str) -> io::Result<Option<Self::File>>;
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    fn remove(&self, name: &str) -> io::Result<()>;
    fn list(&self) -> io::Result<Vec<String>>;
    /// Makes creations, renames and removals durable.
    fn sync_folder(&self) -> io::Result<()>;
}

pub trait DiskFile {
    fn size(&self) -> io::Result<u64>;
    /// Gives the number of bytes read, which is zero at the end.
    fn read_at(&self, offset: u64, into: &mut [u8]) -> io::Result<usize>;
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
}

/// A file as a stream.
pub(super) struct Cursor<'a, F> {
    file: &'a F,
    offset: u64,
}

/// A large write is synced as it goes, so that the log's syncs never queue behind all of it.
const SYNC_EVERY_BYTES: u64 = 4 << 20;

impl<'a, F> Cursor<'a, F> {
    pub fn at(file: &'a F, offset: u64) -> Self {
        Self { file, offset }
    }
}

impl<F: DiskFile> Read for Cursor<'_, F> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read_at(self.offset, into)?;
        self.offset += count as u64;
        Ok(count)
    }
}

impl<F: DiskFile> Write for Cursor<'_, F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write_at(self.offset, bytes)?;
        let stretch = self.offset / SYNC_EVERY_BYTES;
        self.offset += bytes.len() as u64;
        if self.offset / SYNC_EVERY_BYTES > stretch {
            self.file.sync()?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.sync()
    }
}
