//! The client port of a per-key store.

use std::marker::PhantomData;
use std::sync::Arc;

use http::{Request, Response};
use hyper::body::Incoming;
use quorate_services::kv::Caller;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::body::Body;
use crate::rest::{self, KeyedState};
use crate::wire::Wire;
use crate::{Backend, connection};

const NO_ETCD: &str = "this store has protocol PerKey, which has no order between keys and so no \
                       etcd API; use plain HTTP at /v1/kv, or a store with protocol MultiPaxos";

pub struct PerKeyApi<B, S>(Arc<B>, PhantomData<fn(S)>);

impl<S: KeyedState, B: Backend<S>> PerKeyApi<B, S> {
    pub fn new(backend: Arc<B>) -> Self {
        Self(backend, PhantomData)
    }

    /// As [`crate::KvApi::serve_connection`].
    pub async fn serve_connection<IO: AsyncRead + AsyncWrite + Unpin + Send + 'static>(
        &self,
        io: IO,
        caller: Caller,
        shutdown: CancellationToken,
    ) {
        connection::serve(io, shutdown, |request| handle(self.0.clone(), caller.clone(), request))
            .await;
    }
}

async fn handle<S: KeyedState>(
    backend: Arc<impl Backend<S>>,
    caller: Caller,
    request: Request<Incoming>,
) -> Response<Body> {
    match Wire::of(&request) {
        Some(wire) => wire.refuse(Status::unimplemented(NO_ETCD)),
        None => rest::handle_per_key(backend, caller, request).await,
    }
}
