//! The checks that etcd makes on a request before it looks at any state.

use std::collections::BTreeSet;
use std::ops::Bound;

use super::pb::range_request::{SortOrder, SortTarget};
use super::pb::request_op::Request;
use super::request::requests;
use super::{Error, pb};

/// The most that a request which writes may take, encoded.
pub const MAX_REQUEST_BYTES: usize = 1536 * 1024;
/// The most compares, or operations in a branch. A nested transaction gets what its parent left.
pub const MAX_TXN_OPS: usize = 128;

pub(super) fn size(request: &impl prost::Message) -> Result<(), Error> {
    if request.encoded_len() > MAX_REQUEST_BYTES { Err(Error::RequestTooLarge) } else { Ok(()) }
}

pub(super) fn key(key: &[u8]) -> Result<(), Error> {
    if key.is_empty() { Err(Error::EmptyKey) } else { Ok(()) }
}

pub(super) fn range(request: &pb::RangeRequest) -> Result<(), Error> {
    key(&request.key)?;
    SortOrder::try_from(request.sort_order).map_err(|_| Error::InvalidSortOption)?;
    SortTarget::try_from(request.sort_target).map_err(|_| Error::InvalidSortOption)?;
    Ok(())
}

pub(super) fn put(request: &pb::PutRequest) -> Result<(), Error> {
    key(&request.key)?;
    if request.ignore_value && !request.value.is_empty() {
        return Err(Error::ValueProvided);
    }
    if request.ignore_lease && request.lease != 0 {
        return Err(Error::LeaseProvided);
    }
    Ok(())
}

pub(super) fn txn(request: &pb::TxnRequest) -> Result<(), Error> {
    operations(request, MAX_TXN_OPS)?;
    for branch in [&request.success, &request.failure] {
        let cannot_clash = match branch.as_slice() {
            [] => true,
            [only] => !matches!(only.request, Some(Request::RequestTxn(_))),
            _ => false,
        };
        if !cannot_clash {
            Writes::of(branch)?;
        }
    }
    Ok(())
}

fn operations(request: &pb::TxnRequest, allowed: usize) -> Result<(), Error> {
    let used = request.compare.len().max(request.success.len()).max(request.failure.len());
    let left = allowed.checked_sub(used).ok_or(Error::TooManyOps)?;
    request.compare.iter().try_for_each(|compare| key(&compare.key))?;
    request.success.iter().chain(&request.failure).try_for_each(|op| match &op.request {
        Some(Request::RequestRange(request)) => range(request),
        Some(Request::RequestPut(request)) => put(request),
        Some(Request::RequestDeleteRange(request)) => key(&request.key),
        Some(Request::RequestTxn(request)) => operations(request, left),
        None => Err(Error::KeyNotFound),
    })
}

/// Everything that a branch may write.
#[derive(Default)]
struct Writes<'a> {
    puts: BTreeSet<&'a [u8]>,
    deletes: Vec<&'a pb::DeleteRangeRequest>,
}

impl<'a> Writes<'a> {
    /// Fails if a key is put twice, or put and deleted. Like etcd, it lets through a put that a
    /// later nested transaction deletes, and any delete with no upper bound.
    fn of(branch: &'a [pb::RequestOp]) -> Result<Self, Error> {
        let mut writes = Self::default();
        let mut own_puts = Vec::new();
        let mut nested = Vec::new();
        for request in requests(branch) {
            match request {
                Request::RequestDeleteRange(delete) => writes.deletes.push(delete),
                Request::RequestPut(put) => own_puts.push(&put.key[..]),
                Request::RequestTxn(txn) => nested.push(txn),
                Request::RequestRange(_) => {}
            }
        }
        for txn in nested {
            // Only one of the two branches runs, so they do not clash with each other.
            let (mut either, mut other) = (Self::of(&txn.success)?, Self::of(&txn.failure)?);
            either.puts.append(&mut other.puts);
            writes.add_puts(either.puts)?;
            writes.deletes.extend(either.deletes.into_iter().chain(other.deletes));
        }
        let distinct = BTreeSet::from_iter(own_puts.iter().copied());
        if distinct.len() < own_puts.len() {
            return Err(Error::DuplicateKey);
        }
        writes.add_puts(distinct)?;
        Ok(writes)
    }

    fn add_puts(&mut self, keys: BTreeSet<&'a [u8]>) -> Result<(), Error> {
        let deleted = self.deletes.iter().any(|delete| {
            let mut from = keys.range::<[u8], _>((Bound::Included(&*delete.key), Bound::Unbounded));
            from.next().is_some_and(|&key| match &*delete.range_end {
                [] => key == delete.key,
                end => key < end,
            })
        });
        if deleted || !keys.into_iter().all(|key| self.puts.insert(key)) {
            return Err(Error::DuplicateKey);
        }
        Ok(())
    }
}
