//! The fields that every kind's spec has. Doc comments on fields become the CRDs' descriptions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{HostingSpec, Quantity};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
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
    #[schemars(length(max = 64), inner(length(max = 63)))]
    pub client_certificates: Vec<String>,
    /// Lets `quorate fault` make members crash, freeze or go wrong. For test clusters.
    pub fault_injection: bool,
    /// While true, the operator watches and reports, but repairs and restarts nothing.
    pub paused: bool,
    /// The members' image. Defaults to the operator's image when the resource was created, which
    /// is in status.defaultImage. A change restarts the members one at a time.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512))]
    pub image: Option<String>,
    #[serde(flatten)]
    pub hosting: HostingSpec,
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
