//! The fields that every kind's spec has. Doc comments on fields become the CRDs' descriptions.

use std::collections::BTreeMap;

use quorate_admin::Exposure;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Quantity, quota_bytes};

const POD_NAME: &str = "$(POD_NAME)";
const MEMORY_REQUEST_MIB: u64 = 256;
const MEMORY_LIMIT_MIB: u64 = 2048;
const VOLUME_MIB: u64 = 8192;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct CommonSpec {
    /// How clients connect. MutualTLS: they must show a certificate, as in the Secret NAME-client.
    /// TLS: encrypted, and open to anyone who can reach the port until authentication is enabled
    /// through the client API. Plaintext: not encrypted either.
    pub client_security: ClientSecurity,
    /// Where clients should find each member, for those that ask for the member list, such as
    /// https://kv.example.com:2379. $(POD_NAME) stands for the member's name. The hosts are put in
    /// the members' certificates. Defaults to each pod's own name in the cluster.
    #[serde(rename = "advertisedURLs", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 8), inner(length(max = 280)))]
    pub advertised_urls: Vec<String>,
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
    /// Each member's volume.
    pub storage: Storage,
    /// Each member's compute resources, as in a container. The memory request defaults to 256Mi,
    /// and the limit to 2Gi or the request if that is more. The limit bounds the quota.
    pub resources: Resources,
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Storage {
    /// The volume's size, at least 256Mi. It bounds the quota. Immutable.
    pub size: Quantity,
    /// Defaults to the cluster's default class. Immutable.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub storage_class_name: Option<String>,
    /// What deleting the resource does to its volumes and identity. Retain: they stay, and
    /// applying the resource again brings the data back. Delete: they are destroyed.
    pub when_deleted: WhenDeleted,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum WhenDeleted {
    #[default]
    Retain,
    Delete,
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

impl CommonSpec {
    /// Adds what the spec asks for to the platform's own names, and its `host:port` of each member.
    pub fn exposure(
        &self,
        mut server_names: Vec<String>,
        members: impl Iterator<Item = (String, String)>,
    ) -> Exposure {
        let urls_of = |(member, address): (String, String)| {
            let advertised = self.advertised_urls.iter().map(|url| url.replace(POD_NAME, &member));
            let mut urls: Vec<String> = advertised.collect();
            if urls.is_empty() {
                urls.push(format!("{}://{address}", self.client_security.scheme()));
            }
            (member, urls)
        };
        let client_urls: BTreeMap<_, _> = members.map(urls_of).collect();
        let hosts = client_urls.values().flatten().filter_map(|url| {
            Some(url.parse::<http::Uri>().ok()?.host()?.trim_matches(['[', ']']).to_owned())
        });
        server_names.extend(hosts.chain(self.extra_certificate_names.iter().cloned()));
        server_names.sort();
        server_names.dedup();
        Exposure { server_names, client_urls }
    }

    pub fn quota_bytes(&self) -> u64 {
        quota_bytes(self.resources.memory_limit().value(), self.storage.size.value())
    }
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

impl Default for Storage {
    fn default() -> Self {
        let size = Quantity::from_mebibytes(VOLUME_MIB);
        Self { size, storage_class_name: None, when_deleted: WhenDeleted::default() }
    }
}

impl Resources {
    pub fn memory_limit(&self) -> Quantity {
        self.limits.memory.clone().unwrap_or_else(|| {
            let default = Quantity::from_mebibytes(MEMORY_LIMIT_MIB);
            let larger = self.requests.memory.clone().filter(|it| it.value() > default.value());
            larger.unwrap_or(default)
        })
    }

    /// These are not defaults in the schema, since the limit's depends on the request.
    pub fn with_defaults(&self) -> Self {
        let mut all = self.clone();
        all.limits.memory = Some(self.memory_limit());
        all.requests.memory.get_or_insert(Quantity::from_mebibytes(MEMORY_REQUEST_MIB));
        all
    }
}
