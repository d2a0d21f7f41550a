//! A service's whole state as a file, which `docs/backups.md` describes. It ends as etcd's snapshots
//! do, since `etcdctl snapshot save` insists on that.

use std::io::{self, Read};
use std::iter;

use bytes::Bytes;
use ring::digest::{Context, SHA256, SHA256_OUTPUT_LEN};

use crate::{Damage, Digest, StateMachine};

const MAGIC: &str = "quorate-";
const FIRST_LINE_BYTES_MAX: usize = 32;
const BLOCK_BYTES: u64 = 512;
const CHUNK_BYTES_MAX: u32 = 64 << 20;

/// Each message reads on from the backup's name.
#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    #[error("is not a Quorate backup")]
    Unrecognised,
    #[error("is cut short")]
    CutShort,
    #[error("does not match its checksum, so it has been altered or cut short")]
    Altered,
    #[error("is a backup of another kind of service")]
    OtherKind,
    #[error("holds more than the quota of {0} bytes")]
    TooLarge(u64),
    #[error("is unusable: {0}")]
    Damaged(#[from] Damage),
    #[error("could not be read: {0}")]
    Io(#[from] io::Error),
}

/// `send` takes each part with the number of bytes after it, and gives false to stop.
pub fn write<S: StateMachine>(
    machine: &S,
    mut send: impl FnMut(Bytes, u64) -> bool,
) -> Result<(), Damage> {
    let parts = || {
        let chunks = machine.snapshot().chain([Ok(Vec::new())]);
        let framed =
            chunks.map(|it| it.map(|it| [&(it.len() as u32).to_le_bytes(), &it[..]].concat()));
        iter::once(Ok(first_line::<S>())).chain(framed)
    };
    let length = parts().map(|part| Ok(part?.len() as u64)).sum::<Result<u64, Damage>>()?;
    let padding = vec![0; (BLOCK_BYTES - length % BLOCK_BYTES) as usize];
    let mut remaining = length + (padding.len() + SHA256_OUTPUT_LEN) as u64;
    let mut hash = Context::new(&SHA256);
    for part in parts().chain([Ok(padding)]) {
        let part = part?;
        hash.update(&part);
        remaining -= part.len() as u64;
        if !send(part.into(), remaining) {
            return Ok(());
        }
    }
    send(Bytes::copy_from_slice(hash.finish().as_ref()), 0);
    Ok(())
}

/// Reads to the end whatever it finds, so that damage to the file is never blamed on its contents.
pub fn read<S: StateMachine>(from: impl Read, quota_bytes: u64) -> Result<S, BackupError> {
    let mut from = Verifying { from, verifier: Verifier::default() };
    let machine = read_unverified(&mut from, quota_bytes);
    io::copy(&mut from, &mut io::sink())?;
    from.verifier.finish().and(machine)
}

fn read_unverified<S: StateMachine>(
    from: &mut impl Read,
    quota_bytes: u64,
) -> Result<S, BackupError> {
    let mut line = first_line::<S>();
    from.read_exact(&mut line)?;
    if line != first_line::<S>() {
        return Err(BackupError::OtherKind);
    }
    let mut failure = None;
    let chunks = iter::from_fn(|| read_chunk(from).map_err(|error| failure = Some(error)).ok());
    // History may pass the quota, since a restore compacts it. A member has room for two states.
    let chunks = chunks.take_while(|chunk| !chunk.is_empty());
    let machine = S::restore_within(chunks, quota_bytes.saturating_mul(2));
    match machine {
        // A full service is a little over its quota, and must still fit its own spec.
        Ok(machine) if machine.usage().live_bytes / 9 > quota_bytes / 8 => {
            Err(BackupError::TooLarge(quota_bytes))
        }
        Err(damage) if damage == Damage::too_large() => Err(BackupError::TooLarge(quota_bytes)),
        machine => failure.map_or(machine.map_err(BackupError::from), Err),
    }
}

fn read_chunk(from: &mut impl Read) -> Result<Vec<u8>, BackupError> {
    let mut length = [0; 4];
    from.read_exact(&mut length)?;
    let length = Some(u32::from_le_bytes(length)).filter(|length| *length <= CHUNK_BYTES_MAX);
    let mut chunk = vec![0; length.ok_or(BackupError::Altered)? as usize];
    from.read_exact(&mut chunk)?;
    Ok(chunk)
}

fn first_line<S: StateMachine>() -> Vec<u8> {
    format!("{MAGIC}{}\n", S::NAME).into()
}

/// Checks a backup as it passes, without holding it.
pub struct Verifier {
    hash: Context,
    bytes: u64,
    head: Vec<u8>,
    /// Not hashed yet, since it may be the checksum.
    tail: Vec<u8>,
}

/// A backup that is whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Verified {
    pub bytes: u64,
    pub checksum: Digest,
}

impl Default for Verifier {
    fn default() -> Self {
        Self { hash: Context::new(&SHA256), bytes: 0, head: Vec::new(), tail: Vec::new() }
    }
}

impl Verifier {
    pub fn update(&mut self, part: &[u8]) {
        self.bytes += part.len() as u64;
        self.head.extend(part.iter().take(FIRST_LINE_BYTES_MAX - self.head.len()));
        self.tail.extend_from_slice(part);
        let settled = self.tail.len().saturating_sub(SHA256_OUTPUT_LEN);
        self.hash.update(self.tail.drain(..settled).as_slice());
    }

    pub fn finish(self) -> Result<Verified, BackupError> {
        if !iter::zip(&self.head, MAGIC.bytes()).all(|(found, due)| *found == due) {
            return Err(BackupError::Unrecognised);
        }
        let is_long_enough = self.bytes % BLOCK_BYTES == SHA256_OUTPUT_LEN as u64;
        let checksum = self.tail.try_into().ok().filter(|_| is_long_enough);
        let checksum = Digest(checksum.ok_or(BackupError::CutShort)?);
        if self.hash.finish().as_ref() != checksum.0 {
            return Err(BackupError::Altered);
        }
        Ok(Verified { bytes: self.bytes, checksum })
    }
}

struct Verifying<R> {
    from: R,
    verifier: Verifier,
}

impl<R: Read> Read for Verifying<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = self.from.read(into)?;
        self.verifier.update(&into[..count]);
        Ok(count)
    }
}
