//! The members' volumes.

use std::sync::Arc;

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::ResourceExt;
use kube::api::{DeleteParams, Patch, PatchParams};
use kube::runtime::events::EventType;
use quorate_crds::{Kind, Quantity, StatefulSpec, names};
use quorate_supervisor::Identity;
use serde_json::{Value, json};

use super::Cluster;
use super::platform::RESTART_GRACE_SECONDS;
use super::pods::is_pending;
use super::seats::Seat;
use crate::cache::is_terminating;
use crate::problem::Problem;

fn requested(claim: &PersistentVolumeClaim) -> Option<u64> {
    let requests = claim.spec.as_ref()?.resources.as_ref()?.requests.as_ref()?;
    Some(requests.get("storage")?.0.parse::<Quantity>().ok()?.value())
}

fn capacity(claim: &PersistentVolumeClaim) -> Option<u64> {
    let capacity = claim.status.as_ref()?.capacity.as_ref()?;
    Some(capacity.get("storage")?.0.parse::<Quantity>().ok()?.value())
}

pub(super) fn is_growing(claim: &PersistentVolumeClaim) -> bool {
    capacity(claim).is_some_and(|bytes| Some(bytes) < requested(claim))
}

impl<K: Kind> Cluster<'_, K> {
    pub(super) async fn check_claims(&self, pods: &[String]) -> Result<(), Problem> {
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

    pub(super) async fn grow_claims(&self, seats: &[Seat]) -> Result<(), Problem> {
        let Some(size) = self.resource.stateful().map(|it| &it.storage.size) else { return Ok(()) };
        let claims = &self.operator.caches.claims;
        for claim in seats.iter().filter_map(|seat| seat.handle.claim.as_deref()) {
            // Only one that is bound can be changed.
            if capacity(claim).is_none()
                || requested(claim) >= Some(size.value())
                || is_terminating(claim)
            {
                continue;
            }
            let patch = Patch::Merge(json!({
                "metadata": {"resourceVersion": claim.resource_version()},
                "spec": {"resources": {"requests": {"storage": size}}},
            }));
            let (name, api, params) =
                (claim.name_any(), claims.api(&self.namespace), PatchParams::default());
            match claims.write(&self.namespace, &name, api.patch(&name, &params, &patch)).await {
                Err(Problem::Obstacle { message, .. }) => {
                    return Err(Problem::obstacle("VolumeCannotGrow", message));
                }
                written => written?,
            };
            self.announce(
                EventType::Normal,
                "VolumeExpanded",
                &format!("claim {name} now asks for {size}"),
            )
            .await;
        }
        Ok(())
    }

    /// A claim template cannot be changed, so its StatefulSet is made again. The pods go on running.
    pub(super) async fn retire_set_with_smaller_claims(
        &self,
        set: &StatefulSet,
        successor: &Value,
    ) -> Result<(), Problem> {
        let template =
            set.spec.as_ref().and_then(|spec| spec.volume_claim_templates.as_ref()?.first());
        let wanted = self.resource.stateful().map(|spec| spec.storage.size.value());
        if template.is_none_or(|template| requested(template) >= wanted) {
            return Ok(());
        }
        let sets = &self.operator.caches.stateful_sets;
        self.rehearse(sets, successor.clone()).await?;
        sets.delete_with(set, DeleteParams::orphan()).await?;
        Err(Problem::Stale)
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

/// What the smallest member can hold. A pod keeps its old limit until it restarts, and a volume its
/// old size until it has grown.
pub(super) fn quota_bytes(spec: &StatefulSpec, seats: &[Seat]) -> u64 {
    let limits = seats.iter().filter_map(|seat| {
        let mut containers = seat.handle.pod.as_ref()?.spec.as_ref()?.containers.iter();
        let node = containers.find(|container| container.name == names::CONTAINER)?;
        node.resources.as_ref()?.limits.as_ref()?.get("memory")?.0.parse().ok()
    });
    let sizes = seats.iter().filter_map(|seat| capacity(seat.handle.claim.as_ref()?));
    let memory = limits.map(|limit: Quantity| limit.value()).fold(spec.memory_limit(), u64::min);
    quorate_crds::quota_bytes(memory, sizes.fold(spec.storage.size.value(), u64::min))
}
