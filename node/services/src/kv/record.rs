//! One version of one key.

use std::iter;
use std::sync::Arc;

use bytes::Bytes;

use super::pb;
use crate::Damage;

// The layout, little-endian. Snapshots hold records as they are, so this is a stored format.
// It opens with a CRC-32 of all that follows, and the key and the value come after the header.
const KEY_LENGTH: usize = 4;
const POSITION: usize = 8;
const MOD_REVISION: usize = 16;
const CREATE_REVISION: usize = 24;
const VERSION: usize = 32;
const LEASE: usize = 40;
const HEADER_BYTES: usize = 48;

/// How much of a key a report of damage quotes.
const QUOTED_KEY_BYTES: usize = 128;

#[derive(Clone, Copy, Default)]
pub(super) struct Metadata {
    /// The number of changes before this one, over the life of the store.
    pub position: u64,
    pub mod_revision: i64,
    pub create_revision: i64,
    /// Zero for a tombstone, the record of a deletion.
    pub version: i64,
    pub lease: i64,
}

/// Immutable, in one allocation that clones of the store and replies share.
#[derive(Clone)]
pub(super) struct Record(Arc<[u8]>);

impl Record {
    pub fn new(key: &[u8], value: &[u8], metadata: Metadata) -> Self {
        let mut shared: Arc<[u8]> =
            iter::repeat_n(0, HEADER_BYTES + key.len() + value.len()).collect();
        let bytes = Arc::get_mut(&mut shared).expect("not yet shared");
        let mut write = |at: usize, field: &[u8]| bytes[at..][..field.len()].copy_from_slice(field);
        write(KEY_LENGTH, &(key.len() as u32).to_le_bytes());
        write(POSITION, &metadata.position.to_le_bytes());
        write(MOD_REVISION, &metadata.mod_revision.to_le_bytes());
        write(CREATE_REVISION, &metadata.create_revision.to_le_bytes());
        write(VERSION, &metadata.version.to_le_bytes());
        write(LEASE, &metadata.lease.to_le_bytes());
        write(HEADER_BYTES, key);
        write(HEADER_BYTES + key.len(), value);
        let (checksum, content) = bytes.split_at_mut(KEY_LENGTH);
        checksum.copy_from_slice(&crc32fast::hash(content).to_le_bytes());
        Self(shared)
    }

    /// The inverse of [`Self::as_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Damage> {
        if bytes.len() < HEADER_BYTES {
            return Err(Damage("a stored version is shorter than its header".into()));
        }
        let record = Self(bytes.into());
        record.verified()?;
        Ok(record)
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn verified(&self) -> Result<&Self, Damage> {
        if crc32fast::hash(&self.0[KEY_LENGTH..]) == self.checksum() {
            return Ok(self);
        }
        let key = self.key();
        Err(Damage(format!(
            "key \"{}\" at revision {} does not match its checksum",
            key[..key.len().min(QUOTED_KEY_BYTES)].escape_ascii(),
            self.mod_revision(),
        )))
    }

    pub fn checksum(&self) -> u32 {
        u32::from_le_bytes(self.field(0))
    }

    pub fn key(&self) -> &[u8] {
        &self.0[HEADER_BYTES..self.value_offset()]
    }

    pub fn value(&self) -> &[u8] {
        &self.0[self.value_offset()..]
    }

    pub fn position(&self) -> u64 {
        u64::from_le_bytes(self.field(POSITION))
    }

    pub fn mod_revision(&self) -> i64 {
        i64::from_le_bytes(self.field(MOD_REVISION))
    }

    pub fn metadata(&self) -> Metadata {
        Metadata {
            position: self.position(),
            mod_revision: self.mod_revision(),
            create_revision: i64::from_le_bytes(self.field(CREATE_REVISION)),
            version: i64::from_le_bytes(self.field(VERSION)),
            lease: i64::from_le_bytes(self.field(LEASE)),
        }
    }

    pub fn is_tombstone(&self) -> bool {
        self.metadata().version == 0
    }

    /// Shares the key and the value instead of copying them.
    pub fn to_key_value(&self) -> pb::KeyValue {
        let Metadata { mod_revision, create_revision, version, lease, .. } = self.metadata();
        let mut value = Bytes::from_owner(self.0.clone());
        let key = value.slice(HEADER_BYTES..self.value_offset());
        bytes::Buf::advance(&mut value, self.value_offset());
        pb::KeyValue { key, create_revision, mod_revision, version, value, lease }
    }

    pub fn footprint(&self) -> u64 {
        Self::footprint_of(self.0.len() - HEADER_BYTES)
    }

    /// The memory that a record with so many bytes of key and value takes. Allocators round up to
    /// one of four sizes for each power of two, and large blocks take whole pages.
    pub fn footprint_of(key_and_value_bytes: usize) -> u64 {
        const REFERENCE_COUNTS: usize = 16;
        let size = (REFERENCE_COUNTS + HEADER_BYTES + key_and_value_bytes) as u64;
        size.next_multiple_of((size.next_power_of_two() / 8).clamp(16, 4096))
    }

    /// Fault injection: another value under the same checksum.
    pub fn corrupted(&self) -> Self {
        let mut bytes = self.0.to_vec();
        match bytes[self.value_offset()..].last_mut() {
            Some(last) => *last = last.wrapping_add(1),
            None => bytes.push(0),
        }
        Self(bytes.into())
    }

    /// Clamped, so that a damaged length leads to a failed checksum and not to a panic.
    fn value_offset(&self) -> usize {
        (HEADER_BYTES + u32::from_le_bytes(self.field(KEY_LENGTH)) as usize).min(self.0.len())
    }

    fn field<const N: usize>(&self, at: usize) -> [u8; N] {
        *self.0[at..].first_chunk().expect("every record has a whole header")
    }
}
