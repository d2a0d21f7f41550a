//! What a replica asks of its host.

use quorate_protocols::Incarnation;
use quorate_services::{Damage, StateMachine};

use crate::Image;
use crate::storage::LogTask;

/// `W` is whatever the host uses to find the client that is waiting.
pub struct Outbox<S: StateMachine, W> {
    /// To be run in order. The host reports back with [`crate::Replica::synced`].
    pub log: Vec<LogTask>,
    pub messages: Vec<(Incarnation, Vec<u8>)>,
    pub replies: Vec<(W, Result<S::Reply, Refusal>)>,
    /// Queries to run on a frozen view, off the work loop.
    pub heavy_reads: Vec<(W, S, S::Query)>,
    /// To be saved and adopted, and then reported with [`crate::Replica::snapshot_saved`].
    pub snapshot: Option<Image<S>>,
    /// This member is too far behind. The host fetches, saves and installs a snapshot.
    pub snapshot_donor: Option<Incarnation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// A member without a vote serves nobody: its state has not been vouched for.
    NotVoter,
    Overloaded,
    /// A write may or may not take effect.
    TimedOut,
}

impl<S: StateMachine, W> Outbox<S, W> {
    pub(crate) fn answer(&mut self, machine: &S, query: S::Query, waiter: W) -> Result<(), Damage> {
        if S::is_heavy(&query) {
            self.heavy_reads.push((waiter, machine.clone(), query));
        } else {
            self.replies.push((waiter, Ok(machine.read(&query)?)));
        }
        Ok(())
    }
}

impl<S: StateMachine, W> Default for Outbox<S, W> {
    fn default() -> Self {
        Self {
            log: vec![],
            messages: vec![],
            replies: vec![],
            heavy_reads: vec![],
            snapshot: None,
            snapshot_donor: None,
        }
    }
}

/// What one member sends another.
#[derive(serde::Serialize, serde::Deserialize)]
pub enum Envelope<M> {
    Heartbeat(quorate_protocols::detector::Packet),
    Message(M),
}
