//! Which gateway tells the time. No replica does, so none can make a lease expire.
//!
//! Any gateway may. Whenever the log shows another doing so, it begins a new term, as a new leader
//! would, and so measures afresh from the other's time. That keeps the clock from running ahead.

use quorate_protocols::Incarnation;

/// Longer than a gateway that is keeping the time goes without telling it.
const DEFERENCE_TICKS: u64 = 40;

#[derive(Default)]
pub(crate) struct Timekeeping {
    term: u64,
    deferred_until: u64,
}

impl Timekeeping {
    /// The higher seat gives way, so that two do not keep resetting each other.
    pub fn note_rival(&mut self, rival: Incarnation, me: Incarnation, now: u64) {
        self.lose_track();
        if rival < me {
            self.deferred_until = now + DEFERENCE_TICKS;
        }
    }

    pub fn lose_track(&mut self) {
        self.term += 1;
    }

    pub fn leads_in(&self, now: u64) -> Option<u64> {
        (now >= self.deferred_until).then_some(self.term)
    }
}
