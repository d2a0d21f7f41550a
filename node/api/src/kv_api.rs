//! The client port of a key-value store.

use std::sync::Arc;

use http::{Request, Response};
use hyper::body::Incoming;
use quorate_services::kv::Caller;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::sync::CancellationToken;

use crate::body::Body;
use crate::etcd::{self, Methods};
use crate::session::{Link, Shared};
use crate::wire::Wire;
use crate::{KvBackend, connection, rest};

pub struct KvApi<B> {
    shared: Arc<Shared<B>>,
    methods: Arc<Methods<B>>,
}

impl<B: KvBackend> KvApi<B> {
    /// Must be called on a runtime, where it follows the backend's changes from then on.
    pub fn new(backend: Arc<B>) -> Self {
        Self { shared: Shared::start(backend), methods: Arc::new(Methods::new()) }
    }

    /// Serves one accepted connection, HTTP/1.1 or HTTP/2, until the client closes it. `caller` is
    /// from the client's verified certificate. On `shutdown` it takes no new requests, ends its
    /// streams, and returns when the calls in flight are answered.
    pub async fn serve_connection<IO: AsyncRead + AsyncWrite + Unpin + Send + 'static>(
        &self,
        io: IO,
        caller: Caller,
        shutdown: CancellationToken,
    ) {
        let link =
            Arc::new(Link { shared: self.shared.clone(), caller, shutdown: shutdown.clone() });
        let methods = self.methods.clone();
        connection::serve(io, shutdown, move |request| {
            handle(link.clone(), methods.clone(), request)
        })
        .await;
    }
}

async fn handle<B: KvBackend>(
    link: Arc<Link<B>>,
    methods: Arc<Methods<B>>,
    request: Request<Incoming>,
) -> Response<Body> {
    match Wire::of(&request) {
        Some(wire) => methods.call(link, wire, request).await,
        // Boxed, so that the task of every gRPC call does not carry room for them.
        None if etcd::is_probe(request.uri().path()) => Box::pin(etcd::probe(link, request)).await,
        None => Box::pin(rest::handle(link, request)).await,
    }
}
