//! The steps that start a cluster and give it its settings.

use quorate_admin::{Directive, Member, Membership, Order, Report, Trust};

use crate::diagnosis::{Case, Cluster, Finding, Overseer};
use crate::steps::act;
use crate::{Action, Record, Seat, Step, first_seed};

/// `seat` is any of the role's.
pub(crate) fn founding(
    founders: &[Member],
    trust: Trust,
    seat: &Seat,
    record: &Record,
) -> Membership {
    let genesis = record.seed.as_ref().filter(|_| seat.is_seedbed()).map(|seed| seed.genesis);
    Membership { genesis, ..Membership::founding(founders.into()).trusting(trust) }
}

/// A cluster is founded once, by incarnations that are on record before any of them is told.
pub(crate) fn found(cluster: &Cluster, record: &mut Record) -> Option<Action> {
    let mut founders = cluster.founders.clone();
    let untold = if founders.is_empty() {
        let first = cluster.cases.first().filter(|_| cluster.membership.is_none())?;
        let seed = first_seed(&cluster.observation.seats).filter(|_| first.seat.is_seedbed());
        // Two restores have crossed. Neither member holds anything but a copy.
        let is_odd = |case: &&Case| case.seat.seed().is_some_and(|held| Some(held) != seed);
        if let Some(odd) = cluster.cases.iter().find(is_odd) {
            let message =
                format!("wiping {}, which holds another backup than the rest", odd.name());
            return Some(act(odd.name(), Step::Wipe, "MemberWiped", message));
        }
        let founder = |case: &Case| {
            let is_ready = case.finding == Finding::Newcomer && case.seat.seed() == seed;
            let report = case.report().filter(|_| is_ready)?;
            let (name, address) = (case.name().into(), case.seat.address.clone());
            Some(Member {
                name,
                incarnation: report.incarnation,
                address,
                voter: true,
                key: report.signing_key,
            })
        };
        founders = cluster.cases.iter().map(founder).collect::<Option<Vec<_>>>()?;
        if seed.is_none() && cluster.wants_seed() {
            return None;
        }
        record.add_founders(&founders);
        record.seed = seed.cloned().or(record.seed.take());
        first
    } else {
        let is_untold = |case: &&Case| case.finding == Finding::AwaitingState && case.is_voter();
        cluster.cases.iter().find(is_untold)?
    };
    let from = untold.seat.seed().map_or(String::new(), |seed| format!(", from {}", seed.source));
    let message = format!("{} starts as one of {} founders{from}", untold.name(), founders.len());
    let order = Order::Found { founders: founding(&founders, cluster.trust, untold.seat, record) };
    Some(act(untold.name(), Step::Order(order), "MemberFounded", message))
}

pub(crate) fn configure(cluster: &Cluster) -> Option<Action> {
    let settings_of = |case: &Case| case.report()?.replica()?.settings;
    let in_force = match cluster.overseer() {
        Some(Overseer::Gateways(gateway)) => gateway.as_ref()?.1.settings,
        Some(Overseer::Sequencers { .. }) => {
            cluster.sound_voters().filter_map(settings_of).max_by_key(|it| it.rules_version)
        }
        None => settings_of(cluster.leader()?),
    };
    // The rules move on once every member says that it knows the new ones, and never move back.
    let present = in_force.map_or(1, |settings| settings.rules_version);
    let known = cluster.cases.iter().map(|case| {
        case.report().and_then(Report::replica).map_or(present, |state| state.rules_version_max)
    });
    let mut settings = cluster.observation.settings;
    settings.rules_version = known.fold(settings.rules_version, u32::min).max(present);

    if let Some(Overseer::Sequencers { coordinator, terms }) = cluster.overseer() {
        let (coordinator, state) = coordinator.filter(|_| !cluster.founders.is_empty())?;
        let terms = Directive::Configure { settings, terms: terms.to_vec().into() };
        let (directive, message) = match &state.replicas {
            None => {
                let (seat, record) = (cluster.cases.first()?.seat, &cluster.observation.record);
                let founders = founding(&cluster.founders, cluster.trust, seat, record);
                (Directive::Found(founders), "the sequencers know the replicas")
            }
            Some(_) if state.configuration != Some(terms.digest()) => {
                (terms, "the replicas have the spec's terms")
            }
            Some(_) => return None,
        };
        return Some(act(
            coordinator,
            Step::Order(Order::Direct(directive)),
            "Configured",
            message.into(),
        ));
    }
    let authority = cluster.authority()?;
    let is_able = cluster.oversight.is_some() || cluster.leader()?.finding == Finding::Healthy;
    (is_able && in_force != Some(settings)).then(|| {
        let history = settings.history_seconds.map_or("while it fits".into(), |s| format!("{s} s"));
        let message =
            format!("the quota is {} bytes; history is kept {history}", settings.quota_bytes);
        act(authority, Step::Order(Order::Configure(settings)), "Configured", message)
    })
}
