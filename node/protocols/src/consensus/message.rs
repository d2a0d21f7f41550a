//! What members send and store. Both are encoded by position: add variants only at the end.

use serde::{Deserialize, Serialize};

use crate::{Ballot, Incarnation, Slot, Value};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Message<E> {
    Election(E),
    /// Phase 1a, for every slot from `first` on.
    Prepare {
        ballot: Ballot,
        first: Slot,
    },
    /// Phase 1b, with what the acceptor has accepted from `first` on.
    Promise {
        ballot: Ballot,
        first: Slot,
        accepted: Vec<Entry>,
    },
    Reject {
        promised: Ballot,
    },
    /// Phase 2a, for consecutive slots.
    Accept {
        ballot: Ballot,
        first: Slot,
        values: Vec<Value>,
        chosen: Slot,
    },
    /// Phase 2b: every slot up to `through` is on the acceptor's disk.
    Accepted {
        ballot: Ballot,
        through: Slot,
    },
    /// The acceptor has nothing of this ballot after `through`.
    Gap {
        ballot: Ballot,
        through: Slot,
    },
    Chosen {
        ballot: Ballot,
        chosen: Slot,
    },
    Heartbeat(Heartbeat),
    /// The sender had promised nothing above `ballot` when it saw `round`.
    Confirm {
        ballot: Ballot,
        round: u64,
    },
    /// Chosen values, for a candidate that is behind.
    Learn {
        promised: Ballot,
        first: Slot,
        values: Vec<Value>,
    },
    /// The sender no longer has the log up to `through`.
    Truncated {
        through: Slot,
    },
    Forward(Value),
    ReadRequest {
        id: u128,
    },
    ReadGrant {
        ballot: Ballot,
        id: u128,
        chosen: Slot,
    },
    /// Stand for election now, without a pre-vote.
    HandOver {
        ballot: Ballot,
        chosen: Slot,
    },
    /// Asks the leader to hand over to this voter.
    Nominate(Incarnation),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Heartbeat {
    pub ballot: Ballot,
    pub round: u64,
    pub chosen: Slot,
    /// What the leader has sent to the receiver, and seen it acknowledge. A difference from the
    /// receiver's own view reveals a lost message.
    pub sent: Slot,
    pub acknowledged: Slot,
    /// Every member has the log up to here.
    pub everywhere: Slot,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub ballot: Ballot,
    pub value: Value,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Record {
    Promised(Ballot),
    /// `chosen` only saves work after a restart: a quorum's records are what make a value chosen.
    Accepted {
        ballot: Ballot,
        first: Slot,
        values: Vec<Value>,
        chosen: Slot,
    },
    Chosen(Slot),
}
