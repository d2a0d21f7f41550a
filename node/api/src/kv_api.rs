//! The client port of a key-value store.

use std::sync::Arc;

use http::{Request, Response};
use hyper::body::Incoming;
use quorate_services::kv;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::sync::CancellationToken;

use crate::body::Body;
use crate::{Backend, connection, grpc, rest};

pub struct KvApi<B> {
    backend: Arc<B>,
}

impl<B> Clone for KvApi<B> {
    fn clone(&self) -> Self {
        Self { backend: self.backend.clone() }
    }
}

impl<B: Backend<kv::Store>> KvApi<B> {
    pub fn new(backend: Arc<B>) -> Self {
        Self { backend }
    }

    /// Serves one accepted connection, HTTP/1.1 or HTTP/2, until the client closes it. On
    /// `shutdown` it takes no new requests, and returns when those in flight are answered.
    pub async fn serve_connection<IO: AsyncRead + AsyncWrite + Unpin + Send + 'static>(
        &self,
        io: IO,
        shutdown: CancellationToken,
    ) {
        let api = self.clone();
        connection::serve(io, shutdown, move |request| api.clone().handle(request)).await;
    }

    async fn handle(self, request: Request<Incoming>) -> Response<Body> {
        let backend = &*self.backend;
        if grpc::is_grpc(request.headers()) {
            grpc::handle(backend, request).await
        } else {
            // Boxed, so that the task of every gRPC call does not carry room for it.
            Box::pin(rest::handle(&rest::OrderedKeys(backend), request)).await
        }
    }
}
