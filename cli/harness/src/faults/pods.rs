//! Faults for pods. Deletions work on any cluster. The rest reach into a node with `docker exec`,
//! and so need kind.

use std::fmt::Debug;

use futures::future::try_join_all;
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim, Pod};
use k8s_openapi::serde::de::DeserializeOwned;
use kube::api::DeleteParams;
use kube::{Api, Client, Resource};
use quorate_access::call_kubernetes as call;
use quorate_crds::names;
use tokio::process::Command;

use super::{Faults, Result, Signal, missing, output_of};

/// With none at all, a StatefulSet would start the next pod while this one may still run.
const KILL_GRACE_SECONDS: u32 = 1;

pub struct PodFaults {
    client: Client,
    namespace: String,
}

/// A pod's running container.
pub struct Container {
    /// As its runtime knows it.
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

impl PodFaults {
    pub fn within(client: Client, namespace: &str) -> Self {
        Self { client, namespace: namespace.into() }
    }

    /// Fails unless the API server would let these credentials delete the pod, and its claim too.
    pub async fn rehearse(&self, pod: &str, with_volume: bool) -> Result<()> {
        let rehearsal = DeleteParams::default().dry_run();
        if with_volume {
            self.delete::<PersistentVolumeClaim>(&names::claim(pod), &rehearsal).await?;
        }
        self.delete::<Pod>(pod, &rehearsal).await
    }

    pub async fn container(&self, pod: &str) -> Result<Container> {
        let find = |pod: Pod| {
            let status = pod.status?.container_statuses?.into_iter().next()?;
            status.state?.running?;
            let id = status.container_id?.split_once("://")?.1.into();
            Some(Container { id, node: pod.spec?.node_name? })
        };
        let found = call(format!("get pod {pod}"), self.api().get_opt(pod)).await?;
        found.and_then(find).ok_or_else(|| missing(pod, "running container"))
    }

    /// Where on its node a pod's volume is.
    async fn volume_path(&self, pod: &str) -> Result<String> {
        let claims = self.api::<PersistentVolumeClaim>();
        let claim = call(format!("get the claim of {pod}"), claims.get(&names::claim(pod))).await?;
        let name = claim.spec.and_then(|spec| spec.volume_name);
        let name = name.ok_or_else(|| missing(pod, "volume"))?;
        let volumes = Api::<PersistentVolume>::all(self.client.clone());
        let volume = call(format!("get volume {name}"), volumes.get(&name)).await?;
        let path = volume.spec.and_then(|spec| Some(spec.host_path?.path));
        path.ok_or_else(|| missing(pod, "volume on its node"))
    }

    async fn delete<K: Namespaced>(&self, name: &str, how: &DeleteParams) -> Result<()> {
        call(format!("delete {} {name}", K::kind(&())), self.api::<K>().delete(name, how)).await?;
        Ok(())
    }

    fn api<K: Namespaced>(&self) -> Api<K> {
        Api::namespaced(self.client.clone(), &self.namespace)
    }
}

trait Namespaced:
    Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned
{
}
impl Namespaced for Pod {}
impl Namespaced for PersistentVolumeClaim {}

impl Faults for PodFaults {
    async fn process(&self, member: &str) -> Result<String> {
        Ok(self.container(member).await?.id)
    }

    async fn terminate(&self, member: &str) -> Result<()> {
        self.delete::<Pod>(member, &DeleteParams::default()).await
    }

    async fn kill(&self, members: &[&str]) -> Result<()> {
        let at_once = DeleteParams::default().grace_period(KILL_GRACE_SECONDS);
        try_join_all(members.iter().map(|pod| self.delete::<Pod>(pod, &at_once))).await.map(drop)
    }

    async fn signal(&self, members: &[&str], signal: Signal) -> Result<()> {
        let containers = try_join_all(members.iter().map(|member| self.container(member))).await?;
        let kill = format!(r#"ctr -n k8s.io tasks kill --signal {signal} "$1""#);
        try_join_all(containers.iter().map(|it| it.on_node(&kill, &it.id))).await.map(drop)
    }

    async fn lose_volumes(&self, members: &[&str]) -> Result<()> {
        // A claim lingers until its pod has gone, so the claims go first.
        for claim in members.iter().map(|member| names::claim(member)) {
            self.delete::<PersistentVolumeClaim>(&claim, &DeleteParams::default()).await?;
        }
        try_join_all(members.iter().map(|member| self.terminate(member))).await.map(drop)
    }

    async fn in_volume(&self, member: &str, script: &str) -> Result<String> {
        let (container, path) = (self.container(member).await?, self.volume_path(member).await?);
        container.on_node(&format!("cd \"$1\"\n{script}"), &path).await
    }
}
