//! What the manager is shown. Caches lag, each by itself, and reports come in at different times, so
//! one observation can mix moments that never were together.

use std::collections::VecDeque;

use quorate_manager::{Observation, judge_digests};

use crate::SimDisk;
use crate::subjects::Simulated;
use crate::world::World;

/// Some ten seconds of passes.
const KEPT: usize = 60;
/// A report is waited for only so long.
const REPORT_AGE_MAX: usize = 8;

#[derive(Clone)]
pub struct Sighting {
    pub observation: Observation,
    /// A save fails unless it is still the record's.
    pub record_version: u64,
    /// By seat. They stand for the preconditions on a delete.
    pub handles: Vec<Handle>,
}

#[derive(Clone)]
pub struct Handle {
    pub pod: u64,
    pub disk: SimDisk,
}

/// Newest first.
#[derive(Default)]
pub struct Sightings(VecDeque<Sighting>);

impl<P: Simulated> World<P> {
    /// As on Kubernetes, a seat's report is never older than what is known of its pod, or the record.
    pub fn blur(&mut self, fresh: Sighting) -> Sighting {
        let past = &mut self.management.sightings.0;
        past.truncate(KEPT - 1);
        past.push_front(fresh);
        if !self.mishap(40) {
            return self.management.sightings.0[0].clone();
        }
        self.checks.tally.note("stale observations", 1);
        let past = &self.management.sightings.0;
        let record_age = self.rng.usize(..past.len());
        let mut blurred = past[record_age].clone();
        blurred.observation.now = past[0].observation.now;
        let seats = blurred.observation.seats.iter_mut().zip(&mut blurred.handles);
        for (at, (seat, handle)) in seats.enumerate() {
            let pod_age = self.rng.usize(..past.len());
            let report_age = self.rng.usize(..=pod_age.min(record_age).min(REPORT_AGE_MAX));
            if let Some(seen) = past[pod_age].observation.seats.get(at) {
                *seat = quorate_manager::Seat { is_surplus: seat.is_surplus, ..seen.clone() };
                *handle = past[pod_age].handles[at].clone();
                seat.report =
                    past[report_age].observation.seats.get(at).and_then(|it| it.report.clone());
            } else {
                seat.report = None;
            }
        }
        judge_digests(&mut blurred.observation.seats);
        blurred
    }
}
