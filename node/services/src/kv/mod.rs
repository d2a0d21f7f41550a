//! The multi-version key-value store, with the semantics of etcd 3.5.
//!
//! From the bottom up: a `record` is one version of a key. The `index` finds a key's latest
//! record, and `history` adds a log of changes in revision order. `range`, `write` and `txn` give
//! etcd's requests their meaning, and `store` is the state machine around them.

mod error;
mod expiry;
mod history;
mod index;
pub mod pb;
mod range;
mod record;
mod request;
mod snapshot;
mod span;
mod store;
mod txn;
mod validate;
mod write;

pub use error::Error;
pub use expiry::Expiry;
pub use request::{Command, Query, Reply, Response};
pub use span::prefix_end;
pub use store::Store;
pub use validate::{MAX_REQUEST_BYTES, MAX_TXN_OPS};
