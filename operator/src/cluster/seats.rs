//! StatefulSets, and the pod and claim in each of their seats.

use std::sync::Arc;

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{ContainerStatus, PersistentVolumeClaim, Pod};
use kube::ResourceExt;
use kube::runtime::events::EventType;
use quorate_crds::{CommonSpec, Kind, Quantity, Role, names};
use quorate_manager::Process;
use quorate_supervisor::{Identity, Instance};

use super::Cluster;
use super::owned::controller_of;
use super::platform::RESTART_GRACE_SECONDS;
use super::secrets::Tokens;
use crate::cache::is_terminating;
use crate::problem::Problem;

const REVISION_LABEL: &str = "controller-revision-hash";

pub(super) type Seat = Instance<Objects>;

/// What filled a seat when the pass began.
pub(super) struct Objects {
    pub role: Role,
    pub pod: Option<Arc<Pod>>,
    pub claim: Option<Arc<PersistentVolumeClaim>>,
    /// The StatefulSet's controller has seen its latest spec, so `outdated` is to be trusted.
    pub is_settled: bool,
}

impl<K: Kind> Cluster<'_, K> {
    pub(super) async fn ensure_seats(
        &self,
        identity: &Identity,
        tokens: &Tokens,
        problems: &mut Vec<Problem>,
    ) -> Result<Vec<Seat>, Problem> {
        let image = self.resource.common().image.as_deref().unwrap_or(self.default_image());
        let sets = &self.operator.caches.stateful_sets;
        let mut seats = Vec::new();
        for role in self.resource.roles() {
            let pods = self.resource.seats(&role, &identity.record.founders);
            let live = self.find_owned(sets, &names::stateful_set(&self.name, role.name)).await?;
            let manifest =
                self.manifests().stateful_set(&role, pods.len(), &identity.cluster_id, image);
            let updated = async {
                // A StatefulSet mounts whatever has its claims' names, so look before making one.
                if role.has_disk {
                    self.check_claims(&pods).await?;
                }
                self.update(sets, live.clone(), manifest).await
            };
            let set = match (updated.await, live) {
                (Err(problem @ Problem::Obstacle { .. }), Some(live)) => {
                    problems.push(problem);
                    live
                }
                (set, _) => set?,
            };
            seats.extend(pods.into_iter().map(|pod| self.seat(role, &set, pod, tokens)));
        }
        Ok(seats)
    }

    async fn check_claims(&self, pods: &[String]) -> Result<(), Problem> {
        for name in pods.iter().map(|pod| names::claim(pod)) {
            let claim = self.operator.caches.claims.find(&self.namespace, &name).await?;
            if claim.is_some_and(|claim| !self.has_our_labels(&*claim)) {
                let labels = self.manifests().labels();
                let labels: Vec<_> = labels.iter().map(|(key, it)| format!("{key}={it}")).collect();
                let message = format!(
                    "PersistentVolumeClaim {name} belongs to something else. If it is meant for \
                     this resource, label it {}",
                    labels.join(" ")
                );
                return Err(Problem::obstacle("NameConflict", message));
            }
        }
        Ok(())
    }

    fn seat(&self, role: Role, set: &StatefulSet, name: String, tokens: &Tokens) -> Seat {
        let caches = &self.operator.caches;
        let is_of_set = |pod: &Arc<Pod>| {
            controller_of(&**pod).is_some_and(|owner| Some(&owner.uid) == set.metadata.uid.as_ref())
        };
        let pod = caches.pods.get(&self.namespace, &name).filter(is_of_set);
        let claim = caches.claims.get(&self.namespace, &names::claim(&name));
        let claim = claim.filter(|claim| self.has_our_labels(&**claim));
        // Until the controller has seen the spec, it would replace a pod from the old template.
        let status =
            set.status.as_ref().filter(|it| it.observed_generation == set.metadata.generation);
        let revision = status.and_then(|status| status.update_revision.as_ref());
        // A pod keeps the token that it started with, and needs the current one to be certified.
        let outdated = (pod.as_ref().zip(revision)).is_some_and(|(pod, revision)| {
            pod.labels().get(REVISION_LABEL) != Some(revision)
                || pod.creation_timestamp() < tokens.secret.creation_timestamp()
        });
        Instance {
            peer_address: self.manifests().peer_address(&name),
            process: process(pod.as_deref()),
            outdated,
            token: tokens.by_pod.get(&name).cloned().unwrap_or_default(),
            handle: Objects { role, pod, claim, is_settled: revision.is_some() },
            name,
        }
    }

    pub(super) fn cached_claims(&self) -> Vec<Arc<PersistentVolumeClaim>> {
        let mut claims = self.operator.caches.claims.store.state_filter(|claim| {
            claim.metadata.namespace.as_ref() == Some(&self.namespace) && self.has_our_labels(claim)
        });
        claims.sort_by_key(|claim| claim.name_any());
        claims
    }

    /// A pod that is made just as its claim is deleted can never start, and may keep the claim
    /// from going. Its successor gets a new claim.
    pub(super) async fn release_stuck_pods(&self, seats: &[Seat]) -> Result<(), Problem> {
        let caches = &self.operator.caches;
        for seat in seats.iter().filter(|seat| seat.handle.role.has_disk) {
            let Some(pod) = seat.handle.pod.as_deref().filter(|pod| is_pending(pod)) else {
                continue;
            };
            let claim = caches.claims.find(&self.namespace, &names::claim(&seat.name)).await?;
            if claim.is_none_or(|claim| is_terminating(&*claim)) && !self.resource.common().paused {
                caches.pods.delete(pod, Some(RESTART_GRACE_SECONDS)).await?;
                let message = format!("replacing {}, which waits for a deleted claim", seat.name);
                self.announce(EventType::Normal, "PodReplaced", &message).await;
            }
        }
        Ok(())
    }
}

fn is_pending(pod: &Pod) -> bool {
    let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
    phase == Some("Pending") && !is_terminating(pod)
}

pub(super) fn container_status(pod: &Pod) -> Option<&ContainerStatus> {
    pod.status.as_ref()?.container_statuses.as_ref()?.iter().find(|it| it.name == names::CONTAINER)
}

fn process(pod: Option<&Pod>) -> Process {
    let Some(pod) = pod.filter(|pod| !is_terminating(*pod)) else { return Process::Absent };
    let running = container_status(pod).and_then(|it| it.state.as_ref()?.running.as_ref());
    let started = running.and_then(|running| running.started_at.as_ref());
    started.map_or(Process::Waiting, |time| Process::Running { since: time.0.as_second() })
}

/// What the smallest member can hold. A pod keeps its old limit until it restarts, and a claim
/// from an earlier resource of this name keeps its old size.
pub(super) fn quota_bytes(spec: &CommonSpec, seats: &[Seat]) -> u64 {
    let limits = seats.iter().filter_map(|seat| {
        let mut containers = seat.handle.pod.as_ref()?.spec.as_ref()?.containers.iter();
        let node = containers.find(|container| container.name == names::CONTAINER)?;
        node.resources.as_ref()?.limits.as_ref()?.get("memory")?.0.parse().ok()
    });
    let sizes = seats.iter().filter_map(|seat| {
        let resources = seat.handle.claim.as_ref()?.spec.as_ref()?.resources.as_ref()?;
        resources.requests.as_ref()?.get("storage")?.0.parse().ok()
    });
    let lesser = |bytes: u64, other: Quantity| bytes.min(other.value());
    let memory = limits.fold(spec.resources.memory_limit().value(), lesser);
    quorate_crds::quota_bytes(memory, sizes.fold(spec.storage.size.value(), lesser))
}
