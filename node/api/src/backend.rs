//! What every client API stands on.

use std::sync::Arc;

use bytes::Bytes;
use quorate_services::{StateMachine, kv};
use tokio::sync::watch;

/// A replicated service as a client API sees it. A store implements it locally, a gateway by
/// voting.
pub trait Backend<S: StateMachine>: Send + Sync + 'static {
    /// Orders a command and runs it exactly once. Resolves when a quorum has synced it.
    fn submit(&self, command: Bytes) -> impl Future<Output = Result<S::Reply, Unavailable>> + Send;

    fn read(
        &self,
        query: S::Query,
        consistency: Consistency,
    ) -> impl Future<Output = Result<S::Reply, Unavailable>> + Send;

    /// Replies are the same on every member. This is what the edge adds to them.
    fn origin(&self) -> Origin;

    /// The latest feed, which is published before any reply that it covers. `None` while it is
    /// not serving.
    fn subscribe(&self) -> watch::Receiver<Option<Arc<S::Feed>>>;
}

/// The members behind a backend.
pub trait Cluster {
    fn roster(&self) -> impl Future<Output = Result<Roster, Unavailable>> + Send;

    /// Asks for a member to lead. The request can be lost.
    fn nominate(&self, member: u64) -> impl Future<Output = ()> + Send;

    /// This member's, in Prometheus' text format.
    fn metrics(&self) -> impl Future<Output = Vec<u8>> + Send;
}

pub trait KvBackend: Backend<kv::Store> + Cluster {}
impl<B: Backend<kv::Store> + Cluster> KvBackend for B {}

pub struct Roster {
    pub members: Vec<Peer>,
    pub leader: Option<u64>,
    /// The last position in the log that this member has applied.
    pub applied: u64,
}

pub struct Peer {
    pub id: u64,
    pub name: String,
    pub peer_url: String,
    pub client_urls: Vec<String>,
    pub is_learner: bool,
    pub can_lead: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Consistency {
    Linearizable,
    /// Whatever the contacted member has applied.
    Local,
}

impl Consistency {
    pub(crate) fn local_if(is_local: bool) -> Self {
        if is_local { Self::Local } else { Self::Linearizable }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    pub cluster_id: u64,
    pub member_id: u64,
    /// Never falls.
    pub term: u64,
    pub has_leader: bool,
}

/// Why a request got no reply from the service.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unavailable {
    #[error("this member is not serving: it is starting, joining or waiting for repair")]
    NotServing,
    #[error("too many requests are waiting on this member")]
    Overloaded,
    #[error("no quorum answered in time; a write may or may not have taken effect")]
    TimedOut,
    #[error("this member stopped serving; a write may or may not have taken effect")]
    Stopped,
}
