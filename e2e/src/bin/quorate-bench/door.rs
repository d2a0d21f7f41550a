//! A member's client port, with what to speak on it.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Result;
use quorate_admin::names::ANY_SERVER;
use quorate_admin::tls::Credentials;
use quorate_harness::client::{Client, ClientError, Endpoint};
use quorate_harness::plain::Plain;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

#[derive(Clone)]
pub struct Door(pub SocketAddr, pub Manner);

#[derive(Clone)]
pub enum Manner {
    Grpc,
    GrpcWithTls(TlsConnector),
    PlainHttp,
}

impl Manner {
    pub fn with_tls(credentials: &Credentials) -> Result<Self> {
        let mut config = credentials.client_config()?;
        config.alpn_protocols = vec!["h2".into()];
        Ok(Self::GrpcWithTls(Arc::new(config).into()))
    }
}

impl Endpoint for Door {
    fn name(&self) -> String {
        self.0.name()
    }

    async fn connect(&self) -> Result<Client, ClientError> {
        match &self.1 {
            Manner::Grpc => self.0.connect().await,
            Manner::PlainHttp => Plain(self.0).connect().await,
            Manner::GrpcWithTls(tls) => {
                let handshake = async {
                    let stream = TcpStream::connect(self.0).await?;
                    stream.set_nodelay(true)?;
                    anyhow::Ok(tls.connect(ANY_SERVER.try_into()?, stream).await?)
                };
                Client::over(handshake.await.map_err(|error| ClientError::Connect(error.into()))?)
                    .await
            }
        }
    }
}
