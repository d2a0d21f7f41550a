//! Deterministic state machines, and the contract that a member runs them under.

pub mod backup;
pub mod keys;
pub mod kv;
mod lthash;
mod machine;
pub mod reservations;
mod table;

pub use machine::{Damage, Digest, RULES_VERSION, ScrubDepth, Settings, StateMachine, Usage};
pub use table::{chunks, read_chunks};
