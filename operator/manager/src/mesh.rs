//! The manager of a mesh. Its members hold nothing, so its only repair is a restart.

use std::collections::BTreeMap;

use quorate_admin::mesh::{Cut, MemberView, State};
use quorate_admin::{Incarnation, MeshReport, Report, majority};

use crate::health::condition;
use crate::steps::act;
use crate::{
    Action, Cause, Condition, Container, Health, MemberHealth, MemberState, Observation, Plan,
    Process, Record, Seat, Site, Step,
};

/// Kubernetes gives the start of a process in whole seconds, and a little late.
const START_SLACK_SECONDS: i64 = 2;
/// A message names this many troubles, and counts the rest.
const TROUBLES_NAMED_MAX: usize = 5;

struct Case<'a> {
    seat: &'a Seat,
    health: MemberHealth,
}

pub fn plan_mesh(observation: &Observation<String>) -> Plan {
    let witnesses: Vec<&MeshReport> = observation.seats.iter().filter_map(testimony).collect();
    let mut sightings = BTreeMap::<&str, Vec<&MemberView>>::new();
    for seat in &observation.seats {
        let seen = testimony(seat).into_iter().flat_map(|report| &report.members);
        for member in seen.filter(|member| member.name != seat.name) {
            sightings.entry(&member.name).or_default().push(member);
        }
    }
    let cases: Vec<Case> = (observation.seats.iter())
        .map(|seat| {
            let peers = witnesses.len() - usize::from(testimony(seat).is_some());
            let sightings = sightings.get(&*seat.name).map_or(&[][..], Vec::as_slice);
            Case { seat, health: examine(seat, sightings, peers) }
        })
        .collect();

    let mut record = observation.record.clone();
    let action = next_step(&cases, observation, &mut record);
    let cuts = agreed_cuts(&witnesses, &cases);
    let available = match witnesses.len() {
        0 => condition(false, "Starting", troubles(&cases)),
        _ => condition(true, "MembersServing", "a member serves the list"),
    };
    let ready = match available.holds {
        Some(true) => ready(&cases, &cuts, observation),
        _ => available.clone(),
    };
    let members = cases.into_iter().map(|case| case.health).collect();
    Plan { health: Health { available, ready, consistent: None, members, cuts }, record, action }
}

fn testimony(seat: &Seat) -> Option<&MeshReport> {
    seat.report.as_ref()?.mesh().filter(|report| report.is_serving)
}

/// `peers` is the number of other members that could have given a sighting.
fn examine(seat: &Seat, sightings: &[&MemberView], peers: usize) -> MemberHealth {
    let own = seat.report.as_ref().map(|report| report.incarnation);
    let incarnation = own.or(sightings.iter().filter_map(|seen| seen.incarnation).max());
    // An accusation of an earlier incarnation says nothing about this one.
    let current = || {
        sightings
            .iter()
            .filter(|seen| seen.incarnation.is_none() || seen.incarnation == incarnation)
    };
    let accusers = current().filter(|seen| seen.state == State::Suspected).count();
    // One that answers and is accused under an old number has never been heard under the new.
    let is_unheard = testimony(seat).is_some()
        && sightings.iter().filter(|seen| seen.state == State::Suspected).count()
            >= majority(peers);
    let suspicion = (accusers >= majority(peers) || is_unheard).then(|| cause(seat, incarnation));
    let crashes: Vec<Incarnation> = current().filter_map(|seen| seen.crashed).collect();
    let is_certified = seat.report.as_ref().is_some_and(|report| report.certified.is_some());
    MemberHealth {
        name: seat.name.clone(),
        incarnation,
        state: match suspicion {
            Some(_) => MemberState::Suspected,
            None if testimony(seat).is_some() && is_certified => MemberState::Healthy,
            None => MemberState::Joining,
        },
        leader: false,
        site: seat.site.clone(),
        suspicion,
        crashed: crashes
            .iter()
            .max()
            .copied()
            .filter(|_| crashes.len() >= majority(current().count())),
    }
}

/// Peers cannot tell a hung process from a cut cable. The kubelet can, and so can an answer.
fn cause(seat: &Seat, accused: Option<Incarnation>) -> Cause {
    let Site { is_node_down, is_node_cordoned, container, .. } = seat.site;
    let unless_drained = |cause| if is_node_cordoned { Cause::NodeDrained } else { cause };
    // In a mesh, an incarnation is the time of its start in milliseconds.
    let started = accused.map(|incarnation| (incarnation.0 / 1000).cast_signed());
    match seat.process {
        _ if seat.report.as_ref().and_then(Report::mesh).is_some() => Cause::Network,
        _ if is_node_down => unless_drained(Cause::NodeDown),
        Process::Absent | Process::Waiting => unless_drained(Cause::Crashed),
        Process::Running { since }
            if started.is_some_and(|at| at + START_SLACK_SECONDS < since) =>
        {
            unless_drained(Cause::Crashed)
        }
        Process::Running { .. } if container.is_none_or(|it| it == Container::Unready) => {
            Cause::Hung
        }
        Process::Running { .. } => unless_drained(Cause::Unknown),
    }
}

fn next_step(
    cases: &[Case],
    observation: &Observation<String>,
    record: &mut Record,
) -> Option<Action> {
    let now = observation.now;
    record.forget_all_but(|name| cases.iter().any(|case| case.seat.name == name));
    for case in cases.iter().filter(|case| case.is_healthy()) {
        record.note_healthy(&case.seat.name, now);
    }
    if observation.paused {
        record.forgive_all();
        return None;
    }
    let repair = cases.iter().find_map(|case| {
        let Seat { name, site, outdated, process, .. } = case.seat;
        let is_broken = site.container.is_some_and(|container| container != Container::Ready);
        let why = match case.health.suspicion {
            Some(_) if site.is_stranded => "its node has been down for too long",
            Some(cause @ Cause::Hung) => cause.explain(),
            Some(cause @ Cause::Crashed) if site.container == Some(Container::Exited) => {
                cause.explain()
            }
            _ if *outdated && is_broken && *process != Process::Absent && !case.is_healthy() => {
                "it does not work, and the spec has changed"
            }
            _ => return None,
        };
        let message = format!("replacing {}: {why}", case.health.describe());
        record.ask_to_restart(name, now).then(|| case.restart("MemberRestarted", message))
    });
    repair.or_else(|| update(cases))
}

/// One at a time. In a large cluster some node is always down, which must not stop it.
fn update(cases: &[Case]) -> Option<Action> {
    if cases.iter().any(|case| !case.is_healthy() && !case.seat.site.is_node_down) {
        return None;
    }
    let case = cases.iter().find(|case| case.seat.outdated && case.is_healthy())?;
    let message = format!("restarting {} to apply the changed spec", case.health.describe());
    Some(case.restart("MemberUpdated", message))
}

fn agreed_cuts(witnesses: &[&MeshReport], cases: &[Case]) -> Vec<Cut> {
    let mut votes = BTreeMap::<&Cut, usize>::new();
    for cut in witnesses.iter().flat_map(|report| &report.cuts) {
        *votes.entry(cut).or_default() += 1;
    }
    let is_clear =
        |name| cases.iter().any(|it| it.seat.name == name && it.health.suspicion.is_none());
    let agreed = votes.into_iter().filter(|(_, votes)| *votes >= majority(witnesses.len()));
    agreed
        .map(|(cut, _)| cut)
        .filter(|cut| is_clear(&*cut.from) && is_clear(&*cut.to))
        .cloned()
        .collect()
}

fn ready(cases: &[Case], cuts: &[Cut], observation: &Observation<String>) -> Condition {
    let has_failed = |case: &Case| case.health.suspicion.is_some_and(|it| it != Cause::NodeDrained);
    let is_behind = |case: &Case| {
        let roster = testimony(case.seat).and_then(|report| report.roster.as_ref());
        case.seat.outdated || roster != Some(&observation.settings)
    };
    if cases.iter().any(has_failed) {
        condition(false, "MembersSuspected", troubles(cases))
    } else if !cases.iter().all(Case::is_healthy) {
        condition(false, "MembersUnhealthy", troubles(cases))
    } else if !cuts.is_empty() {
        condition(false, "LinksCut", summary(cuts.iter().map(Cut::to_string)))
    } else if cases.iter().any(is_behind) {
        condition(false, "Updating", "not every member is as the spec says yet")
    } else {
        condition(true, "AllMembersHealthy", "every member is healthy and as the spec says")
    }
}

fn troubles(cases: &[Case]) -> String {
    let mut unhealthy: Vec<&Case> = cases.iter().filter(|case| !case.is_healthy()).collect();
    unhealthy.sort_by_key(|case| case.health.suspicion.is_none());
    summary(unhealthy.into_iter().map(|case| {
        let who = case.health.describe();
        match (case.health.suspicion, case.seat.process) {
            (Some(cause), _) => format!("{who} is suspected: {}", cause.explain()),
            (None, Process::Running { .. }) => format!("{who} is starting or does not answer"),
            (None, _) => format!("{who} is not running"),
        }
    }))
}

fn summary(mut troubles: impl Iterator<Item = String>) -> String {
    let mut named: Vec<String> = troubles.by_ref().take(TROUBLES_NAMED_MAX).collect();
    named.extend(
        Some(troubles.count()).filter(|more| *more > 0).map(|more| format!("and {more} more")),
    );
    named.join("; ")
}

impl Case<'_> {
    fn is_healthy(&self) -> bool {
        self.health.state == MemberState::Healthy
    }

    fn restart(&self, reason: &'static str, message: String) -> Action {
        act(&self.seat.name, Step::Restart, reason, message)
    }
}
