//! One HTTP connection to one member's client port.

use std::fmt::Display;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use bytes::Bytes;
use http::{HeaderValue, StatusCode, header};
use http_body_util::{BodyExt, Full, Limited};
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use quorate_access::{Alpn, Target};
use serde_json::Value;
use tokio::time::timeout;

/// Above any value that a store takes, and no more than it reads before it refuses.
pub const BODY_BYTES_MAX: usize = 4 << 20;

/// Longer than a member holds a request while it waits for a quorum.
const ANSWER_DEADLINE: Duration = Duration::from_secs(15);

pub type Request = http::Request<Bytes>;

pub struct Connection {
    pub member: String,
    requests: SendRequest<Full<Bytes>>,
}

pub struct Answer {
    pub status: StatusCode,
    pub body: Bytes,
    /// The member promises that the request did not run.
    pub may_resend: bool,
}

/// As one segment of a path, or one value in a query.
pub fn escaped(text: &[u8]) -> impl Display {
    percent_encode(text, NON_ALPHANUMERIC)
}

impl Connection {
    pub async fn open(target: &Target, member: &str) -> Result<Self> {
        let stream = target.connect(member, Alpn::Http1).await?;
        let (requests, connection) = http1::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        Ok(Self { member: member.into(), requests })
    }

    pub async fn send(&mut self, request: &Request) -> Result<Answer> {
        let mut request = request.clone().map(Full::new);
        request.headers_mut().insert(header::HOST, HeaderValue::from_static("localhost"));
        let exchange = async {
            self.requests.ready().await?;
            let (head, body) = self.requests.send_request(request).await?.into_parts();
            let body = Limited::new(body, BODY_BYTES_MAX).collect().await;
            let body = body.map_err(|error| anyhow!(error))?.to_bytes();
            let may_resend = head.headers.contains_key(header::RETRY_AFTER);
            Ok(Answer { status: head.status, body, may_resend })
        };
        let answer = timeout(ANSWER_DEADLINE, exchange).await.ok();
        answer.with_context(|| format!("no answer in {ANSWER_DEADLINE:?}"))?
    }
}

impl Answer {
    /// The trouble is this member's, or will pass. A full service is neither.
    pub fn is_unwell(&self) -> bool {
        self.status == StatusCode::TOO_MANY_REQUESTS
            || self.status.is_server_error() && self.status != StatusCode::INSUFFICIENT_STORAGE
    }

    /// Why the member refused.
    pub fn complaint(&self) -> String {
        self.problem()["message"].as_str().map_or_else(|| self.status.to_string(), Into::into)
    }

    pub fn is_refusal(&self, name: &str) -> bool {
        self.problem()["error"] == name
    }

    fn problem(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}
