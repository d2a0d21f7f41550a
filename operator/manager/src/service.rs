//! The manager of a service with sequencers, replicas and front ends.
//!
//! The sequencers are managed as a store is. So are the replicas, but under oversight: the
//! sequencers say who they are, and the front ends who has lied.

use quorate_admin::{Duty, Report, Settings};

use crate::diagnosis::{Cluster, Lie, Overseer, Oversight};
use crate::observation::membership_among;
use crate::{Observation, Plan, Seat, edge, recovery};

/// `terms` is the command that gives the replicas what the spec lays down.
pub fn plan_service(observation: &Observation<Settings>, terms: &[u8]) -> Plan {
    let seats_of = |duty| observation.seats.iter().filter(move |seat| seat.duty == Some(duty));
    let sequencers = Cluster::diagnose(observation, seats_of(Duty::Sequencer), None);
    let front_ends = seats_of(Duty::FrontEnd).filter_map(|seat| seat.report.as_ref()?.front_end());
    let conduct = front_ends.flat_map(|report| report.replicas.values());
    let convicted = conduct.filter(|(_, conduct)| conduct.is_convicted());
    let coordinator = sequencers
        .leader()
        .and_then(|case| Some((case.name(), case.report()?.replica()?.sequencer.as_ref()?)));
    let oversight = Oversight {
        membership: membership_among(&observation.seats, Some(Duty::Replica)),
        liars: convicted.map(|(id, _)| (*id, Lie::WrongReplies)).collect(),
        overseer: Overseer::Sequencers { coordinator, terms },
    };
    let replicas = Cluster::diagnose(observation, seats_of(Duty::Replica), Some(oversight));

    let state_of = |seat: &Seat| {
        let watchers =
            sequencers.cases.iter().filter_map(|case| case.report()?.replica()?.sequencer.as_ref());
        let accusers = watchers.filter(|report| report.silent_front_ends.contains(&seat.name));
        let is_in_touch =
            seat.report.as_ref().and_then(Report::front_end).is_some_and(|it| it.is_in_touch);
        edge::state_of(seat, is_in_touch, accusers.count(), sequencers.cases.len())
    };
    let front_ends: Vec<_> = seats_of(Duty::FrontEnd).map(|seat| (seat, state_of(seat))).collect();
    let plan = edge::plan(observation, &[&sequencers, &replicas], &front_ends, "NoFrontEnd");
    recovery::amend(observation, plan)
}
