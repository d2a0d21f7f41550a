//! etcd's two encodings of the same calls.

mod budget;
mod call;
mod grpc;
mod json;
mod outgoing;

use std::task::Poll;

use bytes::{Bytes, BytesMut};
use futures::stream::{self, BoxStream};
use futures::{FutureExt, Stream, StreamExt};
use http::header::CONTENT_TYPE;
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::body::{Frame, Incoming};
use prost::Message;
use quorate_services::kv::MAX_REQUEST_BYTES;
use serde::de::DeserializeOwned;
use tonic::Status;

pub(crate) use self::budget::Budget;
use self::budget::Room;
pub(crate) use self::call::{Bulky, Call};
pub(crate) use self::json::{
    gateway_path, respond_with as json_response, result_in_pieces as json_result_in_pieces,
};
use self::outgoing::Outgoing;
pub(crate) use self::outgoing::{Bulk, Pieces, Streamed};
use crate::KvBackend;
use crate::body::{self, Body, ReadError};
use crate::session::Session;

/// Above the store's limit, so that a request which is somewhat too large gets etcd's own error.
const MAX_MESSAGE_BYTES: usize = MAX_REQUEST_BYTES + (512 << 10);
/// A larger message is encoded in pieces, or on another thread, so that it holds up no other call.
const MAX_INLINE_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wire {
    Grpc,
    Json,
}

pub(crate) type Inbound<T> = BoxStream<'static, Result<T, Status>>;
pub(crate) type Answer = Result<Response<Body>, Status>;

pub(crate) trait Arriving: Message + Default + DeserializeOwned + 'static {}
impl<T: Message + Default + DeserializeOwned + 'static> Arriving for T {}

impl Wire {
    pub fn of<T>(request: &Request<T>) -> Option<Self> {
        let kind = request.headers().get(CONTENT_TYPE);
        if kind.is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc")) {
            Some(Self::Grpc)
        } else {
            gateway_path(request.uri().path()).map(|_| Self::Json)
        }
    }

    pub fn refuse(self, status: Status) -> Response<Body> {
        match self {
            Self::Grpc => status.into_http(),
            Self::Json => json::refuse(&status),
        }
    }

    fn request_bytes_max(self) -> usize {
        match self {
            Self::Grpc => grpc::PREFIX_BYTES + MAX_MESSAGE_BYTES,
            Self::Json => MAX_MESSAGE_BYTES * 3 / 2,
        }
    }

    async fn read_one<In: Arriving>(self, body: Incoming) -> Result<In, Status> {
        self.decode(self.read_whole(body).await?)
    }

    async fn read_whole(self, body: Incoming) -> Result<Bytes, Status> {
        body::read(body, self.request_bytes_max()).await.map_err(unreadable)
    }

    fn decode<In: Arriving>(self, bytes: Bytes) -> Result<In, Status> {
        match self {
            Self::Grpc => grpc::decode(bytes),
            Self::Json => json::decode(&bytes),
        }
    }

    fn read_each<In: Arriving>(self, body: Incoming) -> Inbound<In> {
        let next = move |(mut body, mut buffer): (Incoming, BytesMut)| async move {
            loop {
                let message = match self {
                    Self::Grpc => grpc::take(&mut buffer)?,
                    Self::Json => json::take(&mut buffer)?,
                };
                if let Some(message) = message {
                    return Ok(Some((message, (body, buffer))));
                }
                if buffer.len() > self.request_bytes_max() {
                    return Err(unreadable(ReadError::TooLarge));
                }
                match body.frame().await {
                    Some(Ok(frame)) => {
                        buffer.extend_from_slice(&frame.into_data().unwrap_or_default())
                    }
                    None if buffer.trim_ascii().is_empty() => return Ok(None),
                    None | Some(Err(_)) => return Err(unreadable(ReadError::Interrupted)),
                }
            }
        };
        stream::try_unfold((body, BytesMut::new()), next).boxed()
    }

    async fn respond<Out: Outgoing>(self, mut message: Out, room: Option<Room>) -> Answer {
        let body = if message.encoded_len() <= MAX_INLINE_BYTES {
            match self {
                Self::Grpc => grpc::whole(grpc::encode(&message, 0)?),
                Self::Json => json::encode(&message).into(),
            }
        } else if let Some(bulk) = (self == Self::Grpc).then(|| message.take_bulk()).flatten() {
            let pieces = bulk.after(&message)?.inspect(move |_| _ = &room);
            Body::streamed(stream::iter(pieces.map(Frame::data).chain([grpc::trailers(Ok(()))])))
        } else {
            let encode = move || match self {
                Self::Grpc => grpc::encode(&message, 0).map(|it| grpc::whole(Room::hold(room, it))),
                Self::Json => Ok(Room::hold(room, json::encode(&message)).into()),
            };
            tokio::task::spawn_blocking(encode)
                .await
                .map_err(|it| Status::internal(it.to_string()))??
        };
        Ok(self.success(body))
    }

    /// The messages are asked for only as fast as the client reads them.
    fn respond_with_each<B: KvBackend, Out: Streamed>(
        self,
        session: &Session<B>,
        messages: impl Stream<Item = Result<Out, Status>> + Send + 'static,
    ) -> Response<Body> {
        let mut source = Some((messages.boxed(), session.interruption().boxed()));
        let mut pieces: Pieces = Box::new(std::iter::empty());
        self.success(Body::streamed(stream::poll_fn(move |context| {
            loop {
                if let Some(piece) = pieces.next() {
                    return Poll::Ready(Some(Frame::data(piece)));
                }
                let Some((messages, interruption)) = &mut source else { return Poll::Ready(None) };
                let next = match interruption.poll_unpin(context) {
                    Poll::Ready(reason) => Some(Err(reason.into())),
                    Poll::Pending => std::task::ready!(messages.poll_next_unpin(context)),
                };
                let outcome = match next.map(|message| message?.into_pieces(self)) {
                    Some(Ok(more)) => {
                        pieces = more;
                        continue;
                    }
                    Some(Err(status)) => Err(status),
                    None => Ok(()),
                };
                source = None;
                return Poll::Ready(match self {
                    Self::Grpc => Some(grpc::trailers(outcome)),
                    Self::Json => outcome.err().map(|it| Frame::data(json::encode_error(&it))),
                });
            }
        })))
    }

    fn success(self, body: Body) -> Response<Body> {
        let mut response = Response::new(body);
        let kind = if self == Self::Grpc { tonic::metadata::GRPC_CONTENT_TYPE } else { json::KIND };
        response.headers_mut().insert(CONTENT_TYPE, kind);
        response
    }
}

fn unreadable(error: ReadError) -> Status {
    match error {
        ReadError::TooLarge => Status::resource_exhausted(format!(
            "grpc: received message larger than max ({MAX_MESSAGE_BYTES} bytes)"
        )),
        ReadError::Interrupted => Status::cancelled("the request was cut short"),
    }
}
