//! Reading a pod.

use std::net::IpAddr;

use jiff::SignedDuration;
use k8s_openapi::api::core::v1::{ContainerStatus, Pod, PodCondition};
use kube::Resource;
use quorate_crds::names;
use quorate_manager::{Container, Process};

use super::owned::controller_of;
use crate::cache::is_terminating;

/// A container that turns unready sooner after its start was never ready: that is the restart itself.
const READY_SOONEST: SignedDuration = SignedDuration::from_secs(2);

pub(super) fn belongs_to(pod: &Pod, workload: &impl Resource) -> bool {
    controller_of(pod).is_some_and(|owner| Some(&owner.uid) == workload.meta().uid.as_ref())
}

pub(super) fn node_of(pod: &Pod) -> Option<&str> {
    pod.spec.as_ref()?.node_name.as_deref()
}

pub(super) fn address_of(pod: &Pod) -> Option<IpAddr> {
    pod.status.as_ref()?.pod_ip.as_ref()?.parse().ok()
}

pub(super) fn is_pending(pod: &Pod) -> bool {
    let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
    phase == Some("Pending") && !is_terminating(pod)
}

pub(super) fn container_status(pod: &Pod) -> Option<&ContainerStatus> {
    pod.status.as_ref()?.container_statuses.as_ref()?.iter().find(|it| it.name == names::CONTAINER)
}

pub(super) fn process(pod: Option<&Pod>) -> Process {
    let Some(pod) = pod.filter(|pod| !is_terminating(*pod)) else { return Process::Absent };
    let running = container_status(pod).and_then(|it| it.state.as_ref()?.running.as_ref());
    let started = running.and_then(|running| running.started_at.as_ref());
    started.map_or(Process::Waiting, |time| Process::Running { since: time.0.as_second() })
}

/// From the container's own status, since the pod's `Ready` also turns false with a lost node.
pub(super) fn container(pod: &Pod) -> Container {
    let Some(status) = container_status(pod) else { return Container::Starting };
    let has_ended =
        [&status.state, &status.last_state].into_iter().flatten().any(|it| it.terminated.is_some());
    match status.state.as_ref().and_then(|state| state.running.as_ref()) {
        Some(_) if status.ready => Container::Ready,
        Some(running) => {
            let unready_since =
                condition(pod, "ContainersReady").and_then(|it| it.last_transition_time.as_ref());
            let has_lapsed = (unready_since.zip(running.started_at.as_ref()))
                .is_some_and(|(since, started)| since.0 > started.0 + READY_SOONEST);
            if has_lapsed { Container::Unready } else { Container::Starting }
        }
        None if has_ended => Container::Exited,
        None => Container::Starting,
    }
}

pub(super) fn condition<'a>(pod: &'a Pod, name: &str) -> Option<&'a PodCondition> {
    pod.status.as_ref()?.conditions.as_ref()?.iter().find(|condition| condition.type_ == name)
}
