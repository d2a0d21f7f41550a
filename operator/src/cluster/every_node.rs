//! A DaemonSet, and the seat that it gives each node.

use std::collections::BTreeMap;

use kube::ResourceExt;
use quorate_admin::mesh::MEMBERS_MAX;
use quorate_crds::{Kind, Role, names};
use quorate_supervisor::Identity;

use super::Cluster;
use super::pods::{belongs_to, node_of};
use super::seats::{Objects, Seat};
use super::secrets::Tokens;
use crate::manifests::TEMPLATE_LABEL;
use crate::problem::Problem;

impl<K: Kind> Cluster<'_, K> {
    pub(super) async fn ensure_seats_on_every_node(
        &self,
        role: Role,
        identity: &Identity,
        tokens: &Tokens,
    ) -> Result<Vec<Seat>, Problem> {
        let (caches, nodes) = (&self.operator.caches, self.operator.nodes.names());
        if self.resource.common().hibernated {
            let set =
                caches.daemon_sets.get(&self.namespace, &names::workload(&self.name, role.name));
            if let Some(set) = set.filter(|set| self.owns(&**set)) {
                caches.daemon_sets.delete(&set, None).await?;
            }
            return Ok(Vec::new());
        }
        if nodes.len() > MEMBERS_MAX {
            let message =
                format!("a mesh has at most {MEMBERS_MAX} members; use spec.replicas instead");
            return Err(Problem::obstacle("TooManyNodes", message));
        }
        let manifest = self.manifests().daemon_set(&role, &identity.cluster_id, self.image());
        let revision = &manifest["spec"]["template"]["metadata"]["labels"][TEMPLATE_LABEL];
        let revision = revision.as_str().map(String::from);
        let set = self.ensure(&caches.daemon_sets, manifest).await?;
        let observed = set.status.as_ref().and_then(|status| status.observed_generation);
        let revision = revision.filter(|_| observed == set.metadata.generation);

        // Of two pods on one node, the newer is there to stay.
        let mut pods = caches.pods.store.state_filter(|pod| belongs_to(pod, &*set));
        pods.sort_by_key(|pod| pod.creation_timestamp());
        let by_node: BTreeMap<_, _> =
            pods.iter().filter_map(|pod| Some((node_of(pod)?, pod))).collect();
        let seat = |node: &String| {
            let pod = by_node.get(&**node).copied().cloned();
            let objects = Objects { role, pod, claim: None, revision: revision.clone() };
            self.seat(node.clone(), Some(node), objects, TEMPLATE_LABEL, tokens)
        };
        Ok(nodes.iter().map(seat).collect())
    }
}
