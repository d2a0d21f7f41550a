//! Checksummed frames, for every file but the log: `length: u32, crc32: u32, body`. The checksum
//! starts from the frame's number, so a frame out of place fails it. An empty frame ends the file.

use std::io::{self, ErrorKind, Read, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::disk::Cursor;
use super::{Disk, StorageError};
use crate::encode;

/// Leads the first record of each file. The manifest's also stands for the log that it lists.
const FORMAT_VERSION: u32 = 1;
const FRAME_BYTES_MAX: usize = 64 << 20;
/// A record takes many times its size once it is decoded, and may come from a liar.
const RECORD_BYTES_MAX: usize = 1 << 20;

fn checksum(number: u32, body: &[u8]) -> u32 {
    // Offset by one, so that a run of zeros is no valid frame.
    let mut hasher = crc32fast::Hasher::new_with_initial(number.wrapping_add(1));
    hasher.update(body);
    hasher.finalize()
}

pub struct FrameWriter<W> {
    to: W,
    number: u32,
}

impl<W: Write> FrameWriter<W> {
    pub fn new(to: W) -> Self {
        Self { to, number: 0 }
    }

    pub fn write_record(&mut self, record: &impl Serialize) -> io::Result<()> {
        self.write(&encode(&(FORMAT_VERSION, record), Vec::new()))
    }

    pub fn write(&mut self, body: &[u8]) -> io::Result<()> {
        assert!(body.len() <= FRAME_BYTES_MAX, "a frame that could not be read back");
        if body.is_empty() { Ok(()) } else { self.put(body) }
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.put(&[])?;
        self.to.flush()
    }

    fn put(&mut self, body: &[u8]) -> io::Result<()> {
        let head = [body.len() as u32, checksum(self.number, body)].map(u32::to_le_bytes);
        self.number += 1;
        self.to.write_all(head.as_flattened())?;
        self.to.write_all(body)
    }
}

/// Yields each frame's body, up to the empty one.
pub struct FrameReader<'a, R> {
    from: R,
    name: &'a str,
    number: u32,
}

impl<'a, R: Read> FrameReader<'a, R> {
    pub fn new(from: R, name: &'a str) -> Self {
        Self { from, name, number: 0 }
    }

    pub fn read_record<T: DeserializeOwned>(&mut self) -> Result<T, StorageError> {
        let body = self.read()?;
        if body.len() > RECORD_BYTES_MAX {
            return Err(self.damage("is too long"));
        }
        let unreadable = |_| self.damage("is unreadable");
        let (version, rest): (u32, _) = postcard::take_from_bytes(&body).map_err(unreadable)?;
        if version != FORMAT_VERSION {
            let name = self.name;
            let detail = format!(
                "{name} has format version {version}, and this build reads {FORMAT_VERSION}"
            );
            return Err(StorageError::Foreign { detail, cluster: None });
        }
        postcard::from_bytes(rest).map_err(unreadable)
    }

    fn read(&mut self) -> Result<Vec<u8>, StorageError> {
        let mut head = [[0; 4]; 2];
        self.fill(head.as_flattened_mut())?;
        let [length, expected] = head.map(u32::from_le_bytes);
        if length as usize > FRAME_BYTES_MAX {
            return Err(self.damage("has an impossible frame length"));
        }
        let mut body = vec![0; length as usize];
        self.fill(&mut body)?;
        if checksum(self.number, &body) != expected {
            return Err(self.damage("fails its checksum"));
        }
        self.number += 1;
        Ok(body)
    }

    fn fill(&mut self, buffer: &mut [u8]) -> Result<(), StorageError> {
        self.from.read_exact(buffer).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => self.damage("is cut short"),
            _ => error.into(),
        })
    }

    fn damage(&self, what: &str) -> StorageError {
        StorageError::Damaged(format!("{} {what}", self.name))
    }
}

impl<R: Read> Iterator for FrameReader<'_, R> {
    type Item = Result<Vec<u8>, StorageError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().map(|body| Some(body).filter(|body| !body.is_empty())).transpose()
    }
}

/// Replaces a file of one record, atomically and durably.
pub(super) fn replace_file(
    disk: &impl Disk,
    name: &str,
    record: &impl Serialize,
) -> io::Result<()> {
    let draft = format!("{name}.new");
    let file = disk.create(&draft)?;
    let mut frames = FrameWriter::new(Cursor::at(&file, 0));
    frames.write_record(record)?;
    frames.finish()?;
    disk.rename(&draft, name)?;
    disk.sync_folder()
}

pub(super) fn read_file<T: DeserializeOwned>(
    disk: &impl Disk,
    name: &str,
) -> Result<Option<T>, StorageError> {
    let read = |file| FrameReader::new(Cursor::at(&file, 0), name).read_record();
    disk.open(name)?.map(read).transpose()
}
