//! Range: filter, sort, limit.

use std::cmp::Ordering;

use super::error::Failure;
use super::history::History;
use super::index::Direction;
use super::pb::range_request::{SortOrder, SortTarget};
use super::pb::{RangeRequest, RangeResponse};
use super::record::Record;
use super::response::header;
use super::span::Span;

pub(super) fn range(history: &History, request: &RangeRequest) -> Result<RangeResponse, Failure> {
    let revision = if request.revision > 0 { request.revision } else { history.revision() };
    history.check_readable(revision)?;
    let span = Span::new(&request.key, &request.range_end);
    let mut response = RangeResponse { header: header(history.revision()), ..Default::default() };
    if request.count_only {
        response.count = history.count(span, revision)? as i64;
        return Ok(response);
    }

    let descending = request.sort_order() == SortOrder::Descend;
    let by_key = request.sort_target() == SortTarget::Key;
    let direction = if by_key && descending { Direction::Descending } else { Direction::Ascending };
    let enough = matches_needed(request);
    let mut records = Vec::new();
    for record in history.scan(span, revision, direction) {
        let record = record?;
        response.count += 1;
        if passes_filters(request, record) {
            records.push(record);
        }
        if Some(records.len()) == enough {
            response.count = history.count(span, revision)? as i64;
            break;
        }
    }

    if !by_key {
        let target = request.sort_target();
        records.sort_by(|a, b| if descending { order(target, b, a) } else { order(target, a, b) });
    }
    if let Some(limit) = limit(request) {
        response.more = records.len() > limit;
        records.truncate(limit);
    }
    response.kvs = records.into_iter().map(Record::to_key_value).collect();
    if request.keys_only {
        response.kvs.iter_mut().for_each(|kv| kv.value.clear());
    }
    Ok(response)
}

/// The most keys that a request can visit, if the request alone tells.
pub(super) fn keys_visited(request: &RangeRequest) -> Option<usize> {
    if request.range_end.is_empty() {
        Some(1)
    } else if request.revision > 0 {
        // Its count visits every key that was created or deleted since.
        None
    } else if request.count_only {
        Some(1)
    } else {
        matches_needed(request).filter(|_| !has_filters(request))
    }
}

fn limit(request: &RangeRequest) -> Option<usize> {
    usize::try_from(request.limit).ok().filter(|&limit| limit > 0)
}

/// After how many matches the scan can stop: one past the limit, which settles `more`.
fn matches_needed(request: &RangeRequest) -> Option<usize> {
    // With a sort target but no order and no filter, etcd too stops early, and sorts only those.
    let stops_early = request.sort_target() == SortTarget::Key
        || (request.sort_order() == SortOrder::None && !has_filters(request));
    limit(request).filter(|_| stops_early).map(|limit| limit.saturating_add(1))
}

fn has_filters(request: &RangeRequest) -> bool {
    let RangeRequest { min_mod_revision, max_mod_revision, .. } = *request;
    let RangeRequest { min_create_revision, max_create_revision, .. } = *request;
    [min_mod_revision, max_mod_revision, min_create_revision, max_create_revision] != [0; 4]
}

fn passes_filters(request: &RangeRequest, record: &Record) -> bool {
    let within = |revision, min, max| revision >= min && (max == 0 || revision <= max);
    let created = record.metadata().create_revision;
    within(record.mod_revision(), request.min_mod_revision, request.max_mod_revision)
        && within(created, request.min_create_revision, request.max_create_revision)
}

fn order(target: SortTarget, a: &Record, b: &Record) -> Ordering {
    match target {
        SortTarget::Key => a.key().cmp(b.key()),
        SortTarget::Version => a.metadata().version.cmp(&b.metadata().version),
        SortTarget::Create => a.metadata().create_revision.cmp(&b.metadata().create_revision),
        SortTarget::Mod => a.mod_revision().cmp(&b.mod_revision()),
        SortTarget::Value => a.value().cmp(b.value()),
    }
}
