//! Growing and shrinking a role that has disks, one member at a time.
//!
//! A new seat is filled as a wiped one is. Seats are taken from the first, and given up from the
//! last, as a StatefulSet's are.

use quorate_admin::{Change, Membership, Order, Report, Verdict};

use crate::diagnosis::{Case, Cluster, Finding};
use crate::record::Tenure;
use crate::steps::{act, change_membership, sound_quorum};
use crate::{Action, Record, Step};

pub(crate) fn is_leaving(case: &Case, record: &Record) -> bool {
    case.seat.is_surplus || record.tenure(case.name()) == Tenure::Leaving
}

pub(crate) fn is_under_way(cluster: &Cluster) -> bool {
    let record = &cluster.observation.record;
    let is_new = |case: &Case| !record.holds(case.name());
    !cluster.founders.is_empty()
        && cluster.cases.iter().any(|it| is_leaving(it, record) || is_new(it))
}

/// Puts the next new seat on record, which lets its member be admitted.
pub(crate) fn grow(cluster: &Cluster, record: &mut Record) {
    let Some((_, membership)) = sound_quorum(cluster) else { return };
    // The record may be older than the membership, if it was restored from a backup.
    for member in &membership.members {
        if !record.holds(&member.name) {
            record.set_tenure(&member.name, Tenure::Held);
        }
    }
    let mut is_its_turn = true;
    for case in &cluster.cases {
        if !record.holds(case.name()) {
            let is_taken =
                is_its_turn && case.finding == Finding::Newcomer && !case.seat.is_surplus;
            record.set_tenure(case.name(), if is_taken { Tenure::Held } else { Tenure::Vacant });
        }
        is_its_turn &= case.is_voter() && !is_leaving(case, record);
    }
}

/// The steps are: drain, retire, and let the platform have the seat.
pub(crate) fn shrink(cluster: &Cluster, record: &mut Record) -> Option<Action> {
    let mut held: Vec<&Case> = cluster.cases.iter().filter(|it| record.holds(it.name())).collect();
    // A late order can admit a member beyond one that is leaving, and that one must then go first.
    let has_leaver = held.iter().any(|case| is_leaving(case, record));
    let last = held.pop().filter(|_| has_leaver)?;
    let (name, authority, membership) =
        (last.name(), cluster.authority()?, cluster.membership.as_ref()?);
    let size = membership.size.min(held.len());

    // A drained member publishes no digests, which leaves nothing to compare the last of two with.
    let has_begun = record.tenure(name) == Tenure::Leaving;
    let is_sound = |case: &Case| {
        case.finding == Finding::Healthy
            && (case.seat.digest == Verdict::Agrees || (has_begun && size == 1))
    };
    let quorum = Membership { size, ..membership.clone() }.quorum();
    // Losing a member that works is a disruption, and those that stay must be able to bear it.
    let is_affordable = held.iter().filter(|case| is_sound(case)).count() >= quorum
        && (last.finding != Finding::Healthy
            || held.iter().all(|it| is_sound(it) || is_leaving(it, record)));
    if !is_affordable {
        return None;
    }
    if last.member.is_none() && membership.size == size {
        record.set_tenure(name, Tenure::Vacant);
        return None;
    }
    record.set_tenure(name, Tenure::Leaving);
    Some(if last.finding == Finding::Healthy || last.report().is_some_and(Report::is_leader) {
        act(
            name,
            Step::Order(Order::Drain),
            "MemberLeaving",
            format!("{name} stops serving, to be retired"),
        )
    } else {
        let retire = change_membership(membership, Change::Retire { name: name.into(), size })?;
        act(authority, retire, "MemberRetired", format!("{name} is retired, which leaves {size}"))
    })
}
