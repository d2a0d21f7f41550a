//! One member without its I/O. The node runs it on threads and sockets, and the simulator on a
//! fake disk and network.
//!
//! A request flows one way: [`Replica`] batches it, the [`driver`] runs the protocol on it, the
//! [`storage`] logs it, the state machine applies it, and the reply comes out in the [`Outbox`].
//! A [`per_key`] member has no order to apply. To a host, both are a [`Participant`].

pub mod bft;
mod checkpoints;
mod digests;
mod driver;
mod heartbeats;
mod image;
mod liaison;
mod outbox;
mod participant;
pub mod per_key;
mod reads;
mod relayed;
mod replica;
pub mod sequencing;
mod snapshot_schedule;
pub mod storage;
mod submissions;
mod timekeeping;

pub use image::{Image, ImageHeader, genesis_of};
pub use liaison::{Contact, Liaison, Partner};
pub use outbox::{Envelope, Outbox, Refusal};
pub use participant::{Ordered, Participant};
use quorate_protocols::REQUEST_TICKS;
pub use replica::{Limits, Replica};

/// How long a forwarded request waits before it is sent again. The wait doubles each time.
const RETRY_TICKS: u64 = 6;

fn uptime(ticks: u64) -> std::time::Duration {
    std::time::Duration::from_millis(ticks * quorate_protocols::TICK.as_millis() as u64)
}

/// Everything stored or sent goes through here, so that there is one encoding.
fn encode(value: &impl serde::Serialize, into: Vec<u8>) -> Vec<u8> {
    postcard::to_extend(value, into).expect("a vector has room for anything")
}
