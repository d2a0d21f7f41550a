//! The client port: TLS as the spec asks, then the role's API.

use std::sync::Arc;

use anyhow::{Context, Result};
use quorate_api::KvApi;
use quorate_services::{StateMachine, kv};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::{HANDSHAKE_DEADLINE, accept_each};
use crate::certificates::client_common_name;
use crate::node::Node;
use crate::options::ClientSecurity;

const CONNECTIONS_MAX: usize = 16_384;

type Stream = Either<TcpStream, TlsStream<TcpStream>>;

/// Serves one connection, and closes it gracefully when the token is cancelled.
pub trait ClientApi: Send + Sync + 'static {
    fn serve(&self, stream: Stream, shutdown: CancellationToken)
    -> impl Future<Output = ()> + Send;
}

impl ClientApi for KvApi<Node<kv::Store>> {
    async fn serve(&self, stream: Stream, shutdown: CancellationToken) {
        let name = match &stream {
            Either::Right(secured) => client_common_name(secured),
            Either::Left(_) => None,
        };
        self.serve_connection(stream, name.as_deref(), shutdown).await;
    }
}

pub struct Clients {
    accepting: JoinHandle<()>,
    shutdown: CancellationToken,
    connections: TaskTracker,
}

impl Clients {
    pub fn serve<S: StateMachine>(
        node: Arc<Node<S>>,
        listener: TcpListener,
        api: impl ClientApi,
    ) -> Self {
        let (shutdown, connections) = (CancellationToken::new(), TaskTracker::new());
        let (api, token, tracker) = (Arc::new(api), shutdown.clone(), connections.clone());
        let accepting = tokio::spawn(accept_each(listener, CONNECTIONS_MAX, move |stream| {
            let (node, api, shutdown) = (node.clone(), api.clone(), token.child_token());
            tracker.track_future(async move {
                api.serve(secure(&node, stream).await?, shutdown).await;
                Ok(())
            })
        }));
        Self { accepting, shutdown, connections }
    }

    /// Takes no more connections, and lets the requests in flight finish.
    pub async fn drain(self) {
        self.accepting.abort();
        self.shutdown.cancel();
        self.connections.close();
        self.connections.wait().await;
    }
}

async fn secure<S: StateMachine>(node: &Node<S>, stream: TcpStream) -> Result<Stream> {
    if node.options.client_security == ClientSecurity::Plaintext {
        return Ok(Either::Left(stream));
    }
    let certificates = node.certifier.current().context("this member is not certified yet")?;
    let handshake = certificates.client_acceptor.accept(stream);
    Ok(Either::Right(timeout(HANDSHAKE_DEADLINE, handshake).await??))
}
