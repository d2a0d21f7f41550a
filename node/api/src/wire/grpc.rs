//! gRPC's framing.
//!
//! tonic's server does this too, but sets up two buffers and a stream for each call, and refuses
//! a large message with the code that etcd clients take for a compacted revision.

use bytes::{Buf, BufMut, Bytes, BytesMut};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue};
use hyper::body::Frame;
use prost::Message;
use tonic::Status;

use crate::body::Body;

/// A flag for compression, and the length of the message.
pub(super) const PREFIX_BYTES: usize = 5;
const MAX_RESPONSE_BYTES: usize = i32::MAX as usize;

pub(super) fn decode<In: Message + Default>(mut frame: Bytes) -> Result<In, Status> {
    match (frame.try_get_u8(), frame.try_get_u32()) {
        (Ok(0), Ok(length)) if length as usize == frame.len() => In::decode(frame)
            .map_err(|error| Status::internal(format!("grpc: cannot decode the request: {error}"))),
        (Ok(1), Ok(_)) => Err(Status::unimplemented("grpc: compression is not supported")),
        _ => Err(Status::internal("grpc: the request is not exactly one message")),
    }
}

/// The first message in the buffer, once it is whole.
pub(super) fn take<In: Message + Default>(buffer: &mut BytesMut) -> Result<Option<In>, Status> {
    let Some([_, length @ ..]) = buffer.first_chunk::<PREFIX_BYTES>() else { return Ok(None) };
    let end = PREFIX_BYTES + u32::from_be_bytes(*length) as usize;
    (end <= buffer.len()).then(|| decode(buffer.split_to(end).freeze())).transpose()
}

/// `bytes_to_follow` are further fields of the same message, which the caller sends itself.
pub(super) fn encode(message: &impl Message, bytes_to_follow: usize) -> Result<Bytes, Status> {
    let own_length = message.encoded_len();
    let length = own_length + bytes_to_follow;
    if length > MAX_RESPONSE_BYTES {
        return Err(Status::resource_exhausted(format!(
            "grpc: trying to send message larger than max ({length} vs. {MAX_RESPONSE_BYTES})"
        )));
    }
    let mut bytes = Vec::with_capacity(PREFIX_BYTES + own_length);
    bytes.put_u8(0);
    bytes.put_u32(length as u32);
    message.encode(&mut bytes).expect("a Vec grows as needed");
    Ok(bytes.into())
}

pub(super) fn whole(message: Bytes) -> Body {
    Body { data: Some(message), trailers: Some(success().into()), stream: None }
}

pub(super) fn trailers(outcome: Result<(), Status>) -> Frame<Bytes> {
    let Err(status) = outcome else { return Frame::trailers(success()) };
    let mut headers = status.into_http::<()>().into_parts().0.headers;
    headers.remove(CONTENT_TYPE);
    Frame::trailers(headers)
}

fn success() -> HeaderMap {
    let mut trailers = HeaderMap::with_capacity(1);
    trailers.insert("grpc-status", HeaderValue::from_static("0"));
    trailers
}
