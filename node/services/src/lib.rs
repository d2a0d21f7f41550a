//! Deterministic state machines, and the contract that a member runs them under.

pub mod kv;
mod machine;

pub use machine::{Damage, Digest, RULES_VERSION, ScrubDepth, Settings, StateMachine, Usage};
