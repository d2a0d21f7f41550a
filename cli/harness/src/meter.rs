//! A workload's throughput, latency and pauses over time, as its clients see them.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use hdrhistogram::Histogram;
use tokio::time::Instant;

pub const SAMPLE_PERIOD: Duration = Duration::from_millis(250);
const SIGNIFICANT_DIGITS: u8 = 2;

/// Clones add to the same readings.
#[derive(Clone)]
pub struct Meter {
    epoch: Instant,
    readings: Arc<Mutex<Readings>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It shows that the service makes progress, as an acknowledged write does.
    Progress,
    Answered,
    Failed,
}

/// The requests that ended in one period.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sample {
    pub start: Duration,
    pub answered: u64,
    pub failed: u64,
    /// Of those that were answered.
    pub p50: Option<Duration>,
    pub p99: Option<Duration>,
    /// The longest time without progress that ended in this period, or went on at its end.
    pub pause: Duration,
}

struct Readings {
    closed: Vec<Sample>,
    open: Sample,
    micros: Histogram<u32>,
    last_progress: Option<Duration>,
}

impl Default for Meter {
    fn default() -> Self {
        let micros = Histogram::new(SIGNIFICANT_DIGITS).expect("it takes up to five digits");
        let readings =
            Readings { closed: Vec::new(), open: Sample::default(), micros, last_progress: None };
        Self { epoch: Instant::now(), readings: Arc::new(readings.into()) }
    }
}

impl Meter {
    /// The clock of its samples.
    pub fn now(&self) -> Duration {
        self.epoch.elapsed()
    }

    /// For a request that ends now.
    pub fn note(&self, began: Duration, fate: Fate) {
        self.readings().note(began, self.now(), fate);
    }

    /// Those that are complete, from this time on.
    pub fn samples_since(&self, time: Duration) -> Vec<Sample> {
        self.readings().between(time, self.now()).into()
    }

    fn readings(&self) -> MutexGuard<'_, Readings> {
        self.readings.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Readings {
    fn note(&mut self, began: Duration, now: Duration, fate: Fate) {
        self.close_until(now);
        if fate == Fate::Failed {
            self.open.failed += 1;
            return;
        }
        self.open.answered += 1;
        self.micros += (now - began).as_micros() as u64;
        if fate == Fate::Progress {
            self.note_pause(now);
            self.last_progress = Some(now);
        }
    }

    fn between(&mut self, time: Duration, now: Duration) -> &[Sample] {
        self.close_until(now);
        &self.closed[self.closed.partition_point(|it| it.start + SAMPLE_PERIOD <= time)..]
    }

    fn note_pause(&mut self, now: Duration) {
        let pause = self.last_progress.map(|last| now - last).unwrap_or_default();
        self.open.pause = self.open.pause.max(pause);
    }

    fn close_until(&mut self, now: Duration) {
        while self.open.start + SAMPLE_PERIOD <= now {
            let end = self.open.start + SAMPLE_PERIOD;
            self.note_pause(end);
            let [p50, p99] = [0.5, 0.99].map(|quantile| {
                let micros = self.micros.value_at_quantile(quantile);
                (!self.micros.is_empty()).then(|| Duration::from_micros(micros))
            });
            self.closed.push(Sample { p50, p99, ..self.open });
            self.open = Sample { start: end, ..Sample::default() };
            self.micros.reset();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_progress_ends_a_pause_and_one_that_never_ends_counts() {
        let (meter, millis, latency) =
            (Meter::default(), Duration::from_millis, Duration::from_micros(100));
        let mut readings = meter.readings();
        let fates = [Fate::Progress, Fate::Answered, Fate::Failed, Fate::Progress];
        for (now, fate) in [125, 375, 425, 525].map(millis).into_iter().zip(fates) {
            readings.note(now - latency, now, fate);
        }
        let row = |it: &Sample| (it.answered, it.failed, it.pause.as_millis(), it.p99.is_some());
        let rows: Vec<_> = readings.between(millis(0), millis(1025)).iter().map(row).collect();
        let due = [(1, 0, 125, true), (1, 1, 375, true), (1, 0, 400, true), (0, 0, 475, false)];
        assert_eq!(rows, due);
        assert_eq!(readings.between(millis(625), millis(1025))[0].p50, Some(latency));
    }
}
