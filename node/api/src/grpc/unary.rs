//! gRPC's framing for a call with one request and one response.
//!
//! tonic's server does this too, but sets up two buffers and a stream for each call, and refuses
//! a large message with the code that etcd clients take for a compacted revision.

use bytes::{Buf, BufMut, Bytes};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, Request, Response};
use hyper::body::Incoming;
use prost::Message;
use quorate_services::kv::MAX_REQUEST_BYTES;
use tonic::Status;
use tonic::metadata::GRPC_CONTENT_TYPE;

use crate::body::{self, Body, ReadError};

/// A flag for compression, and the length of the message.
const PREFIX_BYTES: usize = 5;
/// Above the store's limit, so that a request which is somewhat too large gets etcd's own error.
const MAX_MESSAGE_BYTES: usize = MAX_REQUEST_BYTES + (512 << 10);
const MAX_RESPONSE_BYTES: usize = i32::MAX as usize;
/// A larger response is encoded on another thread, so that it holds up no other call.
const MAX_INLINE_RESPONSE_BYTES: usize = 2 << 20;

pub(super) fn unary<In, Out, F>(
    request: Request<Incoming>,
    method: impl FnOnce(In) -> F,
) -> impl Future<Output = Response<Body>>
where
    In: Message + Default,
    Out: Message + 'static,
    F: Future<Output = Result<Out, Status>>,
{
    let body = request.into_body();
    async move {
        let call = async { encode(method(decode(body).await?).await?).await };
        call.await.map_or_else(Status::into_http, success)
    }
}

async fn decode<In: Message + Default>(body: Incoming) -> Result<In, Status> {
    let read = body::read(body, PREFIX_BYTES + MAX_MESSAGE_BYTES).await;
    let mut bytes = read.map_err(|error| match error {
        ReadError::TooLarge => Status::resource_exhausted(format!(
            "grpc: received message larger than max ({MAX_MESSAGE_BYTES} bytes)"
        )),
        ReadError::Interrupted => Status::cancelled("the request was cut short"),
    })?;
    match (bytes.try_get_u8(), bytes.try_get_u32()) {
        (Ok(0), Ok(length)) if length as usize == bytes.len() => In::decode(bytes)
            .map_err(|error| Status::internal(format!("grpc: cannot decode the request: {error}"))),
        (Ok(1), Ok(_)) => Err(Status::unimplemented("grpc: compression is not supported")),
        _ => Err(Status::internal("grpc: the request is not exactly one message")),
    }
}

async fn encode(message: impl Message + 'static) -> Result<Bytes, Status> {
    let length = message.encoded_len();
    let frame = move || {
        let mut bytes = Vec::with_capacity(PREFIX_BYTES + length);
        bytes.put_u8(0);
        bytes.put_u32(length as u32);
        message.encode(&mut bytes).expect("a Vec grows as needed");
        Bytes::from(bytes)
    };
    if length <= MAX_INLINE_RESPONSE_BYTES {
        Ok(frame())
    } else if length <= MAX_RESPONSE_BYTES {
        tokio::task::spawn_blocking(frame)
            .await
            .map_err(|error| Status::internal(error.to_string()))
    } else {
        Err(Status::resource_exhausted(format!(
            "grpc: trying to send message larger than max ({length} vs. {MAX_RESPONSE_BYTES})"
        )))
    }
}

fn success(message: Bytes) -> Response<Body> {
    let mut trailers = HeaderMap::with_capacity(1);
    trailers.insert("grpc-status", HeaderValue::from_static("0"));
    let mut response = Response::new(Body { data: Some(message), trailers: Some(trailers.into()) });
    response.headers_mut().insert(CONTENT_TYPE, GRPC_CONTENT_TYPE);
    response
}
