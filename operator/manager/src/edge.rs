//! A resource whose clients meet an edge of trusted members with no disk: front ends or gateways.
//! One step is taken for all its roles together.

use quorate_admin::majority;

use crate::diagnosis::Cluster;
use crate::health::{assess, condition};
use crate::steps::{self, Next, STARTING_SECONDS, act};
use crate::{
    Action, Condition, Health, MemberHealth, MemberState, Observation, Plan, Process, Record, Seat,
    Step,
};

/// `accusers` of the `watchers` hear nothing from it.
pub(crate) fn state_of(
    seat: &Seat,
    is_in_touch: bool,
    accusers: usize,
    watchers: usize,
) -> MemberState {
    match seat.report {
        Some(_) if is_in_touch => MemberState::Healthy,
        None if accusers >= majority(watchers) => MemberState::Suspected,
        _ => MemberState::Joining,
    }
}

/// `clusters` are the roles behind the edge, innermost first. `reason` is for when none of it serves.
pub(crate) fn plan(
    observation: &Observation,
    clusters: &[&Cluster],
    edge: &[(&Seat, MemberState)],
    reason: &'static str,
) -> Plan {
    let (mut record, mut actions, mut parts) =
        (observation.record.clone(), Vec::<Action>::new(), Vec::new());
    for cluster in clusters {
        let mut draft = record.clone();
        let next = steps::next(cluster, &mut draft);
        parts.push(assess(cluster, &next));
        // A step that will not be taken must not count against its member.
        if actions.iter().all(Action::is_update) {
            record = draft;
            actions.extend(if let Next::Act(action) = next { Some(action) } else { None });
        }
    }
    if !observation.paused && actions.iter().all(Action::is_update) {
        actions.extend(restart(edge, observation.now, &mut record));
    }
    parts.push(assess_edge(edge, reason));

    let health = merge(parts);
    let is_whole = health.members.iter().all(|member| member.state == MemberState::Healthy);
    // The last is the repair, if there is one. Updates go from the edge inwards.
    let action = actions.pop().filter(|action| is_whole || !action.is_update());
    Plan { health, record, action }
}

fn restart(edge: &[(&Seat, MemberState)], now: i64, record: &mut Record) -> Option<Action> {
    let restart = |seat: &Seat, reason, message| act(&seat.name, Step::Restart, reason, message);
    let repair = edge.iter().find_map(|(seat, state)| {
        let why = match (state, seat.process) {
            (MemberState::Healthy, _) => {
                record.note_healthy(&seat.name, now);
                return None;
            }
            (MemberState::Suspected, Process::Running { since })
                if now >= since + STARTING_SECONDS =>
            {
                "a majority of those behind it hear nothing from it"
            }
            (_, Process::Waiting) if seat.outdated => "it does not run, and the spec has changed",
            _ if seat.site.is_stranded => "its node has been down for too long",
            _ if seat.stale_token => "it holds a replaced token",
            _ => return None,
        };
        let message = format!("restarting {}: {why}", seat.name);
        record.ask_to_restart(&seat.name, now).then(|| restart(seat, "MemberRestarted", message))
    });
    repair.or_else(|| {
        let (seat, _) = edge.iter().find(|(seat, _)| seat.outdated)?;
        Some(restart(
            seat,
            steps::UPDATE,
            format!("restarting {} to apply the changed spec", seat.name),
        ))
    })
}

fn assess_edge(edge: &[(&Seat, MemberState)], reason: &'static str) -> Health {
    let unwell = edge.iter().filter(|(_, state)| *state != MemberState::Healthy);
    let troubles: Vec<_> = unwell
        .map(|(seat, _)| format!("{} is not in touch with the other roles", seat.name))
        .collect();
    let available = condition(troubles.len() < edge.len(), reason, troubles.join("; "));
    let ready = match (troubles.is_empty(), edge.iter().any(|(seat, _)| seat.outdated)) {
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
        members: edge.iter().map(member).collect(),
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
    let available = worst(|it| Some(&it.available)).expect("there are several parts");
    let ready =
        Some(available.clone()).filter(|it| it.holds != Some(true)).or(worst(|it| Some(&it.ready)));
    let (ready, consistent) =
        (ready.expect("there are several parts"), worst(|it| it.consistent.as_ref()));
    Health {
        available,
        ready,
        consistent,
        members: parts.into_iter().flat_map(|it| it.members).collect(),
        cuts: vec![],
    }
}
