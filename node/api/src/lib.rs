//! The client APIs: etcd's gRPC and plain HTTP, on one port.

mod backend;

pub use backend::{Backend, Consistency, Origin, Unavailable};
