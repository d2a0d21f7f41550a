//! One file of the log: a head, and a run of batches, each made durable by one sync before the next
//! is written.
//!
//! A batch is four little-endian `u32`s (magic, length, the body's checksum, the header's
//! checksum) and its body. The header's checksum also covers the incarnation, the segment and the
//! offset, so neither stale blocks nor a client's value can pass for a header.
//!
//! The head has the mark, which says how far the file had been synced. It is written after each
//! sync and made durable by the next, so it never claims too much, and after a power cut it is at
//! most one batch behind. It has the form of a header, and two places that take turns.

use std::io::{self, BufReader, ErrorKind, Read};

use quorate_protocols::Incarnation;

use super::disk::Cursor;
use super::manifest::{Extent, segment_name};
use super::{Disk, DiskFile, StorageError, open_required};

const MAGIC: u32 = u32::from_le_bytes(*b"QLOG");
const HEADER_BYTES: usize = 16;
/// A block of its own, so that writing the mark never rewrites a batch.
pub(super) const HEAD_BYTES: u64 = 4096;
const MARK_PLACES: [u64; 2] = [0, 2048];
/// A sync over blocks that were written before needs no journal commit and takes half the time, so
/// a small batch that grows the file grows it by this many zeros.
const PADDING_BYTES: usize = 256 << 10;
const SMALL_BATCH_BYTES: usize = PADDING_BYTES / 8;

pub(super) struct Segment<F> {
    file: F,
    incarnation: Incarnation,
    number: u64,
    /// Where the next batch goes.
    end: u64,
    size: u64,
    marks_written: usize,
}

impl<F: DiskFile> Segment<F> {
    pub fn create(
        disk: &impl Disk<File = F>,
        incarnation: Incarnation,
        number: u64,
    ) -> io::Result<Self> {
        let file = disk.create(&segment_name(number))?;
        file.write_at(0, &[0; HEAD_BYTES as usize])?;
        let (end, size) = (HEAD_BYTES, HEAD_BYTES);
        let mut segment = Self { file, incarnation, number, end, size, marks_written: 0 };
        MARK_PLACES.iter().try_for_each(|_| segment.write_mark())?;
        segment.file.sync()?;
        disk.sync_folder()?;
        Ok(segment)
    }

    pub fn open(
        disk: &impl Disk<File = F>,
        incarnation: Incarnation,
        number: u64,
    ) -> Result<Self, StorageError> {
        let file = open_required(disk, &segment_name(number))?;
        Ok(Self {
            size: file.size()?,
            file,
            incarnation,
            number,
            end: HEAD_BYTES,
            marks_written: 0,
        })
    }

    pub fn extent(&self) -> Extent {
        Extent { segment: self.number, bytes: self.end }
    }

    /// Writes and syncs one batch.
    pub fn append<'a>(&mut self, parts: impl Iterator<Item = &'a [u8]> + Clone) -> io::Result<()> {
        let length: usize = parts.clone().map(<[u8]>::len).sum();
        if length == 0 {
            return Ok(());
        }
        let mut batch = Vec::with_capacity(HEADER_BYTES + length);
        batch.resize(HEADER_BYTES, 0);
        parts.for_each(|part| batch.extend_from_slice(part));
        let length = u32::try_from(length).map_err(io::Error::other)?;
        let header = self.header(self.end, length, crc32fast::hash(&batch[HEADER_BYTES..]));
        batch[..HEADER_BYTES].copy_from_slice(&header);

        let end = self.end + batch.len() as u64;
        if end > self.size && batch.len() < SMALL_BATCH_BYTES {
            batch.resize(batch.len() + PADDING_BYTES, 0);
        }
        self.file.write_at(self.end, &batch)?;
        self.file.sync()?;
        self.size = self.size.max(self.end + batch.len() as u64);
        self.end = end;
        self.write_mark()
    }

    fn write_mark(&mut self) -> io::Result<()> {
        let place = MARK_PLACES[self.marks_written % MARK_PLACES.len()];
        self.marks_written += 1;
        self.file.write_at(place, &self.header(place, self.end as u32, (self.end >> 32) as u32))
    }

    /// How much of the file is known to have been synced.
    pub fn read_mark(&self) -> Result<u64, StorageError> {
        let mut newest = None;
        for place in MARK_PLACES {
            let mut mark = [0; HEADER_BYTES];
            self.file.read_at(place, &mut mark)?;
            let end =
                self.parse(place, &mark).map(|(low, high)| u64::from(high) << 32 | u64::from(low));
            newest = newest.max(end);
        }
        newest.filter(|_| self.size >= HEAD_BYTES).ok_or_else(|| self.damage())
    }

    /// Visits the batches in the first `durable` bytes, all of which must be whole.
    pub fn read_durable(
        &mut self,
        durable: u64,
        mut visit: impl FnMut(&[u8]) -> Result<(), StorageError>,
    ) -> Result<(), StorageError> {
        let mut from = BufReader::with_capacity(1 << 16, Cursor::at(&self.file, self.end));
        while self.end < durable {
            let body = self.read_batch(&mut from)?.ok_or_else(|| self.damage())?;
            visit(&body)?;
            self.end += (HEADER_BYTES + body.len()) as u64;
        }
        Ok(())
    }

    /// Finds the end of a segment that was open at a crash. Past the mark, a bad batch is a torn
    /// tail only if no batch follows it.
    pub fn recover(&mut self) -> Result<(), StorageError> {
        self.read_durable(self.read_mark()?, |_| Ok(()))?;
        while let Some(body) = self.read_batch(&mut Cursor::at(&self.file, self.end))? {
            self.end += (HEADER_BYTES + body.len()) as u64;
        }
        let mut tail = Vec::new();
        Cursor::at(&self.file, self.end).read_to_end(&mut tail)?;
        let mut later = (self.end..).zip(tail.array_windows()).skip(1);
        if later.any(|(offset, header)| self.parse(offset, header).is_some()) {
            return Err(self.damage());
        }
        // What was read may be only in the page cache, and is about to be relied on.
        Ok(self.file.sync()?)
    }

    fn read_batch(&self, from: &mut impl Read) -> io::Result<Option<Vec<u8>>> {
        let mut read = || {
            let mut header = [0; HEADER_BYTES];
            from.read_exact(&mut header)?;
            let Some((length, checksum)) = self.parse(self.end, &header) else { return Ok(None) };
            let mut body = vec![0; length as usize];
            from.read_exact(&mut body)?;
            Ok((crc32fast::hash(&body) == checksum).then_some(body))
        };
        read().or_else(|error: io::Error| match error.kind() {
            ErrorKind::UnexpectedEof => Ok(None),
            _ => Err(error),
        })
    }

    fn header(&self, offset: u64, length: u32, body_checksum: u32) -> [u8; HEADER_BYTES] {
        let covered =
            [self.incarnation.0, self.number, offset, length.into(), body_checksum.into()];
        let checksum = crc32fast::hash(covered.map(u64::to_le_bytes).as_flattened());
        let fields = [MAGIC, length, body_checksum, checksum].map(u32::to_le_bytes);
        fields.as_flattened().try_into().expect("four fields of four bytes")
    }

    /// The length and checksum of the body, if `header` is a header for this place.
    fn parse(&self, offset: u64, header: &[u8; HEADER_BYTES]) -> Option<(u32, u32)> {
        let field = |index: usize| u32::from_le_bytes(header.as_chunks().0[index]);
        let is_valid = field(0) == MAGIC && *header == self.header(offset, field(1), field(2));
        is_valid.then(|| (field(1), field(2)))
    }

    fn damage(&self) -> StorageError {
        let (name, offset) = (segment_name(self.number), self.end);
        StorageError::Damaged(format!("{name} has lost synced records at byte {offset}"))
    }
}
