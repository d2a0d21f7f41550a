//! Deciding when to give up on a leader. None of it bears on safety.

use super::{Consensus, ELECTION_TICKS, Election, Out, Role};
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
    is_campaigning: bool,
}

impl Follower {
    pub fn of_leader() -> Self {
        Self { hears_leader: true, ..Self::default() }
    }

    /// Campaigns at its next tick. That costs a healthy leader nothing.
    pub fn impatient() -> Self {
        Self { quiet_ticks: u32::MAX, ..Self::default() }
    }
}

impl<E: Election> Consensus<E> {
    pub(super) fn tick_follower(&mut self, out: &mut Out<E>) {
        let doublings = self.failed_elections.saturating_sub(1).min(BACK_OFF_DOUBLINGS_MAX);
        let Role::Follower(follower) = &mut self.role else { return };
        follower.quiet_ticks = follower.quiet_ticks.saturating_add(1);
        if follower.quiet_ticks >= ELECTION_TICKS << doublings {
            self.campaign(out);
        }
    }

    /// Gives up on the leader, and finds out whether a quorum has too.
    pub(crate) fn campaign(&mut self, out: &mut Out<E>) {
        let is_campaigning = self.may_lead();
        self.role = Role::Follower(Follower { is_campaigning, ..Follower::default() });
        if is_campaigning {
            E::begin(self, out);
        }
    }

    pub(crate) fn is_campaigning(&self) -> bool {
        matches!(&self.role, Role::Follower(follower) if follower.is_campaigning)
    }

    /// Whether it has a leader that it would not leave for `challenger`.
    pub(crate) fn is_loyal_against(&self, challenger: Incarnation) -> bool {
        match &self.role {
            // A leader that campaigns has stepped down.
            Role::Follower(_) if challenger == self.promised.proposer => false,
            Role::Follower(follower) => {
                follower.hears_leader && follower.quiet_ticks < LOYALTY_TICKS
            }
            Role::Proposer(proposer) => proposer.elected,
        }
    }

    pub(super) fn on_hand_over(&mut self, ballot: Ballot, chosen: Slot, out: &mut Out<E>) {
        if self.follow(ballot, chosen, out) {
            self.stand_above(ballot, out);
        }
    }

    pub(super) fn on_reject(&mut self, promised: Ballot, out: &mut Out<E>) {
        if promised > self.promised && matches!(self.role, Role::Proposer(_)) {
            let was_elected = self.leader().is_some();
            self.promise(promised, out);
            // The higher ballot may be that of a failed candidate, which nobody follows.
            if was_elected {
                self.campaign(out);
            }
        }
    }

    pub(super) fn abandon_ballot(&mut self) {
        if matches!(self.role, Role::Proposer(_)) {
            self.role = Role::Follower(Follower::default());
        }
    }

    pub(crate) fn may_lead(&self) -> bool {
        !self.leaving && self.membership.is_voter(self.me)
    }
}
