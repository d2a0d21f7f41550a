//! What goes into the store and what comes out.

use bytes::Bytes;
use prost::Message;

use super::pb::request_op::Request;
use super::{Error, pb, validate};

// The first byte of an encoded command. Logs hold these, so a number is never reused.
const PUT: u8 = 1;
const DELETE_RANGE: u8 = 2;
const TXN: u8 = 3;
const COMPACT: u8 = 4;
const EXPIRE: u8 = 5;

#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    Put(pb::PutRequest),
    DeleteRange(pb::DeleteRangeRequest),
    Txn(pb::TxnRequest),
    Compact(pb::CompactionRequest),
    /// The store's own upkeep: compacts unless that was already done, and frees more memory.
    Expire(pb::CompactionRequest),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Query {
    Range(pb::RangeRequest),
    /// Must be [read-only](pb::TxnRequest::is_read_only).
    Txn(pb::TxnRequest),
}

/// Of each header, the store fills in only the revision.
#[derive(Clone, Debug, PartialEq)]
pub enum Response {
    Range(pb::RangeResponse),
    Put(pb::PutResponse),
    DeleteRange(pb::DeleteRangeResponse),
    Txn(pb::TxnResponse),
    Compact(pb::CompactionResponse),
}

pub type Reply = Result<Response, Error>;

impl Command {
    /// The bytes that the log holds and `apply` takes: one byte for the kind, then the request.
    pub fn encode(&self) -> Bytes {
        fn tagged(kind: u8, request: &impl Message) -> Bytes {
            let mut bytes = Vec::with_capacity(1 + request.encoded_len());
            bytes.push(kind);
            request.encode(&mut bytes).expect("a Vec grows as needed");
            bytes.into()
        }
        match self {
            Self::Put(request) => tagged(PUT, request),
            Self::DeleteRange(request) => tagged(DELETE_RANGE, request),
            Self::Txn(request) => tagged(TXN, request),
            Self::Compact(request) => tagged(COMPACT, request),
            Self::Expire(request) => tagged(EXPIRE, request),
        }
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Error> {
        let command = match bytes.split_first() {
            Some((&PUT, request)) => Message::decode(request).map(Self::Put),
            Some((&DELETE_RANGE, request)) => Message::decode(request).map(Self::DeleteRange),
            Some((&TXN, request)) => Message::decode(request).map(Self::Txn),
            Some((&COMPACT, request)) => Message::decode(request).map(Self::Compact),
            Some((&EXPIRE, request)) => Message::decode(request).map(Self::Expire),
            _ => return Err(Error::Malformed),
        };
        command.map_err(|_| Error::Malformed)
    }

    /// The checks that need no state. `apply` repeats them; an API makes them first, to keep a
    /// hopeless request out of the log.
    pub fn validate(&self) -> Result<(), Error> {
        match self {
            Self::Put(request) => validate::put(request).and(validate::size(request)),
            Self::DeleteRange(request) => validate::key(&request.key).and(validate::size(request)),
            Self::Txn(request) => validate::txn(request).and(validate::size(request)),
            Self::Compact(_) | Self::Expire(_) => Ok(()),
        }
    }
}

impl Query {
    /// The checks that need no state. `read` repeats them.
    pub fn validate(&self) -> Result<(), Error> {
        match self {
            Self::Range(request) => validate::range(request),
            Self::Txn(request) if request.is_read_only() => validate::txn(request),
            Self::Txn(_) => Err(Error::WriteInQuery),
        }
    }
}

impl Response {
    pub fn header_mut(&mut self) -> &mut pb::ResponseHeader {
        let header = match self {
            Self::Range(response) => &mut response.header,
            Self::Put(response) => &mut response.header,
            Self::DeleteRange(response) => &mut response.header,
            Self::Txn(response) => &mut response.header,
            Self::Compact(response) => &mut response.header,
        };
        header.get_or_insert_default()
    }
}

impl pb::TxnRequest {
    /// The operations of both branches, without those of nested transactions.
    pub fn operations(&self) -> impl Iterator<Item = &Request> {
        requests(&self.success).chain(requests(&self.failure))
    }

    /// Whether no branch writes, at any depth.
    pub fn is_read_only(&self) -> bool {
        self.operations().all(|operation| match operation {
            Request::RequestRange(_) => true,
            Request::RequestTxn(nested) => nested.is_read_only(),
            Request::RequestPut(_) | Request::RequestDeleteRange(_) => false,
        })
    }
}

pub(super) fn requests(branch: &[pb::RequestOp]) -> impl Iterator<Item = &Request> {
    branch.iter().filter_map(|operation| operation.request.as_ref())
}

pub(super) fn header(revision: i64) -> Option<pb::ResponseHeader> {
    Some(pb::ResponseHeader { revision, ..Default::default() })
}
