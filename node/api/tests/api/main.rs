//! The client APIs over loopback, in front of a real store.

mod connection;
mod grpc;
mod grpc_client;
mod rest;
mod server;
