//! The client APIs: etcd's gRPC and plain HTTP, on one port.

mod backend;
mod body;
mod connection;
mod grpc;
mod kv_api;
mod rest;

pub use backend::{Backend, Consistency, Origin, Unavailable};
pub use kv_api::KvApi;
