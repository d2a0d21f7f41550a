//! What to tell people.

use quorate_admin::mesh::Cut;
use quorate_admin::{Incarnation, Trust, Verdict};
use serde::{Deserialize, Serialize};

use crate::diagnosis::{Case, Cluster, Finding};
use crate::steps::Next;
use crate::{Site, scaling};

/// The reason why a cluster that wants a seed is not available.
pub const AWAITING_BACKUP: &str = "AwaitingBackup";

/// It holds nothing that changes while a cluster is at rest, so it can be stored on change alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Health {
    /// It serves.
    pub available: Condition,
    /// Every member is healthy and as the spec says.
    pub ready: Condition,
    /// Digests agree. A mesh has none.
    pub consistent: Option<Condition>,
    pub members: Vec<MemberHealth>,
    pub cuts: Vec<Cut>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Condition {
    /// `None` is Unknown.
    pub holds: Option<bool>,
    pub reason: &'static str,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemberHealth {
    pub name: String,
    pub incarnation: Option<Incarnation>,
    pub state: MemberState,
    pub leader: bool,
    pub site: Site,
    /// In a mesh, while its peers suspect it.
    pub suspicion: Option<Cause>,
    /// In a mesh, its last incarnation, if that ended without leaving.
    pub crashed: Option<Incarnation>,
}

/// Why the peers of a member do not hear it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    Unknown,
    Crashed,
    Hung,
    Network,
    NodeDown,
    NodeDrained,
}

impl Condition {
    pub fn fails(reason: &'static str, message: impl Into<String>) -> Self {
        condition(false, reason, message)
    }
}

impl MemberHealth {
    pub(crate) fn describe(&self) -> String {
        whereabouts(self.site.pod.as_ref().unwrap_or(&self.name), self.site.node.as_deref())
    }
}

/// How messages name a member.
pub fn whereabouts(pod: &str, node: Option<&str>) -> String {
    match node {
        Some(node) if node == pod => format!("the member on node {node}"),
        Some(node) => format!("pod {pod} on node {node}"),
        None => pod.into(),
    }
}

impl Cause {
    pub fn explain(self) -> &'static str {
        match self {
            Self::Unknown => "the cause is not known yet",
            Self::Crashed => "its process has ended",
            Self::Hung => "its process hangs",
            Self::Network => "it is running, so the fault is in the network",
            Self::NodeDown => "its node is down",
            Self::NodeDrained => "its node was cordoned, and has probably been turned off",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemberState {
    Healthy,
    Joining,
    Suspected,
    Faulty,
}

pub(crate) fn condition(
    holds: bool,
    reason: &'static str,
    message: impl Into<String>,
) -> Condition {
    Condition { holds: Some(holds), reason, message: message.into() }
}

pub(crate) fn assess(cluster: &Cluster, next: &Next) -> Health {
    let is_leaderless =
        |case: &Case| case.report().and_then(|it| it.replica()).is_some_and(|it| it.hears_quorum);
    let leader = cluster.leader().filter(|case| !is_leaderless(case)).map(Case::name);
    let member = |case: &Case| MemberHealth {
        name: case.name().into(),
        incarnation: (case.member.as_ref().filter(|_| cluster.is_membership_reported))
            .map(|member| member.incarnation)
            .or(case.report().map(|report| report.incarnation)),
        state: state_of(case),
        leader: leader == Some(case.name()),
        site: case.seat.site.clone(),
        suspicion: None,
        crashed: None,
    };
    let (available, consistent) = (available(cluster), consistent(cluster));
    let ready = ready(cluster, next, &available, &consistent);
    let members = cluster.cases.iter().map(member).collect();
    Health { available, ready, consistent: Some(consistent), members, cuts: Vec::new() }
}

fn state_of(case: &Case) -> MemberState {
    match case.finding {
        Finding::Healthy => MemberState::Healthy,
        Finding::Unseen if case.is_voter() => MemberState::Suspected,
        Finding::Silent => MemberState::Suspected,
        Finding::CatchingUp
        | Finding::Unseen
        | Finding::Newcomer
        | Finding::AwaitingState
        | Finding::Learning => MemberState::Joining,
        Finding::LostDisk
        | Finding::Damaged(..)
        | Finding::Diverged
        | Finding::Lying(_)
        | Finding::Revoked
        | Finding::Foreign(_) => MemberState::Faulty,
    }
}

fn describe(cluster: &Cluster, which: impl Fn(&Case) -> bool) -> String {
    let cases = cluster.cases.iter().filter(|case| which(case));
    cases.map(Case::describe).collect::<Vec<_>>().join("; ")
}

fn troubles(cluster: &Cluster) -> String {
    describe(cluster, |case| case.finding != Finding::Healthy)
}

fn available(cluster: &Cluster) -> Condition {
    let is_foreign = |case: &Case| matches!(case.finding, Finding::Foreign(_));
    let serving = cluster
        .cases
        .iter()
        .filter(|case| matches!(case.finding, Finding::Healthy | Finding::CatchingUp));
    let has_two =
        cluster.membership.as_ref().is_some_and(|all| serving.count() >= all.vouchers_needed());
    if cluster.has_lost_quorum() {
        let message = format!(
            "{}. Too few members are left to form a quorum, so nothing will be destroyed or \
             founded. Put the lost volumes back, or run `quorate recover`",
            describe(cluster, |case| case.has_lost_votes())
        );
        condition(false, "QuorumLost", message)
    } else if cluster.leader().is_some() || (cluster.trust == Trust::AnyTwo && has_two) {
        condition(true, "QuorumPresent", "a quorum of the members are in touch")
    } else if cluster.membership.is_some() {
        condition(
            false,
            if cluster.trust == Trust::AnyTwo { "TooFewReplicas" } else { "NoLeader" },
            troubles(cluster),
        )
    } else if cluster.cases.iter().any(is_foreign) && cluster.observation.record.recovery.is_none()
    {
        let message = format!(
            "{}. Put back the identity that belongs with it, or delete the volume",
            describe(cluster, is_foreign)
        );
        condition(false, "ForeignVolume", message)
    } else if cluster.wants_seed() || cluster.cases.iter().any(|case| case.seat.seed().is_some()) {
        let lacking = cluster.cases.iter().filter(|case| case.seat.seed().is_none());
        let lacking: Vec<_> = lacking.map(Case::name).collect();
        if lacking.is_empty() {
            return condition(false, "Founding", troubles(cluster));
        }
        condition(
            false,
            AWAITING_BACKUP,
            format!("waiting for a backup to reach {}", lacking.join(", ")),
        )
    } else {
        condition(false, "Founding", troubles(cluster))
    }
}

fn consistent(cluster: &Cluster) -> Condition {
    let is_wrong = |case: &Case| {
        matches!(case.finding, Finding::Diverged | Finding::Lying(_) | Finding::Damaged(..))
    };
    let without = |verdict| {
        let others = cluster.cases.iter().filter(|case| case.seat.digest != verdict);
        others.map(Case::name).collect::<Vec<_>>().join(", ")
    };
    if cluster.cases.iter().any(is_wrong) {
        condition(false, "MemberDiffers", describe(cluster, is_wrong))
    } else if cluster.cases.iter().any(|case| case.seat.digest == Verdict::Disputed) {
        let message = "members hold different states and none has a majority, so nothing will be \
                       destroyed. Bring back any member that is down, to break the tie";
        condition(false, "NoAgreedDigest", message)
    } else if cluster.cases.iter().all(|case| case.seat.digest == Verdict::Agrees) {
        condition(true, "DigestsAgree", "every member holds the same state")
    } else {
        let message = format!("could not compare {}", without(Verdict::Agrees));
        Condition { holds: None, reason: "NotCompared", message }
    }
}

fn ready(
    cluster: &Cluster,
    next: &Next,
    available: &Condition,
    consistent: &Condition,
) -> Condition {
    let troubles = troubles(cluster);
    let is_updating = matches!(next, Next::Act(_)) || cluster.cases.iter().any(|c| c.seat.outdated);
    if available.holds != Some(true) {
        available.clone()
    } else if let Next::Wait(obstacle) = next {
        condition(false, obstacle.reason, &obstacle.message)
    } else if !troubles.is_empty() && cluster.observation.paused {
        condition(false, "Paused", format!("{troubles}. Repairs are paused"))
    } else if scaling::is_under_way(cluster) {
        let waits = if cluster.observation.paused { ", but not while paused" } else { "" };
        let message =
            format!("members are being added or retired one at a time{waits}. {troubles}");
        condition(false, "Scaling", message.trim_end_matches([' ', '.']))
    } else if !troubles.is_empty() {
        condition(false, "MembersUnhealthy", troubles)
    } else if consistent.holds != Some(true) {
        condition(false, consistent.reason, &consistent.message)
    } else if cluster.wants_seed() && cluster.observation.record.seed.is_none() {
        let message = "nothing was restored, since volumes of this name hold data already. Remove \
                       spec.restoreFrom, or restore under another name";
        condition(false, "NotRestored", message)
    } else if is_updating {
        condition(false, "Updating", "not every member is as the spec says yet")
    } else {
        condition(true, "AllMembersHealthy", "every member is healthy and as the spec says")
    }
}
