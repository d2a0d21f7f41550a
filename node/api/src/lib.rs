//! The client APIs. A store has etcd's, as gRPC and as JSON, and plain HTTP, all on one port, and a
//! per-key store plain HTTP alone. The reservation service's are in `reservations`.
//!
//! A request comes in on a `connection`, and gets a `session`, which knows who is calling and is
//! the only way to the [`Backend`]. `etcd` and `rest` give it its meaning, `wire` has etcd's two
//! encodings, and `watch` follows the store's changes.

mod backend;
mod body;
mod connection;
mod cork;
mod etcd;
mod kv_api;
mod login;
mod per_key_api;
mod reservations;
mod rest;
mod session;
mod watch;
mod wire;

pub use backend::{Backend, Cluster, Consistency, KvBackend, Origin, Peer, Roster, Unavailable};
pub use connection::serve as serve_connection;
pub use cork::Corked;
pub use kv_api::KvApi;
pub use per_key_api::PerKeyApi;
pub use reservations::ReservationApi;
