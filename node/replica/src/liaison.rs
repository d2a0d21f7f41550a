//! A replica's dealings with the members of other roles.

use std::sync::Arc;

use quorate_admin::{Directive, Duty, ReplicaReport};
use quorate_protocols::pbft::Mischief;
use quorate_protocols::{Incarnation, Ordering};
use quorate_services::{Damage, StateMachine};

use crate::Replica;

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
    fn flush<W>(&mut self, _: &mut Replica<P, S, W>, _: Option<Mischief>) -> Result<(), Damage> {
        Ok(())
    }

    fn complete_report<W>(&self, _: &Replica<P, S, W>, _: &mut ReplicaReport) {}
}

impl<P: Ordering, S: StateMachine> Liaison<P, S> for () {
    fn start<W>(_: &Replica<P, S, W>) {}
}
