//! The multi-version key-value store, with the semantics of etcd 3.5.
//!
//! From the bottom up: a `record` is one version of a key. The `index` finds a key's latest
//! record, and `history` adds a log of changes in revision order, which watchers read as a `feed`.
//! Leases, users and alarms are in `table`s, and expire by the `clock`. `range`, `write`, `txn`,
//! `lease`, `auth` and `maintenance` give etcd's requests their meaning, `dispatch` picks among
//! them, and `store` is the state machine around it all.

mod auth;
mod clock;
mod dispatch;
mod error;
mod expiry;
mod feed;
mod history;
mod import;
mod index;
mod lease;
mod maintenance;
pub mod pb;
mod range;
mod record;
mod request;
mod response;
mod snapshot;
mod span;
mod store;
mod txn;
mod validate;
mod write;

pub use auth::TokenHash;
pub use error::Error;
pub use feed::{Feed, Interruption, Page, Rest};
pub use request::{Caller, Command, Query, Question};
pub use response::{Frozen, Reply, Response};
pub use span::{End, Span, prefix_end};
pub use store::{Store, Upkeep};
pub use validate::{MAX_REQUEST_BYTES, MAX_TXN_OPS};
