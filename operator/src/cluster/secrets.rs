//! The Secrets that are issued from the identity, and so can always be issued again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use quorate_admin::tls::Credentials;
use quorate_crds::{Kind, names};
use quorate_supervisor::{Grant, Identity};

use super::Cluster;
use crate::manifests::secret_data;
use crate::problem::Problem;

/// One token for each pod that has a disk, and one for each role that has none.
pub(super) struct Tokens {
    pub secret: Arc<Secret>,
    pub by_holder: BTreeMap<String, String>,
}

pub(super) fn entry(secret: &Secret, key: &str) -> Option<String> {
    String::from_utf8(secret.data.as_ref()?.get(key)?.0.clone()).ok()
}

impl<K: Kind> Cluster<'_, K> {
    pub(super) async fn ensure_tokens(&self, identity: &Identity) -> Result<Tokens, Problem> {
        let name = names::token_secret(&self.name);
        let live = self.find_owned(&self.operator.caches.secrets, &name).await?;
        let mut by_holder = BTreeMap::new();
        for role in self.resource.roles() {
            let seats = self.resource.seats(&role, &identity.record);
            for holder in BTreeSet::from_iter(seats.iter().map(|seat| role.token_holder(seat))) {
                let kept = live.as_ref().and_then(|secret| entry(secret, holder));
                let kept = kept.filter(|token| identity.has_issued_token(token));
                let token =
                    kept.map_or_else(|| identity.issue_token(holder, !role.has_disk), Ok)?;
                by_holder.insert(holder.into(), token);
            }
        }
        Ok(Tokens { secret: self.store_tokens(live, &by_holder).await?, by_holder })
    }

    pub(super) async fn store_tokens(
        &self,
        live: Option<Arc<Secret>>,
        by_holder: &BTreeMap<String, String>,
    ) -> Result<Arc<Secret>, Problem> {
        let data = secret_data(by_holder.iter().map(|(pod, token)| (&**pod, &**token)));
        let manifest = self.manifests().secret(&names::token_secret(&self.name), "Opaque", data);
        self.update(&self.operator.caches.secrets, live, manifest).await
    }

    pub(super) async fn ensure_client_secrets(
        &self,
        identity: &Identity,
        server_ca: Option<&str>,
    ) -> Result<(), Problem> {
        let users = self.resource.common().client_certificates.iter();
        let wanted: BTreeMap<String, Grant> = users
            .map(|it| {
                (
                    names::user_secret(&self.name, &it.name),
                    Grant { user: &it.name, key_prefix: it.prefix.as_deref() },
                )
            })
            .chain([(
                names::client_secret(&self.name),
                Grant { user: names::DEFAULT_USER, key_prefix: None },
            )])
            .collect();
        for (name, grant) in &wanted {
            self.ensure_credentials(name, |found| identity.client(found, *grant, server_ca), None)
                .await?;
        }
        let (secrets, prefix) = (&self.operator.caches.secrets, names::user_secret(&self.name, ""));
        let unwanted = secrets.store.state_filter(|secret| {
            let name = secret.metadata.name.as_deref().unwrap_or_default();
            name.starts_with(&prefix)
                && !wanted.contains_key(name)
                && secret.metadata.namespace.as_ref() == Some(&self.namespace)
                && self.owns(secret)
        });
        for secret in unwanted {
            secrets.delete(&secret, None).await?;
        }
        Ok(())
    }

    pub(super) async fn ensure_admin_secret(&self, identity: &Identity) -> Result<(), Problem> {
        let name = names::admin_secret(&self.name);
        let cluster_id = Some((names::CLUSTER_ID_KEY, &*identity.cluster_id));
        self.ensure_credentials(&name, |found| identity.administrator(found), cluster_id).await
    }

    async fn ensure_credentials(
        &self,
        name: &str,
        renew: impl Fn(Option<Credentials>) -> anyhow::Result<Credentials>,
        extra: Option<(&str, &str)>,
    ) -> Result<(), Problem> {
        let secrets = &self.operator.caches.secrets;
        let live = self.find_owned(secrets, name).await?;
        let found = live.as_ref().and_then(|it| Credentials::from_files(|key| entry(it, key)).ok());
        let credentials = renew(found)?;
        let data = secret_data(extra.into_iter().chain(credentials.files()));
        let manifest = self.manifests().secret(name, "kubernetes.io/tls", data);
        self.update(secrets, live, manifest).await.map(drop)
    }
}
