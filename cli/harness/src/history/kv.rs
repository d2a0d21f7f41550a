//! A history's calls as requests to the key-value store, and its responses as a history's replies.

use bytes::Bytes;
use quorate_services::kv::pb::compare::{CompareTarget, TargetUnion};
use quorate_services::kv::pb::{self, response_op};
use quorate_services::kv::{Command, Query, Response};

use super::{Call, Reply, Value};

/// Stands for bytes that no client wrote, so that the checker rejects them.
const GARBAGE: Value = Value::MAX;

pub enum Request {
    Read(Query),
    Write(Command),
}

pub fn encode(value: Value) -> Bytes {
    value.to_string().into()
}

pub fn decode(bytes: &[u8]) -> Value {
    str::from_utf8(bytes).ok().and_then(|text| text.parse().ok()).unwrap_or(GARBAGE)
}

pub fn request(key: Bytes, call: Call) -> Request {
    let put =
        |value| pb::PutRequest { key: key.clone(), value: encode(value), ..Default::default() };
    let read = pb::RangeRequest { key: key.clone(), ..Default::default() };
    Request::Write(match call {
        Call::Get => return Request::Read(Query::Range(read)),
        Call::Put(value) => Command::Put(put(value)),
        Call::Delete => Command::DeleteRange(pb::DeleteRangeRequest { key, ..Default::default() }),
        Call::CompareAndSwap { expected, new } => {
            let (target, operand) = match expected {
                Some(value) => (CompareTarget::Value, TargetUnion::Value(encode(value))),
                None => (CompareTarget::Version, TargetUnion::Version(0)),
            };
            let (success, failure) = (vec![put(new).into()], vec![read.into()]);
            let (target, target_union) = (target.into(), Some(operand));
            let compare = vec![pb::Compare { key, target, target_union, ..Default::default() }];
            Command::Txn(pb::TxnRequest { compare, success, failure })
        }
    })
}

pub fn reply(response: &Response) -> Reply {
    let found =
        |read: &pb::RangeResponse| Reply::Found(read.kvs.first().map(|entry| decode(&entry.value)));
    match response {
        Response::Range(read) => found(read),
        Response::Txn(txn) => match txn.responses.first().and_then(|first| first.response.as_ref())
        {
            Some(response_op::Response::ResponsePut(_)) if txn.succeeded => Reply::Written,
            Some(response_op::Response::ResponseRange(read)) if !txn.succeeded => found(read),
            _ => Reply::Found(Some(GARBAGE)),
        },
        _ => Reply::Written,
    }
}
