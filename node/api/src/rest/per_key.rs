//! [`Keys`] on a per-key store, which has no users: a client's certificate is all that limits it.

use std::marker::PhantomData;
use std::sync::Arc;

use bytes::Bytes;
use quorate_services::StateMachine;
use quorate_services::keys::{Command, Conditions, Entry, Page, Query, Reply};
use quorate_services::kv::{self, Caller, MAX_REQUEST_BYTES};

use super::keys::{Keys, List, Written};
use super::problem::Problem;
use crate::{Backend, Consistency};

pub trait KeyedState: StateMachine<Query = Query, Reply = Reply> {}
impl<S: StateMachine<Query = Query, Reply = Reply>> KeyedState for S {}

pub(crate) struct UnorderedKeys<B, S> {
    pub backend: Arc<B>,
    pub caller: Caller,
    /// The client has had an answer before, and only a quorum is sure not to be behind that.
    pub has_seen: bool,
    pub state: PhantomData<fn(S)>,
}

impl<S: KeyedState, B: Backend<S>> Keys for UnorderedKeys<B, S> {
    async fn get(&self, key: Bytes, consistency: Consistency) -> Result<Option<Entry>, Problem> {
        self.check(&key)?;
        Ok(self.read(Query::Get(key), consistency).await?.entries.pop())
    }

    async fn put(
        &self,
        key: Bytes,
        value: Bytes,
        conditions: &Conditions,
    ) -> Result<Written, Problem> {
        match self
            .write(Command { key, value: Some(value), conditions: conditions.clone() })
            .await?
        {
            Reply::Written { version, created } => Ok(Written { version, created }),
            refusal => Err(refusal.into()),
        }
    }

    async fn delete(&self, key: Bytes, conditions: &Conditions) -> Result<(), Problem> {
        match self.write(Command { key, value: None, conditions: conditions.clone() }).await? {
            Reply::Deleted => Ok(()),
            refusal => Err(refusal.into()),
        }
    }

    async fn list(&self, list: &List) -> Result<Page, Problem> {
        self.check(&list.prefix)?;
        let until = Some(Bytes::from(kv::prefix_end(&list.prefix))).filter(|end| *end != "\0");
        self.read(
            Query::List { from: list.first_key(), until, limit: list.limit },
            list.consistency,
        )
        .await
    }
}

impl<S: KeyedState, B: Backend<S>> UnorderedKeys<B, S> {
    fn check(&self, key: &[u8]) -> Result<(), Problem> {
        match &self.caller {
            Caller::Confined(prefix) if !key.starts_with(prefix.as_bytes()) => {
                Err(Problem::Forbidden)
            }
            _ => Ok(()),
        }
    }

    async fn read(&self, query: Query, consistency: Consistency) -> Result<Page, Problem> {
        let consistency = if self.has_seen { Consistency::Linearizable } else { consistency };
        match self.backend.read(query, consistency).await? {
            Reply::Found(page) => Ok(page),
            refusal => Err(refusal.into()),
        }
    }

    async fn write(&self, command: Command) -> Result<Reply, Problem> {
        self.check(&command.key)?;
        if command.bytes() >= MAX_REQUEST_BYTES {
            return Err(Problem::TooLarge);
        }
        Ok(self.backend.submit(command.encode()).await?)
    }
}

impl From<Reply> for Problem {
    fn from(refusal: Reply) -> Self {
        match refusal {
            Reply::Missing => Self::KeyNotFound,
            Reply::Unmet => Self::PreconditionFailed,
            Reply::Full => Self::StoreFull,
            _ => Self::Internal("the store gave an answer of the wrong kind".into()),
        }
    }
}
