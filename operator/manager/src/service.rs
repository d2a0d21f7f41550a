//! The manager of a service with sequencers, replicas and front ends.
//!
//! The sequencers are managed as a store is. So are the replicas, but under oversight: the
//! sequencers say who they are, and the front ends who has lied. One step is taken for all three.

use quorate_admin::{Duty, Report, Settings, majority, membership_for};

use crate::diagnosis::{Cluster, Oversight};
use crate::health::{assess, condition};
use crate::steps::{self, Next, STARTING_SECONDS};
use crate::{
    Action, Condition, Health, MemberHealth, MemberState, Observation, Plan, Process, Record, Seat,
    Step,
};

/// `terms` is the command that gives the replicas what the spec lays down.
pub fn plan_service(observation: &Observation<Settings>, terms: &[u8]) -> Plan {
    let seats_of = |duty| observation.seats.iter().filter(move |seat| seat.duty == Some(duty));
    let reports =
        || observation.seats.iter().filter_map(|seat| Some((seat.duty, seat.report.as_ref()?)));
    let sequencers = Cluster::diagnose(observation, seats_of(Duty::Sequencer), None);
    let front_ends = seats_of(Duty::FrontEnd).filter_map(|seat| seat.report.as_ref()?.front_end());
    let conduct = front_ends.flat_map(|report| report.replicas.values());
    let coordinator = sequencers
        .leader()
        .and_then(|case| Some((case.name(), case.report()?.replica()?.sequencer.as_ref()?)));
    let oversight = Oversight {
        membership: membership_for(Some(Duty::Replica), reports()),
        coordinator,
        liars: conduct.filter(|(_, conduct)| conduct.is_convicted()).map(|(id, _)| *id).collect(),
        terms,
    };
    let replicas = Cluster::diagnose(observation, seats_of(Duty::Replica), Some(oversight));

    let (mut record, mut actions, mut parts) =
        (observation.record.clone(), Vec::<Action>::new(), Vec::new());
    for cluster in [&sequencers, &replicas] {
        let mut draft = record.clone();
        let next = steps::next(cluster, &mut draft);
        parts.push(assess(cluster, &next));
        // A step that will not be taken must not count against its member.
        if actions.iter().all(Action::is_update) {
            record = draft;
            actions.extend(if let Next::Act(action) = next { Some(action) } else { None });
        }
    }
    let front_ends: Vec<_> =
        seats_of(Duty::FrontEnd).map(|seat| (seat, state_of(seat, &sequencers))).collect();
    if !observation.paused && actions.iter().all(Action::is_update) {
        actions.extend(restart_front_end(&front_ends, observation.now, &mut record));
    }
    parts.push(assess_front_ends(&front_ends));

    let health = merge(parts);
    let is_whole = health.members.iter().all(|member| member.state == MemberState::Healthy);
    // The last is the repair, if there is one. Updates go from the edge inwards.
    let action = actions.pop().filter(|action| is_whole || !action.is_update());
    Plan { health, record, action }
}

fn state_of(seat: &Seat, sequencers: &Cluster) -> MemberState {
    let reports =
        sequencers.cases.iter().filter_map(|case| case.report()?.replica()?.sequencer.as_ref());
    let accusers = reports.filter(|report| report.silent_front_ends.contains(&seat.name)).count();
    match seat.report.as_ref().map(Report::front_end) {
        Some(Some(report)) if report.is_in_touch => MemberState::Healthy,
        None if accusers >= majority(sequencers.cases.len()) => MemberState::Suspected,
        _ => MemberState::Joining,
    }
}

fn restart_front_end(
    front_ends: &[(&Seat, MemberState)],
    now: i64,
    record: &mut Record,
) -> Option<Action> {
    let restart = |seat: &Seat, reason, message| Action {
        member: seat.name.clone(),
        step: Step::Restart,
        reason,
        message,
    };
    let repair = front_ends.iter().find_map(|(seat, state)| {
        let why = match (state, seat.process) {
            (MemberState::Healthy, _) => {
                record.note_healthy(&seat.name, now);
                return None;
            }
            (MemberState::Suspected, Process::Running { since })
                if now >= since + STARTING_SECONDS =>
            {
                "a majority of the sequencers hear nothing from it"
            }
            (_, Process::Waiting) if seat.outdated => "it does not run, and the spec has changed",
            _ if seat.stale_token => "it holds a replaced token",
            _ => return None,
        };
        let message = format!("restarting {}: {why}", seat.name);
        record.ask_to_restart(&seat.name, now).then(|| restart(seat, "MemberRestarted", message))
    });
    repair.or_else(|| {
        let (seat, _) = front_ends.iter().find(|(seat, _)| seat.outdated)?;
        Some(restart(
            seat,
            steps::UPDATE,
            format!("restarting {} to apply the changed spec", seat.name),
        ))
    })
}

fn assess_front_ends(front_ends: &[(&Seat, MemberState)]) -> Health {
    let unwell = front_ends.iter().filter(|(_, state)| *state != MemberState::Healthy);
    let troubles: Vec<_> = unwell
        .map(|(seat, _)| format!("{} is not in touch with the other roles", seat.name))
        .collect();
    let available = condition(troubles.len() < front_ends.len(), "NoFrontEnd", troubles.join("; "));
    let ready = match (troubles.is_empty(), front_ends.iter().any(|(seat, _)| seat.outdated)) {
        (false, _) => condition(false, "MembersUnhealthy", troubles.join("; ")),
        (true, is_updating) => {
            condition(!is_updating, "Updating", "not every member is as the spec says yet")
        }
    };
    let member = |(seat, state): &(&Seat, MemberState)| MemberHealth {
        name: seat.name.clone(),
        incarnation: seat.report.as_ref().map(|report| report.incarnation),
        state: *state,
        leader: false,
        site: seat.site.clone(),
        suspicion: None,
        crashed: None,
    };
    Health {
        available,
        ready,
        consistent: None,
        members: front_ends.iter().map(member).collect(),
        cuts: vec![],
    }
}

/// Each condition is the first that fails, or else the first that is unknown, or else the first.
fn merge(parts: Vec<Health>) -> Health {
    let worst = |of: fn(&Health) -> Option<&Condition>| {
        parts
            .iter()
            .filter_map(of)
            .min_by_key(|it| (it.holds != Some(false), it.holds.is_some()))
            .cloned()
    };
    let available = worst(|it| Some(&it.available)).expect("there are three parts");
    let ready =
        Some(available.clone()).filter(|it| it.holds != Some(true)).or(worst(|it| Some(&it.ready)));
    let (ready, consistent) =
        (ready.expect("there are three parts"), worst(|it| it.consistent.as_ref()));
    Health {
        available,
        ready,
        consistent,
        members: parts.into_iter().flat_map(|it| it.members).collect(),
        cuts: vec![],
    }
}
