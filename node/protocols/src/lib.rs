//! Replication protocols as pure state machines: no I/O, clock or ambient randomness.
//!
//! [`Protocol`] is what the driver hosts. [`Ordering`] is what a replicated service stands on.
//! The [`detector`] runs beside them in every node, and on its own as a [`mesh`].

mod ballot;
pub mod broadcast;
pub mod consensus;
pub mod detector;
mod membership;
pub mod mesh;
mod ordering;
pub mod paxos;
mod protocol;
pub mod sequenced;
mod sessions;
pub mod voting;

pub use ballot::Ballot;
pub use membership::{Change, ChangeError, Incarnation, Member, Membership, Trust, majority};
pub use ordering::{Checkpoint, Event, LogGap, Ordering, Retention, Slot, Status, Value};
pub use protocol::{Copies, Effects, Protocol, TICK};
pub use sessions::{Sessions, Stamp};
