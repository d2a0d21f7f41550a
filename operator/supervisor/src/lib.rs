//! Runs the replica manager against a platform: Kubernetes, or local processes.
//!
//! One [`supervise`] pass gathers the members' reports, certifies their keys, asks the manager for
//! a plan, stores its record, and carries out its one step. Backups and restores outlast a pass, as
//! [`Errands`].

mod authority;
mod backups;
mod evidence;
mod identity;
mod launch;
mod members;
mod pass;
mod platform;
mod restore;
mod supplies;

pub use identity::{Grant, Identity};
pub use launch::Launch;
pub use pass::{Desired, Errands, Outcome, supervise};
pub use platform::{Entries, Instance, Platform, Stream};
pub use restore::sowing;
