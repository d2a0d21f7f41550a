//! The CLI as a user meets it: real binaries, real nodes, loopback only.

mod bft;
mod chaos;
mod commands;
mod edits;
mod lifecycle;
mod manifests;
mod reservations;
mod sandbox;
