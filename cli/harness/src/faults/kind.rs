//! Faults for pods. Deletions work on any cluster. The rest reach into a node with `docker exec`,
//! and so need kind.

use std::fmt::Debug;

use futures::future::try_join_all;
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim, Pod};
use k8s_openapi::serde::de::DeserializeOwned;
use kube::api::DeleteParams;
use kube::{Api, Client, Resource};
use quorate_crds::names;
use tokio::process::Command;

use super::{Faults, Result, Signal, missing, output_of};

/// For the pods in the client's default namespace.
pub struct KindFaults(pub Client);

/// A pod's running container.
pub struct Container {
    /// As containerd knows it.
    pub id: String,
    node: String,
}

impl Container {
    /// Runs a shell script on the container's node, with `argument` as `$1`.
    pub async fn on_node(&self, script: &str, argument: &str) -> Result<String> {
        let shell = ["exec", &self.node, "sh", "-ec", script, "sh", argument];
        output_of(Command::new("docker").args(shell)).await
    }
}

impl KindFaults {
    pub async fn container(&self, pod: &str) -> Result<Container> {
        let find = |pod: Pod| {
            let status = pod.status?.container_statuses?.into_iter().next()?;
            status.state?.running?;
            let id = status.container_id?.strip_prefix("containerd://")?.into();
            Some(Container { id, node: pod.spec?.node_name? })
        };
        let found = self.api().get_opt(pod).await.map_err(Box::new)?;
        found.and_then(find).ok_or_else(|| missing(pod, "running container"))
    }

    /// Where on its node a pod's volume is.
    async fn volume_path(&self, pod: &str) -> Result<String> {
        let claims = self.api::<PersistentVolumeClaim>();
        let claim = claims.get(&names::claim(pod)).await.map_err(Box::new)?;
        let name = claim.spec.and_then(|spec| spec.volume_name);
        let name = name.ok_or_else(|| missing(pod, "volume"))?;
        let volumes = Api::<PersistentVolume>::all(self.0.clone());
        let volume = volumes.get(&name).await.map_err(Box::new)?;
        let path = volume.spec.and_then(|spec| Some(spec.host_path?.path));
        path.ok_or_else(|| missing(pod, "volume on its node"))
    }

    async fn delete<K: Namespaced>(&self, name: String) -> Result<()> {
        self.api::<K>().delete(&name, &DeleteParams::default()).await.map_err(Box::new)?;
        Ok(())
    }

    fn api<K: Namespaced>(&self) -> Api<K> {
        Api::default_namespaced(self.0.clone())
    }
}

trait Namespaced:
    Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned
{
}
impl Namespaced for Pod {}
impl Namespaced for PersistentVolumeClaim {}

impl Faults for KindFaults {
    async fn process(&self, member: &str) -> Result<String> {
        Ok(self.container(member).await?.id)
    }

    async fn terminate(&self, member: &str) -> Result<()> {
        self.delete::<Pod>(member.into()).await
    }

    async fn signal(&self, members: &[&str], signal: Signal) -> Result<()> {
        let containers = try_join_all(members.iter().map(|member| self.container(member))).await?;
        let kill = format!(r#"ctr -n k8s.io tasks kill --signal {signal} "$1""#);
        try_join_all(containers.iter().map(|it| it.on_node(&kill, &it.id))).await.map(drop)
    }

    async fn lose_volumes(&self, members: &[&str]) -> Result<()> {
        // A claim lingers until its pod has gone, so the claims go first.
        let claim = |member: &&str| self.delete::<PersistentVolumeClaim>(names::claim(member));
        try_join_all(members.iter().map(claim)).await?;
        try_join_all(members.iter().map(|member| self.terminate(member))).await.map(drop)
    }

    async fn in_volume(&self, member: &str, script: &str) -> Result<String> {
        let (container, path) = (self.container(member).await?, self.volume_path(member).await?);
        container.on_node(&format!("cd \"$1\"\n{script}"), &path).await
    }
}
