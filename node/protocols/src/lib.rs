//! Replication protocols as pure state machines: no I/O, clock or ambient randomness.
//!
//! [`Protocol`] is what the driver hosts. [`Ordering`] is what a replicated service stands on,
//! unless it runs [`per_key`].
//! The [`detector`] runs beside them in every node, and on its own as a [`mesh`].

mod ballot;
pub mod broadcast;
pub mod consensus;
pub mod detector;
mod keys;
mod membership;
pub mod mesh;
mod ordering;
pub mod paxos;
pub mod pbft;
pub mod per_key;
mod protocol;
pub mod sequenced;
mod sessions;
pub mod voting;

pub use ballot::Ballot;
pub use keys::{Identity, Pass, PublicKey, Signature, Signed, Signer, Statement};
pub use membership::{
    Change, ChangeError, Genesis, Incarnation, Member, Membership, Trust, majority,
};
pub use ordering::{
    CHECKPOINTS_KEPT, Checkpoint, Event, LogGap, Ordering, Part, Retention, Slot, State, Status,
    Value,
};
pub use protocol::{Copies, Effects, Protocol, REQUEST_TICKS, TICK};
pub use sessions::{Sessions, Stamp};
