//! An experiment, fitted to one resource.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use quorate_access::{ClientApi, Target, status_of};
use quorate_crds::Status;
use serde_json::Value;

use crate::casting::{Hit, Player, Troupe, Unfit};
use crate::lookout::unreadiness;
use crate::step::{Blow, Step};
use crate::{Experiment, injection};

const DURATION_DEFAULT: Duration = Duration::from_secs(60);
const HOLD_DEFAULT: Duration = Duration::from_secs(4);
/// A kubelet may take this long to start a container that keeps crashing.
const HEAL_WITHIN_DEFAULT: Duration = Duration::from_secs(6 * 60);
const KEY_PREFIX_DEFAULT: &str = "quorate-chaos/";
/// Beside twice the mesh's own deadline, for the fault to arrive and the news to travel.
const DETECTION_SLACK: Duration = Duration::from_secs(3);
/// The workload runs alone for this long, to show what is normal.
const FIRST_STEP_AT: Duration = Duration::from_secs(3);
const BETWEEN_STEPS_MIN: Duration = Duration::from_secs(8);

/// Of these, a resource gets those that it can suffer and that its spec allows.
const REPERTOIRE: [&str; 18] = [
    "kill leader",
    "kill any",
    "kill tolerated",
    "crash leader",
    "crash any",
    "freeze leader",
    "freeze any",
    "partition leader",
    "partition tolerated",
    "mute any",
    "cut=any any",
    "loss=0.1 all",
    "delay=50ms any",
    "lose-volume any",
    "corrupt any",
    "diverge any",
    "lie any",
    "equivocate leader",
];

pub struct Plan {
    pub name: Option<String>,
    pub description: Option<String>,
    pub seed: u64,
    /// Empty if it only observes.
    pub schedule: Vec<Scheduled>,
    /// No step begins after this.
    pub duration: Option<Duration>,
    pub hold: Duration,
    pub heal_within: Duration,
    /// For a mesh.
    pub detect_within: Duration,
    pub key_prefix: String,
    /// The spec does not say that faults are welcome.
    pub needs_confirmation: bool,
    pub(crate) is_per_key: bool,
    /// A member's first value will be changed.
    pub(crate) tampers: bool,
}

pub struct Scheduled {
    /// Or later, once the step before has healed.
    pub at: Duration,
    pub step: Step,
    /// As things stand. Another leader changes them.
    pub hits: Vec<Hit>,
    pub(crate) seed: u64,
}

impl Plan {
    /// It changes nothing.
    pub async fn new(target: &Target, experiment: Experiment) -> Result<Self> {
        experiment.check_limits()?;
        let (name, resource) = (target.name(), target.resource().await?);
        let (spec, status) = (&resource["spec"], status_of(&resource)?);
        if let Some(why) = unreadiness(&resource, &status) {
            bail!(
                "{name} is not ready: {why}. Wait until `quorate status {name}` shows that it is"
            );
        }
        let troupe = troupe_of(target, &status);
        let is_observing = experiment.observe_only == Some(true);
        let duration = (experiment.duration)
            .or((is_observing || experiment.steps.is_none()).then_some(DURATION_DEFAULT));
        let steps = match experiment.steps {
            _ if is_observing => Vec::new(),
            Some(steps) => {
                let check = |step| check(step, spec, &troupe, duration.is_some());
                let unfit = steps.iter().find_map(|step| Some((step, check(step).err()?)));
                unfit.map_or(Ok(()), |(step, why)| {
                    Err(anyhow!("{name} cannot take `{step}`: {why}"))
                })?;
                steps
            }
            None => repertoire(spec, &troupe).with_context(|| {
                format!(
                    "{name} cannot lose a member; --fault 'kill all' causes an outage on purpose"
                )
            })?,
        };
        let seed = experiment.seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
        let schedule = schedule(&steps, duration, seed, &troupe);
        injection::rehearse(target, schedule.iter().flat_map(|it| &it.hits)).await?;

        let setting = |field| humantime::parse_duration(spec[field].as_str().unwrap_or("0s"));
        let deadline = match target.client_api() {
            ClientApi::Mesh => setting("period")? + setting("tolerance")?,
            _ => Duration::ZERO,
        };
        Ok(Self {
            name: experiment.name,
            description: experiment.description,
            seed,
            duration,
            hold: experiment.hold.unwrap_or(HOLD_DEFAULT),
            heal_within: experiment.heal_within.unwrap_or(HEAL_WITHIN_DEFAULT),
            detect_within: experiment.detect_within.unwrap_or(2 * deadline + DETECTION_SLACK),
            key_prefix: experiment.key_prefix.unwrap_or(KEY_PREFIX_DEFAULT.into()),
            needs_confirmation: !schedule.is_empty() && spec["faultInjection"] != true,
            is_per_key: spec["protocol"] == "PerKey",
            tampers: schedule.iter().any(|it| it.step.has(Blow::tampers)),
            schedule,
        })
    }

    /// If every fault heals quickly.
    pub fn length(&self) -> Duration {
        let last = self.schedule.last().map(|last| last.at + BETWEEN_STEPS_MIN);
        self.duration.or(last).unwrap_or_default()
    }
}

pub(crate) fn troupe_of(target: &Target, status: &Status) -> Troupe {
    let members = status.members.iter().cloned();
    Troupe(members.map(|status| Player { role: target.role_of(&status.name), status }).collect())
}

/// A step that is drawn at random can be passed over while it is `Spent`.
fn check(step: &Step, spec: &Value, troupe: &Troupe, is_drawn: bool) -> Result<()> {
    ensure!(
        spec["faultInjection"] == true || !step.has(|blow| *blow != Blow::Kill),
        "any fault but kill needs spec.faultInjection: true"
    );
    ensure!(
        spec["paused"] != true || !step.has(Blow::needs_rebuild),
        "nothing is rebuilt while spec.paused is true"
    );
    match troupe.cast(step, 0) {
        Err(Unfit::Spent(_)) if is_drawn => Ok(()),
        cast => Ok(cast.map(drop)?),
    }
}

/// `None` if the resource cannot spare a member.
fn repertoire(spec: &Value, troupe: &Troupe) -> Option<Vec<Step>> {
    let all =
        REPERTOIRE.into_iter().map(|text| text.parse().expect("the repertoire is well formed"));
    let steps: Vec<Step> = all.filter(|step| check(step, spec, troupe, true).is_ok()).collect();
    steps.iter().any(|step| step.has(Blow::disables)).then_some(steps)
}

/// With a duration, the steps are dealt like cards: all once, before any twice.
fn schedule(
    steps: &[Step],
    duration: Option<Duration>,
    seed: u64,
    troupe: &Troupe,
) -> Vec<Scheduled> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let (mut schedule, mut deck) = (Vec::new(), Vec::new());
    for at in (0..).map(|number| FIRST_STEP_AT + BETWEEN_STEPS_MIN * number) {
        let step = match duration {
            None => steps.get(schedule.len()),
            Some(duration) if at >= duration && !schedule.is_empty() => None,
            Some(_) => {
                if deck.is_empty() {
                    deck.extend(steps);
                    rng.shuffle(&mut deck);
                }
                deck.pop()
            }
        };
        let Some(step) = step.cloned() else { break };
        let seed = rng.u64(..);
        schedule.push(Scheduled {
            at,
            hits: troupe.cast(&step, seed).unwrap_or_default(),
            step,
            seed,
        });
    }
    schedule
}
