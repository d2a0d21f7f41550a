//! What Kubernetes adds to the manager's view of health, and storing the status.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::PostParams;
use kube::runtime::events::EventType;
use quorate_crds::{Kind, Notice, Role, Status, names};
use quorate_manager::Condition;
use serde_json::json;

use super::Cluster;
use super::claims::is_growing;
use super::pods::{self, container_status, node_of};
use super::seats::Seat;
use crate::cache::is_terminating;
use crate::problem::Problem;

/// A pod that outstays its grace period by this long is on a node that does not answer.
const TERMINATION_OVERDUE: SignedDuration = SignedDuration::from_secs(30);
/// Reasons that are part of ordinary life, or whose cause gets an Event of its own.
const QUIET_REASONS: [&str; 13] = [
    "AwaitingBackup",
    "AwaitingDeletion",
    "Founding",
    "Hibernated",
    "LinksCut",
    "MembersSuspected",
    "MembersUnhealthy",
    "NotCompared",
    "PodsNotReady",
    "Scaling",
    "Starting",
    "Updating",
    "VolumesGrowing",
];
/// A cluster that is starting has these too.
const STARTING_REASONS: [&str; 4] = ["NoFrontEnd", "NoGateway", "NoLeader", "TooFewReplicas"];
/// A message has the hints of this many pods.
const HINTS_MAX: usize = 5;

impl<K: Kind> Cluster<'_, K> {
    /// Stores the status if it has changed, and announces the changes that matter.
    pub(super) async fn publish(&self, mut status: Status) -> Result<(), Problem> {
        status.default_image = Some(self.default_image().into());
        let previous = self.status();
        if status == previous {
            return Ok(());
        }
        let body = json!({
            "apiVersion": K::api_version(&()),
            "kind": K::kind(&()),
            "metadata": {"name": self.name, "resourceVersion": self.resource.resource_version()},
            "status": status,
        });
        let (api, params) = (self.resources.api(&self.namespace), PostParams::default());
        let request = api.replace_subresource("status", &self.name, &params, &body);
        self.resources.write(&self.namespace, &self.name, request).await?;
        for Notice { is_warning, reason, message } in status.notices_since(&previous) {
            let type_ = if is_warning { EventType::Warning } else { EventType::Normal };
            self.announce(type_, reason, &message).await;
        }
        for (reason, (type_, message)) in news(&previous, &status) {
            self.announce(type_, reason, message).await;
        }
        Ok(())
    }
}

/// By reason, since `Ready` repeats those of the other conditions.
fn news<'a>(old: &Status, new: &'a Status) -> BTreeMap<&'a str, (EventType, &'a str)> {
    let changed = new.conditions.iter().filter(|condition| {
        old.condition(&condition.type_).is_none_or(|before| before.reason != condition.reason)
    });
    let event = |condition: &'a quorate_crds::Condition| {
        let type_ = match &*condition.status {
            "True" if condition.type_ == Status::READY => EventType::Normal,
            "False"
                if STARTING_REASONS.contains(&&*condition.reason)
                    && !old.holds(Status::AVAILABLE) =>
            {
                return None;
            }
            "False" if !QUIET_REASONS.contains(&&*condition.reason) => EventType::Warning,
            _ => return None,
        };
        Some((&*condition.reason, (type_, &*condition.message)))
    };
    changed.filter_map(event).collect()
}

/// `Ready`, given the manager's verdict on the members.
pub(super) fn readiness(
    mut members: Condition,
    seats: &[Seat],
    problems: Vec<Problem>,
) -> Result<Condition, Problem> {
    match problems.into_iter().next() {
        Some(Problem::Obstacle { reason, message }) => {
            return Ok(Condition::fails(reason, message));
        }
        Some(stale) => return Err(stale),
        None => {}
    }
    if members.holds != Some(true) {
        let hints = seats.iter().filter_map(|seat| why_not_running(seat.handle.pod.as_ref()?));
        members.message = [members.message]
            .into_iter()
            .chain(hints.take(HINTS_MAX))
            .collect::<Vec<_>>()
            .join("; ");
        return Ok(members);
    }
    let first = |test: fn(&Seat) -> bool| seats.iter().find(|seat| test(seat)).map(|it| &it.name);
    Ok(if let Some(pod) = first(|it| it.handle.claim.as_deref().is_some_and(is_terminating)) {
        let message = format!(
            "claim {} has been deleted, and lasts only as long as pod {pod}. Delete the pod to \
             rebuild the member on a new volume",
            names::claim(pod)
        );
        Condition::fails("ClaimDeleted", message)
    } else if let Some(pod) = first(|it| it.handle.claim.as_deref().is_some_and(is_growing)) {
        Condition::fails(
            "VolumesGrowing",
            format!("the volume of {pod} has not reached its new size yet"),
        )
    } else if first(|seat| seat.handle.revision.is_none()).is_some() {
        Condition::fails("Updating", "Kubernetes has not taken up the changed spec yet")
    } else if let Some(pod) = first(|seat| !seat.handle.pod.as_deref().is_some_and(is_ready)) {
        Condition::fails("PodsNotReady", format!("the pod of {pod} is not Ready yet"))
    } else {
        members
    })
}

fn is_ready(pod: &Pod) -> bool {
    pods::condition(pod, "Ready").is_some_and(|condition| condition.status == "True")
}

/// Only what will not pass by itself.
fn why_not_running(pod: &Pod) -> Option<String> {
    let name = pod.name_any();
    if let Some(due) = &pod.metadata.deletion_timestamp {
        let node = node_of(pod).filter(|_| Timestamp::now() > due.0 + TERMINATION_OVERDUE)?;
        return Some(format!(
            "pod {name} is stuck terminating on node {node}, and is replaced after spec.deadNodeGrace"
        ));
    }
    if let Some(unscheduled) =
        pods::condition(pod, "PodScheduled").filter(|it| it.status == "False")
    {
        return Some(format!("pod {name} is not scheduled: {}", unscheduled.message.as_ref()?));
    }
    let reason = container_status(pod)?.state.as_ref()?.waiting.as_ref()?.reason.as_ref()?;
    (reason != "ContainerCreating").then(|| format!("pod {name} is in {reason}"))
}

/// Whether the loss of any one node would leave every role working.
pub(super) fn spread(roles: &[Role], seats: &[Seat]) -> Condition {
    let nodes_of = |role: &Role| -> Vec<Option<&str>> {
        let seats = seats.iter().filter(|seat| seat.handle.role == *role);
        seats.map(|seat| node_of(seat.handle.pod.as_ref()?)).collect()
    };
    if let Some(message) = roles.iter().find_map(|role| crowding(role, &nodes_of(role))) {
        Condition::fails("NodeHoldsTooMany", message)
    } else if roles.iter().flat_map(nodes_of).all(|node| node.is_some()) {
        let message = "no node holds more members than can be lost".into();
        Condition { holds: Some(true), reason: "SurvivesNodeLoss", message }
    } else {
        Condition { holds: None, reason: "NotScheduled", message: "a member has no node".into() }
    }
}

fn crowding(role: &Role, nodes: &[Option<&str>]) -> Option<String> {
    let (size, tolerance) = (nodes.len(), role.quorum.tolerance(nodes.len()));
    let held_by = |node| nodes.iter().filter(|other| **other == Some(node)).count();
    let (held, node) = nodes.iter().flatten().map(|node| (held_by(*node), node)).max()?;
    (held > tolerance).then(|| {
        format!(
            "node {node} holds {held} of {size} {} members, and {tolerance} can be lost",
            role.name
        )
    })
}

#[cfg(test)]
mod tests {
    use quorate_crds::PaxosStore;

    use super::*;

    #[test]
    fn a_node_is_crowded_once_its_loss_would_take_the_quorum() {
        let role = PaxosStore::new("kv", Default::default()).roles()[0];
        let is_crowded = |nodes: &str| {
            let nodes: Vec<_> = nodes.split(' ').map(|it| (it != "-").then_some(it)).collect();
            crowding(&role, &nodes).is_some()
        };
        assert!(!is_crowded("a b c") && !is_crowded("a - -") && !is_crowded("a a b b c"));
        assert!(is_crowded("a") && is_crowded("a b a") && is_crowded("a a a b -"));
    }

    #[test]
    fn only_a_cluster_that_served_is_said_to_have_lost_its_leader() {
        let (mut serving, mut leaderless) = (Status::default(), Status::default());
        serving.set_condition(
            Status::AVAILABLE,
            &Condition { holds: Some(true), ..Condition::fails("", "") },
        );
        leaderless.set_condition(Status::AVAILABLE, &Condition::fails("NoLeader", ""));
        assert!(news(&Status::default(), &leaderless).is_empty());
        assert!(news(&serving, &leaderless).contains_key("NoLeader"));
    }

    #[test]
    fn a_lost_quorum_is_announced_once() {
        let (mut founding, mut lost) = (Status::default(), Status::default());
        for name in [Status::AVAILABLE, Status::READY] {
            founding.set_condition(name, &Condition::fails("Founding", "starting"));
            lost.set_condition(name, &Condition::fails("QuorumLost", "two are gone"));
        }
        assert!(news(&Status::default(), &founding).is_empty());
        let expected = BTreeMap::from([("QuorumLost", (EventType::Warning, "two are gone"))]);
        assert_eq!(news(&founding, &lost), expected);
        assert!(news(&lost, &lost).is_empty());
    }
}
