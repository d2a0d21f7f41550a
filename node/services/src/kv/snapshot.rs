//! The snapshot format.
//!
//! The first chunk is a version byte, the preamble, and the digest. Each later one is the number of
//! a section and whole items, each after its length as four bytes. Section 0 has the records, and
//! each of the others the rows of one table.

use std::iter::{self, Peekable};

use bytes::{Buf, BufMut};
use serde::{Deserialize, Serialize};

use super::auth::Switch;
use super::clock::Clock;
use super::history::{History, Marks};
use super::record::Record;
use super::{Store, table};
use crate::{Damage, Settings, StateMachine};

const FORMAT_VERSION: u8 = 1;
const CHUNK_BYTES: usize = 1 << 20;
const RECORDS: u8 = 0;

/// All of the state but the records and the rows.
#[derive(Serialize, Deserialize)]
pub(super) struct Preamble {
    marks: Marks,
    settings: Option<Settings>,
    clock: Clock,
    auth: Switch,
}

impl Preamble {
    pub fn of(store: &Store) -> Self {
        let Store { history, settings, clock, auth, .. } = store;
        Self { marks: history.marks(), settings: *settings, clock: *clock, auth: auth.switch }
    }
}

fn first_chunk(store: &Store) -> Vec<u8> {
    table::encode(&(FORMAT_VERSION, Preamble::of(store), store.digest()))
}

pub(super) fn write(store: &Store) -> impl Iterator<Item = Result<Vec<u8>, Damage>> {
    let records = store.history.records().map(|record| record.verified().map(Record::as_bytes));
    // A row has no checksum of its own, so a table is checked whole before it is copied.
    let tables = (1..).zip(store.tables()).flat_map(|(section, table)| {
        let damage = table.scrub(&mut || ()).err().map(Err);
        chunks(section, damage.into_iter().chain(table.encoded().map(Ok)))
    });
    iter::once(Ok(first_chunk(store))).chain(chunks(RECORDS, records)).chain(tables)
}

fn chunks<T: AsRef<[u8]>>(
    section: u8,
    items: impl Iterator<Item = Result<T, Damage>>,
) -> impl Iterator<Item = Result<Vec<u8>, Damage>> {
    let mut items = items.peekable();
    iter::from_fn(move || items.peek().is_some().then(|| next_chunk(section, &mut items)))
}

fn next_chunk<T: AsRef<[u8]>>(
    section: u8,
    items: &mut Peekable<impl Iterator<Item = Result<T, Damage>>>,
) -> Result<Vec<u8>, Damage> {
    let mut chunk = Vec::with_capacity(CHUNK_BYTES);
    chunk.put_u8(section);
    while let Some(item) = items.next_if(|next| {
        let length = next.as_ref().map_or(0, |item| item.as_ref().len());
        chunk.len() == 1 || chunk.len() + size_of::<u32>() + length <= CHUNK_BYTES
    }) {
        let item = item?;
        chunk.put_u32_le(item.as_ref().len() as u32);
        chunk.put_slice(item.as_ref());
    }
    Ok(chunk)
}

pub(super) fn read(mut chunks: impl Iterator<Item = Vec<u8>>) -> Result<Store, Damage> {
    let first = chunks.next().ok_or_else(|| damage("is empty"))?;
    let Some((&FORMAT_VERSION, rest)) = first.split_first() else {
        return Err(damage("is in an unknown format"));
    };
    let Preamble { marks, settings, clock, auth } =
        postcard::from_bytes(rest).map_err(|_| damage("has an unreadable preamble"))?;
    let mut store =
        Store { history: History::empty_at(marks), settings, clock, ..Store::default() };
    store.auth.switch = auth;

    for chunk in chunks {
        let (&section, mut rest) =
            chunk.split_first().ok_or_else(|| damage("has an empty chunk"))?;
        while !rest.is_empty() {
            let length = rest.try_get_u32_le().ok();
            let item = length.and_then(|length| rest.split_off(..length as usize));
            restore(&mut store, section, item.ok_or_else(|| damage("is cut short"))?)?;
        }
    }
    if first_chunk(&store) != first {
        return Err(damage("does not match its own digest"));
    }
    Ok(store)
}

fn restore(store: &mut Store, section: u8, item: &[u8]) -> Result<(), Damage> {
    if section != RECORDS {
        let table = store.tables_mut().into_iter().nth(usize::from(section) - 1);
        let restored = table.and_then(|table| table.restore(item).ok());
        return restored.ok_or_else(|| damage("has an unreadable row"));
    }
    let record = Record::from_bytes(item)?;
    // The digest is blind to order, so order is checked here.
    if !store.history.can_restore(&record) {
        return Err(damage("has its records out of order"));
    }
    store.history.insert(record);
    Ok(())
}

fn damage(what: &str) -> Damage {
    Damage(format!("the snapshot {what}"))
}
