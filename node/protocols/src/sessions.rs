//! Request de-duplication. The table is part of the replicated state.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{Incarnation, Membership, Trust};

/// Names one proposal of one member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub origin: Incarnation,
    /// How many times the origin has started on its disk.
    pub boot: u64,
    pub serial: u64,
    /// The origin no longer waits for any serial below this one.
    pub floor: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sessions(BTreeMap<Incarnation, Session>);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Session {
    boot: u64,
    floor: u64,
    /// No larger than the number of proposals that an origin has in flight.
    done: BTreeSet<u64>,
}

impl Sessions {
    /// True once for each proposal. One that its origin has given up on may never get its turn.
    pub fn is_first_time(&mut self, stamp: Stamp, membership: &Membership) -> bool {
        may_propose(stamp.origin, membership) && self.admit(stamp)
    }

    /// The same for an origin that need not be a member.
    pub fn admit(&mut self, stamp: Stamp) -> bool {
        let session = self.0.entry(stamp.origin).or_default();
        if stamp.boot > session.boot {
            *session = Session { boot: stamp.boot, ..Session::default() };
        }
        if stamp.boot < session.boot || stamp.serial < session.floor {
            return false;
        }
        session.floor = session.floor.max(stamp.floor);
        session.done.retain(|serial| *serial >= session.floor);
        session.done.insert(stamp.serial)
    }

    pub fn boot_of(&self, origin: Incarnation) -> u64 {
        self.0.get(&origin).map_or(0, |session| session.boot)
    }

    pub fn forget(&mut self, origin: Incarnation) {
        self.0.remove(&origin);
    }

    pub fn keep_only(&mut self, membership: &Membership) {
        self.0.retain(|origin, _| may_propose(*origin, membership));
    }
}

/// Under PBFT the origins are the gateways' seats, which the protocol has checked. They are never
/// forgotten, or a liar could have an old request run again.
fn may_propose(origin: Incarnation, membership: &Membership) -> bool {
    membership.trust == Trust::Byzantine || membership.get(origin).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Member;

    #[test]
    fn a_proposal_runs_once_in_any_order_and_never_after_it_was_given_up() {
        let origin = Incarnation(1);
        let member =
            Member { name: "a".into(), incarnation: origin, voter: true, ..Member::default() };
        let membership = Membership::founding(vec![member]);
        let mut sessions = Sessions::default();
        let mut runs = |origin, boot, serial, floor| {
            sessions.is_first_time(Stamp { origin, boot, serial, floor }, &membership)
        };
        assert!(runs(origin, 1, 2, 1) && runs(origin, 1, 1, 1), "out of order");
        assert!(!runs(origin, 1, 2, 1), "repeated");
        assert!(runs(origin, 1, 5, 4) && !runs(origin, 1, 3, 1), "given up");
        assert!(runs(origin, 2, 1, 1) && !runs(origin, 1, 4, 4), "from before a restart");
        assert!(!runs(Incarnation(2), 1, 1, 1), "from a stranger");
    }
}
