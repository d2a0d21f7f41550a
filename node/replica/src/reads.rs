//! Linearizable reads that wait for a barrier. All that arrive while one barrier is in flight share
//! the next.

use std::collections::VecDeque;

use quorate_protocols::Slot;

use crate::{REQUEST_TICKS, RETRY_TICKS};

const WAITING_MAX: usize = 16_384;

pub(crate) struct Reads<R> {
    /// In order of arrival: first those with a barrier, then those in flight, then the rest.
    waiting: VecDeque<Read<R>>,
    /// The boot count is in its high half, so no answer from before a restart can match.
    barrier_id: u128,
    retry_at: Option<u64>,
}

struct Read<R> {
    request: R,
    stage: Stage,
    deadline: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Arrived,
    BarrierRequested,
    WaitsFor(Slot),
}

impl<R> Reads<R> {
    pub fn new(boot: u64) -> Self {
        Self { waiting: VecDeque::new(), barrier_id: u128::from(boot) << 64, retry_at: None }
    }

    pub fn is_full(&self) -> bool {
        self.waiting.len() >= WAITING_MAX
    }

    pub fn push(&mut self, request: R, now: u64) {
        self.waiting.push_back(Read {
            request,
            stage: Stage::Arrived,
            deadline: now + REQUEST_TICKS,
        });
    }

    /// The barrier to request now. It serves only the reads that arrived before it was requested.
    pub fn due(&mut self, now: u64) -> Option<u128> {
        match self.retry_at {
            Some(retry_at) if retry_at > now => return None,
            Some(_) => {}
            None if self.waiting.back()?.stage != Stage::Arrived => return None,
            None => {
                self.barrier_id += 1;
                self.advance(Stage::Arrived, Stage::BarrierRequested);
            }
        }
        self.retry_at = Some(now + RETRY_TICKS);
        Some(self.barrier_id)
    }

    pub fn retry(&mut self) {
        self.retry_at = self.retry_at.map(|_| 0);
    }

    pub fn barrier(&mut self, id: u128, slot: Slot) {
        if id == self.barrier_id && self.retry_at.take().is_some() {
            self.advance(Stage::BarrierRequested, Stage::WaitsFor(slot));
        }
    }

    pub fn pop_ready(&mut self, applied: Slot) -> Option<R> {
        let is_ready =
            |read: &mut Read<R>| matches!(read.stage, Stage::WaitsFor(at) if at <= applied);
        self.waiting.pop_front_if(is_ready).map(|read| read.request)
    }

    pub fn pop_expired(&mut self, now: u64) -> Option<R> {
        self.waiting.pop_front_if(|read| read.deadline <= now).map(|read| read.request)
    }

    fn advance(&mut self, from: Stage, to: Stage) {
        for read in self.waiting.iter_mut().filter(|read| read.stage == from) {
            read.stage = to;
        }
    }
}
