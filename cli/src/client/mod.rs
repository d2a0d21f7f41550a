//! Finding a member that serves, for a request that is safe to repeat.

mod connection;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use futures::future::select_all;
use quorate_access::{Member, Target};
use tokio::time::{sleep, timeout};

pub use connection::{Answer, BODY_BYTES_MAX, Connection, Request, escaped};

/// How long a member has to answer before the next is asked as well.
const HEAD_START: Duration = Duration::from_millis(250);
pub const RETRY_PAUSE: Duration = Duration::from_millis(250);
const KEPT_CONNECTION_DEADLINE: Duration = Duration::from_secs(2);
const OUTCOME_UNKNOWN: &str = "the outcome is unknown, so look before you try again";

pub struct Members {
    target: Target,
    /// How long to look for a member that serves.
    patience: Duration,
    kept: Option<Connection>,
}

/// One request, however many times it is sent.
struct Errand<'a> {
    request: &'a Request,
    /// How many copies have gone out with no promise that they did not run.
    in_doubt: Cell<usize>,
}

impl Members {
    pub fn new(target: Target, patience: Duration) -> Self {
        Self { target, patience, kept: None }
    }

    /// Several members may get the request, so it must be a read or have an idempotency key.
    pub async fn ask(&mut self, request: &Request) -> Result<Answer> {
        let (connection, answer) = self.find(request).await?;
        self.keep(connection);
        Ok(answer)
    }

    /// As [`Self::ask`], but it hands over the connection that answered.
    pub async fn find(&mut self, request: &Request) -> Result<(Connection, Answer)> {
        let errand = Errand { request, in_doubt: Cell::new(0) };
        if let Some(kept) = self.kept.take()
            && let Ok(Ok(answered)) = timeout(KEPT_CONNECTION_DEADLINE, errand.send(kept)).await
        {
            return Ok(answered);
        }
        let outcome = self.ask_all(&errand).await;
        outcome
            .map_err(|it| if errand.may_have_written() { it.context(OUTCOME_UNKNOWN) } else { it })
    }

    /// The next request tries it first.
    pub fn keep(&mut self, connection: Connection) {
        self.kept = Some(connection);
    }

    /// Asks the leader first and then, without giving it up, each of the others.
    async fn ask_all(&self, errand: &Errand<'_>) -> Result<(Connection, Answer)> {
        let mut members = self.target.members().await?;
        members.retain(|member| member.endpoint.is_some());
        ensure!(!members.is_empty(), "{} has no members that serve yet", self.target.name());
        members.sort_by_key(|member| !member.leader);

        let unanswered = |member: &Member| (member.name.clone(), "no answer".to_string());
        let troubles = &RefCell::new(members.iter().map(unanswered).collect::<BTreeMap<_, _>>());
        let attempts = (0..).zip(&members).map(|(place, member)| {
            Box::pin(async move {
                sleep(HEAD_START * place).await;
                loop {
                    let connection = Connection::open(&self.target, &member.name);
                    let error = match async { errand.send(connection.await?).await }.await {
                        Ok(answered) => return answered,
                        Err(error) => error,
                    };
                    troubles.borrow_mut().insert(member.name.clone(), format!("{error:#}"));
                    sleep(RETRY_PAUSE).await;
                }
            })
        });
        let outcome = timeout(self.patience, select_all(attempts)).await;
        outcome.map(|(answered, ..)| answered).map_err(|_| {
            let line = |(member, trouble)| format!("\n  {member}: {trouble}");
            let troubles: String = troubles.take().into_iter().map(line).collect();
            let comfort = if errand.may_have_written() { "" } else { ", so nothing was changed" };
            anyhow!("no member served within {:?}{comfort}{troubles}", self.patience)
        })
    }
}

impl Errand<'_> {
    /// Fails if another member might do better.
    async fn send(&self, mut connection: Connection) -> Result<(Connection, Answer)> {
        self.in_doubt.update(|copies| copies + 1);
        let answer = connection.send(self.request).await?;
        self.in_doubt.update(|copies| copies - usize::from(answer.may_resend));
        ensure!(!answer.is_unwell(), "{}", answer.complaint());
        Ok((connection, answer))
    }

    fn may_have_written(&self) -> bool {
        !self.request.method().is_safe() && self.in_doubt.get() > 0
    }
}
