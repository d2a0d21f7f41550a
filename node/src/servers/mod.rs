//! The ports that a node listens on.

mod admin;
mod clients;
mod probes;

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

pub use admin::{Refusal, refusal, serve_admin};
use anyhow::{Context, Result};
pub use clients::{CLIENTS_MAX, ClientApi, Clients, Stream, Subject};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
pub use probes::serve_probes;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::sleep;
use tracing::{debug, warn};

use crate::Options;

const HANDSHAKE_DEADLINE: Duration = Duration::from_secs(10);
const ACCEPT_RETRY_WAIT: Duration = Duration::from_millis(100);

/// The peer port is up to the role.
pub struct Listeners {
    pub client: TcpListener,
    pub probe: TcpListener,
    pub admin: TcpListener,
}

impl Listeners {
    pub async fn bind(options: &Options) -> Result<Self> {
        Ok(Self {
            client: listen(options, options.client_port).await?,
            probe: listen(options, options.probe_port).await?,
            admin: listen(options, options.admin_port).await?,
        })
    }
}

pub async fn listen(options: &Options, port: u16) -> Result<TcpListener> {
    let listener = TcpListener::bind(&addresses(options, port)[..]).await;
    listener.with_context(|| format!("listening on port {port}"))
}

/// The addresses to try in turn.
pub fn addresses(options: &Options, port: u16) -> Vec<SocketAddr> {
    // The IPv6 wildcard takes IPv4 too. The second is for a host without IPv6.
    let everywhere = vec![Ipv6Addr::UNSPECIFIED.into(), Ipv4Addr::UNSPECIFIED.into()];
    let hosts: Vec<IpAddr> = options.host.map_or(everywhere, |host| vec![host]);
    hosts.into_iter().map(|host| SocketAddr::new(host, port)).collect()
}

/// Serves each connection in a task of its own. One past the limit is closed at once.
pub async fn accept_each<F>(listener: TcpListener, limit: usize, serve: impl Fn(TcpStream) -> F)
where
    F: Future<Output = Result<()>> + Send + 'static,
{
    let room = Arc::new(Semaphore::new(limit));
    loop {
        let (stream, from) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                warn!("could not accept a connection: {error}");
                sleep(ACCEPT_RETRY_WAIT).await;
                continue;
            }
        };
        if let (Ok(place), Ok(())) = (room.clone().try_acquire_owned(), stream.set_nodelay(true)) {
            let serving = serve(stream);
            tokio::spawn(async move {
                if let Err(error) = serving.await {
                    debug!(%from, "a connection ended: {error:#}");
                }
                drop(place);
            });
        }
    }
}

async fn serve_http(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    routes: axum::Router,
) -> Result<()> {
    let mut http = hyper::server::conn::http1::Builder::new();
    http.timer(TokioTimer::new());
    Ok(http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes)).await?)
}
