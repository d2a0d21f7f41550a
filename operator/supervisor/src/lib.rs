//! Runs the replica manager against a platform: Kubernetes, or local processes.
//!
//! One [`supervise`] pass gathers the members' reports, certifies their keys, asks the manager for
//! a plan, stores its record, and carries out its one step.

mod identity;
mod launch;
mod pass;
mod platform;

pub use identity::{Identity, is_due_for_renewal};
pub use launch::Launch;
pub use pass::{Desired, Outcome, supervise};
pub use platform::{Instance, Platform, Stream};
