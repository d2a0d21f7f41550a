//! The admin API's client. It runs over any stream, so a port-forward serves as well as a socket.
//! Callers set their own deadlines.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt};
use http::{Method, Request, header};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, Limited, StreamBody};
use hyper::body::{Body, Frame, Incoming};
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsConnector;

use crate::backup::{BackupError, Verified, Verifier};
use crate::state::{BACKUP_PATH, COMPARISON_PATH, SEED_PATH, Sowing, Taking};
use crate::tls::{Credentials, TlsError};
use crate::{Member, ORDERS_PATH, Order, REPORT_PATH, Report};

const REPLY_BYTES_MAX: usize = 4 << 20;
/// A backup may take any time, but not stand still for longer than this.
const STALL_DEADLINE: Duration = Duration::from_secs(60);

type Upload = UnsyncBoxBody<Bytes, io::Error>;

pub struct AdminClient {
    requests: SendRequest<Upload>,
}

/// A backup on its way from a member.
pub struct Download {
    pub bytes: u64,
    body: Incoming,
    verifier: Verifier,
}

#[derive(Debug, thiserror::Error)]
pub enum AdminError {
    #[error(transparent)]
    Credentials(#[from] TlsError),
    #[error("the member's certificate is not the expected one: {0}")]
    Untrusted(io::Error),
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
        let answer = self.call(Method::GET, REPORT_PATH, Upload::default()).await?;
        Ok(serde_json::from_slice(&collect(answer).await?)?)
    }

    pub async fn order(&mut self, order: &Order) -> Result<(), AdminError> {
        collect(self.call(Method::POST, ORDERS_PATH, json(order)?).await?).await.map(drop)
    }

    /// The member first checks its whole state, which takes a second or two for each 100 MB.
    pub async fn backup(mut self, taking: Taking) -> Result<Download, AdminError> {
        let body = self.call(Method::POST, BACKUP_PATH, json(&taking)?).await?;
        Ok(Download { bytes: body.size_hint().lower(), body, verifier: Verifier::default() })
    }

    /// Returns once the member has checked and stored the backup.
    pub async fn sow(
        &mut self,
        sowing: &Sowing,
        backup: impl Stream<Item = io::Result<Bytes>> + Send + 'static,
    ) -> Result<(), AdminError> {
        let query = serde_urlencoded::to_string(sowing).map_err(unreachable)?;
        let upload = StreamBody::new(backup.map_ok(Frame::data).boxed()).boxed_unsync();
        self.call(Method::PUT, &format!("{SEED_PATH}?{query}"), upload).await.map(drop)
    }

    pub async fn compare_with(&mut self, suspect: &Member) -> Result<Vec<String>, AdminError> {
        let answer = self.call(Method::POST, COMPARISON_PATH, json(suspect)?).await?;
        Ok(serde_json::from_slice(&collect(answer).await?)?)
    }

    async fn call(
        &mut self,
        method: Method,
        path: &str,
        body: Upload,
    ) -> Result<Incoming, AdminError> {
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header(header::HOST, "quorate")
            .header(header::CONTENT_TYPE, "application/json")
            .body(body)
            .map_err(unreachable)?;
        self.requests.ready().await.map_err(unreachable)?;
        let (head, body) =
            self.requests.send_request(request).await.map_err(unreachable)?.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        Err(AdminError::Refused(String::from_utf8_lossy(&collect(body).await?).into_owned()))
    }
}

impl Download {
    pub async fn next(&mut self) -> Result<Option<Bytes>, AdminError> {
        let frame = tokio::time::timeout(STALL_DEADLINE, self.body.frame()).await;
        let frame = frame.map_err(unreachable)?.transpose().map_err(unreachable)?;
        let part = frame.and_then(|frame| frame.into_data().ok());
        Ok(part.inspect(|part| self.verifier.update(part)))
    }

    /// Fails unless what has been read is a whole backup.
    pub fn finish(self) -> Result<Verified, BackupError> {
        self.verifier.finish()
    }
}

fn json(value: &impl serde::Serialize) -> Result<Upload, AdminError> {
    Ok(Full::from(serde_json::to_vec(value)?).map_err(|never| match never {}).boxed_unsync())
}

async fn collect(body: Incoming) -> Result<Bytes, AdminError> {
    Ok(Limited::new(body, REPLY_BYTES_MAX).collect().await.map_err(unreachable)?.to_bytes())
}
