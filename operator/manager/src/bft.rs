//! The manager of a `BftCluster`.
//!
//! No replica's word counts alone. Who the members are is what a gateway says, or more replicas than
//! can be lying. Who has lied is what a gateway has seen, or what the liar itself has signed.

use quorate_admin::{Duty, Order, Phase, ReplicaReport};

use crate::diagnosis::{Cluster, Finding, Lie, Overseer, Oversight};
use crate::observation::membership_among;
use crate::steps::{act, choose_donor};
use crate::{Action, Observation, Plan, Seat, Step, edge, recovery};

pub fn plan_bft(observation: &Observation) -> Plan {
    let seats_of = |duty| observation.seats.iter().filter(move |seat| seat.duty == Some(duty));
    let states_of = |duty| seats_of(duty).filter_map(state_in);
    let membership = membership_among(&observation.seats, Some(Duty::BftReplica));
    let is_in_touch = |state: &ReplicaReport| {
        state.caught_up && state.leader.is_some() && Some(&state.membership) == membership
    };

    let proofs = states_of(Duty::BftReplica)
        .flat_map(|state| state.witness.equivocations.iter().take(observation.seats.len()));
    let equivocators =
        proofs.filter_map(|proof| Some((proof.culprit_in(membership?)?, Lie::Equivocation)));
    let conduct = states_of(Duty::Gateway).flat_map(|state| &state.witness.conduct);
    let convicted = conduct.filter(|(_, conduct)| conduct.is_convicted());
    let gateway = seats_of(Duty::Gateway)
        .find_map(|seat| Some((&seat.name[..], state_in(seat).filter(|it| is_in_touch(it))?)));
    let oversight = Oversight {
        membership,
        liars: equivocators.chain(convicted.map(|(id, _)| (*id, Lie::WrongReplies))).collect(),
        overseer: Overseer::Gateways(gateway),
    };
    let replicas = Cluster::diagnose(observation, seats_of(Duty::BftReplica), Some(oversight));

    let state_of = |seat: &Seat| {
        let accuses = |state: &&ReplicaReport| state.witness.silent_gateways.contains(&seat.name);
        let accusers = states_of(Duty::BftReplica).filter(accuses).count();
        edge::state_of(
            seat,
            state_in(seat).is_some_and(is_in_touch),
            accusers,
            replicas.cases.len(),
        )
    };
    let gateways: Vec<_> = seats_of(Duty::Gateway).map(|seat| (seat, state_of(seat))).collect();
    let plan = edge::plan(observation, &[&replicas], &gateways, "NoGateway");
    // It comes first, paused or not: it disrupts nothing, and every change goes through a gateway.
    let plan = match seats_of(Duty::Gateway).find_map(|seat| start_gateway(seat, &replicas)) {
        Some(action) => Plan { action: Some(action), record: observation.record.clone(), ..plan },
        None => plan,
    };
    recovery::amend(observation, plan)
}

fn state_in(seat: &Seat) -> Option<&ReplicaReport> {
    seat.report.as_ref()?.replica()
}

fn start_gateway(seat: &Seat, replicas: &Cluster) -> Option<Action> {
    let report = seat.report.as_ref().filter(|report| report.certified.is_some())?;
    let Phase::Blank { failed_donors } = &report.phase else { return None };
    let membership = replicas.oversight.as_ref()?.membership?.clone();
    let donors = replicas
        .cases
        .iter()
        .filter(|case| matches!(case.finding, Finding::Healthy | Finding::CatchingUp));
    let donor = choose_donor(donors, failed_donors, replicas.leader())?;
    let message = format!("{} copies the state of {}", seat.name, donor.name);
    let transfer = Order::Transfer { donor: donor.incarnation, membership };
    Some(act(&seat.name, Step::Order(transfer), "GatewayStarted", message))
}
