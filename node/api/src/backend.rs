//! What every client API stands on.

use bytes::Bytes;
use quorate_services::StateMachine;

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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Consistency {
    Linearizable,
    /// Whatever the contacted member has applied.
    Local,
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
