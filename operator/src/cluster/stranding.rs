//! Telling when a seat is tied to a node that is not coming back.

use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;
use quorate_crds::{Kind, Placement};

use super::Cluster;
use super::pods::{condition, node_of};
use super::seats::Objects;

const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";

impl<K: Kind> Cluster<'_, K> {
    pub(super) fn is_stranded(&self, objects: &Objects) -> bool {
        let grace = self.resource.common().dead_node_grace.duration();
        let since =
            self.stranded_since(objects).filter(|_| objects.role.placement == Placement::Replicas);
        since.zip(grace).is_some_and(|(since, grace)| {
            Duration::try_from(Timestamp::now().duration_since(since))
                .is_ok_and(|time| grace < time)
        })
    }

    fn stranded_since(&self, Objects { pod, claim, .. }: &Objects) -> Option<Timestamp> {
        let (pod, nodes) = (pod.as_deref()?, &self.operator.nodes);
        // Kubernetes itself removes the pods of a node that has been deleted.
        if let Some(node) = node_of(pod) {
            return nodes.down_since(node)?;
        }
        // A volume that could go elsewhere is never given up for want of a node.
        let message = condition(pod, "PodScheduled")?.message.as_ref()?;
        let is_pinned = ["volume node affinity", "PersistentVolume's node affinity"]
            .iter()
            .any(|it| message.contains(it));
        let node = claim.as_ref().filter(|_| is_pinned)?.annotations().get(SELECTED_NODE)?;
        nodes.down_since(node)?.or(pod.creation_timestamp().map(|time| time.0))
    }
}
