//! Finding every resource in one place, as often as one likes.

use kube::{Client, ResourceExt};
use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::{AccessError, RunFolder, Target, kinds};

pub struct Finder(Scope);

enum Scope {
    Cluster { cluster: Cluster, in_every_namespace: bool },
    Local(RunFolder),
}

impl Finder {
    pub(crate) fn on_cluster(client: Client, in_every_namespace: bool) -> Self {
        Self(Scope::Cluster { cluster: Cluster::new(client), in_every_namespace })
    }

    pub(crate) fn local(run: RunFolder) -> Self {
        Self(Scope::Local(run))
    }

    /// For a person.
    pub fn place(&self) -> String {
        match &self.0 {
            Scope::Cluster { in_every_namespace: true, .. } => "all namespaces".into(),
            Scope::Cluster { cluster, .. } => format!("namespace {}", cluster.namespace),
            Scope::Local(run) => run.path().display().to_string(),
        }
    }

    /// Each as it is now, by namespace and name. In a local run, those that are running.
    pub async fn find(&self) -> Result<Vec<(Target, Value)>, AccessError> {
        let mut found = Vec::new();
        match &self.0 {
            Scope::Cluster { cluster, in_every_namespace } => {
                for kind in kinds::apis() {
                    for resource in cluster.resources(&kind, *in_every_namespace).await? {
                        let namespace = resource.namespace().unwrap_or_default();
                        let cluster = Cluster { namespace, ..cluster.clone() };
                        let (name, resource) = (resource.name_any(), json!(resource));
                        found.push((Target::of(cluster, &name, &resource)?, resource));
                    }
                }
            }
            Scope::Local(run) => {
                for name in run.running()? {
                    let target = Target::local(run.clone(), &name)?;
                    found.extend(target.resource().await.map(|resource| (target, resource)));
                }
            }
        }
        found.sort_by(|(a, _), (b, _)| (a.namespace(), a.name()).cmp(&(b.namespace(), b.name())));
        Ok(found)
    }
}
