//! The client port: TLS as the spec asks, then the role's API.

use std::sync::Arc;

use anyhow::{Context, Result};
use quorate_admin::names::KEY_PREFIX_UNIT;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::{HANDSHAKE_DEADLINE, accept_each};
use crate::options::ClientSecurity;
use crate::role::Role;

pub const CLIENTS_MAX: usize = 16_384;

pub type Stream = Either<TcpStream, TlsStream<TcpStream>>;

/// Serves one connection, and closes it gracefully when the token is cancelled.
pub trait ClientApi: Send + Sync + 'static {
    fn serve(&self, stream: Stream, shutdown: CancellationToken)
    -> impl Future<Output = ()> + Send;
}

/// For a role that has no clients.
impl ClientApi for () {
    async fn serve(&self, _: Stream, _: CancellationToken) {}
}

pub struct Clients {
    accepting: JoinHandle<()>,
    shutdown: CancellationToken,
    connections: TaskTracker,
}

impl Clients {
    pub fn serve(
        role: Arc<impl Role>,
        listener: TcpListener,
        connections_max: usize,
        api: impl ClientApi,
    ) -> Self {
        let (shutdown, connections) = (CancellationToken::new(), TaskTracker::new());
        let (api, token, tracker) = (Arc::new(api), shutdown.clone(), connections.clone());
        let accepting = tokio::spawn(accept_each(listener, connections_max, move |stream| {
            let (role, api, shutdown) = (role.clone(), api.clone(), token.child_token());
            tracker.track_future(async move {
                api.serve(secure(&*role, stream).await?, shutdown).await;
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

async fn secure(role: &impl Role, stream: TcpStream) -> Result<Stream> {
    if role.options().client_security == ClientSecurity::Plaintext {
        return Ok(Either::Left(stream));
    }
    let certificates = role.certifier().current().context("this member is not certified yet")?;
    let handshake = certificates.client_acceptor.accept(stream);
    Ok(Either::Right(timeout(HANDSHAKE_DEADLINE, handshake).await??))
}

/// What a client's verified certificate says of it.
#[derive(Default)]
pub struct Subject {
    pub name: Option<String>,
    pub key_prefix: Option<String>,
}

impl Subject {
    /// `None` for a certificate that cannot be read, since it may hold a limit.
    pub fn of(stream: &Stream) -> Option<Self> {
        let shown = match stream {
            Either::Left(_) => None,
            Either::Right(stream) => stream.get_ref().1.peer_certificates().and_then(<[_]>::first),
        };
        let Some(shown) = shown else { return Some(Self::default()) };
        let (_, certificate) = x509_parser::parse_x509_certificate(shown).ok()?;
        let subject = certificate.subject();
        let name = subject.iter_common_name().next().and_then(|name| name.as_str().ok());
        let units = subject.iter_organizational_unit().map(|unit| unit.as_str().ok());
        let key_prefix = units
            .collect::<Option<Vec<_>>>()?
            .into_iter()
            .find_map(|it| it.strip_prefix(KEY_PREFIX_UNIT));
        Some(Self { name: name.map(String::from), key_prefix: key_prefix.map(String::from) })
    }
}
