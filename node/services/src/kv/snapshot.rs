//! The snapshot format.
//!
//! The first chunk is a version byte, the preamble, and the digest. Each later one is the number of
//! a section and whole items, each after its length as four bytes. Section 0 has the records, and
//! each of the others the rows of one table.

use std::iter;

use serde::{Deserialize, Serialize};

use super::Store;
use super::auth::Switch;
use super::clock::Clock;
use super::history::{History, Marks};
use super::record::Record;
use crate::table::{self, chunks, damage};
use crate::{Damage, Settings, StateMachine};

const FORMAT_VERSION: u8 = 1;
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
    iter::once(Ok(first_chunk(store)))
        .chain(chunks(RECORDS, records))
        .chain(table::snapshot(store.tables()))
}

pub(super) fn read(
    mut chunks: impl Iterator<Item = Vec<u8>>,
    bytes_max: u64,
) -> Result<Store, Damage> {
    let first = chunks.next().ok_or_else(|| damage("is empty"))?;
    let Some((&FORMAT_VERSION, rest)) = first.split_first() else {
        return Err(damage("is in an unknown format"));
    };
    let Preamble { marks, settings, clock, auth } =
        postcard::from_bytes(rest).map_err(|_| damage("has an unreadable preamble"))?;
    // Far beyond any real position, and far from overflowing.
    if marks.log_start > u64::MAX / 2 {
        return Err(damage("has an impossible preamble"));
    }
    let mut store =
        Store { history: History::empty_at(marks), settings, clock, ..Store::default() };
    store.auth.switch = auth;

    table::read_chunks(chunks, |section, item| {
        restore(&mut store, section, item)?;
        if store.usage().bytes > bytes_max { Err(Damage::too_large()) } else { Ok(()) }
    })?;
    if first_chunk(&store) != first {
        return Err(damage("does not match its own digest"));
    }
    Ok(store)
}

fn restore(store: &mut Store, section: u8, item: &[u8]) -> Result<(), Damage> {
    if section != RECORDS {
        return table::restore(store.tables_mut(), section, item);
    }
    let record = Record::from_bytes(item)?;
    // The digest is blind to order, so order is checked here.
    if !store.history.can_restore(&record) {
        return Err(damage("has its records out of order"));
    }
    store.history.insert(record);
    Ok(())
}
