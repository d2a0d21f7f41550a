//! Carrying a plan out: strike, wait until it has healed, and in the end check.

use std::time::Duration;

use anyhow::{Result, anyhow};
use futures::future::join_all;
use jiff::Timestamp;
use quorate_access::Target;
use quorate_harness::meter::{Meter, Sample};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::casting::Hit;
use crate::injection::Injection;
use crate::lookout::{Lookout, UNSETTLED_MAX};
use crate::outcome::{millis, seconds};
use crate::plan::troupe_of;
use crate::step::Blow;
use crate::workloads::{RECOVERY, Workload};
use crate::{Check, Entry, Finding, Incident, Outcome, Plan, Point, Scheduled, Verdict};

const LOOK_PERIOD: Duration = Duration::from_millis(250);
/// Longer than the manager rests between two passes, so that a stale `Ready` cannot last through it.
const SETTLING: Duration = Duration::from_millis(2500);
/// A workload is checked and replaced after this long, which bounds its memory and its data.
const ROUND: Duration = Duration::from_secs(300);
const PROBES_AT_ONCE_MAX: usize = 32;
const POINTS_MAX: usize = 600;
/// How long an experiment that ends early waits for its last fault to heal.
const PARTING_WAIT: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Options {
    /// A name and a password, for a store with authentication.
    pub login: Option<(String, String)>,
    /// It then lifts its faults, checks what it has, and clears up.
    pub interruption: CancellationToken,
}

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
enum Halt {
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

struct Conductor<'a> {
    target: &'a Target,
    plan: &'a Plan,
    options: &'a Options,
    tell: &'a dyn Fn(News),
    meter: Meter,
    lookout: Lookout<'a>,
    workload: Workload,
    round_began: Duration,
    checks: Vec<Check>,
    incidents: Vec<Incident>,
    events: Vec<Entry>,
    litter: Vec<String>,
}

/// It fails only if it cannot begin.
pub async fn conduct(
    target: &Target,
    plan: &Plan,
    options: &Options,
    tell: &dyn Fn(News),
) -> Result<Outcome> {
    let lookout = Lookout::post(target).await?;
    let (started, meter) = (Timestamp::now(), Meter::default());
    let mut conductor = Conductor {
        workload: Workload::launch(target, plan, options, meter.clone()).await?,
        target,
        plan,
        options,
        tell,
        meter,
        lookout,
        round_began: Duration::ZERO,
        checks: Vec::new(),
        incidents: Vec::new(),
        events: Vec::new(),
        litter: Vec::new(),
    };
    let halt = conductor.run().await.err();
    Ok(conductor.conclude(started, halt).await)
}

impl Conductor<'_> {
    async fn run(&mut self) -> Result<(), Halt> {
        let starting =
            self.options.interruption.run_until_cancelled(self.workload.get_going(self.plan.seed));
        starting.await.ok_or(Halt::Interrupted)??;
        if self.plan.schedule.is_empty() {
            return self.observe().await;
        }
        for scheduled in &self.plan.schedule {
            self.rest_until(scheduled.at).await?;
            if !self.incidents.is_empty()
                && self.plan.duration.is_some_and(|end| self.meter.now() >= end)
            {
                break;
            }
            self.call_roll().await?;
            self.take(scheduled).await?;
        }
        if self.incidents.is_empty() {
            return Err(anyhow!("every step was passed over").into());
        }
        self.rest_until(self.plan.duration.unwrap_or_default()).await
    }

    /// And then until it is ready.
    async fn rest_until(&mut self, time: Duration) -> Result<(), Halt> {
        self.renew_workload().await?;
        loop {
            self.look("no fault").await?;
            self.lookout.check_bystanders(&[])?;
            if self.meter.now() >= time && self.lookout.unreadiness.is_none() {
                return Ok(());
            }
        }
    }

    /// The status is old news if the operator is down, and a strike on top of an unknown fault could
    /// take the quorum.
    async fn call_roll(&mut self) -> Result<(), Halt> {
        let deadline = self.meter.now() + UNSETTLED_MAX;
        loop {
            let names = Vec::from_iter(self.lookout.status.members.iter().map(|it| &*it.name));
            let trouble =
                first_unready(self.target, names).await.or(self.lookout.unreadiness.clone());
            let Some(trouble) = trouble else { return Ok(()) };
            if self.meter.now() > deadline {
                return Err(anyhow!("{trouble}, though nothing has been done to it").into());
            }
            self.look(&trouble).await?;
            self.lookout.check_bystanders(&[])?;
        }
    }

    async fn take(&mut self, Scheduled { step, seed, .. }: &Scheduled) -> Result<(), Halt> {
        let status = self.lookout.status.clone();
        let hits = match troupe_of(self.target, &status).cast(step, *seed) {
            Ok(hits) => hits,
            Err(why) if self.plan.duration.is_some() => {
                self.note(&format!("passing over `{step}`: {why}"));
                return Ok(());
            }
            Err(why) => return Err(anyhow!("it cannot take `{step}`: {why}").into()),
        };
        let mut injection = Injection::prepare(self.target, &hits, &status).await?;
        self.workload.expect(&hits).await?;
        let began = self.begin(Some(step.to_string()), Hit::describe(&hits));
        let lasting = match step.has(|blow| blow.is_deceit()) {
            true => self.plan.heal_within,
            false => self.plan.hold + self.plan.detect_within,
        };
        let healing = async {
            injection.deal(&status, lasting).await?;
            self.await_healing(&mut injection, &hits, began).await
        };
        let outcome = healing.await;
        if outcome.is_err() {
            self.part_from(injection).await;
        }
        outcome
    }

    async fn await_healing(
        &mut self,
        injection: &mut Injection<'_>,
        hits: &[Hit],
        began: Duration,
    ) -> Result<(), Halt> {
        let (held_until, mut well_since) = (self.meter.now() + self.plan.hold, None);
        let deadline = held_until + self.plan.heal_within;
        loop {
            let ailment = self.ailment(injection, hits).await;
            let now = self.meter.now();
            match (&ailment, well_since) {
                (Some(why), _) if now > deadline => {
                    let (what, time) =
                        (&self.incidents[self.incidents.len() - 1].what, self.plan.heal_within);
                    let why = format!(
                        "{what} did not heal within {}: {why}",
                        humantime::format_duration(time)
                    );
                    Check::of(RECOVERY, Finding::Failed, why).merge_into(&mut self.checks);
                    return Err(Halt::Failure);
                }
                (Some(_), _) => well_since = None,
                (None, None) => well_since = Some(now),
                (None, Some(since))
                    if now >= since + SETTLING && !self.workload.awaits_notice() =>
                {
                    self.heal(began, since);
                    return Ok(());
                }
                (None, Some(_)) => {}
            }
            self.look(ailment.as_deref().unwrap_or("checking that it stays healed")).await?;
            self.lookout.check_bystanders(hits)?;
            if self.meter.now() >= held_until && !self.workload.awaits_notice() {
                injection.lift().await;
            }
        }
    }

    /// `None` once every hit is over, the resource is ready, and those that were struck say so too.
    async fn ailment(&self, injection: &mut Injection<'_>, hits: &[Hit]) -> Option<String> {
        injection.note_repairs(&self.lookout.status).await;
        let felt = injection.open().next().map(|hit| format!("waiting out {hit}"));
        if let Some(why) = self.lookout.unreadiness.clone().or(felt) {
            return Some(why);
        }
        first_unready(self.target, hits.iter().map(|hit| &*hit.member).collect()).await
    }

    /// Leaves no fault behind, and gives the checks a healed resource if it can.
    async fn part_from(&mut self, mut injection: Injection<'_>) {
        self.note("lifting the faults");
        let deadline = self.meter.now() + PARTING_WAIT;
        while self.meter.now() < deadline {
            injection.abort().await;
            let _ = self.lookout.look().await;
            if self.ailment(&mut injection, &[]).await.is_none() {
                break;
            }
            sleep(LOOK_PERIOD).await;
        }
        for hit in injection.open() {
            self.litter.push(match &hit.blow {
                blow if blow.is_held() => {
                    format!("{hit} could not be lifted, and will end by itself")
                }
                Blow::LoseVolume => format!(
                    "{hit} is not repaired yet; if its claim is Terminating, delete its pod"
                ),
                _ => format!("{hit} is left for the manager to repair"),
            });
        }
    }

    /// Each time that the resource is not ready is an incident.
    async fn observe(&mut self) -> Result<(), Halt> {
        let (end, mut unready_since) = (self.plan.length(), None);
        loop {
            let trouble = self.lookout.unreadiness.clone();
            match (&trouble, unready_since) {
                (Some(why), None) => unready_since = Some(self.begin(None, why.clone())),
                (Some(why), Some(since))
                    if self.meter.now() > end.max(since + self.plan.heal_within) =>
                {
                    Check::of(RECOVERY, Finding::Failed, format!("it did not heal: {why}"))
                        .merge_into(&mut self.checks);
                    return Err(Halt::Failure);
                }
                (Some(_), Some(_)) => {}
                (None, Some(since)) => {
                    unready_since = None;
                    self.heal(since, self.meter.now());
                }
                (None, None) if self.meter.now() >= end => return Ok(()),
                (None, None) => self.renew_workload().await?,
            }
            self.look(trouble.as_deref().unwrap_or("observing")).await?;
        }
    }

    async fn look(&mut self, doing: &str) -> Result<(), Halt> {
        let now = self.meter.now();
        let latest =
            Point::of(&self.meter.samples_since(now.saturating_sub(Duration::from_secs(1))));
        (self.tell)(News::Pulse { at: seconds(now), latest, doing });
        self.options
            .interruption
            .run_until_cancelled(sleep(LOOK_PERIOD))
            .await
            .ok_or(Halt::Interrupted)?;
        self.lookout.look().await?;
        self.read_events(false).await;
        self.lookout.check_size()?;
        if self.workload.has_filled_the_store() {
            return Err(anyhow!("the store is at its quota").into());
        }
        if self.workload.has_failed() { Err(Halt::Failure) } else { Ok(()) }
    }

    async fn read_events(&mut self, is_last_look: bool) {
        for (event, age) in self.lookout.fresh_events(is_last_look).await {
            let at = seconds(self.meter.now().saturating_sub(age));
            let entry = Entry {
                at,
                reason: event.reason,
                message: event.message,
                is_warning: event.is_warning,
            };
            (self.tell)(News::Event(&entry));
            self.events.push(entry);
        }
    }

    /// The next starts before the last stops, so that no pause is of our own making.
    async fn renew_workload(&mut self) -> Result<(), Halt> {
        if self.meter.now() < self.round_began + ROUND {
            return Ok(());
        }
        let next =
            Workload::launch(self.target, self.plan, self.options, self.meter.clone()).await?;
        let last = std::mem::replace(&mut self.workload, next);
        let going = self.workload.get_going(self.plan.seed).await;
        let reckoning = last.finish(going.is_ok()).await;
        reckoning.checks.into_iter().for_each(|check| check.merge_into(&mut self.checks));
        self.litter.extend(reckoning.litter);
        self.round_began = self.meter.now();
        self.note("checked the last five minutes");
        going?;
        let has_failed = self.checks.iter().any(|check| check.result == Finding::Failed);
        if has_failed { Err(Halt::Failure) } else { Ok(()) }
    }

    fn begin(&mut self, step: Option<String>, what: String) -> Duration {
        let now = self.meter.now();
        let incident =
            Incident { step, what, at: seconds(now), healed_at: None, longest_pause_ms: 0.0 };
        (self.tell)(News::Began(&incident));
        self.incidents.push(incident);
        now
    }

    fn heal(&mut self, began: Duration, healed: Duration) {
        let pause = longest_pause(&self.meter.samples_since(began)).pause;
        if let Some(incident) = self.incidents.last_mut() {
            (incident.healed_at, incident.longest_pause_ms) =
                (Some(seconds(healed)), millis(pause));
            (self.tell)(News::Healed(incident));
        }
        Check::passed(RECOVERY, 1, "faults that healed")
            .at_worst(Some(healed - began))
            .merge_into(&mut self.checks);
        self.lookout.take_baseline();
    }

    fn note(&self, text: &str) {
        (self.tell)(News::Note { at: seconds(self.meter.now()), text });
    }

    async fn conclude(mut self, started: Timestamp, halt: Option<Halt>) -> Outcome {
        self.read_events(true).await;
        self.note("checking");
        let length = self.meter.now();
        let samples = self.meter.samples_since(Duration::ZERO);
        if let Some(unhealed) = self.incidents.last_mut().filter(|it| it.healed_at.is_none()) {
            let since = self.meter.samples_since(Duration::from_secs_f64(unhealed.at));
            unhealed.longest_pause_ms = millis(longest_pause(&since).pause);
        }
        let reckoning = self.workload.finish(halt.is_none()).await;
        reckoning.checks.into_iter().for_each(|check| check.merge_into(&mut self.checks));
        self.checks.sort_by_key(|check| check.name == RECOVERY);
        self.litter.extend(reckoning.litter);

        let gravest = self.checks.iter().rev().max_by_key(|check| check.result);
        let (verdict, reason) =
            match (gravest.map(|it| (it.result, format!("{}: {}", it.name, it.detail))), halt) {
                (Some((Finding::Failed, why)), _) => (Verdict::Failed, Some(why)),
                (_, Some(Halt::Interrupted)) => (Verdict::Interrupted, None),
                (_, Some(Halt::Unplanned(why))) => (Verdict::Stopped, Some(format!("{why:#}"))),
                (Some((Finding::Unproven, why)), _) => (Verdict::Stopped, Some(why)),
                (_, Some(Halt::Failure)) => {
                    (Verdict::Stopped, Some("the workload could not go on".into()))
                }
                (_, None) => (Verdict::Passed, None),
            };
        let longest = longest_pause(&samples);
        Outcome {
            verdict,
            reason,
            kind: self.target.kind().into(),
            name: self.target.name().into(),
            namespace: self.target.namespace().map(Into::into),
            experiment: self.plan.name.clone(),
            description: self.plan.description.clone(),
            seed: self.plan.seed,
            started,
            seconds: seconds(length),
            answered: samples.iter().map(|sample| sample.answered).sum(),
            failed: samples.iter().map(|sample| sample.failed).sum(),
            longest_pause_ms: millis(longest.pause),
            longest_pause_at: seconds(longest.start),
            longest_heal_seconds: self
                .incidents
                .iter()
                .filter_map(Incident::heal_seconds)
                .reduce(f64::max),
            checks: self.checks,
            incidents: self.incidents,
            events: self.events,
            left_behind: self.litter,
            samples: samples.chunks(samples.len() / POINTS_MAX + 1).filter_map(Point::of).collect(),
        }
    }
}

/// By the members' own probes.
async fn first_unready(target: &Target, members: Vec<&str>) -> Option<String> {
    for few in members.chunks(PROBES_AT_ONCE_MAX) {
        let answers = join_all(few.iter().map(|member| target.is_ready(member))).await;
        if let Some((member, _)) = few.iter().zip(answers).find(|(_, is_ready)| !is_ready) {
            return Some(format!("{member} is not ready"));
        }
    }
    None
}

fn longest_pause(samples: &[Sample]) -> Sample {
    samples.iter().max_by_key(|sample| sample.pause).copied().unwrap_or_default()
}
