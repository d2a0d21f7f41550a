//! Put and DeleteRange. A put is checked before anything changes, and then cannot be refused.

use super::Error;
use super::error::Failure;
use super::history::{History, live_bytes_of};
use super::index::Direction;
use super::lease::Leases;
use super::pb::{DeleteRangeRequest, DeleteRangeResponse, PutRequest, PutResponse};
use super::record::{Metadata, Record};
use super::response::header;
use super::span::Span;
use crate::Damage;

pub(super) fn check_lease(leases: &Leases, request: &PutRequest) -> Result<(), Error> {
    let is_known = request.lease == 0 || leases.get(&request.lease).is_some();
    if is_known { Ok(()) } else { Err(Error::LeaseNotFound) }
}

pub(super) fn needs_key(request: &PutRequest) -> bool {
    request.ignore_value || request.ignore_lease
}

pub(super) fn check_key(history: &History, request: &PutRequest) -> Result<(), Failure> {
    if needs_key(request) && history.get(&request.key)?.is_none() {
        return Err(Error::KeyNotFound.into());
    }
    Ok(())
}

/// Refuses puts that would leave more live data than the quota. History does not count, since it
/// can be compacted to make room.
pub(super) fn check_space(
    history: &History,
    puts: &[&PutRequest],
    quota: u64,
) -> Result<(), Failure> {
    let growing = || puts.iter().filter(|put| !put.ignore_value);
    let added: u64 = growing().map(|put| live_bytes_of(&put.key, &put.value)).sum();
    let mut live_bytes = history.live_bytes() + added;
    if puts.is_empty() || live_bytes <= quota {
        return Ok(());
    }
    for put in growing() {
        let replaced = history.get(&put.key)?;
        live_bytes -= replaced.map_or(0, |old| live_bytes_of(old.key(), old.value()));
    }
    if live_bytes <= quota { Ok(()) } else { Err(Error::NoSpace.into()) }
}

pub(super) fn put(
    history: &mut History,
    request: &PutRequest,
    revision: i64,
) -> Result<PutResponse, Damage> {
    let previous = history.get(&request.key)?;
    let before = previous.map(Record::metadata);
    let metadata = Metadata {
        create_revision: before.map_or(revision, |before| before.create_revision),
        version: before.map_or(0, |before| before.version) + 1,
        lease: before.filter(|_| request.ignore_lease).map_or(request.lease, |before| before.lease),
        ..history.next_change(revision)
    };
    let value = previous.filter(|_| request.ignore_value).map_or(&*request.value, Record::value);
    let record = Record::new(&request.key, value, metadata);
    let prev_kv = previous.filter(|_| request.prev_kv).map(Record::to_key_value);
    history.insert(record);
    Ok(PutResponse { header: header(revision), prev_kv })
}

pub(super) fn delete_range(
    history: &mut History,
    request: &DeleteRangeRequest,
    revision: i64,
) -> Result<DeleteRangeResponse, Damage> {
    let span = Span::new(&request.key, &request.range_end);
    let doomed: Vec<Record> = history
        .scan(span, history.revision(), Direction::Ascending)
        .map(|record| record.cloned())
        .collect::<Result<_, _>>()?;
    delete(history, &doomed, revision);
    let prev_kvs = doomed.iter().filter(|_| request.prev_kv).map(Record::to_key_value).collect();
    let deleted = doomed.len() as i64;
    Ok(DeleteRangeResponse { header: header(history.revision()), deleted, prev_kvs })
}

pub(super) fn delete(history: &mut History, doomed: &[Record], revision: i64) {
    for record in doomed {
        history.insert(Record::new(record.key(), &[], history.next_change(revision)));
    }
}
