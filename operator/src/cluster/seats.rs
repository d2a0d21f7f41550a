//! StatefulSets, and the pod and claim in each of their seats.

use std::net::SocketAddr;
use std::sync::Arc;

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use kube::ResourceExt;
use quorate_crds::{ClientApi, Kind, Placement, Role, names};
use quorate_manager::Site;
use quorate_supervisor::{Identity, Instance};

use super::Cluster;
use super::owned::controller_of;
use super::pods::{address_of, belongs_to, container, node_of, process};
use super::secrets::Tokens;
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
            let size = if self.resource.common().hibernated { 0 } else { pods.len() };
            let manifest =
                self.manifests().stateful_set(&role, size, &identity.cluster_id, self.image());
            let updated = async {
                // A StatefulSet mounts whatever has its claims' names, so look before making one.
                if role.has_disk {
                    self.check_claims(&pods).await?;
                }
                if let Some(live) = &live {
                    self.retire_set_with_smaller_claims(live, &manifest).await?;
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

    fn seat_in_set(&self, role: Role, set: &StatefulSet, name: String, tokens: &Tokens) -> Seat {
        let caches = &self.operator.caches;
        // A StatefulSet that has been made again takes a moment to adopt its pods.
        let is_orphan = |pod: &Pod| controller_of(pod).is_none() && self.has_our_labels(pod);
        let pod = caches
            .pods
            .get(&self.namespace, &name)
            .filter(|pod| belongs_to(pod, set) || is_orphan(pod));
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
                is_stranded: self.is_stranded(&objects),
                ..self.operator.nodes.site(node)
            },
            outdated,
            token: tokens.by_holder.get(&token_holder).cloned().unwrap_or_default(),
            token_holder,
            handle: objects,
            name,
        }
    }
}
