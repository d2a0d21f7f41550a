//! One resource on Kubernetes. Everything goes through the API server, members' ports included.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use k8s_openapi::api::core::v1::{self, Pod, Secret};
use kube::api::{ApiResource, DynamicObject, ListParams, Patch, PatchParams};
use kube::{Api, Client};
use quorate_crds::names;
use serde_json::{Value, json};
use tokio::io::DuplexStream;
use tokio::time::timeout;

use crate::{AccessError, Event};

const API_DEADLINE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(crate) struct Cluster {
    pub client: Client,
    pub namespace: String,
}

impl Cluster {
    pub fn new(client: Client) -> Self {
        Self { namespace: client.default_namespace().into(), client }
    }

    pub async fn resources(
        &self,
        kind: &ApiResource,
        in_every_namespace: bool,
    ) -> Result<Vec<DynamicObject>, AccessError> {
        let all = || Api::all_with(self.client.clone(), kind);
        let api = if in_every_namespace { all() } else { self.api_of(kind) };
        Ok(call(format!("list {}", kind.plural), api.list(&ListParams::default())).await?.items)
    }

    pub async fn events(&self, kind: &ApiResource, name: &str) -> Result<Vec<Event>, AccessError> {
        let api = Api::<v1::Event>::namespaced(self.client.clone(), &self.namespace);
        let about = format!("involvedObject.kind={},involvedObject.name={name}", kind.kind);
        let listed =
            call("list Events".into(), api.list(&ListParams::default().fields(&about))).await?;
        Ok(listed.into_iter().filter_map(Event::from_kubernetes).collect())
    }

    pub async fn resource(&self, kind: &ApiResource, name: &str) -> Result<Value, AccessError> {
        let api = self.api_of(kind);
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
        let api = self.api_of(kind);
        let patch = Patch::Merge(json!({"metadata": {"annotations": {key: value}}}));
        call(
            format!("annotate {} {name}", kind.kind),
            api.patch(name, &PatchParams::default(), &patch),
        )
        .await
        .map(drop)
    }

    pub fn no_resource(&self, name: &str) -> AccessError {
        let place = format!("namespace {}", self.namespace);
        AccessError::NoResource { name: name.into(), place }
    }

    pub async fn secret(&self, name: &str) -> Result<BTreeMap<String, String>, AccessError> {
        let api = Api::<Secret>::namespaced(self.client.clone(), &self.namespace);
        let entries = call(format!("get Secret {name}"), api.get(name)).await?.data;
        let entries = entries.into_iter().flatten();
        Ok(entries.map(|(key, value)| (key, String::from_utf8_lossy(&value.0).into())).collect())
    }

    /// If nothing listens on the port, the stream ends without a byte.
    pub async fn forward(&self, pod: &str, port: u16) -> Result<DuplexStream, AccessError> {
        let api = Api::<Pod>::namespaced(self.client.clone(), &self.namespace);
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
        format!("{service}.{}.svc", self.namespace)
    }

    fn api_of(&self, kind: &ApiResource) -> Api<DynamicObject> {
        Api::namespaced_with(self.client.clone(), &self.namespace, kind)
    }
}

/// `doing` completes "could not".
pub async fn call<T>(
    doing: String,
    request: impl Future<Output = kube::Result<T>>,
) -> Result<T, AccessError> {
    let failed = |cause| AccessError::Kubernetes { doing, cause: Box::new(cause) };
    timeout(API_DEADLINE, request)
        .await
        .map_err(|_| AccessError::NoCluster(API_DEADLINE))?
        .map_err(failed)
}
