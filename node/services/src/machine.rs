//! The state-machine contract.

use std::fmt;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// The newest version of the rules that this build can apply.
pub const RULES_VERSION: u32 = 1;

/// A replicated service. Members that apply the same commands hold the same state, give the same
/// replies and publish the same digest, so nothing here may read a clock, a random source or the
/// iteration order of a hash map.
///
/// A clone is a cheap, frozen view, which another thread can read, scrub or stream out while the
/// original goes on taking writes.
pub trait StateMachine: Clone + Default + Send + 'static {
    /// Backups open with it.
    const NAME: &str;

    type Query: Send + 'static;
    /// The answer to a command or a query. A request that the service refuses is a reply too.
    type Reply: Send + 'static;
    /// What subscribers follow.
    type Feed: Send + Sync + 'static;
    /// What one member remembers between calls to [`Self::upkeep`]. It is not replicated.
    type Upkeep: Default + Send + 'static;

    /// Runs a command from the log. Bytes that are no command get a refusal, never a panic.
    fn apply(&mut self, command: &[u8]) -> Result<Self::Reply, Damage>;

    fn read(&self, query: &Self::Query) -> Result<Self::Reply, Damage>;

    /// Whether a query may take long enough that it should run on a clone, off the work loop.
    fn is_heavy(query: &Self::Query) -> bool;

    /// One that must be answered first, if the member may lack writes that were acknowledged.
    fn query_before_backup() -> Option<Self::Query> {
        None
    }

    /// It matters only where replies are kept to be sent again.
    fn reply_bytes(_: &Self::Reply) -> usize {
        0
    }

    /// Cheap enough to take after every batch.
    fn feed(&self) -> Self::Feed;

    /// Takes settings from the log.
    fn configure(&mut self, settings: Settings);

    /// `None` until the first [`Self::configure`].
    fn settings(&self) -> Option<Settings>;

    /// Called ten times a second on every member, with the time since it started and the term in
    /// which it leads, if it does. It proposes the commands, which is how time enters the state.
    fn upkeep(
        &self,
        memory: &mut Self::Upkeep,
        uptime: Duration,
        leads_in: Option<u64>,
    ) -> Vec<Bytes>;

    /// Whether it is one of those commands, and tells the time.
    fn tells_time(_command: &[u8]) -> bool {
        false
    }

    fn usage(&self) -> Usage;

    /// Covers the whole state. It is kept up to date as commands run, and taken after every batch.
    fn digest(&self) -> Digest;

    /// The whole state, in chunks of about a mebibyte. Checks each value as it is copied.
    fn snapshot(&self) -> impl Iterator<Item = Result<Vec<u8>, Damage>>;

    /// The inverse of [`Self::snapshot`]. The digest is recomputed from the bytes, never copied.
    fn restore(chunks: impl Iterator<Item = Vec<u8>>) -> Result<Self, Damage>;

    /// The same from a donor that may lie. It gives up once the state's [`Usage`] passes the limit.
    fn restore_within(
        chunks: impl Iterator<Item = Vec<u8>>,
        _bytes_max: u64,
    ) -> Result<Self, Damage> {
        Self::restore(chunks)
    }

    /// Makes a restored state fit to found another cluster. Whatever counter clients see goes on from
    /// `revision` at least, so that none mistakes the new history for the old.
    fn resume_at(&mut self, _revision: u64) {}

    /// For a person: where the two differ, as far as that can be told at different positions.
    fn differences(&self, _other: &Self) -> Vec<String> {
        Vec::new()
    }

    /// Checks the bytes that are really held. Calls `pace` after each millisecond or so of work.
    fn scrub(&self, depth: ScrubDepth, pace: &mut dyn FnMut()) -> Result<(), Damage>;

    /// Fault injection: changes one live value behind the back of its checksum and the digest.
    /// False when there is no value to change.
    fn corrupt(&mut self) -> bool;

    /// Fault injection: changes one live value, its checksum and the digest, as a bug in `apply`
    /// would. Only other members can tell. False when there is no value to change.
    fn diverge(&mut self) -> bool;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScrubDepth {
    /// Every value against its checksum.
    Checksums,
    /// That, and the digest recomputed from scratch.
    Digest,
}

/// Whatever an administrator chooses that affects the state. It enters through the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    pub rules_version: u32,
    pub quota_bytes: u64,
    /// How long old revisions stay readable. `None` keeps them for as long as they fit.
    pub history_seconds: Option<u64>,
    /// How long a login token lasts without being used.
    pub token_seconds: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    /// What counts against the quota, history included.
    pub bytes: u64,
    /// The part of that which no compaction can free.
    pub live_bytes: u64,
    pub keys: u64,
    pub revision: u64,
}

/// This member's own copy of the state is wrong. It must stop serving and voting.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Damage(pub String);

impl Damage {
    /// How [`StateMachine::restore_within`] gives up.
    pub fn too_large() -> Self {
        Self("the snapshot is larger than its state".into())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Digest(pub [u8; 32]);

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        blake3::Hash::from_bytes(self.0).fmt(f)
    }
}
