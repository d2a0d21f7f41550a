//! What came of an experiment. As JSON, times are seconds since its start.

use std::time::Duration;

use jiff::Timestamp;
use quorate_harness::history::{self, Call, Operation, Reply};
use quorate_harness::meter::{SAMPLE_PERIOD, Sample};
use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    pub verdict: Verdict,
    /// Unless it passed.
    pub reason: Option<String>,
    pub kind: String,
    pub name: String,
    pub namespace: Option<String>,
    pub experiment: Option<String>,
    pub description: Option<String>,
    pub seed: u64,
    pub started: Timestamp,
    pub seconds: f64,
    pub answered: u64,
    pub failed: u64,
    /// With no write acknowledged to any client or, in a mesh, no request answered.
    pub longest_pause_ms: f64,
    /// The sample in which that pause ended.
    pub longest_pause_at: f64,
    pub longest_heal_seconds: Option<f64>,
    pub checks: Vec<Check>,
    pub incidents: Vec<Incident>,
    /// What the manager did and saw.
    pub events: Vec<Entry>,
    /// What it could not clear up.
    pub left_behind: Vec<String>,
    pub samples: Vec<Point>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Verdict {
    Passed,
    /// A guarantee was broken.
    Failed,
    /// It ended early or could not check, and nothing was found to be broken.
    Stopped,
    Interrupted,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Check {
    pub name: &'static str,
    pub result: Finding,
    pub detail: String,
    /// How many operations, changes or faults it has passed.
    pub examined: u64,
    /// For a check of how long things take.
    pub slowest_seconds: Option<f64>,
    /// Those that show a failure.
    pub operations: Vec<Offence>,
    #[serde(skip)]
    things: &'static str,
}

/// From the least to the most that there is to say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Finding {
    Skipped,
    Passed,
    Unproven,
    Failed,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Offence {
    pub client: u32,
    pub key: String,
    pub call: String,
    pub invoked: f64,
    /// Both are absent if the outcome is unknown.
    pub completed: Option<f64>,
    pub reply: Option<String>,
    /// No order of the others explains it.
    pub is_culprit: bool,
}

/// A step or, for an observer, a time in which the resource was not ready.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Incident {
    /// As it was written.
    pub step: Option<String>,
    pub what: String,
    pub at: f64,
    pub healed_at: Option<f64>,
    pub longest_pause_ms: f64,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub at: f64,
    pub reason: String,
    pub message: String,
    pub is_warning: bool,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Point {
    pub at: f64,
    pub per_second: f64,
    pub failed: u64,
    pub p50_ms: Option<f64>,
    pub p99_ms: Option<f64>,
}

pub(crate) fn seconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e6
}

pub(crate) fn millis(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e3
}

impl Check {
    /// `things` follows the number. A check of nothing has not passed.
    pub(crate) fn passed(name: &'static str, examined: usize, things: &'static str) -> Self {
        if examined == 0 {
            return Self::of(name, Finding::Skipped, "there was nothing to check");
        }
        let passed = Self::of(name, Finding::Passed, format!("{things}: {examined}"));
        Self { examined: examined as u64, things, ..passed }
    }

    pub(crate) fn of(name: &'static str, result: Finding, detail: impl ToString) -> Self {
        let detail = detail.to_string();
        Self {
            name,
            result,
            detail,
            examined: 0,
            slowest_seconds: None,
            operations: Vec::new(),
            things: "",
        }
    }

    pub(crate) fn at_worst(mut self, slowest: Option<Duration>) -> Self {
        self.slowest_seconds = slowest.map(seconds);
        self.detail.extend(self.slowest_seconds.map(|it| format!(", the slowest after {it:.2} s")));
        self
    }

    /// Passes add up, and otherwise the first of the gravest stands.
    pub(crate) fn merge_into(self, checks: &mut Vec<Self>) {
        match checks.iter_mut().find(|earlier| earlier.name == self.name) {
            None => checks.push(self),
            Some(earlier) if [earlier.result, self.result] == [Finding::Passed; 2] => {
                let examined = (earlier.examined + self.examined) as usize;
                let times = [earlier.slowest_seconds, self.slowest_seconds].into_iter().flatten();
                let slowest = times.map(Duration::from_secs_f64).max();
                *earlier = Self::passed(self.name, examined, self.things).at_worst(slowest);
            }
            Some(earlier) if self.result > earlier.result => *earlier = self,
            Some(_) => {}
        }
    }
}

impl Offence {
    pub(crate) fn of(operation: &Operation, is_culprit: bool) -> Self {
        let shown =
            |value: Option<history::Value>| value.map_or("nothing".into(), |it| it.to_string());
        let reply = match operation.outcome {
            history::Outcome::Completed { reply: Reply::Written, .. } => Some("done".into()),
            history::Outcome::Completed { reply: Reply::Found(it), .. } => {
                Some(format!("found {}", shown(it)))
            }
            history::Outcome::Unknown => None,
        };
        Self {
            client: operation.client,
            key: operation.key.clone(),
            call: match operation.call {
                Call::Get => "get".into(),
                Call::Put(value) => format!("put {value}"),
                Call::Delete => "delete".into(),
                Call::CompareAndSwap { expected, new } => {
                    format!("swap {} for {new}", shown(expected))
                }
            },
            invoked: seconds(operation.invoked),
            completed: operation.completed().map(seconds),
            reply,
            is_culprit,
        }
    }
}

impl Incident {
    pub fn heal_seconds(&self) -> Option<f64> {
        self.healed_at.map(|healed_at| ((healed_at - self.at) * 1e3).round() / 1e3)
    }
}

impl Point {
    /// Of several samples it has the middle median and the worst 99th percentile.
    pub(crate) fn of(samples: &[Sample]) -> Option<Self> {
        let answered: u64 = samples.iter().map(|sample| sample.answered).sum();
        let mut medians = Vec::from_iter(samples.iter().filter_map(|sample| sample.p50));
        medians.sort();
        Some(Self {
            at: seconds(samples.first()?.start),
            per_second: (answered as f64 / seconds(SAMPLE_PERIOD * samples.len() as u32)).round(),
            failed: samples.iter().map(|sample| sample.failed).sum(),
            p50_ms: medians.get(medians.len() / 2).copied().map(millis),
            p99_ms: samples.iter().filter_map(|sample| sample.p99).max().map(millis),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_pass_does_not_hide_a_failure() {
        let mut checks = Vec::new();
        for examined in [0, 2, 3] {
            Check::passed("a", examined, "keys").merge_into(&mut checks);
        }
        assert_eq!((checks[0].result, &*checks[0].detail), (Finding::Passed, "keys: 5"));
        Check::of("a", Finding::Failed, "lost").merge_into(&mut checks);
        Check::of("a", Finding::Unproven, "late").merge_into(&mut checks);
        Check::passed("a", 1, "keys").merge_into(&mut checks);
        assert_eq!(
            (checks.len(), checks[0].result, &*checks[0].detail),
            (1, Finding::Failed, "lost")
        );
    }
}
