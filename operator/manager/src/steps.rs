//! Choosing the one next step.

use quorate_admin::{
    Change, Directive, Incarnation, Medium, Member, Membership, Order, Phase, Report, Trust,
    Verdict,
};

use crate::diagnosis::{Case, Cluster, Finding};
use crate::founding::{configure, found};
use crate::record::{Permit, Tenure};
use crate::scaling::{grow, is_leaving, shrink};
use crate::{Process, Record, Seat};

/// A process this young may not have been heard yet, so its silence means nothing.
pub(crate) const STARTING_SECONDS: i64 = 8;
pub(crate) const UPDATE: &str = "MemberUpdated";

#[derive(Clone, Debug, PartialEq)]
pub struct Action {
    /// The seat to act on.
    pub member: String,
    pub step: Step,
    /// One word in CamelCase, as an Event's reason.
    pub reason: &'static str,
    pub message: String,
    /// The seat whose disk this step dooms, if there may be something to learn from it.
    pub suspect: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "a plan has one")]
pub enum Step {
    /// Send this through the admin API.
    Order(Order),
    /// End the process, and start another on the same disk.
    Restart,
    /// End the process, destroy its disk and replace its token.
    Wipe,
}

#[expect(clippy::large_enum_variant, reason = "a plan has one")]
pub(crate) enum Next {
    Act(Action),
    /// Something needs doing, and may not be done.
    Wait(Obstacle),
    Rest,
}

pub(crate) struct Obstacle {
    pub reason: &'static str,
    pub message: String,
}

impl Action {
    pub(crate) fn is_update(&self) -> bool {
        self.reason == UPDATE
    }

    /// Whether it answers a fault, rather than being routine.
    pub fn is_repair(&self) -> bool {
        matches!(self.reason, "MemberRevoked" | "MemberWiped" | "MemberRestarted")
    }
}

pub(crate) fn act(member: &str, step: Step, reason: &'static str, message: String) -> Action {
    Action { member: member.into(), step, reason, message, suspect: None }
}

pub(crate) fn next(cluster: &Cluster, record: &mut Record) -> Next {
    let now = cluster.observation.now;
    for case in cluster.cases.iter().filter(|case| case.finding == Finding::Healthy) {
        record.note_healthy(case.name(), now);
    }
    // It comes after the repairs, or a liar could put them off for ever by posing as blank.
    let founding = found(cluster, record);
    let routine = configure(cluster).or(founding);
    if cluster.observation.paused {
        // Pausing is how a person says that they have looked into the repeated faults.
        record.forgive_all();
        return routine.map_or(Next::Rest, Next::Act);
    }
    grow(cluster, record);
    if let Some(action) = restart(cluster, record).or_else(|| rejoin(cluster, record)) {
        return Next::Act(action);
    }
    match (revoke(cluster, record), routine) {
        (Next::Act(action), _) | (_, Some(action)) => Next::Act(action),
        (otherwise, None) => {
            shrink(cluster, record).or_else(|| update(cluster, record)).map_or(otherwise, Next::Act)
        }
    }
}

fn is_confirmed_dead(cluster: &Cluster, case: &Case) -> bool {
    let now = cluster.observation.now;
    let has_had_time =
        matches!(case.seat.process, Process::Running { since } if now >= since + STARTING_SECONDS);
    let is_loading = case.report().is_some_and(|report| report.phase == Phase::Loading);
    let is_known = cluster.oversight.as_ref().is_none_or(|it| it.membership.is_some());
    case.finding == Finding::Silent && has_had_time && !is_loading && is_known
}

/// A reservation replica is not trusted again after a crash or a hang that its peers confirm,
/// provided that all the others are sound and it has not been rebuilt lately.
fn is_worth_rebuilding(cluster: &Cluster, case: &Case, record: &Record) -> bool {
    let are_others_sound = cluster.sound_voters().count() + 1 == cluster.cases.len();
    let is_allowed =
        |member| record.clone().ask_to_rebuild(member, cluster.observation.now) == Permit::Granted;
    cluster.trust == Trust::AnyTwo
        && is_confirmed_dead(cluster, case)
        && case.report().is_none()
        && are_others_sound
        && cluster.authority().is_some()
        && case.member.as_ref().is_some_and(is_allowed)
}

/// Restarts a member that is already of no use, which costs the cluster nothing.
fn restart(cluster: &Cluster, record: &mut Record) -> Option<Action> {
    let now = cluster.observation.now;
    cluster.cases.iter().find_map(|case| {
        let why = match case.finding {
            Finding::Silent
                if is_confirmed_dead(cluster, case)
                    && !is_worth_rebuilding(cluster, case, record) =>
            {
                case.describe()
            }
            // Its disk is sound, and there is no quorum to rebuild it from.
            Finding::Damaged(Medium::Memory, _)
                if cluster.leader().is_none() && is_alone(cluster) =>
            {
                case.describe()
            }
            // An order to drain has come late, and hit the successor of the member that it was for.
            Finding::Unseen
                if record.is_added(case.name())
                    && matches!(case.seat.process, Process::Running { .. })
                    && case.report().is_some_and(|report| report.phase == Phase::Stopping) =>
            {
                format!("{} has stopped serving", case.name())
            }
            _ if case.seat.stale_token => format!("{} holds a replaced token", case.name()),
            Finding::Newcomer if case.seat.outdated && cluster.membership.is_none() => {
                format!("{} has not been founded, and the spec has changed", case.name())
            }
            _ if case.seat.outdated && case.seat.process == Process::Waiting => {
                format!("{} does not run, and the spec has changed", case.name())
            }
            _ => return None,
        };
        let message = format!("restarting {}: {why}", case.name());
        (record.ask_to_restart(case.name(), now))
            .then(|| act(case.name(), Step::Restart, "MemberRestarted", message))
    })
}

/// Whether the voters that run are too few to elect a leader.
fn is_alone(cluster: &Cluster) -> bool {
    let is_intact =
        |case: &&Case| case.is_voter() && case.report().and_then(Report::replica).is_some();
    let intact = cluster.cases.iter().filter(is_intact).count();
    cluster.membership.as_ref().is_some_and(|all| intact < all.quorum())
}

/// Who takes orders, and the membership, if enough voters are healthy and agree on the state.
pub(crate) fn sound_quorum<'a>(cluster: &'a Cluster) -> Option<(&'a str, &'a Membership)> {
    let membership = cluster.membership.as_ref()?;
    let is_sound = cluster.sound_voters().count() >= membership.quorum();
    Some((cluster.authority().filter(|_| is_sound)?, membership))
}

pub(crate) fn change_membership(membership: &Membership, change: Change) -> Option<Step> {
    let version = membership.version;
    Some(Step::Order(match membership.trust {
        Trust::Majority => Order::ChangeMembership { version, change },
        Trust::AnyTwo => Order::Direct(Directive::ChangeMembership { version, change }),
        Trust::Byzantine => Order::Rekey(membership.after(&change).ok()?),
    }))
}

/// The one that has failed least often, and if it can be helped not the leader.
pub(crate) fn choose_donor<'a>(
    donors: impl Iterator<Item = &'a Case<'a>>,
    failed: &[Incarnation],
    leader: Option<&Case>,
) -> Option<&'a Member> {
    donors.filter_map(|case| case.member.as_ref()).min_by_key(|donor| {
        let failures = failed.iter().filter(|at| **at == donor.incarnation);
        (failures.count(), Some(&donor.name[..]) == leader.map(Case::name))
    })
}

/// The steps of a rebuild after the revocation: wipe, admit, transfer, promote.
fn rejoin(cluster: &Cluster, record: &Record) -> Option<Action> {
    let (leader, membership) = sound_quorum(cluster)?;
    cluster.cases.iter().find_map(|case| {
        let name = case.name();
        if is_leaving(case, record) {
            return None;
        }
        let has_old_disk = matches!(case.finding, Finding::Revoked | Finding::Damaged(..))
            || record.is_condemned(case.seat)
            || (case.seat.site.is_stranded && case.report().is_none())
            // It was retired, and its seat is wanted again.
            || (!record.holds(name) && case.report().is_some_and(|it| it.phase == Phase::Stopping))
            || case.report().is_some_and(|report| record.has_revoked(name, report.incarnation));
        if has_old_disk && case.member.is_none() {
            return Some(act(
                name,
                Step::Wipe,
                "MemberWiped",
                format!("wiping {name}, which is no longer a member"),
            ));
        }
        let report = case.report()?;
        let incarnation = report.incarnation;
        match (&case.finding, &report.phase) {
            (Finding::Newcomer, _) if record.holds(name) => {
                let address = case.seat.address.clone();
                let admit = Change::Admit {
                    name: name.into(),
                    incarnation,
                    address,
                    key: report.signing_key,
                };
                let message = format!("{name} joins without a vote, as incarnation {incarnation}");
                Some(act(leader, change_membership(membership, admit)?, "MemberAdmitted", message))
            }
            (Finding::AwaitingState, Phase::Blank { failed_donors }) if !case.is_voter() => {
                let donor = choose_donor(cluster.sound_voters(), failed_donors, cluster.leader())?;
                let message = format!("{name} copies the state of {}", donor.name);
                let (donor, membership) = (donor.incarnation, membership.clone());
                let transfer = Step::Order(Order::Transfer { donor, membership });
                Some(act(case.name(), transfer, "TransferStarted", message))
            }
            (Finding::Learning, Phase::Running(state))
                if state.caught_up && case.seat.digest == Verdict::Agrees =>
            {
                let promote = change_membership(membership, Change::Promote(incarnation))?;
                let message = format!("{name} has caught up, matches the majority, and now votes");
                Some(act(leader, promote, "MemberPromoted", message))
            }
            _ => None,
        }
    })
}

/// A request takes from the same budget as an update: all the others must be sound, and enough.
fn may_replace(cluster: &Cluster, case: &Case, record: &Record) -> bool {
    // In any role. A restart that has been ordered may not show yet.
    let is_steady = |seat: &Seat| {
        matches!(seat.process, Process::Running { .. })
            && !record.is_being_updated(seat)
            && if seat.has_disk() { seat.digest == Verdict::Agrees } else { seat.report.is_some() }
    };
    let is_unwanted = |member: &Member| Some(member.incarnation) == cluster.observation.unwanted;
    let others = || cluster.sound_voters().filter(|other| other.name() != case.name());
    case.member.as_ref().is_some_and(is_unwanted)
        && !matches!(case.finding, Finding::Foreign(_))
        && others().count() + 1 == cluster.cases.len()
        && cluster.observation.seats.iter().all(|seat| seat.name == case.name() || is_steady(seat))
        && cluster.membership.as_ref().is_some_and(|all| others().count() >= all.quorum())
}

/// The first step of a rebuild.
fn revoke(cluster: &Cluster, record: &mut Record) -> Next {
    let Some((leader, membership)) = sound_quorum(cluster) else { return Next::Rest };
    let is_whole = membership.voters().count() == membership.size;
    let mut obstacle = None;
    for case in &cluster.cases {
        let is_beyond_restart = matches!(
            case.finding,
            Finding::LostDisk | Finding::Damaged(..) | Finding::Diverged | Finding::Lying(_)
        ) || is_worth_rebuilding(cluster, case, record)
            || (case.finding == Finding::Silent && case.seat.site.is_stranded);
        let is_asked_for = !is_beyond_restart && may_replace(cluster, case, record);
        let Some(member) = case.member.as_ref().filter(|_| is_beyond_restart || is_asked_for)
        else {
            continue;
        };
        if (member.voter && !is_whole) || record.tenure(case.name()) == Tenure::Leaving {
            continue;
        }
        let Some(revoke) = change_membership(membership, Change::Revoke(member.incarnation)) else {
            continue;
        };
        let problem = if is_asked_for {
            record.forgive(case.name());
            format!("{} is to be replaced, as asked", case.name())
        } else {
            case.describe()
        };
        obstacle = Some(match record.ask_to_rebuild(member, cluster.observation.now) {
            Permit::Granted => {
                if cluster.oversight.is_some() && case.finding != Finding::LostDisk {
                    record.condemn(case.seat);
                }

                let message = format!("{problem}; revoking {} to rebuild it", member.incarnation);
                let is_gone = case.finding == Finding::LostDisk || case.seat.site.is_stranded;
                let suspect = (!is_gone && !is_asked_for).then(|| case.name().into());
                return Next::Act(Action {
                    suspect,
                    ..act(leader, revoke, "MemberRevoked", message)
                });
            }
            Permit::NotYet => Obstacle {
                reason: "RebuildBackOff",
                message: format!("{problem}, soon after its last rebuild; the next one must wait"),
            },
            Permit::Halted => Obstacle {
                reason: "RebuildHalted",
                message: format!(
                    "{problem}, after repeated rebuilds. Check its node and storage, then set \
                     spec.paused to true and back to false to try again"
                ),
            },
        });
    }
    obstacle.map_or(Next::Rest, Next::Wait)
}

/// Restarts one outdated member, the leader last, and only while every member is healthy.
fn update(cluster: &Cluster, record: &mut Record) -> Option<Action> {
    let (leader, _) = sound_quorum(cluster)?;
    let all_up = |case: &Case| matches!(case.seat.process, Process::Running { .. });
    if cluster.sound_voters().filter(|case| all_up(case)).count() < cluster.cases.len() {
        return None;
    }
    let outdated = cluster.cases.iter().filter(|case| case.seat.outdated);
    let next = outdated.min_by_key(|case| case.name() == leader)?;
    // The last restart may not have been seen yet, or even have happened.
    let case = cluster.cases.iter().find(|case| record.is_being_updated(case.seat)).unwrap_or(next);
    record.note_update(case.seat);
    let message = format!("restarting {} to apply the changed spec", case.name());
    Some(act(case.name(), Step::Restart, UPDATE, message))
}
