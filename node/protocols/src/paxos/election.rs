//! Deciding when to stand for election. None of it bears on safety.

use std::collections::BTreeMap;

use super::{ELECTION_TICKS, HEARTBEAT_TICKS, Message, Out, Paxos, Role};
use crate::{Ballot, Incarnation, Slot};

/// A follower backs a new leader slightly before it would stand itself, since ticks are not
/// aligned.
const LOYALTY_TICKS: u32 = ELECTION_TICKS - 2;
const BACK_OFF_DOUBLINGS_MAX: u32 = 5;

#[derive(Default)]
pub(super) struct Follower {
    /// The proposer of the promised ballot is elected and has been heard lately.
    pub hears_leader: bool,
    quiet_ticks: u32,
    canvass: Option<Canvass>,
}

struct Canvass {
    attempt: u64,
    /// Each supporter's promise, so that the ballot can start above them all.
    supporters: BTreeMap<Incarnation, Ballot>,
}

impl Follower {
    pub fn of_leader() -> Self {
        Self { hears_leader: true, ..Self::default() }
    }

    /// Canvasses at its next tick. That costs a healthy leader nothing.
    pub fn impatient() -> Self {
        Self { quiet_ticks: u32::MAX, ..Self::default() }
    }
}

impl Paxos {
    pub(super) fn tick_follower(&mut self, out: &mut Out) {
        let doublings = self.failed_elections.saturating_sub(1).min(BACK_OFF_DOUBLINGS_MAX);
        let Role::Follower(follower) = &mut self.role else { return };
        follower.quiet_ticks = follower.quiet_ticks.saturating_add(1);
        if follower.quiet_ticks >= ELECTION_TICKS << doublings {
            self.canvass(out);
        } else if follower.quiet_ticks.is_multiple_of(HEARTBEAT_TICKS) {
            self.ask_for_support(out);
        }
    }

    /// Gives up on the leader, and asks whether a quorum has too.
    pub(super) fn canvass(&mut self, out: &mut Out) {
        self.canvasses += 1;
        let attempt = self.canvasses;
        let canvass = self.may_lead().then(|| Canvass { attempt, supporters: BTreeMap::new() });
        self.role = Role::Follower(Follower { canvass, ..Follower::default() });
        self.ask_for_support(out);
        self.on_support(self.me, attempt, self.promised, out);
    }

    fn ask_for_support(&self, out: &mut Out) {
        if let Role::Follower(Follower { canvass: Some(canvass), .. }) = &self.role {
            for voter in self.membership.voters().filter(|voter| *voter != self.me) {
                out.send(voter, Message::Canvass { attempt: canvass.attempt, chosen: self.chosen });
            }
        }
    }

    pub(super) fn on_canvass(
        &mut self,
        from: Incarnation,
        attempt: u64,
        chosen: Slot,
        out: &mut Out,
    ) {
        let is_loyal = match &self.role {
            // A leader that canvasses has stepped down.
            Role::Follower(_) if from == self.promised.proposer => false,
            Role::Follower(follower) => {
                follower.hears_leader && follower.quiet_ticks < LOYALTY_TICKS
            }
            Role::Proposer(proposer) => proposer.elected,
        };
        if is_loyal {
            return;
        }
        if chosen < self.chosen {
            self.teach(from, chosen + 1, out);
        } else {
            out.send(from, Message::Support { attempt, promised: self.promised });
        }
    }

    pub(super) fn on_support(
        &mut self,
        from: Incarnation,
        attempt: u64,
        promised: Ballot,
        out: &mut Out,
    ) {
        let Role::Follower(Follower { canvass: Some(canvass), .. }) = &mut self.role else {
            return;
        };
        if canvass.attempt != attempt {
            return;
        }
        canvass.supporters.insert(from, promised);
        if self.membership.is_quorum(|voter| canvass.supporters.contains_key(&voter)) {
            let highest = canvass.supporters.values().copied().fold(self.promised, Ballot::max);
            self.stand_above(highest, out);
        }
    }

    pub(super) fn on_hand_over(&mut self, ballot: Ballot, chosen: Slot, out: &mut Out) {
        if self.follow(ballot, chosen, out) {
            self.stand_above(ballot, out);
        }
    }

    pub(super) fn on_reject(&mut self, promised: Ballot, out: &mut Out) {
        if promised > self.promised && matches!(self.role, Role::Proposer(_)) {
            let was_elected = self.leader().is_some();
            self.promise(promised, out);
            // The higher ballot may be that of a failed candidate, which nobody follows.
            if was_elected {
                self.canvass(out);
            }
        }
    }

    pub(super) fn abandon_ballot(&mut self) {
        if matches!(self.role, Role::Proposer(_)) {
            self.role = Role::Follower(Follower::default());
        }
    }

    pub(super) fn may_lead(&self) -> bool {
        !self.leaving && self.membership.is_voter(self.me)
    }
}
