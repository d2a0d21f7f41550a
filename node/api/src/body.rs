//! Request and response bodies.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt};
use http::HeaderMap;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body as _, Frame, Incoming, SizeHint};

/// Either whole, or a stream.
#[derive(Default)]
pub(crate) struct Body {
    pub data: Option<Bytes>,
    pub trailers: Option<Box<HeaderMap>>,
    pub stream: Option<BoxStream<'static, Frame<Bytes>>>,
}

impl Body {
    pub fn streamed(frames: impl Stream<Item = Frame<Bytes>> + Send + 'static) -> Self {
        Self { stream: Some(frames.boxed()), ..Self::default() }
    }
}

impl From<Bytes> for Body {
    fn from(data: Bytes) -> Self {
        Self { data: Some(data).filter(|data| !data.is_empty()), ..Self::default() }
    }
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        if let Some(stream) = &mut self.stream {
            return stream.poll_next_unpin(context).map(|frame| frame.map(Ok));
        }
        let data = self.data.take().map(Frame::data);
        Poll::Ready(data.or_else(|| self.trailers.take().map(|map| Frame::trailers(*map))).map(Ok))
    }

    fn is_end_stream(&self) -> bool {
        self.data.is_none() && self.trailers.is_none() && self.stream.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        // gRPC sends no content-length.
        if self.trailers.is_some() || self.stream.is_some() {
            return SizeHint::default();
        }
        SizeHint::with_exact(self.data.as_ref().map_or(0, Bytes::len) as u64)
    }
}

pub(crate) enum ReadError {
    TooLarge,
    Interrupted,
}

pub(crate) async fn read(body: Incoming, max_bytes: usize) -> Result<Bytes, ReadError> {
    if body.size_hint().lower() > max_bytes as u64 {
        return Err(ReadError::TooLarge);
    }
    match Limited::new(body, max_bytes).collect().await {
        Ok(collected) => Ok(collected.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(ReadError::TooLarge),
        Err(_) => Err(ReadError::Interrupted),
    }
}
