//! StatefulSets, and the pod and claim in each of their seats.

use std::net::SocketAddr;
use std::sync::Arc;

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use kube::ResourceExt;
use kube::runtime::events::EventType;
use quorate_crds::{ClientApi, Kind, Placement, Quantity, Role, StatefulSpec, names};
use quorate_manager::Site;
use quorate_supervisor::{Identity, Instance};

use super::Cluster;
use super::platform::RESTART_GRACE_SECONDS;
use super::pods::{address_of, belongs_to, container, is_pending, node_of, process};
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
    /// What a pod made now would have as its revision. `None` until the workload's
    /// controller has seen its latest spec, since it would replace a pod from the old template.
    pub revision: Option<String>,
}

impl<K: Kind> Cluster<'_, K> {
    pub(super) async fn ensure_seats(
        &self,
        identity: &Identity,
        tokens: &Tokens,
        problems: &mut Vec<Problem>,
    ) -> Result<Vec<Seat>, Problem> {
        let sets = &self.operator.caches.stateful_sets;
        let mut seats = Vec::new();
        for role in self.resource.roles() {
            if role.placement == Placement::EveryNode {
                seats.extend(self.ensure_seats_on_every_node(role, identity, tokens).await?);
                continue;
            }
            let pods = self.resource.seats(&role, &identity.record);
            let live = self.find_owned(sets, &names::workload(&self.name, role.name)).await?;
            let manifest = self.manifests().stateful_set(
                &role,
                pods.len(),
                &identity.cluster_id,
                self.image(),
            );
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
            seats.extend(pods.into_iter().map(|pod| self.seat_in_set(role, &set, pod, tokens)));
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

    fn seat_in_set(&self, role: Role, set: &StatefulSet, name: String, tokens: &Tokens) -> Seat {
        let caches = &self.operator.caches;
        let pod = caches.pods.get(&self.namespace, &name).filter(|pod| belongs_to(pod, set));
        let claim = caches.claims.get(&self.namespace, &names::claim(&name));
        let claim = claim.filter(|claim| self.has_our_labels(&**claim));
        let status =
            set.status.as_ref().filter(|it| it.observed_generation == set.metadata.generation);
        let revision = status.and_then(|status| status.update_revision.clone());
        let node = pod.as_deref().and_then(node_of).map(String::from);
        self.seat(
            name,
            node.as_deref(),
            Objects { role, pod, claim, revision },
            REVISION_LABEL,
            tokens,
        )
    }

    pub(super) fn seat(
        &self,
        name: String,
        node: Option<&str>,
        objects: Objects,
        revision_label: &str,
        tokens: &Tokens,
    ) -> Seat {
        let pod = objects.pod.as_deref();
        // A pod keeps the token that it started with, and needs the current one to be certified.
        let outdated = pod.zip(objects.revision.as_ref()).is_some_and(|(pod, revision)| {
            pod.labels().get(revision_label) != Some(revision)
                || pod.creation_timestamp() < tokens.secret.creation_timestamp()
        });
        // A mesh must not depend on DNS, which is among the things that fail with a node.
        let peer_address = if K::CLIENT_API == ClientApi::Mesh {
            let address = |ip| SocketAddr::new(ip, self.resource.ports().peer).to_string();
            pod.and_then(address_of).map(address).unwrap_or_default()
        } else {
            self.manifests().peer_address(&name)
        };
        let token_holder = objects.role.token_holder(&name).to_owned();
        Instance {
            duty: objects.role.duty,
            is_surplus: objects.role.is_surplus(&name),
            peer_address,
            process: process(pod),
            site: Site {
                pod: pod.map(ResourceExt::name_any),
                container: pod.map(container),
                ..self.operator.nodes.site(node)
            },
            outdated,
            token: tokens.by_holder.get(&token_holder).cloned().unwrap_or_default(),
            token_holder,
            handle: objects,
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

    /// Kubernetes keeps each until its pod has gone.
    pub(super) async fn delete_abandoned_claims(&self, identity: &Identity) -> Result<(), Problem> {
        let claims = &self.operator.caches.claims;
        for seat in self.resource.abandoned_seats(&identity.record) {
            let claim = claims.get(&self.namespace, &names::claim(&seat));
            if let Some(claim) = claim.filter(|claim| self.has_our_labels(&**claim)) {
                claims.delete(&claim, None).await?;
            }
        }
        Ok(())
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

/// What the smallest member can hold. A pod keeps its old limit until it restarts, and a claim
/// from an earlier resource of this name keeps its old size.
pub(super) fn quota_bytes(spec: &StatefulSpec, seats: &[Seat]) -> u64 {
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
    let memory = limits.fold(spec.memory_limit(), lesser);
    quorate_crds::quota_bytes(memory, sizes.fold(spec.storage.size.value(), lesser))
}
