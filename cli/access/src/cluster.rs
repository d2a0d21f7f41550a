//! One resource on Kubernetes. Everything goes through the API server, members' ports included.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::api::{ApiResource, DynamicObject, Patch, PatchParams};
use kube::{Api, Client};
use quorate_crds::names;
use serde_json::{Value, json};
use tokio::io::DuplexStream;

use crate::AccessError;
use crate::error::within;

const API_DEADLINE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(crate) struct Cluster(pub Client);

impl Cluster {
    pub async fn resource(&self, kind: &ApiResource, name: &str) -> Result<Value, AccessError> {
        let api = Api::<DynamicObject>::default_namespaced_with(self.0.clone(), kind);
        let found = call(format!("get {} {name}", kind.kind), api.get_opt(name)).await?;
        serde_json::to_value(found.ok_or_else(|| self.no_resource(name))?)
            .map_err(AccessError::Malformed)
    }

    pub async fn annotate(
        &self,
        kind: &ApiResource,
        name: &str,
        key: &str,
        value: Option<&str>,
    ) -> Result<(), AccessError> {
        let api = Api::<DynamicObject>::default_namespaced_with(self.0.clone(), kind);
        let patch = Patch::Merge(json!({"metadata": {"annotations": {key: value}}}));
        call(
            format!("annotate {} {name}", kind.kind),
            api.patch(name, &PatchParams::default(), &patch),
        )
        .await
        .map(drop)
    }

    pub fn no_resource(&self, name: &str) -> AccessError {
        let place = format!("namespace {}", self.0.default_namespace());
        AccessError::NoResource { name: name.into(), place }
    }

    pub async fn secret(&self, name: &str) -> Result<BTreeMap<String, String>, AccessError> {
        let api = Api::<Secret>::default_namespaced(self.0.clone());
        let entries = call(format!("get Secret {name}"), api.get(name)).await?.data;
        let entries = entries.into_iter().flatten();
        Ok(entries.map(|(key, value)| (key, String::from_utf8_lossy(&value.0).into())).collect())
    }

    /// If nothing listens on the port, the stream ends without a byte.
    pub async fn forward(&self, pod: &str, port: u16) -> Result<DuplexStream, AccessError> {
        let api = Api::<Pod>::default_namespaced(self.0.clone());
        let doing = format!("forward a port of pod {pod}");
        let stream = call(doing, api.portforward(pod, &[port])).await?.take_stream(port);
        stream.ok_or(AccessError::Connect {
            member: pod.into(),
            cause: io::ErrorKind::NotConnected.into(),
        })
    }

    /// The name by which other pods find a pod of a StatefulSet or, with none, any member.
    pub fn host(&self, name: &str, pod: Option<&str>) -> String {
        let service = pod.map_or(name.into(), |pod| format!("{pod}.{}", names::peer_service(name)));
        format!("{service}.{}.svc", self.0.default_namespace())
    }
}

async fn call<T>(
    doing: String,
    request: impl Future<Output = kube::Result<T>>,
) -> Result<T, AccessError> {
    let failed = |cause| AccessError::Kubernetes { doing, cause: Box::new(cause) };
    within(API_DEADLINE, "the API server", async { request.await.map_err(failed) }).await
}
