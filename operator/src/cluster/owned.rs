//! Keeping an object as its manifest says, without writing when it already is.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{OwnerReference, Time};
use kube::api::{Patch, PatchParams};
use kube::{Resource, ResourceExt};
use quorate_crds::{Kind, names};
use serde::Serialize;
use serde_json::{Value, json};
use tracing::info;

use super::Cluster;
use crate::cache::{Cache, Object, is_terminating};
use crate::problem::{Problem, call};

/// Shows when a field has been dropped from the manifest, which comparing fields cannot.
const MANIFEST_HASH: &str = "quorate.dev/manifest-hash";
const DELETION_SECONDS: i64 = 10;

impl<K: Kind> Cluster<'_, K> {
    pub(super) async fn ensure<T: Object + Serialize>(
        &self,
        cache: &Cache<T>,
        manifest: Value,
    ) -> Result<Arc<T>, Problem> {
        let name = manifest["metadata"]["name"].as_str().unwrap_or_default();
        let live = self.find_owned(cache, name).await?;
        self.update(cache, live, manifest).await
    }

    /// Fails if the name is taken by an object that this resource may not change.
    pub(super) async fn find_owned<T: Object>(
        &self,
        cache: &Cache<T>,
        name: &str,
    ) -> Result<Option<Arc<T>>, Problem> {
        let Some(object) = cache.find(&self.namespace, name).await? else { return Ok(None) };
        let is_namesake = controller_of(&*object).is_some_and(|owner| {
            owner.api_version == K::api_version(&())
                && owner.kind == K::kind(&())
                && owner.name == self.name
        });
        let is_recent = |deleted: &Time| {
            Timestamp::now().duration_since(deleted.0).as_secs() < DELETION_SECONDS
        };
        let what = format!("{} {name}", T::kind(&()));
        match (self.owns(&*object), is_terminating(&*object)) {
            (true, false) => Ok(Some(object)),
            // The garbage collector needs a moment, as when it lets a StatefulSet's pods go.
            (true, true) if object.meta().deletion_timestamp.as_ref().is_some_and(is_recent) => {
                Err(Problem::Stale)
            }
            (false, false) if !is_namesake => Err(Problem::obstacle(
                "NameConflict",
                format!("{what} belongs to something else. Remove it, or choose another name"),
            )),
            _ => Err(Problem::obstacle(
                "AwaitingDeletion",
                format!("waiting for the old {what} to go"),
            )),
        }
    }

    /// An orphan with our labels counts: it was restored from a backup, or left by
    /// `kubectl delete --cascade=orphan`.
    pub(super) fn owns(&self, object: &impl Resource) -> bool {
        match controller_of(object) {
            Some(owner) => Some(&owner.uid) == self.resource.meta().uid.as_ref(),
            None => self.has_our_labels(object),
        }
    }

    pub(super) fn has_our_labels(&self, object: &impl Resource) -> bool {
        self.manifests().labels().iter().all(|(key, value)| object.labels().get(key) == Some(value))
    }

    /// Applies the manifest over `live`, unless that would change nothing. Fields that the manifest
    /// does not mention are left to whoever set them.
    pub(super) async fn update<T: Object + Serialize>(
        &self,
        cache: &Cache<T>,
        live: Option<Arc<T>>,
        mut manifest: Value,
    ) -> Result<Arc<T>, Problem> {
        drop_nulls(&mut manifest);
        let hash = blake3::hash(manifest.to_string().as_bytes()).to_hex()[..16].to_owned();
        manifest["metadata"]["annotations"][MANIFEST_HASH] = hash.clone().into();
        if let Some(live) = live {
            // The server or a webhook may have reworded what was written, as 1024Mi to 1Gi.
            let is_current = live.annotations().get(MANIFEST_HASH) == Some(&hash)
                && (cache.is_as_written(&live) || contains(&json!(*live), &manifest));
            if is_current {
                return Ok(live);
            }
            manifest["metadata"]["resourceVersion"] = live.resource_version().into();
        }
        add_type::<T>(&mut manifest);
        let name = manifest["metadata"]["name"].as_str().unwrap_or_default();
        info!("applying {} {name}", T::kind(&()));
        let (api, params) =
            (cache.api(&self.namespace), PatchParams::apply(names::OPERATOR).force());
        cache.write(&self.namespace, name, api.patch(name, &params, &Patch::Apply(&manifest))).await
    }

    /// Fails if such an object would be refused, were its name free.
    pub(super) async fn rehearse<T: Object>(
        &self,
        cache: &Cache<T>,
        mut manifest: Value,
    ) -> Result<(), Problem> {
        drop_nulls(&mut manifest);
        add_type::<T>(&mut manifest);
        let name = format!("{}-x", manifest["metadata"]["name"].as_str().unwrap_or_default());
        manifest["metadata"]["name"] = name.clone().into();
        let (api, params) = (cache.api(&self.namespace), PatchParams::apply(names::OPERATOR));
        call(api.patch(&name, &params.dry_run(), &Patch::Apply(&manifest))).await?;
        Ok(())
    }
}

fn add_type<T: Object>(manifest: &mut Value) {
    manifest["apiVersion"] = T::api_version(&()).into();
    manifest["kind"] = T::kind(&()).into();
}

pub(super) fn controller_of(object: &impl Resource) -> Option<&OwnerReference> {
    object.owner_references().iter().find(|owner| owner.controller == Some(true))
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// Whether `live` is `wanted` with defaults added. A selector has none, and any addition narrows
/// it.
fn contains(live: &Value, wanted: &Value) -> bool {
    match (live, wanted) {
        (_, Value::Object(fields)) => fields.iter().all(|(name, wanted)| match name.as_str() {
            "selector" => live[name] == *wanted,
            _ => contains(&live[name], wanted),
        }),
        (Value::Array(live), Value::Array(wanted)) => {
            live.len() == wanted.len() && live.iter().zip(wanted).all(|(a, b)| contains(a, b))
        }
        _ => live == wanted,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn defaults_are_not_drift_but_edits_are() {
        let wanted = json!({"selector": {"app": "kv"}, "ports": [{"port": 1}]});
        let with = |field: &str, value| {
            let mut live = wanted.clone();
            live[field] = value;
            contains(&live, &wanted)
        };
        assert!(with("type", json!("ClusterIP")));
        assert!(with("ports", json!([{"port": 1, "protocol": "TCP"}])));
        assert!(!with("ports", json!([{"port": 2}])));
        assert!(!with("ports", json!([])));
        assert!(!with("selector", json!({"app": "kv", "tier": "other"})));
    }
}
