//! What a resource's objects should look like. Nothing here reads or writes the cluster.

mod network;
mod workload;

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use kube::ResourceExt;
use quorate_crds::{Kind, names};
use serde_json::{Value, json};

use crate::Options;
pub use workload::TEMPLATE_LABEL;

pub type Labels = BTreeMap<String, String>;

pub struct Manifests<'a, K> {
    pub resource: &'a K,
    pub options: &'a Options,
}

pub fn kind_label<K: Kind>() -> String {
    K::kind(&()).to_lowercase()
}

/// For what outlives the resource. A GitOps tool may take it for its own by the instance label.
pub fn keep_annotations() -> Value {
    json!({
        "argocd.argoproj.io/compare-options": "IgnoreExtraneous",
        "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
        "helm.sh/resource-policy": "keep",
        "kustomize.toolkit.fluxcd.io/prune": "disabled",
    })
}

/// A Secret's `data`.
pub fn secret_data<'a>(entries: impl IntoIterator<Item = (&'a str, &'a str)>) -> Value {
    entries.into_iter().map(|(key, text)| (key, json!(ByteString(text.into())))).collect()
}

impl<K: Kind> Manifests<'_, K> {
    /// Every object of the resource has these.
    pub fn labels(&self) -> Labels {
        Labels::from([
            (names::KIND_LABEL.into(), kind_label::<K>()),
            (names::INSTANCE_LABEL.into(), self.resource.name_any()),
            (names::MANAGED_BY_LABEL.into(), names::OPERATOR.into()),
        ])
    }

    fn role_labels(&self, role: &str) -> Labels {
        let mut labels = self.labels();
        labels.insert(names::COMPONENT_LABEL.into(), role.into());
        labels
    }

    /// For an object that goes when the resource does.
    fn metadata(&self, name: &str, labels: Labels) -> Value {
        json!({
            "name": name,
            "labels": labels,
            "ownerReferences": [self.resource.controller_owner_ref(&())],
        })
    }

    pub fn secret(&self, name: &str, type_: &str, data: Value) -> Value {
        json!({"metadata": self.metadata(name, self.labels()), "type": type_, "data": data})
    }
}
