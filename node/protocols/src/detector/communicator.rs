//! The heartbeats to one peer: when the next is due, and which are waiting for an answer.

use std::collections::VecDeque;
use std::time::Duration;

use super::window::Window;
use super::{Body, Receipt, Timing};

/// An answer to an older one is ignored.
const OUTSTANDING_MAX: usize = 32;

pub(super) struct Communicator {
    next_serial: u64,
    due: Duration,
    /// When the latest heartbeats left, and the period that each announced. The last is the newest.
    outstanding: VecDeque<(Duration, Duration)>,
    /// A round is a heartbeat and its retries.
    round_began: Duration,
    attempts: u16,
    /// The period that the peer is known to expect.
    promised: Duration,
    is_punctual: bool,
    acknowledged: Window,
    pub round_trip: Option<Duration>,
}

impl Communicator {
    pub fn new(next_serial: u64) -> Self {
        Self {
            next_serial,
            due: Duration::ZERO,
            outstanding: VecDeque::new(),
            round_began: Duration::ZERO,
            attempts: 0,
            promised: Duration::MAX,
            is_punctual: false,
            acknowledged: Window::default(),
            round_trip: None,
        }
    }

    pub fn due(&self) -> Duration {
        self.due
    }

    /// Begins afresh, with a heartbeat at once.
    pub fn start(&mut self, now: Duration) {
        let acknowledged = std::mem::take(&mut self.acknowledged);
        *self = Self { due: now, acknowledged, ..Self::new(self.next_serial) };
    }

    pub fn hurry(&mut self, now: Duration) {
        if self.outstanding.is_empty() && now < self.due {
            (self.due, self.is_punctual) = (now, false);
        }
    }

    pub fn send(&mut self, now: Duration, timing: &Timing) -> (u64, Body) {
        let has_retries_left = |attempts| attempts <= u16::from(timing.retries);
        if !has_retries_left(self.attempts) {
            (self.attempts, self.round_trip) = (0, None);
        }
        if self.attempts == 0 {
            self.round_began = now;
        }
        self.attempts += 1;
        self.due = now + timing.ack_timeout;
        if !has_retries_left(self.attempts) {
            self.due = self.due.max(self.round_began + self.promised.min(timing.period));
        }

        if self.outstanding.len() == OUTSTANDING_MAX {
            self.outstanding.pop_front();
        }
        self.outstanding.push_back((now, timing.period));
        let serial = self.next_serial;
        self.next_serial = serial.wrapping_add(1);
        let is_punctual = std::mem::take(&mut self.is_punctual);
        (serial, Body::Alive { period_ms: timing.period.as_millis() as u32, is_punctual })
    }

    /// The next heartbeat is due one period after the one that was answered.
    pub fn acknowledge(&mut self, serial: u64, now: Duration) -> Receipt {
        if self.acknowledged.admit(serial).is_none() {
            return Receipt::Replayed;
        }
        let age = self.next_serial.wrapping_sub(serial).wrapping_sub(1);
        let answered =
            usize::try_from(age).ok().and_then(|age| self.outstanding.iter().nth_back(age));
        let Some(&(sent, period)) = answered else { return Receipt::Inconclusive };
        self.outstanding.clear();
        (self.due, self.promised, self.attempts) = (now.max(sent + period), period, 0);
        self.is_punctual = age == 0 && now <= sent + period;
        self.round_trip = Some(now - sent);
        Receipt::Acknowledged
    }
}
