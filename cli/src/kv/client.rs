//! Finding a member that serves, and sending it an operation.
//!
//! Reads are repeated freely. Once a write is sent, a failure no longer tells whether it took
//! effect. So it goes on a connection that has just answered a linearizable read, and is sent again
//! only if the member answers that it did not run.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use futures::future::select_all;
use http::{Method, StatusCode, Uri};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use quorate_access::{Member, Target};
use tokio::time::{sleep, timeout};

use super::connection::{Answer, Connection};
use super::operation::{Operation, Reply};

/// How long to look for a member that serves.
const PATIENCE: Duration = Duration::from_secs(10);
/// How long a member has to answer before the next is asked as well.
const HEAD_START: Duration = Duration::from_millis(250);
const RETRY_PAUSE: Duration = Duration::from_millis(250);
const KEPT_CONNECTION_DEADLINE: Duration = Duration::from_secs(2);
/// Any key would do, whether it exists or not.
const PROBE_PATH: &str = "/v1/kv/quorate-probe";

pub struct Client {
    target: Target,
    kept: Option<Connection>,
}

impl Client {
    pub fn new(target: Target) -> Self {
        Self { target, kept: None }
    }

    pub async fn perform(&mut self, operation: &Operation) -> Result<Reply> {
        let path = path_of(operation.key())?;
        let answer = match operation {
            Operation::Get { .. } => {
                let (connection, answer) = self.read(&path).await?;
                self.kept = Some(connection);
                answer
            }
            Operation::Put { value, .. } => self.write(Method::PUT, &path, value.clone()).await?,
            Operation::Delete { .. } => self.write(Method::DELETE, &path, Bytes::new()).await?,
        };
        Ok(match (operation, answer.status.is_success()) {
            (Operation::Put { .. }, true) => Reply::Set,
            (Operation::Get { .. }, true) => Reply::Value(answer.body),
            (Operation::Delete { .. }, true) => Reply::Deleted,
            (Operation::Get { .. } | Operation::Delete { .. }, false)
                if answer.status == StatusCode::NOT_FOUND =>
            {
                Reply::Missing
            }
            (_, false) => bail!("{}", answer.complaint()),
        })
    }

    async fn write(&mut self, method: Method, path: &str, body: Bytes) -> Result<Answer> {
        let began = Instant::now();
        loop {
            let (mut connection, _) = self.read(PROBE_PATH).await?;
            let sent = connection.send(method.clone(), path, body.clone()).await;
            let answer = sent.with_context(|| {
                format!("the write may or may not have taken effect: {} failed", connection.member)
            })?;
            if !answer.may_resend || began.elapsed() >= PATIENCE {
                self.kept = Some(connection);
                return Ok(answer);
            }
            sleep(RETRY_PAUSE).await;
        }
    }

    async fn read(&mut self, path: &str) -> Result<(Connection, Answer)> {
        if let Some(kept) = self.kept.take()
            && let Ok(Ok(answered)) = timeout(KEPT_CONNECTION_DEADLINE, read_on(kept, path)).await
        {
            return Ok(answered);
        }
        self.read_from_any(path).await
    }

    /// Asks the leader first and then, without giving it up, each of the others.
    async fn read_from_any(&self, path: &str) -> Result<(Connection, Answer)> {
        let mut members = self.target.members().await?;
        members.retain(|member| member.endpoint.is_some());
        ensure!(!members.is_empty(), "{} has no members yet", self.target.name());
        members.sort_by_key(|member| !member.leader);

        let unanswered = |member: &Member| (member.name.clone(), "no answer".to_string());
        let troubles = &RefCell::new(members.iter().map(unanswered).collect::<BTreeMap<_, _>>());
        let attempts = (0..).zip(&members).map(|(place, member)| {
            Box::pin(async move {
                sleep(HEAD_START * place).await;
                loop {
                    let connection = Connection::open(&self.target, &member.name);
                    let error = match async { read_on(connection.await?, path).await }.await {
                        Ok(answered) => return answered,
                        Err(error) => error,
                    };
                    troubles.borrow_mut().insert(member.name.clone(), format!("{error:#}"));
                    sleep(RETRY_PAUSE).await;
                }
            })
        });
        let Ok((answered, ..)) = timeout(PATIENCE, select_all(attempts)).await else {
            let line = |(member, trouble)| format!("\n  {member}: {trouble}");
            let troubles: String = troubles.take().into_iter().map(line).collect();
            bail!("no member served within {PATIENCE:?}, so nothing was changed{troubles}");
        };
        Ok(answered)
    }
}

/// Fails if another member might do better.
async fn read_on(mut connection: Connection, path: &str) -> Result<(Connection, Answer)> {
    let answer = connection.send(Method::GET, path, Bytes::new()).await?;
    let is_unwell =
        answer.status.is_server_error() || answer.status == StatusCode::TOO_MANY_REQUESTS;
    ensure!(!is_unwell, "{}", answer.complaint());
    Ok((connection, answer))
}

fn path_of(key: &[u8]) -> Result<String> {
    ensure!(!key.is_empty(), "a key cannot be empty");
    let path = format!("/v1/kv/{}", percent_encode(key, NON_ALPHANUMERIC));
    ensure!(path.parse::<Uri>().is_ok(), "a key of {} bytes is too long for a URL", key.len());
    Ok(path)
}
