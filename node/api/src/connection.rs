//! One client connection: its limits, and how it ends.

use std::convert::Infallible;
use std::io::ErrorKind::TimedOut;
use std::pin::pin;
use std::time::Duration;

use futures::FutureExt;
use http::{Request, Response};
use hyper::body::{Body, Incoming};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::Corked;

/// An etcd client sends everything over one connection.
const MAX_STREAMS: u32 = 65_536;
/// The largest request fits, so that none waits for a window update.
const STREAM_WINDOW_BYTES: u32 = 4 << 20;
const CONNECTION_WINDOW_BYTES: u32 = 16 << 20;
/// The plain HTTP API has keys in its paths.
const MAX_HEADER_BYTES: u32 = 64 << 10;
/// Pings find the clients that vanished without closing their connections.
const PING_INTERVAL: Duration = Duration::from_secs(120);
/// Closing a connection whose first request is on its way would fail that request, and a client
/// does not repeat one on a new connection.
const AGE_BEFORE_CLOSING_MIN: Duration = Duration::from_millis(250);
/// A client that stalls cannot hold up a shutdown for longer.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(10);

/// Speaks HTTP/1 or HTTP/2, and closes gracefully when the token is cancelled.
pub async fn serve<IO, F, B>(
    io: IO,
    shutdown: CancellationToken,
    handle: impl Fn(Request<Incoming>) -> F,
) where
    IO: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    F: Future<Output = Response<B>> + Send + 'static,
    B: Body<Data: Send, Error: Into<Box<dyn std::error::Error + Send + Sync>>> + Send + 'static,
{
    let mut builder = Builder::new(TokioExecutor::new());
    builder.http1().timer(TokioTimer::new());
    builder
        .http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(PING_INTERVAL)
        .auto_date_header(false)
        .max_concurrent_streams(MAX_STREAMS)
        .initial_stream_window_size(STREAM_WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .max_header_list_size(MAX_HEADER_BYTES)
        // A busy client cancels all its calls at once when their deadlines pass.
        .max_pending_accept_reset_streams(MAX_STREAMS as usize)
        // This count never falls, so any limit would in time end a long-lived connection.
        .max_local_error_reset_streams(None);

    let service = service_fn(move |request| handle(request).map(Ok::<_, Infallible>));
    let io = Corked::new(io);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(io.clone()), service));
    let is_old_enough = sleep(AGE_BEFORE_CLOSING_MIN);
    let serving = async {
        tokio::select! {
            biased;
            outcome = connection.as_mut() => return outcome,
            () = shutdown.cancelled().then(|()| is_old_enough) => {}
        }
        connection.as_mut().graceful_shutdown();
        connection.await
    };
    let outcome = tokio::select! {
        biased;
        outcome = io.drive(serving) => outcome,
        () = shutdown.cancelled().then(|()| sleep(SHUTDOWN_GRACE)) => Err(TimedOut.into()),
    };
    if let Err(error) = outcome.unwrap_or_else(|error| Err(error.into())) {
        tracing::debug!(%error, "a client connection ended abruptly");
    }
}
