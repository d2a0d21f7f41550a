//! A service whose requests are ordered by one set of members and executed by another, with the
//! replies voted on by a third. `docs/reservations.md` follows a request through them.
//!
//! A [`Sequencer`] sits beside a replica of the [`History`], and an [`Executor`] beside a replica of
//! the service. A [`FrontEnd`] holds no state.

mod executor;
mod front_end;
mod history;
mod sequencer;

pub use executor::Executor;
pub use front_end::FrontEnd;
pub use history::History;
use quorate_protocols::sequenced::Message;
pub use sequencer::Sequencer;

use crate::{Contact, Envelope, Liaison, Partner, encode};

fn sealed(message: &Message) -> Vec<u8> {
    encode(&Envelope::Message(message), Vec::with_capacity(256))
}

/// A partner that sends nonsense is ignored.
fn opened(bytes: &[u8]) -> Option<Envelope<Message>> {
    postcard::from_bytes(bytes).ok()
}
