//! What the voters say of themselves, and how much of it can be believed.

use std::collections::BTreeMap;

use super::{Standing, View};
use crate::{Incarnation, Membership, Slot};

/// A standing counts for a second.
const FRESH_TICKS: u64 = 40;
/// So long without progress, and the log that is missing is taken to be gone.
const STUCK_TICKS: u64 = 20;
/// One that hears too few voters may have missed their replacement. It looks for a snapshot this often.
const LOST_TICKS: u64 = 200;

#[derive(Default)]
pub(super) struct Standings {
    /// With the tick at which each came.
    of_voters: BTreeMap<Incarnation, (Standing, u64)>,
    /// The last slot executed here, and since when.
    progress: (Slot, u64),
    /// Since it started, it has at some time been level with the others.
    pub has_caught_up: bool,
}

impl Standings {
    pub fn note(&mut self, voter: Incarnation, standing: Standing, now: u64) {
        self.of_voters.insert(voter, (standing, now));
    }

    pub fn forget(&mut self, voter: Incarnation) {
        self.of_voters.remove(&voter);
    }

    pub fn heard(&self) -> usize {
        self.of_voters.len()
    }

    pub fn voters(&self) -> impl Iterator<Item = Incarnation> {
        self.of_voters.keys().copied()
    }

    /// The highest value that at least one honest voter has reached.
    fn vouched(&self, membership: &Membership, of: fn(&Standing) -> Option<u64>) -> Option<u64> {
        let mut values: Vec<u64> = self.of_voters.values().filter_map(|(it, _)| of(it)).collect();
        values.sort_unstable();
        values.into_iter().nth_back(membership.liars_max())
    }

    pub fn view(&self, membership: &Membership) -> Option<View> {
        self.vouched(membership, |standing| standing.is_active.then_some(standing.view))
    }

    pub fn executed(&self, membership: &Membership) -> Option<Slot> {
        self.vouched(membership, |standing| Some(standing.executed))
    }

    /// Gives a donor if this member needs a snapshot.
    pub fn tick(
        &mut self,
        executed: Slot,
        membership: &Membership,
        now: u64,
    ) -> Option<Incarnation> {
        self.of_voters
            .retain(|voter, (_, heard)| now < *heard + FRESH_TICKS && membership.is_voter(*voter));
        let is_in_touch = self.heard() + 1 >= membership.quorum();
        self.has_caught_up |=
            is_in_touch && self.executed(membership).is_some_and(|theirs| theirs <= executed);

        let is_behind = self.vouched(membership, |it| Some(it.stable)) > Some(executed);
        if executed > self.progress.0 || (is_in_touch && !is_behind) {
            self.progress = (executed, now);
        }
        let period = if is_behind { STUCK_TICKS } else { LOST_TICKS };
        let stuck_for = now - self.progress.1;
        if stuck_for == 0 || !stuck_for.is_multiple_of(period) {
            return None;
        }
        membership.voters().nth((now / period) as usize % membership.voters().count())
    }
}
