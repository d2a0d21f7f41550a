//! A service whose requests are ordered by one set of members and executed by another, with the
//! replies voted on by a third. `docs/reservations.md` follows a request through them.
//!
//! A [`Sequencer`] sits beside a replica of the [`History`], and an [`Executor`] beside a replica of
//! the service. A [`FrontEnd`] holds no state.

mod executor;
mod front_end;
mod history;
mod sequencer;

use std::sync::Arc;

pub use executor::Executor;
pub use front_end::FrontEnd;
pub use history::History;
use quorate_admin::{Directive, Duty, ReplicaReport};
use quorate_protocols::sequenced::Message;
use quorate_protocols::{Incarnation, Ordering};
use quorate_services::{Damage, StateMachine};
pub use sequencer::Sequencer;

use crate::{Envelope, Replica, encode};

/// A member of another role. The host has checked all three against its certificate.
#[derive(Debug, PartialEq, Eq)]
pub struct Partner {
    pub name: String,
    pub duty: Duty,
    pub incarnation: Incarnation,
}

pub enum Contact {
    Opened,
    Message(bytes::Bytes),
    /// The last link to it has closed.
    Closed,
}

/// Deals with a replica's partners. A store has none, and so has `()`.
pub trait Liaison<P: Ordering, S: StateMachine>: Send + 'static {
    fn start<W>(replica: &Replica<P, S, W>) -> Self;

    fn contact<W>(
        &mut self,
        _: &mut Replica<P, S, W>,
        _: &Arc<Partner>,
        _: Contact,
    ) -> Result<(), Damage> {
        Ok(())
    }

    fn direct<W>(&mut self, _: &mut Replica<P, S, W>, _: Directive) {}

    fn tick<W>(&mut self, _: &mut Replica<P, S, W>) {}

    /// Follows each flush of the replica. What it sends goes into the replica's outbox.
    fn flush<W>(&mut self, _: &mut Replica<P, S, W>, _is_lying: bool) -> Result<(), Damage> {
        Ok(())
    }

    fn complete_report<W>(&self, _: &Replica<P, S, W>, _: &mut ReplicaReport) {}
}

impl<P: Ordering, S: StateMachine> Liaison<P, S> for () {
    fn start<W>(_: &Replica<P, S, W>) {}
}

fn sealed(message: &Message) -> Vec<u8> {
    encode(&Envelope::Message(message), Vec::with_capacity(256))
}

/// A partner that sends nonsense is ignored.
fn opened(bytes: &[u8]) -> Option<Envelope<Message>> {
    postcard::from_bytes(bytes).ok()
}
