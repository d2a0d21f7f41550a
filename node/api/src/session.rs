//! One call's way to the store, as the client who made it.

use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;
use quorate_services::kv::{self, Caller, Command, Feed, Query, Question, Reply, Response, pb};
use tokio_util::sync::CancellationToken;

use crate::login::Logins;
use crate::watch::{Condition, Hub};
use crate::wire::Budget;
use crate::{Consistency, KvBackend, Unavailable};

/// What all connections share.
pub(crate) struct Shared<B> {
    pub backend: Arc<B>,
    pub hub: Arc<Hub>,
    pub logins: Logins,
    pub budget: Budget,
    pub snapshots: Arc<tokio::sync::Semaphore>,
}

/// What the calls on one connection share.
pub(crate) struct Link<B> {
    pub shared: Arc<Shared<B>>,
    /// Who a call is from unless it has credentials of its own.
    pub caller: Caller,
    pub shutdown: CancellationToken,
}

pub(crate) struct Session<B> {
    link: Arc<Link<B>>,
    pub caller: Caller,
    requires_leader: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Failure {
    Refused(kv::Error),
    Unavailable(Unavailable),
}

/// Each pins a whole view of the store, and a thread.
const SNAPSHOTS_AT_ONCE_MAX: usize = 2;
/// A call that requires a leader waits half a second for one, so that a hand-over fails nobody.
const LEADER_POLL: Duration = Duration::from_millis(5);
const LEADER_POLLS: u32 = 100;

impl<B: KvBackend> Shared<B> {
    pub fn start(backend: Arc<B>) -> Arc<Self> {
        Arc::new(Self {
            hub: Hub::start(backend.clone()),
            logins: Logins::default(),
            budget: Budget::default(),
            snapshots: Arc::new(tokio::sync::Semaphore::new(SNAPSHOTS_AT_ONCE_MAX)),
            backend,
        })
    }
}

impl<B: KvBackend> Session<B> {
    /// Without regard to any credentials in the request.
    pub fn on(link: Arc<Link<B>>) -> Self {
        Self { caller: link.caller.clone(), link, requires_leader: false }
    }

    pub async fn open(link: Arc<Link<B>>, headers: &HeaderMap) -> Result<Self, Failure> {
        let mut session = Self::on(link);
        let flag = headers.get("hasleader").or_else(|| headers.get("grpc-metadata-hasleader"));
        session.requires_leader = flag.is_some_and(|value| value == "true");
        if session.requires_leader && !session.backend().origin().has_leader {
            Box::pin(session.await_leader()).await?;
        }
        let credentials = headers.get("token").or_else(|| headers.get("authorization"));
        // While authentication is off, any token would open every key.
        if let Some(credentials) = credentials.filter(|_| !session.caller.is_confined()) {
            session.caller = Box::pin(session.caller_with(credentials.as_bytes())).await?;
        }
        Ok(session)
    }

    async fn await_leader(&self) -> Result<(), Unavailable> {
        let is_hopeless = *self.shared().hub.conditions().borrow() != Condition::Serving;
        for _ in 0..if is_hopeless { 0 } else { LEADER_POLLS } {
            tokio::time::sleep(LEADER_POLL).await;
            if self.backend().origin().has_leader {
                return Ok(());
            }
        }
        Err(Unavailable::NotServing)
    }

    pub fn shared(&self) -> &Shared<B> {
        &self.link.shared
    }

    pub fn backend(&self) -> &B {
        &self.link.shared.backend
    }

    pub fn feed(&self) -> Result<Arc<Feed>, Unavailable> {
        self.shared().hub.feed()
    }

    pub async fn submit<T>(&self, command: Command) -> Result<T, Failure>
    where
        T: TryFrom<Response, Error = kv::Error>,
    {
        command.validate()?;
        let encoded = command.encode_for(&self.caller);
        if encoded.len() > kv::MAX_REQUEST_BYTES + 1024 {
            return Err(kv::Error::RequestTooLarge.into());
        }
        // Its fields are slices of the connection's read buffer, which can now be used again.
        drop(command);
        self.finish(self.backend().submit(encoded).await?)
    }

    pub async fn read<T>(&self, query: Query) -> Result<T, Failure>
    where
        T: TryFrom<Response, Error = kv::Error>,
    {
        self.read_with(query, Consistency::Linearizable).await
    }

    pub async fn read_with<T>(&self, query: Query, consistency: Consistency) -> Result<T, Failure>
    where
        T: TryFrom<Response, Error = kv::Error>,
    {
        query.validate()?;
        if consistency == Consistency::Local && matches!(self.caller, Caller::Token(_)) {
            self.await_token().await?;
        }
        let question = Question { caller: self.caller.clone(), query };
        self.finish(self.backend().read(question, consistency).await?)
    }

    /// For a call that may outlast its token.
    pub async fn identify(&mut self) -> Result<(), Failure> {
        self.await_token().await?;
        self.caller = self.feed()?.identify(&self.caller)?;
        Ok(())
    }

    /// Another member may have issued the token a moment ago.
    async fn await_token(&self) -> Result<(), Failure> {
        if self.feed()?.identify(&self.caller) == Err(kv::Error::InvalidToken) {
            let _ = self.backend().read(Query::Revision.into(), Consistency::Linearizable).await?;
        }
        Ok(())
    }

    /// Resolves when a call that waits should end, so that its client turns to another member.
    pub fn interruption(&self) -> impl Future<Output = Unavailable> + use<B> {
        let (mut conditions, shutdown) =
            (self.shared().hub.conditions(), self.link.shutdown.clone());
        let requires_leader = self.requires_leader;
        async move {
            let is_fatal = |now: &Condition| match now {
                Condition::Serving => false,
                Condition::Leaderless => requires_leader,
                Condition::Stopped => true,
            };
            match shutdown.run_until_cancelled(conditions.wait_for(is_fatal)).await {
                Some(Ok(now)) if *now == Condition::Leaderless => Unavailable::NotServing,
                _ => Unavailable::Stopped,
            }
        }
    }

    pub fn header(&self, revision: i64) -> Option<pb::ResponseHeader> {
        let origin = self.backend().origin();
        let (cluster_id, member_id, raft_term) = (origin.cluster_id, origin.member_id, origin.term);
        Some(pb::ResponseHeader { cluster_id, member_id, revision, raft_term })
    }

    fn finish<T: TryFrom<Response, Error = kv::Error>>(&self, reply: Reply) -> Result<T, Failure> {
        let mut response = reply?;
        let header = response.header_mut();
        *header = self.header(header.revision).unwrap_or_default();
        Ok(response.try_into()?)
    }
}

impl<B> Clone for Session<B> {
    fn clone(&self) -> Self {
        let (link, caller) = (self.link.clone(), self.caller.clone());
        Self { link, caller, requires_leader: self.requires_leader }
    }
}

impl From<kv::Error> for Failure {
    fn from(error: kv::Error) -> Self {
        Self::Refused(error)
    }
}

impl From<Unavailable> for Failure {
    fn from(reason: Unavailable) -> Self {
        Self::Unavailable(reason)
    }
}
