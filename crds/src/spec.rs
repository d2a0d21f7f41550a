//! The fields that every kind's spec has. Doc comments on fields become the CRDs' descriptions.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{HostingSpec, Quantity, TimeSpan};

/// As long as Kubernetes waits before it evicts pods.
const DEAD_NODE_GRACE: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct CommonSpec {
    /// How clients connect. MutualTLS: they must show a certificate, as in the Secret NAME-client.
    /// TLS: encrypted, and open to anyone who can reach the port until authentication is enabled
    /// through the client API. Plaintext: not encrypted either.
    pub client_security: ClientSecurity,
    /// Further DNS names and IP addresses for the members' certificates.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32), inner(length(max = 253)))]
    pub extra_certificate_names: Vec<String>,
    /// Users that each get a client certificate in their own name, in the Secret NAME-client-USER.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub client_certificates: Vec<ClientCertificate>,
    /// A Secret with tls.crt and tls.key, and perhaps their ca.crt. Members show that certificate to
    /// the clients that ask for a DNS name in it, and their own to the rest.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub server_certificate_secret: Option<String>,
    /// A Secret with a ca.crt. Clients may show a certificate under it, or under the resource's own.
    #[serde(rename = "clientCASecret", skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub client_ca_secret: Option<String>,
    /// Lets `quorate fault` make members crash, freeze or go wrong. For test clusters.
    pub fault_injection: bool,
    /// While true, the operator watches and reports, but repairs and restarts nothing.
    pub paused: bool,
    /// While true, no pod runs. The volumes and the identity stay.
    pub hibernated: bool,
    /// How long a node may be down before the members that are tied to it are replaced, volumes and
    /// all: a duration such as 5m, or Never.
    #[schemars(with = "String", length(max = 32))]
    pub dead_node_grace: TimeSpan,
    /// The members' image. Defaults to the operator's image when the resource was created, which
    /// is in status.defaultImage. A change restarts the members one at a time.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512))]
    pub image: Option<String>,
    #[serde(flatten)]
    pub hosting: HostingSpec,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ClientCertificate {
    /// The user.
    #[schemars(length(max = 63))]
    pub name: String,
    /// In a key-value store, the certificate then opens the keys with this prefix and nothing else,
    /// whether or not authentication is on.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 128))]
    pub prefix: Option<String>,
}

impl Default for CommonSpec {
    fn default() -> Self {
        Self {
            client_security: ClientSecurity::default(),
            extra_certificate_names: Vec::new(),
            client_certificates: Vec::new(),
            server_certificate_secret: None,
            client_ca_secret: None,
            fault_injection: false,
            paused: false,
            hibernated: false,
            dead_node_grace: DEAD_NODE_GRACE.into(),
            image: None,
            hosting: HostingSpec::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ClientSecurity {
    #[default]
    #[serde(rename = "MutualTLS")]
    MutualTls,
    #[serde(rename = "TLS")]
    Tls,
    Plaintext,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Resources {
    /// What the scheduler sets aside.
    pub requests: Amounts,
    /// The most that a member may use.
    pub limits: Amounts,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub struct Amounts {
    /// Cores, such as 2 or 500m.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu: Option<Quantity>,
    /// Bytes of memory, such as 4Gi.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<Quantity>,
    /// Bytes of the node's own disk, which a member uses only for its container's log.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ephemeral_storage: Option<Quantity>,
}

impl ClientSecurity {
    pub fn scheme(self) -> &'static str {
        if self == Self::Plaintext { "http" } else { "https" }
    }

    /// As the spec and the node's command line spell it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::MutualTls => "MutualTLS",
            Self::Tls => "TLS",
            Self::Plaintext => "Plaintext",
        }
    }
}

impl Resources {
    /// Fills in memory. These are not defaults in the schema, since the limit's depends on the
    /// request.
    pub(crate) fn with_memory(&self, request_mib: u64, limit_mib: u64) -> Self {
        let mut all = self.clone();
        let request = all.requests.memory.get_or_insert(Quantity::from_mebibytes(request_mib));
        let limit = Quantity::from_mebibytes(limit_mib);
        all.limits.memory.get_or_insert(if request.value() > limit.value() {
            request.clone()
        } else {
            limit
        });
        all
    }
}
