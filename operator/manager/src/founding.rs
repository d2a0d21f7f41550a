//! The steps that start a cluster and give it its settings.

use quorate_admin::{Directive, Member, Membership, Order, Report};

use crate::diagnosis::{Case, Cluster, Finding, Overseer};
use crate::steps::act;
use crate::{Action, Record, Step};

/// A cluster is founded once, by incarnations that are on record before any of them is told.
pub(crate) fn found(cluster: &Cluster, record: &mut Record) -> Option<Action> {
    let mut founders = cluster.founders.clone();
    let untold = if founders.is_empty() {
        let founder = |case: &Case| {
            let report = case.report().filter(|_| case.finding == Finding::Newcomer)?;
            let (name, address) = (case.name().into(), case.seat.address.clone());
            Some(Member {
                name,
                incarnation: report.incarnation,
                address,
                voter: true,
                key: report.signing_key,
            })
        };
        let cases = cluster.cases.iter().filter(|_| cluster.membership.is_none());
        founders = cases.map(founder).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())?;
        record.founders.extend(founders.clone());
        cluster.cases.first()?
    } else {
        let is_untold = |case: &&Case| case.finding == Finding::AwaitingState && case.is_voter();
        cluster.cases.iter().find(is_untold)?
    };
    let message = format!("{} starts as one of {} founders", untold.name(), founders.len());

    let order = Order::Found { founders: Membership::founding(founders).trusting(cluster.trust) };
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
                (Directive::Found(cluster.founders.clone()), "the sequencers know the replicas")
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
