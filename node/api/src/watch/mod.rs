//! Following the store's changes.
//!
//! The member's one `hub` looks at each change once, and wakes the `watches` that it concerns. They
//! read the shared feed themselves, as fast as their clients do. `stream` is etcd's protocol on
//! top.

mod hub;
mod notice;
mod stream;
mod watches;

pub(crate) use hub::{Condition, Hub};
pub(crate) use stream::watch;
pub(crate) use watches::{Refusal, Watches};
