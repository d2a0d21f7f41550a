//! What a mesh's status says of failures, past and present, and which changes to tell people of.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use quorate_admin::mesh::Cut;
use quorate_manager::{Cause, Health, MemberHealth, whereabouts};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::status::now;
use crate::{MemberStatus, Status};

/// A partition of a large mesh would otherwise fill the status, or flood the API server.
const CUTS_MAX: usize = 100;
const NOTICES_MAX: usize = 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CutLink {
    /// The member that is not heard.
    pub from: String,
    /// The member that does not hear it.
    pub to: String,
    /// Whether the other direction works.
    pub one_way: bool,
}

/// The failures of one member, whichever pods it has had.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct History {
    /// The member's name, which with placement EveryNode is its node's.
    pub member: String,
    /// How often it has been suspected or has crashed. A drained node that is turned off is noted
    /// below, but not counted.
    pub failures: i64,
    /// When the last failure was first seen.
    pub last_time: Time,
    /// As in members[].cause.
    #[schemars(with = "String")]
    pub last_cause: Cause,
    /// The incarnation that failed last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_incarnation: Option<String>,
}

pub struct Notice {
    pub is_warning: bool,
    pub reason: &'static str,
    pub message: String,
}

impl Status {
    /// `self.members` must be the new ones already.
    pub(crate) fn record_failures(&mut self, health: &Health, earlier: &[MemberStatus]) {
        let cut_link = |Cut { from, to, one_way }| CutLink { from, to, one_way };
        self.cut_links = health.cuts.iter().take(CUTS_MAX).cloned().map(cut_link).collect();
        let mut histories = std::mem::take(&mut self.history);
        for (member, status) in health.members.iter().zip(&mut self.members) {
            let history = histories.extract_if(.., |it| it.member == member.name).next();
            let before = earlier.iter().find(|it| it.name == member.name);
            // A pass in which nobody says anything of a member does not clear it.
            if let Some(before) =
                before.filter(|it| it.cause.is_some() && member.incarnation.is_none())
            {
                (status.state, status.cause) = (before.state, status.cause.or(before.cause));
            }
            let was_suspected = match before {
                Some(before) => before.cause.is_some(),
                None => {
                    history.as_ref().is_some_and(|it| it.last_incarnation == status.incarnation)
                }
            };
            self.history.extend(next_history(history, member, was_suspected));
        }
    }

    /// What has happened to the leader, or to a mesh, since `old`.
    pub fn notices_since(&self, old: &Self) -> Vec<Notice> {
        let notice = |is_warning, reason, message| Notice { is_warning, reason, message };
        let of_member = |member: &MemberStatus| {
            let was = old.members.iter().find(|it| it.name == member.name).and_then(|it| it.cause);
            let has_failed_again = self.failures_of(&member.name) > old.failures_of(&member.name);
            let who = member.whereabouts();
            Some(match member.cause {
                Some(cause) if was != member.cause => {
                    let reason =
                        if member.is_failing() { "MemberSuspected" } else { "MemberDrained" };
                    let message = format!("{who} is not heard by its peers: {}", cause.explain());
                    notice(member.is_failing(), reason, message)
                }
                None if was.is_some() => {
                    notice(false, "MemberRestored", format!("{who} is no longer suspected"))
                }
                None if has_failed_again => {
                    notice(true, "MemberCrashed", format!("{who} crashed, and has started again"))
                }
                _ => return None,
            })
        };
        let cut = self.cut_links.iter().filter(|cut| !old.cut_links.contains(cut));
        let cut = cut.map(|cut| notice(true, "LinkCut", self.describe(cut)));
        let mended = old.cut_links.iter().filter(|old| {
            !self.cut_links.iter().any(|cut| (&cut.from, &cut.to) == (&old.from, &old.to))
        });
        let mended = mended.map(|CutLink { from, to, .. }| {
            notice(false, "LinkRestored", format!("the link from {from} to {to} is no longer cut"))
        });
        self.leader_notice_since(old)
            .into_iter()
            .chain(self.members.iter().filter_map(of_member))
            .chain(cut)
            .chain(mended)
            .take(NOTICES_MAX)
            .collect()
    }

    fn failures_of(&self, member: &str) -> i64 {
        self.history.iter().find(|it| it.member == member).map_or(0, |it| it.failures)
    }

    fn describe(&self, cut: &CutLink) -> String {
        let [from, to] = [&cut.from, &cut.to].map(|name| {
            let member = self.members.iter().find(|member| member.name == *name);
            member.map_or_else(|| name.clone(), MemberStatus::whereabouts)
        });
        let ways = if cut.one_way { "one way only" } else { "both ways" };
        format!("{to} does not hear {from}; the link is cut {ways}")
    }
}

fn next_history(
    history: Option<History>,
    member: &MemberHealth,
    was_suspected: bool,
) -> Option<History> {
    let [current, crashed] = [member.incarnation, member.crashed].map(|it| Some(it?.to_string()));
    let (last_cause, last_incarnation) = match (member.suspicion, history.clone()) {
        // The first cause that is known stands: a node that comes back shows an ended process.
        (Some(last_cause), Some(same)) if was_suspected => {
            return Some(if same.last_cause == Cause::Unknown {
                History { last_cause, ..same }
            } else {
                same
            });
        }
        (Some(cause), _) => (cause, current),
        // In a mesh, a later incarnation has a higher number.
        (None, old) if crashed > old.as_ref().and_then(|it| it.last_incarnation.clone()) => {
            (Cause::Crashed, crashed)
        }
        (None, old) => return old,
    };
    let failures =
        history.map_or(0, |it| it.failures) + i64::from(last_cause != Cause::NodeDrained);
    Some(History {
        member: member.name.clone(),
        failures,
        last_time: now(),
        last_cause,
        last_incarnation,
    })
}

impl MemberStatus {
    fn is_failing(&self) -> bool {
        self.cause.is_some_and(|cause| cause != Cause::NodeDrained)
    }

    fn whereabouts(&self) -> String {
        whereabouts(self.pod.as_ref().unwrap_or(&self.name), self.node.as_deref())
    }
}
