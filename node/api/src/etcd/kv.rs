//! The KV service.

use prost::encoding::{WireType, decode_key, decode_varint, skip_field};
use quorate_services::kv::pb::request_op::Request;
use quorate_services::kv::{Command, Error, Query, pb};
use tonic::Status;

use crate::session::{Failure, Session};
use crate::wire::{Bulky, Wire};
use crate::{Consistency, KvBackend};

/// Two bytes of a transaction can be a hundred in memory.
const PARTS_MAX: usize = 16_384;

pub(super) async fn range(
    session: Session<impl KvBackend>,
    request: pb::RangeRequest,
) -> Result<pb::RangeResponse, Failure> {
    let consistency = Consistency::local_if(request.serializable);
    session.read_with(Query::Range(request), consistency).await
}

pub(super) async fn put(
    session: Session<impl KvBackend>,
    request: pb::PutRequest,
) -> Result<pb::PutResponse, Failure> {
    session.submit(Command::Put(request)).await
}

pub(super) async fn delete_range(
    session: Session<impl KvBackend>,
    request: pb::DeleteRangeRequest,
) -> Result<pb::DeleteRangeResponse, Failure> {
    session.submit(Command::DeleteRange(request)).await
}

pub(super) async fn txn(
    session: Session<impl KvBackend>,
    request: pb::TxnRequest,
) -> Result<pb::TxnResponse, Failure> {
    if request.is_read_only() {
        let consistency = Consistency::local_if(is_serializable(&request));
        session.read_with(Query::Txn(request), consistency).await
    } else {
        session.submit(Command::Txn(request)).await
    }
}

pub(super) async fn compact(
    session: Session<impl KvBackend>,
    request: pb::CompactionRequest,
) -> Result<pb::Ack, Failure> {
    session.submit(Command::Compact(request)).await
}

/// A transaction of compares alone has not asked for a stale answer, so it does not get one.
fn is_serializable(txn: &pb::TxnRequest) -> bool {
    let asks = |request: &Request| matches!(request, Request::RequestRange(r) if r.serializable);
    txn.operations().next().is_some() && txn.operations().all(asks)
}

impl Bulky for pb::RangeRequest {
    fn changes_nothing(&self) -> bool {
        true
    }
}

impl Bulky for pb::TxnRequest {
    fn changes_nothing(&self) -> bool {
        self.is_read_only()
    }

    fn check_encoded(wire: Wire, message: &[u8]) -> Result<(), Status> {
        let parts = match wire {
            _ if message.len() <= 2 * PARTS_MAX => 0,
            Wire::Grpc => count_parts(message),
            // An operation is two objects.
            Wire::Json => message.iter().filter(|byte| **byte == b'{').count() / 2,
        };
        if parts > PARTS_MAX { Err(Failure::Refused(Error::TooManyOps).into()) } else { Ok(()) }
    }
}

/// The compares and operations of an encoded transaction, at every depth, until it is past the
/// limit.
fn count_parts(txn: &[u8]) -> usize {
    const COMPARE: u32 = 1;
    const NESTED: u32 = 4;
    let (mut pending, mut count) = (vec![txn], 0);
    while let Some(txn) = pending.pop() {
        for (number, part) in fields(txn).take((PARTS_MAX + 1).saturating_sub(count)) {
            count += 1;
            let nested = fields(part).filter(|(inner, _)| number != COMPARE && *inner == NESTED);
            pending.extend(nested.map(|(_, txn)| txn));
        }
    }
    count
}

/// Each field's number, with its contents if it has a length.
fn fields(mut message: &[u8]) -> impl Iterator<Item = (u32, &[u8])> {
    std::iter::from_fn(move || match decode_key(&mut message).ok()? {
        (number, WireType::LengthDelimited) => {
            let length = decode_varint(&mut message).ok()?.try_into().ok()?;
            Some((number, message.split_off(..length)?))
        }
        (number, other) => skip_field(other, number, &mut message, Default::default())
            .ok()
            .map(|()| (number, &[][..])),
    })
}
