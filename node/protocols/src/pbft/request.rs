//! A gateway's request, and the numbered chunks that it travels in.

use std::collections::VecDeque;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::Hash;
use crate::{Identity, Incarnation, Membership, Pass, PublicKey, Signature, Statement};

/// Above a full batch that ends with the largest command.
const REQUEST_BYTES_MAX: usize = 2560 << 10;
pub const CHUNK_BYTES_MAX: usize = 64 << 10;
/// From one sender. The oldest makes way.
const INCOMPLETE_MAX: usize = 8;

// The first byte of a body. Logs hold it.
const DATA: u8 = 0;
const REKEY: u8 = 1;
const BARRIER: u8 = 2;

/// Its digest is the hash of its body.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    pub authenticator: Authenticator,
    pub body: Bytes,
}

/// A signature rather than a MAC for each replica, so that it convinces all of them or none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Authenticator {
    pass: Pass,
    signature: Signature,
}

pub enum Content {
    Data(Bytes),
    Rekey(Membership),
    /// Changes nothing. A gateway orders it in place of a read barrier that got too few answers.
    Barrier(Incarnation, u128),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Chunk {
    pub request: Hash,
    pub authenticator: Authenticator,
    /// Of the whole body.
    pub length: usize,
    pub index: usize,
    pub bytes: Bytes,
}

/// Puts one sender's chunks together, in whatever order they come.
#[derive(Default)]
pub(super) struct Assembly(VecDeque<(Hash, usize, Vec<Option<Bytes>>)>);

#[derive(Serialize)]
struct Digest(Hash);

impl Statement for Digest {
    const PURPOSE: &'static str = "request";
}

pub(super) fn digest_of(body: &[u8]) -> Hash {
    blake3::hash(body).into()
}

/// Chunks are of even size, so that none of a large body is taken for a small, urgent message.
fn chunk_bytes(length: usize) -> usize {
    length.div_ceil(length.div_ceil(CHUNK_BYTES_MAX))
}

impl Content {
    pub fn encode(&self) -> Bytes {
        let body = match self {
            Self::Data(data) => Ok([&[DATA], &data[..]].concat()),
            Self::Rekey(next) => postcard::to_extend(next, vec![REKEY]),
            Self::Barrier(gateway, id) => postcard::to_extend(&(gateway, id), vec![BARRIER]),
        };
        body.expect("a vector has room for anything").into()
    }

    pub(super) fn decode(body: &Bytes) -> Option<Self> {
        match body.split_first()? {
            (&DATA, _) => Some(Self::Data(body.slice(1..))),
            (&REKEY, rest) => postcard::from_bytes(rest).ok().map(Self::Rekey),
            (&BARRIER, rest) => {
                postcard::from_bytes(rest).ok().map(|(by, id)| Self::Barrier(by, id))
            }
            _ => None,
        }
    }
}

impl Request {
    /// With its digest.
    pub fn signed(gateway: &Identity, content: &Content) -> (Hash, Self) {
        let (body, pass) = (content.encode(), gateway.pass.expect("a gateway has a pass"));
        let digest = digest_of(&body);
        let signature = gateway.signer.sign(&Digest(digest));
        (digest, Self { authenticator: Authenticator { pass, signature }, body })
    }

    pub(super) fn is_authentic(&self, digest: Hash, operator: &PublicKey) -> bool {
        let Authenticator { pass, signature } = &self.authenticator;
        pass.is_from(operator) && pass.key.verifies(&Digest(digest), signature)
    }

    pub fn chunks(&self, request: Hash) -> impl Iterator<Item = Chunk> {
        let (authenticator, length) = (self.authenticator, self.body.len());
        self.body.chunks(chunk_bytes(length)).enumerate().map(move |(index, bytes)| Chunk {
            request,
            authenticator,
            length,
            index,
            bytes: self.body.slice_ref(bytes),
        })
    }

    /// Roughly the memory that it takes, for the limits.
    pub(super) fn size(&self) -> usize {
        size_of::<Self>() + self.body.len()
    }
}

impl Assembly {
    /// Gives the request that the chunk completes, if it has the digest that the chunks name.
    pub fn add(&mut self, chunk: Chunk) -> Option<Request> {
        let Chunk { request, authenticator, length, index, bytes } = chunk;
        if !(1..=REQUEST_BYTES_MAX).contains(&length) || bytes.len() > chunk_bytes(length) {
            return None;
        }
        let body = if length <= CHUNK_BYTES_MAX {
            bytes
        } else {
            let at = self.0.iter().position(|it| (it.0, it.1) == (request, length));
            let mut parts = match at.and_then(|at| self.0.remove(at)) {
                Some((_, _, parts)) => parts,
                None => vec![None; length.div_ceil(chunk_bytes(length))],
            };
            *parts.get_mut(index)? = Some(bytes);
            if parts.contains(&None) {
                self.0.truncate(INCOMPLETE_MAX - 1);
                self.0.push_front((request, length, parts));
                return None;
            }
            parts.into_iter().flatten().collect::<Vec<_>>().concat().into()
        };
        (body.len() == length && digest_of(&body) == request)
            .then_some(Request { authenticator, body })
    }
}
