//! The fields that say how Kubernetes should host the members. `quorate run` has no use for them.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Affinity, LocalObjectReference, PodSecurityContext, Toleration};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

type Strings = BTreeMap<String, String>;

/// The fields whose insides are Kubernetes' own, and are described in its manual.
pub(crate) const BORROWED_FIELDS: [&str; 4] =
    ["affinity", "imagePullSecrets", "podSecurityContext", "tolerations"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct HostingSpec {
    /// As in a pod.
    #[serde(skip_serializing_if = "Strings::is_empty")]
    pub node_selector: Strings,
    /// As in a pod. A podAntiAffinity replaces the one that spreads the members over nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub affinity: Option<Affinity>,
    /// As in a pod.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tolerations: Vec<Toleration>,
    /// As in a pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority_class_name: Option<String>,
    /// As in a pod.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub image_pull_secrets: Vec<LocalObjectReference>,
    /// A pod's securityContext. Each field that is set replaces the default for that field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_security_context: Option<PodSecurityContext>,
    /// For the members' pods, beside the operator's own.
    #[serde(skip_serializing_if = "Strings::is_empty")]
    pub pod_labels: Strings,
    /// For the members' pods.
    #[serde(skip_serializing_if = "Strings::is_empty")]
    pub pod_annotations: Strings,
    /// The clients' Service.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service: Option<ServiceSpec>,
    /// Makes a NetworkPolicy that opens the peer port to the members alone, the admin port to the
    /// operator alone, and the client and probe ports to everybody.
    pub network_policy: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ServiceSpec {
    /// ClusterIP, NodePort or LoadBalancer.
    pub r#type: ServiceType,
    /// Such as those that configure a load balancer.
    #[serde(skip_serializing_if = "Strings::is_empty")]
    pub annotations: Strings,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ServiceType {
    #[default]
    #[serde(rename = "ClusterIP")]
    ClusterIp,
    NodePort,
    LoadBalancer,
}
