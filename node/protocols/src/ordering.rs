//! The ordering contract: what a replicated service may ask of any protocol that keeps a log.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::pbft::Certificate;
use crate::{Ballot, Effects, Identity, Incarnation, Membership, Protocol};

/// A position in the log. The first value has slot 1.
pub type Slot = u64;

/// Of the states at [`Event::Checkpoint`], only the last so many can become stable.
pub const CHECKPOINTS_KEPT: usize = 4;

pub trait Ordering: Protocol<Event = Event> {
    fn start(me: &Identity, checkpoint: Checkpoint, retention: Retention) -> Self;

    fn part(&self) -> Part {
        Part::Peer
    }

    /// Takes back the stored records, in order, before any other input.
    fn replay(&mut self, record: Self::Record, out: &mut Effects<Self>) -> Result<(), LogGap>;

    /// Asks for `value` to be committed. Any member may ask. The value can be lost, or committed
    /// more than once: the caller repeats itself, and [`crate::Sessions`] drops the duplicates.
    fn propose(&mut self, value: Value, out: &mut Effects<Self>);

    /// Asks for an [`Event::ReadBarrier`] with this `id`. It too can be lost.
    fn request_read_barrier(&mut self, id: u128, out: &mut Effects<Self>);

    /// Told of the state after each slot, and of the one that it starts from or installs.
    fn applied(&mut self, _: State, _: &mut Effects<Self>) {}

    /// The position just after the last [`Event::Committed`].
    fn checkpoint(&self) -> Checkpoint;

    /// The values that it has accepted for the slots after that, which may or may not be committed.
    fn unsettled(&self) -> Vec<Value> {
        Vec::new()
    }

    /// Stores again all that a snapshot does not hold, so that older records can be deleted once
    /// it is on disk. It is at the last [`Event::Stable`] for [`Part::Guarded`], and otherwise at
    /// [`Self::checkpoint`].
    fn restate(&self, out: &mut Effects<Self>);

    /// Skips ahead to a snapshot that is already on disk.
    fn install(&mut self, checkpoint: Checkpoint, out: &mut Effects<Self>);

    fn retain(&mut self, retention: Retention);

    /// Passes on the leadership, if it is held, and never seeks it again.
    fn hand_over(&mut self, out: &mut Effects<Self>);

    /// Asks for the leadership to pass to a voter. It can be lost.
    fn nominate(&mut self, successor: Incarnation, out: &mut Effects<Self>);

    fn status(&self) -> Status;
}

/// Where a member stands between the clients and the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// It takes clients' requests, and orders them with its peers.
    Peer,
    /// Requests come from front ends, and are free of duplicates by the time they are committed.
    Relayed,
    /// It orders gateways' requests, and nobody takes its word alone.
    Guarded,
    /// It takes clients' requests, and follows those that order them. It is no member.
    Gateway,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct State {
    pub slot: Slot,
    pub digest: [u8; 32],
    pub bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Value {
    Data(Bytes),
    /// In force from the next slot. It is dropped unless it directly follows the current version.
    Membership(Membership),
    /// Fills a slot and changes nothing.
    Nothing,
}

impl Value {
    /// Whether it is a change of membership that `current` has not overtaken.
    pub fn changes(&self, current: &Membership) -> bool {
        matches!(self, Self::Membership(next) if next.version > current.version)
    }

    /// Roughly the memory that it takes in a log, for the limits.
    pub fn size(&self) -> usize {
        96 + match self {
            Self::Data(data) => data.len(),
            Self::Membership(membership) => 128 * membership.members.len(),
            Self::Nothing => 0,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// A quorum has synced it. Slots come in order, each once.
    Committed(Slot, Value),
    /// Every write acknowledged before barrier `id` was requested is at or below `slot`.
    ReadBarrier { id: u128, slot: Slot },
    /// There is a leader that may not have seen earlier proposals and barrier requests.
    NewLeader,
    /// The log that this member lacks is gone. It needs a snapshot, which `donor` can give.
    SnapshotNeeded { donor: Incarnation },
    /// The present state is to be kept, in case it becomes stable.
    Checkpoint,
    /// A quorum has signed for one of those states.
    Stable(Certificate),
    /// Enough others agree on another state at this slot.
    Diverged(Slot),
}

/// The protocol's part of a snapshot.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub slot: Slot,
    pub membership: Membership,
    /// At least the ballot in which `slot` was committed. Members differ in it.
    pub ballot: Ballot,
    /// Where members may lie. They differ in its signers.
    pub certificate: Option<Certificate>,
}

impl Checkpoint {
    pub fn new(slot: Slot, membership: Membership) -> Self {
        Self { slot, membership, ballot: Ballot::default(), certificate: None }
    }
}

/// How much of the committed log stays in memory for members that are behind.
#[derive(Clone, Copy, Debug)]
pub struct Retention {
    /// Kept even when every member has it, since a restart forgets the last few commits.
    pub bytes_min: usize,
    /// A member that is further behind than this needs a snapshot.
    pub bytes_max: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Status {
    pub leader: Option<Incarnation>,
    /// Never falls.
    pub term: u64,
    /// Since it started, it has at some time committed all that a leader said was committed.
    pub caught_up: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the log has no record of slot {0}")]
pub struct LogGap(pub Slot);
