//! One HTTP connection to one member's client port.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::{Method, Request, StatusCode, header};
use http_body_util::{BodyExt, Full, Limited};
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use quorate_access::{Alpn, Target};
use serde_json::Value;
use tokio::time::timeout;

use super::VALUE_BYTES_MAX;

/// Longer than a member holds a request while it waits for a quorum.
const ANSWER_DEADLINE: Duration = Duration::from_secs(15);

/// `NAME:PASSWORD`. It is not an option, since other users can see a command line.
const USER_VARIABLE: &str = "QUORATE_USER";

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

impl Connection {
    pub async fn open(target: &Target, member: &str) -> Result<Self> {
        let stream = target.connect(member, Alpn::Http1).await?;
        let (requests, connection) = http1::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        Ok(Self { member: member.into(), requests })
    }

    pub async fn send(&mut self, method: Method, path: &str, body: Bytes) -> Result<Answer> {
        let mut request =
            Request::builder().method(method).uri(path).header(header::HOST, "localhost");
        if let Ok(credentials) = std::env::var(USER_VARIABLE) {
            let basic = format!("Basic {}", BASE64_STANDARD.encode(credentials));
            request = request.header(header::AUTHORIZATION, basic);
        }
        let exchange = async {
            self.requests.ready().await?;
            let response = self.requests.send_request(request.body(Full::new(body))?).await?;
            let (head, body) = response.into_parts();
            let body = Limited::new(body, VALUE_BYTES_MAX).collect().await;
            let body = body.map_err(|error| anyhow!(error))?.to_bytes();
            let may_resend = head.headers.contains_key(header::RETRY_AFTER);
            Ok(Answer { status: head.status, body, may_resend })
        };
        let answer = timeout(ANSWER_DEADLINE, exchange).await.ok();
        answer.with_context(|| format!("no answer in {ANSWER_DEADLINE:?}"))?
    }
}

impl Answer {
    /// Why the member refused.
    pub fn complaint(&self) -> String {
        let problem: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let message =
            problem["message"].as_str().map_or_else(|| self.status.to_string(), Into::into);
        match self.status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                format!("{message}. To log in, set {USER_VARIABLE} to NAME:PASSWORD")
            }
            _ => message,
        }
    }
}
