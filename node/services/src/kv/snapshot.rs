//! The snapshot format.
//!
//! The first chunk is a version byte, the preamble, and the digest. Each later one holds whole
//! records, each after its length as four bytes.

use bytes::{Buf, BufMut};

use super::history::{History, Marks};
use super::record::Record;
use crate::{Damage, Settings};

const FORMAT_VERSION: u8 = 1;
const CHUNK_BYTES: usize = 1 << 20;

/// All of the state but the records, in the one encoding that the digest covers.
pub(super) fn preamble(marks: Marks, settings: Option<Settings>) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(64);
    bytes.put_i64_le(marks.revision);
    bytes.put_i64_le(marks.compacted);
    bytes.put_u64_le(marks.log_start);
    bytes.put_u64_le(marks.log_end);
    // What is absent comes last, so the length tells.
    if let Some(Settings { rules_version, quota_bytes, history_seconds }) = settings {
        bytes.put_u32_le(rules_version);
        bytes.put_u64_le(quota_bytes);
        bytes.extend(history_seconds.into_iter().flat_map(u64::to_le_bytes));
    }
    bytes
}

fn parse_preamble(mut bytes: &[u8]) -> Result<(Marks, Option<Settings>), bytes::TryGetError> {
    let marks = Marks {
        revision: bytes.try_get_i64_le()?,
        compacted: bytes.try_get_i64_le()?,
        log_start: bytes.try_get_u64_le()?,
        log_end: bytes.try_get_u64_le()?,
    };
    if bytes.is_empty() {
        return Ok((marks, None));
    }
    let settings = Settings {
        rules_version: bytes.try_get_u32_le()?,
        quota_bytes: bytes.try_get_u64_le()?,
        history_seconds: bytes.try_get_u64_le().ok(),
    };
    Ok((marks, Some(settings)))
}

fn first_chunk(history: &History, settings: Option<Settings>) -> Vec<u8> {
    let preamble = preamble(history.marks(), settings);
    [&[FORMAT_VERSION][..], &preamble, &history.digest(&preamble).0].concat()
}

pub(super) fn write(
    history: &History,
    settings: Option<Settings>,
) -> impl Iterator<Item = Result<Vec<u8>, Damage>> {
    let mut records = history.records().peekable();
    let rest = std::iter::from_fn(move || {
        records.peek()?;
        Some(next_chunk(&mut records))
    });
    std::iter::once(Ok(first_chunk(history, settings))).chain(rest)
}

fn next_chunk<'a>(
    records: &mut std::iter::Peekable<impl Iterator<Item = &'a Record>>,
) -> Result<Vec<u8>, Damage> {
    let mut chunk = Vec::with_capacity(CHUNK_BYTES);
    while let Some(record) = records.next_if(|next| {
        chunk.is_empty() || chunk.len() + size_of::<u32>() + next.as_bytes().len() <= CHUNK_BYTES
    }) {
        let bytes = record.verified()?.as_bytes();
        chunk.put_u32_le(bytes.len() as u32);
        chunk.put_slice(bytes);
    }
    Ok(chunk)
}

pub(super) fn read(
    mut chunks: impl Iterator<Item = Vec<u8>>,
) -> Result<(History, Option<Settings>), Damage> {
    let first = chunks.next().ok_or_else(|| damage("is empty"))?;
    let Some((&FORMAT_VERSION, rest)) = first.split_first() else {
        return Err(damage("is in an unknown format"));
    };
    let (marks, settings) = rest
        .split_last_chunk::<32>()
        .and_then(|(preamble, _digest)| parse_preamble(preamble).ok())
        .ok_or_else(|| damage("has a short preamble"))?;

    let mut history = History::empty_at(marks);
    for chunk in chunks {
        let mut rest = chunk.as_slice();
        while !rest.is_empty() {
            let record = take_record(&mut rest)?;
            // The digest is blind to order, so order is checked here.
            if !history.can_restore(&record) {
                return Err(damage("has its records out of order"));
            }
            history.insert(record);
        }
    }
    if first_chunk(&history, settings) != first {
        return Err(damage("does not match its own digest"));
    }
    Ok((history, settings))
}

fn take_record(chunk: &mut &[u8]) -> Result<Record, Damage> {
    let length = chunk.try_get_u32_le().ok();
    let bytes = length.and_then(|length| chunk.split_off(..length as usize));
    Record::from_bytes(bytes.ok_or_else(|| damage("has a record that is cut short"))?)
}

fn damage(what: &str) -> Damage {
    Damage(format!("the snapshot {what}"))
}
