//! Carrying a plan out: strike, wait until it has healed, and in the end check.

use std::time::Duration;

use anyhow::{Result, anyhow};
use futures::future::join_all;
use quorate_access::Target;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::casting::Hit;
use crate::chronicle::{Chronicle, Halt, News};
use crate::injection::Injection;
use crate::lookout::{Lookout, UNSETTLED_MAX};
use crate::plan::troupe_of;
use crate::step::Blow;
use crate::workloads::Workload;
use crate::{Outcome, Plan, Scheduled};

const LOOK_PERIOD: Duration = Duration::from_millis(250);
/// Longer than the manager rests between two passes, so that a stale `Ready` cannot last through it.
const SETTLING: Duration = Duration::from_millis(2500);
/// A workload is checked and replaced after this long, which bounds its memory and its data.
const ROUND: Duration = Duration::from_secs(300);
const PROBES_AT_ONCE_MAX: usize = 32;
/// How long an experiment that ends early waits for its last fault to heal.
const PARTING_WAIT: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Options {
    /// A name and a password, for a store with authentication.
    pub login: Option<(String, String)>,
    /// It then lifts its faults, checks what it has, and clears up.
    pub interruption: CancellationToken,
}

struct Conductor<'a> {
    target: &'a Target,
    plan: &'a Plan,
    options: &'a Options,
    chronicle: Chronicle<'a>,
    lookout: Lookout<'a>,
    workload: Workload,
    round_began: Duration,
}

/// It fails only if it cannot begin.
pub async fn conduct(
    target: &Target,
    plan: &Plan,
    options: &Options,
    tell: &dyn Fn(News),
) -> Result<Outcome> {
    let lookout = Lookout::post(target).await?;
    let chronicle = Chronicle::start(tell);
    let workload = Workload::launch(target, plan, options, chronicle.meter.clone()).await?;
    let round_began = Duration::ZERO;
    let mut conductor =
        Conductor { target, plan, options, chronicle, lookout, workload, round_began };
    let halt = conductor.run().await.err();
    conductor.read_events(true).await;
    let reckoning = conductor.workload.finish(halt.is_none());
    Ok(conductor.chronicle.conclude(target, plan, halt, reckoning).await)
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
            if self.chronicle.has_incidents()
                && self.plan.duration.is_some_and(|end| self.chronicle.now() >= end)
            {
                break;
            }
            self.call_roll().await?;
            self.take(scheduled).await?;
        }
        if !self.chronicle.has_incidents() {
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
            if self.chronicle.now() >= time && self.lookout.unreadiness.is_none() {
                return Ok(());
            }
        }
    }

    /// The status is old news if the operator is down, and a strike on top of an unknown fault could
    /// take the quorum.
    async fn call_roll(&mut self) -> Result<(), Halt> {
        let deadline = self.chronicle.now() + UNSETTLED_MAX;
        loop {
            let names = Vec::from_iter(self.lookout.status.members.iter().map(|it| &*it.name));
            let trouble =
                first_unready(self.target, names).await.or(self.lookout.unreadiness.clone());
            let Some(trouble) = trouble else { return Ok(()) };
            if self.chronicle.now() > deadline {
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
                self.chronicle.note(&format!("passing over `{step}`: {why}"));
                return Ok(());
            }
            Err(why) => return Err(anyhow!("it cannot take `{step}`: {why}").into()),
        };
        let mut injection = Injection::prepare(self.target, &hits, &status).await?;
        self.workload.expect(&hits).await?;
        if self.options.interruption.is_cancelled() {
            return Err(Halt::Interrupted);
        }
        self.chronicle.begin(Some(step.to_string()), Hit::describe(&hits));
        let Plan { hold, heal_within, detect_within, .. } = *self.plan;
        let lasting = hold + if step.has(Blow::is_deceit) { heal_within } else { detect_within };
        let healing = async {
            injection.deal(&status, lasting).await?;
            self.await_healing(&mut injection, &hits).await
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
    ) -> Result<(), Halt> {
        let (held_until, mut well_since) = (self.chronicle.now() + self.plan.hold, None);
        let deadline = held_until + self.plan.heal_within;
        loop {
            let ailment = self.ailment(injection, hits).await;
            let now = self.chronicle.now();
            match (&ailment, well_since) {
                (Some(why), _) if now > deadline => {
                    return Err(self.chronicle.fail_to_heal(why, self.plan.heal_within));
                }
                (Some(_), _) => well_since = None,
                (None, None) => well_since = Some(now),
                (None, Some(since))
                    if now >= since + SETTLING && !self.workload.awaits_notice() =>
                {
                    self.heal(since);
                    return Ok(());
                }
                (None, Some(_)) => {}
            }
            self.look(ailment.as_deref().unwrap_or("checking that it stays healed")).await?;
            self.lookout.check_bystanders(hits)?;
            if self.chronicle.now() >= held_until && !self.workload.awaits_notice() {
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
        self.chronicle.note("lifting the faults");
        let deadline = self.chronicle.now() + PARTING_WAIT;
        while self.chronicle.now() < deadline {
            injection.abort().await;
            let _ = self.lookout.look().await;
            if self.ailment(&mut injection, &[]).await.is_none() {
                break;
            }
            sleep(LOOK_PERIOD).await;
        }
        for hit in injection.open() {
            self.chronicle.note_litter(match &hit.blow {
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
        let (end, heal_within) = (self.plan.length(), self.plan.heal_within);
        loop {
            let (trouble, now) = (self.lookout.unreadiness.clone(), self.chronicle.now());
            match (&trouble, self.chronicle.open_since()) {
                (Some(why), None) => self.chronicle.begin(None, why.clone()),
                (Some(why), Some(since)) if now > since + heal_within => {
                    return Err(self.chronicle.fail_to_heal(why, heal_within));
                }
                (Some(_), Some(_)) => {}
                (None, Some(_)) => self.heal(now),
                (None, None) if now >= end => return Ok(()),
                (None, None) => self.renew_workload().await?,
            }
            self.look(trouble.as_deref().unwrap_or("observing")).await?;
        }
    }

    async fn look(&mut self, doing: &str) -> Result<(), Halt> {
        self.chronicle.pulse(doing);
        let rested = self.options.interruption.run_until_cancelled(sleep(LOOK_PERIOD)).await;
        rested.ok_or(Halt::Interrupted)?;
        self.lookout.look().await?;
        self.read_events(false).await;
        self.lookout.check_size()?;
        if self.workload.has_filled_the_store() {
            return Err(anyhow!("the store is at its quota").into());
        }
        if self.workload.has_failed() { Err(Halt::Failure) } else { Ok(()) }
    }

    async fn read_events(&mut self, is_last_look: bool) {
        for (age, event) in self.lookout.fresh_events(is_last_look).await {
            self.chronicle.note_event(event, age);
        }
    }

    /// The next starts before the last stops, so that no pause is of our own making.
    async fn renew_workload(&mut self) -> Result<(), Halt> {
        if self.chronicle.now() < self.round_began + ROUND {
            return Ok(());
        }
        let next =
            Workload::launch(self.target, self.plan, self.options, self.chronicle.meter.clone())
                .await?;
        let last = std::mem::replace(&mut self.workload, next);
        let going = self.workload.get_going(self.plan.seed).await;
        self.chronicle.note_reckoning(last.finish(going.is_ok()).await);
        self.round_began = self.chronicle.now();
        self.chronicle.note("checked the last five minutes");
        going?;
        if self.chronicle.has_failure() { Err(Halt::Failure) } else { Ok(()) }
    }

    fn heal(&mut self, at: Duration) {
        self.chronicle.heal(at);
        self.lookout.take_baseline();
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
