//! The heartbeats from one peer, and the deadline that follows from them.

use std::time::Duration;

use super::window::Window;
use super::{Event, Timing};

/// On top of the first deadline, since a peer that has just been added may still be starting.
const STARTING_GRACE: Duration = Duration::from_secs(3);
/// A peer that goes this long without being wrongly suspected gets its plain time-out back.
const MISTAKES_FORGOTTEN_AFTER: Duration = Duration::from_secs(60);
/// Each adds half of the tolerance.
const MISTAKES_MAX: u32 = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Standing {
    /// Not heard yet, and its first deadline has not passed.
    #[default]
    Awaited,
    Heard,
    Suspected,
}

#[derive(Default)]
pub(super) struct Monitor {
    pub standing: Standing,
    pub serials: Window,
    deadline: Duration,
    /// As the peer last announced it.
    period: Option<Duration>,
    /// The serial and arrival of its last heartbeat, if the next one's delay can be taken from it.
    last: Option<(u64, Duration)>,
    /// The newest is last.
    delays: [Duration; 5],
    mistakes: u32,
    last_mistake: Duration,
}

impl Monitor {
    pub fn expect(&mut self, now: Duration, timing: &Timing) {
        (self.standing, self.last) = (Standing::Awaited, None);
        self.deadline = now + timing.timeout() + STARTING_GRACE;
    }

    /// Only two punctual heartbeats in a row give a delay. A retry would give a false zero, and an
    /// outage a huge one.
    pub fn measure(&mut self, serial: u64, period: Duration, is_punctual: bool, now: Duration) {
        if let (Some((last_serial, arrived)), Some(announced)) = (self.last, self.period)
            && is_punctual
            && serial == last_serial.wrapping_add(1)
        {
            self.delays.rotate_left(1);
            self.delays[4] = now.saturating_sub(arrived + announced);
        }
        (self.last, self.period) = (Some((serial, now)), Some(period));
    }

    pub fn hear(&mut self, now: Duration, timing: &Timing) -> Option<Event> {
        if now > self.last_mistake + MISTAKES_FORGOTTEN_AFTER {
            self.mistakes = 0;
        }
        let event = match std::mem::replace(&mut self.standing, Standing::Heard) {
            Standing::Awaited => Some(Event::Heard),
            Standing::Heard => None,
            Standing::Suspected => {
                (self.mistakes, self.last_mistake) = (MISTAKES_MAX.min(self.mistakes + 1), now);
                Some(Event::Restored)
            }
        };
        self.deadline = now + self.timeout(timing);
        event
    }

    /// True if the peer becomes suspected.
    pub fn expire(&mut self, now: Duration) -> bool {
        let is_overdue = self.deadline().is_some_and(|deadline| deadline <= now);
        if is_overdue {
            (self.standing, self.last) = (Standing::Suspected, None);
        }
        is_overdue
    }

    pub fn postpone(&mut self, by: Duration) {
        (self.deadline, self.last) = (self.deadline + by, None);
    }

    pub fn deadline(&self) -> Option<Duration> {
        (self.standing != Standing::Suspected).then_some(self.deadline)
    }

    pub fn timeout(&self, timing: &Timing) -> Duration {
        let back_off = timing.tolerance * self.mistakes / 2;
        self.period.unwrap_or(timing.period) + timing.tolerance + self.delay(timing) + back_off
    }

    /// D: the mean of the last five delays without the largest and the smallest.
    pub fn delay(&self, timing: &Timing) -> Duration {
        let mut delays = self.delays;
        delays.sort_unstable();
        (delays[1..4].iter().sum::<Duration>() / 3).min(timing.tolerance)
    }
}
