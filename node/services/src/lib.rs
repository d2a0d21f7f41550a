//! Deterministic state machines, and the contract that a member runs them under.

pub mod kv;
mod lthash;
mod machine;

pub use machine::{Damage, Digest, RULES_VERSION, ScrubDepth, Settings, StateMachine, Usage};
