//! The admin API's client. It runs over any stream, so a port-forward serves as well as a socket.
//! Callers set their own deadlines.

use std::sync::Arc;

use bytes::Bytes;
use http::{Method, Request, header};
use http_body_util::{BodyExt, Full, Limited};
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsConnector;

use crate::tls::{Credentials, TlsError};
use crate::{ORDERS_PATH, Order, REPORT_PATH, Report};

const REPLY_BYTES_MAX: usize = 4 << 20;

pub struct AdminClient {
    requests: SendRequest<Full<Bytes>>,
}

#[derive(Debug, thiserror::Error)]
pub enum AdminError {
    #[error(transparent)]
    Credentials(#[from] TlsError),
    #[error("the member's certificate is not the expected one: {0}")]
    Untrusted(std::io::Error),
    #[error("the member did not answer: {0}")]
    Unreachable(Box<dyn std::error::Error + Send + Sync>),
    #[error("{0}")]
    Refused(String),
    #[error("unreadable answer: {0}")]
    Malformed(#[from] serde_json::Error),
}

fn unreachable(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> AdminError {
    AdminError::Unreachable(error.into())
}

impl AdminClient {
    /// `server_name` is usually [`crate::names::seat`].
    pub async fn connect(
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        administrator: &Credentials,
        server_name: String,
    ) -> Result<Self, AdminError> {
        let connector = TlsConnector::from(Arc::new(administrator.client_config()?));
        let server_name = ServerName::try_from(server_name).map_err(TlsError::from)?;
        let stream = connector.connect(server_name, stream).await.map_err(|error| {
            match error.get_ref().and_then(|cause| cause.downcast_ref()) {
                Some(rustls::Error::InvalidCertificate(_)) => AdminError::Untrusted(error),
                _ => unreachable(error),
            }
        })?;
        let (requests, connection) =
            http1::handshake(TokioIo::new(stream)).await.map_err(unreachable)?;
        tokio::spawn(connection);
        Ok(Self { requests })
    }

    pub async fn report(&mut self) -> Result<Report, AdminError> {
        Ok(serde_json::from_slice(&self.call(Method::GET, REPORT_PATH, Vec::new()).await?)?)
    }

    pub async fn order(&mut self, order: &Order) -> Result<(), AdminError> {
        self.call(Method::POST, ORDERS_PATH, serde_json::to_vec(order)?).await.map(drop)
    }

    async fn call(
        &mut self,
        method: Method,
        path: &str,
        body: Vec<u8>,
    ) -> Result<Bytes, AdminError> {
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header(header::HOST, "quorate")
            .header(header::CONTENT_TYPE, "application/json")
            .body(Full::from(body))
            .map_err(unreachable)?;
        self.requests.ready().await.map_err(unreachable)?;
        let (head, body) =
            self.requests.send_request(request).await.map_err(unreachable)?.into_parts();
        let body = Limited::new(body, REPLY_BYTES_MAX).collect().await.map_err(unreachable)?;
        if head.status.is_success() {
            Ok(body.to_bytes())
        } else {
            Err(AdminError::Refused(String::from_utf8_lossy(&body.to_bytes()).into_owned()))
        }
    }
}
