//! The contract between a protocol and the driver: events in, effects out.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Incarnation;

/// Time is a count of ticks. A host that was stalled delivers one tick, not all that it missed, so
/// a member that wakes up does not suspect everybody.
pub const TICK: Duration = Duration::from_millis(25);
/// Seven seconds, as in etcd: long enough to hold a request through several elections.
pub const REQUEST_TICKS: u64 = 280;

/// The network may lose, repeat, delay and reorder messages, but not forge them.
pub trait Protocol: Sized + Send + 'static {
    type Message: Serialize + DeserializeOwned + PartialEq + Send;
    /// What it keeps in the log.
    type Record: Serialize + DeserializeOwned + Send;
    /// What it tells the layer above.
    type Event;

    fn receive(&mut self, from: Incarnation, message: Self::Message, out: &mut Effects<Self>);

    fn tick(&mut self, out: &mut Effects<Self>);

    /// The last connection to `peer` has closed, which is the earliest sign of a crash.
    fn link_closed(&mut self, peer: Incarnation, out: &mut Effects<Self>);

    /// No more input is waiting. Whatever was held back to be batched goes out now.
    fn flush(&mut self, out: &mut Effects<Self>);
}

pub struct Effects<P: Protocol> {
    pub records: Vec<(P::Record, Copies)>,
    pub messages: Vec<(Incarnation, P::Message)>,
    pub messages_after_sync: Vec<(Incarnation, P::Message)>,
    pub events: Vec<P::Event>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Copies {
    One,
    /// Written in two separate syncs, so that damage to it is never mistaken for a torn tail.
    /// The second copy may be replayed after later records.
    Two,
}

impl<P: Protocol> Effects<P> {
    pub fn store(&mut self, record: P::Record, copies: Copies) {
        self.records.push((record, copies));
    }

    pub fn send(&mut self, to: Incarnation, message: P::Message) {
        self.messages.push((to, message));
    }

    /// The driver holds the message until every record stored so far is synced. A member learns
    /// that its own disk has caught up by sending such a message to itself.
    pub fn send_after_sync(&mut self, to: Incarnation, message: P::Message) {
        self.messages_after_sync.push((to, message));
    }

    pub fn emit(&mut self, event: P::Event) {
        self.events.push(event);
    }
}

impl<P: Protocol> Default for Effects<P> {
    fn default() -> Self {
        Self { records: vec![], messages: vec![], messages_after_sync: vec![], events: vec![] }
    }
}
