//! `whenDeleted: Delete`. A resource that keeps its data has no finalizer, so it can be deleted
//! while the operator is away.

use std::time::Duration;

use kube::ResourceExt;
use kube::api::{ListParams, Patch, PatchParams};
use kube::core::Selector;
use quorate_crds::{Kind, WhenDeleted, names};
use serde_json::json;
use tracing::info;

use super::Cluster;
use crate::problem::{Problem, call};

const FINALIZER: &str = "quorate.dev/delete-data";
const POLL_WHILE_DELETING: Duration = Duration::from_secs(2);

fn wants_data_deleted(resource: &impl Kind) -> bool {
    resource.stateful().is_some_and(|spec| spec.storage.when_deleted == WhenDeleted::Delete)
}

impl<K: Kind> Cluster<'_, K> {
    pub(super) async fn ensure_finalizer(&self) -> Result<(), Problem> {
        if self.has_finalizer() == wants_data_deleted(self.resource) {
            return Ok(());
        }
        self.set_finalizer(!self.has_finalizer()).await?;
        Err(Problem::Stale)
    }

    pub(super) async fn finalize(&self) -> Result<Option<Duration>, Problem> {
        if !self.has_finalizer() {
            return Ok(None);
        }
        if wants_data_deleted(self.resource) && !self.delete_data().await? {
            return Ok(Some(POLL_WHILE_DELETING));
        }
        self.set_finalizer(false).await.map(|()| None)
    }

    /// Returns whether all is gone. The identity goes last, as the volumes are useless without it.
    async fn delete_data(&self) -> Result<bool, Problem> {
        let (caches, namespace) = (&self.operator.caches, &*self.namespace);
        let ours = Selector::from_iter(self.manifests().labels());
        let ours = ListParams::default().labels_from(&ours);
        let mut sets = call(caches.stateful_sets.api(namespace).list(&ours)).await?.items;
        sets.retain(|set| self.owns(set));
        let claims = call(caches.claims.api(namespace).list(&ours)).await?.items;
        let identity = caches.secrets.find(namespace, &names::identity_secret(&self.name)).await?;
        // While this very resource exists unchanged, none of those can be a successor's.
        let live = call(self.resources.api(namespace).get_opt(&self.name)).await?;
        if live.and_then(|live| live.resource_version()) != self.resource.resource_version() {
            return Err(Problem::Stale);
        }

        // A StatefulSet would make the claims again, and its pods hold them.
        for set in &sets {
            caches.stateful_sets.delete(set, None).await?;
        }
        if !sets.is_empty() {
            return Ok(false);
        }
        for claim in &claims {
            caches.claims.delete(claim, None).await?;
        }
        if !claims.is_empty() {
            return Ok(false);
        }
        if let Some(identity) = identity.filter(|secret| self.has_our_labels(&**secret)) {
            caches.secrets.delete(&identity, None).await?;
        }
        info!("deleted the volumes and the identity");
        Ok(true)
    }

    fn has_finalizer(&self) -> bool {
        self.resource.finalizers().iter().any(|finalizer| finalizer == FINALIZER)
    }

    async fn set_finalizer(&self, present: bool) -> Result<(), Problem> {
        let others = self.resource.finalizers().iter().map(String::as_str);
        let others = others.filter(|finalizer| *finalizer != FINALIZER);
        let finalizers: Vec<&str> = others.chain(present.then_some(FINALIZER)).collect();
        let version = self.resource.resource_version();
        let patch = json!({"metadata": {"resourceVersion": version, "finalizers": finalizers}});
        let (api, params) = (self.resources.api(&self.namespace), PatchParams::default());
        let patch = Patch::Merge(patch);
        let request = api.patch(&self.name, &params, &patch);
        self.resources.write(&self.namespace, &self.name, request).await.map(drop)
    }
}
