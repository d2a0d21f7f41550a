//! The Secret `NAME-identity`. It has no owner, because it must live as long as the volumes.

use std::sync::Arc;

use anyhow::{Context, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::api::{Patch, PatchParams, PostParams};
use quorate_crds::{Kind, names};
use quorate_supervisor::Identity;
use serde_json::{Value, json};
use tracing::info;

use super::Cluster;
use super::secrets::entry;
use crate::cache::is_terminating;
use crate::manifests::{keep_annotations, secret_data};
use crate::problem::Problem;

const SECRET_TYPE: &str = "quorate.dev/identity";
const FORMAT_VERSION: &str = "1";
const FORMAT_KEY: &str = "format-version";
const KIND_KEY: &str = "kind";
const IDENTITY_KEY: &str = "identity.json";

impl<K: Kind> Cluster<'_, K> {
    /// Reads the identity, or makes one if the cluster has never had any.
    pub(super) async fn identity(&self) -> Result<(Identity, Arc<Secret>), Problem> {
        let name = names::identity_secret(&self.name);
        let secret = match self.operator.caches.secrets.find(&self.namespace, &name).await? {
            Some(secret) => secret,
            None => self.create_identity(&name).await?,
        };
        let identity = read::<K>(&secret).map_err(|error| {
            let message = format!("Secret {name} is left untouched, and unused: {error:#}");
            Problem::obstacle("IdentityUnusable", message)
        })?;
        // One that was restored by hand may lack the labels, and so be missing from the cache.
        if self.has_our_labels(&*secret) {
            Ok((identity, secret))
        } else {
            let secret = self.save_identity(&secret, &identity).await?;
            Ok((identity, secret))
        }
    }

    /// Fails if anyone has changed the Secret since `read` was read.
    pub(super) async fn save_identity(
        &self,
        read: &Secret,
        identity: &Identity,
    ) -> Result<Arc<Secret>, Problem> {
        let (secrets, name) = (&self.operator.caches.secrets, read.name_any());
        let mut manifest = self.identity_manifest(&name, identity);
        manifest["metadata"]["resourceVersion"] = read.resource_version().into();
        let (api, params) = (secrets.api(&self.namespace), PatchParams::default());
        secrets
            .write(&self.namespace, &name, api.patch(&name, &params, &Patch::Merge(manifest)))
            .await
    }

    async fn create_identity(&self, name: &str) -> Result<Arc<Secret>, Problem> {
        // A new identity could never use them, and would be in the way of restoring the old one.
        if let Some(claim) = self.cached_claims().iter().find(|claim| !is_terminating(&***claim)) {
            let message = format!(
                "Secret {name} is gone, but claims such as {} remain. Restore the Secret; or, to \
                 give up the data, delete the resource and its claims",
                claim.name_any()
            );
            return Err(Problem::obstacle("IdentityMissing", message));
        }
        let identity = Identity::generate()?;
        info!(cluster_id = identity.cluster_id, "creating Secret {name}");
        let secret = serde_json::from_value(self.identity_manifest(name, &identity));
        let secret: Secret = secret.context("building the identity Secret")?;
        let secrets = &self.operator.caches.secrets;
        let (api, params) = (secrets.api(&self.namespace), PostParams::default());
        secrets.write(&self.namespace, name, api.create(&params, &secret)).await
    }

    fn identity_manifest(&self, name: &str, identity: &Identity) -> Value {
        let labels = self.manifests().labels();
        json!({
            "metadata": {"name": name, "labels": labels, "annotations": keep_annotations()},
            "type": SECRET_TYPE,
            "data": data::<K>(identity),
        })
    }
}

fn data<K: Kind>(identity: &Identity) -> Value {
    let (kind, identity) = (K::kind(&()), json!(identity).to_string());
    secret_data([(FORMAT_KEY, FORMAT_VERSION), (KIND_KEY, &kind), (IDENTITY_KEY, &identity)])
}

/// No error quotes the identity, since errors end up in the status.
fn read<K: Kind>(secret: &Secret) -> anyhow::Result<Identity> {
    ensure!(secret.type_.as_deref() == Some(SECRET_TYPE), "its type is not {SECRET_TYPE}");
    let required = |key| entry(secret, key).with_context(|| format!("it has no entry {key}"));
    let (version, kind) = (required(FORMAT_KEY)?, required(KIND_KEY)?);
    ensure!(version == FORMAT_VERSION, "it has format {version:.16}, not {FORMAT_VERSION}");
    ensure!(kind == K::kind(&()), "it belongs to a {kind:.64}");
    let identity = serde_json::from_str(&required(IDENTITY_KEY)?);
    identity.ok().with_context(|| format!("its entry {IDENTITY_KEY} is damaged"))
}

#[cfg(test)]
mod tests {
    use quorate_crds::PaxosStore;

    use super::*;

    #[test]
    fn only_a_sound_identity_of_our_kind_and_format_is_read() {
        let identity = Identity::generate().unwrap();
        let read_with = |key: &str, text: &str| {
            let mut secret = json!({"type": SECRET_TYPE, "data": data::<PaxosStore>(&identity)});
            secret["data"][key] = secret_data([(key, text)])[key].take();
            read::<PaxosStore>(&serde_json::from_value(secret).unwrap())
        };
        assert!(read_with("note", "anything").unwrap() == identity);
        for (key, text) in [(FORMAT_KEY, "2"), (KIND_KEY, "BftCluster"), (IDENTITY_KEY, "{")] {
            assert!(read_with(key, text).is_err(), "{key}");
        }
    }
}
