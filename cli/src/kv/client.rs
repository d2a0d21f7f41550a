//! Sending an operation to a store.
//!
//! Reads are repeated freely. Once a write is sent, a failure no longer tells whether it took
//! effect. So it goes on a connection that has just answered a linearizable read, and is sent again
//! only if the member answers that it did not run.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::{Method, StatusCode, header};
use quorate_access::Target;
use tokio::time::sleep;

use super::operation::{Operation, Reply};
use crate::client::{Answer, Members, RETRY_PAUSE, Request, escaped};

/// How long to look for a member that serves.
const PATIENCE: Duration = Duration::from_secs(10);
/// Any key would do, whether it exists or not.
const PROBE_KEY: &[u8] = b"quorate-probe";
/// `NAME:PASSWORD`. It is not an option, since other users can see a command line.
pub const USER_VARIABLE: &str = "QUORATE_USER";

pub struct Client {
    members: Members,
}

impl Client {
    pub fn new(target: Target) -> Self {
        Self { members: Members::new(target, PATIENCE) }
    }

    pub async fn perform(&mut self, operation: &Operation) -> Result<Reply> {
        let request = |method, body| request(method, operation.key(), body);
        let answer = match operation {
            Operation::Get { .. } => self.members.ask(&request(Method::GET, Bytes::new())?).await?,
            Operation::Put { value, .. } => {
                self.write(request(Method::PUT, value.clone())?).await?
            }
            Operation::Delete { .. } => self.write(request(Method::DELETE, Bytes::new())?).await?,
        };
        Ok(match (operation, answer.status) {
            (Operation::Put { .. }, status) if status.is_success() => Reply::Set,
            (Operation::Get { .. }, status) if status.is_success() => Reply::Value(answer.body),
            (Operation::Delete { .. }, status) if status.is_success() => Reply::Deleted,
            (Operation::Get { .. } | Operation::Delete { .. }, StatusCode::NOT_FOUND) => {
                Reply::Missing
            }
            (_, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
                bail!("{}. To log in, set {USER_VARIABLE} to NAME:PASSWORD", answer.complaint())
            }
            _ => bail!("{}", answer.complaint()),
        })
    }

    async fn write(&mut self, write: Request) -> Result<Answer> {
        let (began, probe) = (Instant::now(), request(Method::GET, PROBE_KEY, Bytes::new())?);
        loop {
            let (mut connection, _) = self.members.find(&probe).await?;
            let answer = connection.send(&write).await.with_context(|| {
                format!("the write may or may not have taken effect: {} failed", connection.member)
            })?;
            if !answer.may_resend || began.elapsed() >= PATIENCE {
                self.members.keep(connection);
                return Ok(answer);
            }
            sleep(RETRY_PAUSE).await;
        }
    }
}

fn request(method: Method, key: &[u8], body: Bytes) -> Result<Request> {
    ensure!(!key.is_empty(), "a key cannot be empty");
    let mut request =
        http::Request::builder().method(method).uri(format!("/v1/kv/{}", escaped(key)));
    if let Ok(credentials) = std::env::var(USER_VARIABLE) {
        let basic = format!("Basic {}", BASE64_STANDARD.encode(credentials));
        request = request.header(header::AUTHORIZATION, basic);
    }
    let request = request.body(body).ok();
    request.with_context(|| format!("a key of {} bytes is too long for a URL", key.len()))
}
