//! Reading a pod.

use std::net::IpAddr;

use k8s_openapi::api::core::v1::{ContainerStatus, Pod};
use kube::Resource;
use quorate_crds::names;
use quorate_manager::{Container, Process};

use super::owned::controller_of;
use crate::cache::is_terminating;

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
    let Some(status) = container_status(pod) else { return Container::Unstarted };
    let has_ended =
        [&status.state, &status.last_state].into_iter().flatten().any(|it| it.terminated.is_some());
    match status.state.as_ref().and_then(|state| state.running.as_ref()) {
        Some(_) if status.ready => Container::Ready,
        Some(_) => Container::Unready,
        None if has_ended => Container::Exited,
        None => Container::Unstarted,
    }
}
