//! The client APIs over loopback, in front of a real store.

mod auth;
mod concurrency;
mod connection;
mod gateway;
mod grpc;
mod grpc_client;
mod maintenance;
mod rest;
mod server;
mod watch;
