//! The messages that are sent, and how the largest are sent without being copied whole.

use bytes::Bytes;
use prost::Message;
use prost::encoding::message as field;
use quorate_services::kv::pb;
use serde::Serialize;
use tonic::Status;

use super::{Wire, grpc, json};

const PIECE_BYTES: usize = 128 << 10;
/// A key in a reply, whose key and value are shared with the store.
const BYTES_PER_KEY: usize = size_of::<pb::KeyValue>() + 48;
const KVS_FIELD: u32 = 2;

pub(crate) type Pieces = Box<dyn Iterator<Item = Bytes> + Send>;

pub(crate) trait Outgoing: Message + Serialize + 'static {
    /// Takes out a long repeated field, if it has one.
    fn take_bulk(&mut self) -> Option<Bulk> {
        None
    }

    /// An estimate.
    fn memory_to_send(&self, wire: Wire) -> usize {
        memory_for_whole(self, wire)
    }
}

/// One message of a stream.
pub(crate) trait Streamed: 'static {
    fn into_pieces(self, wire: Wire) -> Result<Pieces, Status>;
}

impl<T: Outgoing> Streamed for T {
    fn into_pieces(self, wire: Wire) -> Result<Pieces, Status> {
        Ok(Box::new(std::iter::once(match wire {
            Wire::Grpc => grpc::encode(&self, 0)?,
            Wire::Json => json::encode_result(&self),
        })))
    }
}

pub(super) fn in_pieces<T>(
    mut items: impl Iterator<Item = T> + Send + 'static,
    encode: impl Fn(T, &mut Vec<u8>) + Send + 'static,
) -> Pieces {
    Box::new(std::iter::from_fn(move || {
        let mut piece = Vec::with_capacity(PIECE_BYTES + PIECE_BYTES / 8);
        while piece.len() < PIECE_BYTES
            && let Some(item) = items.next()
        {
            encode(item, &mut piece);
        }
        (!piece.is_empty()).then(|| piece.into())
    }))
}

fn memory_for_whole(message: &(impl Message + ?Sized), wire: Wire) -> usize {
    message.encoded_len() * if wire == Wire::Json { 3 } else { 2 }
}

/// A repeated field that is encoded as the client reads it.
pub(crate) struct Bulk {
    bytes: usize,
    pieces: Pieces,
}

impl Bulk {
    /// `bytes` is the length of the whole field.
    pub fn of<T: Message>(
        number: u32,
        bytes: usize,
        items: impl Iterator<Item = T> + Send + 'static,
    ) -> Self {
        Self {
            bytes,
            pieces: in_pieces(items, move |item, piece| field::encode(number, &item, piece)),
        }
    }

    /// One gRPC message, of which `rest` has the other fields.
    pub fn after(self, rest: &impl Message) -> Result<Pieces, Status> {
        Ok(Box::new(std::iter::once(grpc::encode(rest, self.bytes)?).chain(self.pieces)))
    }
}

impl Outgoing for pb::RangeResponse {
    fn take_bulk(&mut self) -> Option<Bulk> {
        let bytes = field::encoded_len_repeated(KVS_FIELD, &self.kvs);
        Some(Bulk::of(KVS_FIELD, bytes, std::mem::take(&mut self.kvs).into_iter()))
    }

    fn memory_to_send(&self, wire: Wire) -> usize {
        let encoded =
            if wire == Wire::Grpc { 8 * PIECE_BYTES } else { memory_for_whole(self, wire) };
        self.kvs.len() * BYTES_PER_KEY + encoded
    }
}

macro_rules! sent_whole {
    ($($message:ident)+) => { $(impl Outgoing for pb::$message {})+ };
}

sent_whole! {
    Ack PutResponse DeleteRangeResponse TxnResponse
    LeaseResponse LeaseTimeToLiveResponse LeaseLeasesResponse
    WatchResponse LockResponse CampaignResponse LeaderResponse
    MemberListResponse StatusResponse AlarmResponse HashResponse SnapshotResponse
    AuthStatusResponse AuthenticateResponse UserListResponse RolesResponse RoleGetResponse
}
