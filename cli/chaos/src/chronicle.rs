//! The record of an experiment: told as it happens, and in the end summed up as an [`Outcome`].

use std::time::Duration;

use jiff::Timestamp;
use quorate_access::{Event, Target};
use quorate_harness::meter::{Meter, Sample};

use crate::outcome::{millis, seconds};
use crate::workloads::{RECOVERY, Reckoning};
use crate::{Check, Entry, Finding, Incident, Outcome, Plan, Point, Verdict};

const POINTS_MAX: usize = 600;
const PULSE_SPAN: Duration = Duration::from_secs(1);

pub enum News<'a> {
    /// Several times a second.
    Pulse {
        at: f64,
        latest: Option<Point>,
        doing: &'a str,
    },
    Began(&'a Incident),
    Healed(&'a Incident),
    Event(&'a Entry),
    Note {
        at: f64,
        text: &'a str,
    },
}

/// Why the steps end early.
pub(crate) enum Halt {
    Interrupted,
    /// The checks say which.
    Failure,
    Unplanned(anyhow::Error),
}

impl From<anyhow::Error> for Halt {
    fn from(error: anyhow::Error) -> Self {
        Self::Unplanned(error)
    }
}

pub(crate) struct Chronicle<'a> {
    pub meter: Meter,
    tell: &'a dyn Fn(News),
    started: Timestamp,
    checks: Vec<Check>,
    incidents: Vec<Incident>,
    /// When the last incident began, until it has healed.
    open_since: Option<Duration>,
    events: Vec<Entry>,
    litter: Vec<String>,
}

impl<'a> Chronicle<'a> {
    pub fn start(tell: &'a dyn Fn(News)) -> Self {
        Self {
            meter: Meter::default(),
            tell,
            started: Timestamp::now(),
            checks: Vec::new(),
            incidents: Vec::new(),
            open_since: None,
            events: Vec::new(),
            litter: Vec::new(),
        }
    }

    pub fn now(&self) -> Duration {
        self.meter.now()
    }

    pub fn has_incidents(&self) -> bool {
        !self.incidents.is_empty()
    }

    pub fn open_since(&self) -> Option<Duration> {
        self.open_since
    }

    pub fn has_failure(&self) -> bool {
        self.checks.iter().any(|check| check.result == Finding::Failed)
    }

    pub fn pulse(&self, doing: &str) {
        let latest = Point::of(&self.meter.samples_since(self.now().saturating_sub(PULSE_SPAN)));
        (self.tell)(News::Pulse { at: seconds(self.now()), latest, doing });
    }

    pub fn note(&self, text: &str) {
        (self.tell)(News::Note { at: seconds(self.now()), text });
    }

    pub fn note_event(&mut self, Event { reason, message, is_warning, .. }: Event, age: Duration) {
        let entry =
            Entry { at: seconds(self.now().saturating_sub(age)), reason, message, is_warning };
        (self.tell)(News::Event(&entry));
        self.events.push(entry);
    }

    pub fn note_litter(&mut self, what: String) {
        self.litter.push(what);
    }

    pub fn note_reckoning(&mut self, Reckoning { checks, litter }: Reckoning) {
        checks.into_iter().for_each(|check| check.merge_into(&mut self.checks));
        self.litter.extend(litter);
    }

    pub fn begin(&mut self, step: Option<String>, what: String) {
        let at = seconds(*self.open_since.insert(self.meter.now()));
        let incident = Incident { step, what, at, healed_at: None, longest_pause_ms: 0.0 };
        (self.tell)(News::Began(&incident));
        self.incidents.push(incident);
    }

    pub fn heal(&mut self, at: Duration) {
        let Some(began) = self.close(Some(at)) else { return };
        self.incidents.last().into_iter().for_each(|it| (self.tell)(News::Healed(it)));
        let healed = Check::passed(RECOVERY, 1, "faults that healed").at_worst(Some(at - began));
        healed.merge_into(&mut self.checks);
    }

    pub fn fail_to_heal(&mut self, why: &str, within: Duration) -> Halt {
        let (at, within) =
            (self.open_since.unwrap_or_default(), humantime::format_duration(within));
        let why = format!("the fault at {:.1} s did not heal within {within}: {why}", seconds(at));
        Check::of(RECOVERY, Finding::Failed, why).merge_into(&mut self.checks);
        Halt::Failure
    }

    /// The figures end before `reckoning` begins, since that stops the workload.
    pub async fn conclude(
        mut self,
        target: &Target,
        plan: &Plan,
        halt: Option<Halt>,
        reckoning: impl Future<Output = Reckoning>,
    ) -> Outcome {
        self.note("checking");
        self.close(None);
        let (length, samples) = (self.now(), self.meter.samples_since(Duration::ZERO));
        self.note_reckoning(reckoning.await);
        self.checks.sort_by_key(|check| check.name == RECOVERY);
        let ((verdict, reason), longest) = (judge(&self.checks, halt), longest_pause(&samples));
        let healings = self.incidents.iter().filter_map(Incident::heal_seconds);
        Outcome {
            verdict,
            reason,
            kind: target.kind().into(),
            name: target.name().into(),
            namespace: target.namespace().map(Into::into),
            experiment: plan.name.clone(),
            description: plan.description.clone(),
            seed: plan.seed,
            started: self.started,
            seconds: seconds(length),
            answered: samples.iter().map(|sample| sample.answered).sum(),
            failed: samples.iter().map(|sample| sample.failed).sum(),
            longest_pause_ms: millis(longest.pause),
            longest_pause_at: seconds(longest.start),
            longest_heal_seconds: healings.reduce(f64::max),
            checks: self.checks,
            incidents: self.incidents,
            events: self.events,
            left_behind: self.litter,
            samples: samples.chunks(samples.len() / POINTS_MAX + 1).filter_map(Point::of).collect(),
        }
    }

    /// Gives when the open incident began.
    fn close(&mut self, healed_at: Option<Duration>) -> Option<Duration> {
        let (began, incident) = self.open_since.take().zip(self.incidents.last_mut())?;
        incident.healed_at = healed_at.map(seconds);
        incident.longest_pause_ms = millis(longest_pause(&self.meter.samples_since(began)).pause);
        Some(began)
    }
}

/// A broken guarantee outranks any reason for ending early.
fn judge(checks: &[Check], halt: Option<Halt>) -> (Verdict, Option<String>) {
    let gravest = checks.iter().rev().max_by_key(|check| check.result);
    match (gravest.map(|it| (it.result, format!("{}: {}", it.name, it.detail))), halt) {
        (Some((Finding::Failed, why)), _) => (Verdict::Failed, Some(why)),
        (_, Some(Halt::Interrupted)) => (Verdict::Interrupted, None),
        (_, Some(Halt::Unplanned(why))) => (Verdict::Stopped, Some(format!("{why:#}"))),
        (Some((Finding::Unproven, why)), _) => (Verdict::Stopped, Some(why)),
        (_, Some(Halt::Failure)) => (Verdict::Stopped, Some("the workload could not go on".into())),
        (_, None) => (Verdict::Passed, None),
    }
}

fn longest_pause(samples: &[Sample]) -> Sample {
    samples.iter().max_by_key(|sample| sample.pause).copied().unwrap_or_default()
}
