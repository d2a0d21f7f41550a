//! The `PaxosStore` kind.

use kube::CustomResource;
use quorate_admin::{RULES_VERSION, Settings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CommonSpec, Kind, Quorum, Role, Rule, Status, ports};

const STORE_ROLE: &str = "store";
/// A century, which keeps a deadline in milliseconds far from overflowing.
const TOKEN_SECONDS_MAX: u64 = 100 * 365 * 86_400;
const NEVER: &str = "Never";

/// Every field is optional.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "quorate.dev",
    version = "v1alpha1",
    kind = "PaxosStore",
    doc = "A replicated key-value store that speaks etcd's API and plain HTTP, and repairs itself.",
    namespaced,
    status = "Status",
    derive = "PartialEq",
    shortname = "paxos",
    shortname = "pxs",
    category = "quorate"
)]
#[serde(default, rename_all = "camelCase")]
pub struct PaxosStoreSpec {
    /// The number of members, from 1 to 15. The store serves while a majority is up, so 3 survive
    /// the loss of one and 5 the loss of two. Immutable.
    pub replicas: i32,
    /// How the members agree on the order of writes. Immutable.
    pub protocol: Protocol,
    /// How long old revisions stay readable: a duration such as 90s, 1h30m or 7d, or Never to turn
    /// compaction by age off. History is compacted sooner when it would fill the quota.
    #[schemars(with = "String", length(max = 32))]
    pub history_retention: Retention,
    /// How long a login token lasts without being used: a duration such as 5m.
    #[schemars(with = "String", length(max = 32))]
    pub token_retention: Retention,
    #[serde(flatten)]
    pub common: CommonSpec,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Protocol {
    #[default]
    MultiPaxos,
}

/// A duration or `Never`, kept as it was written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Retention {
    text: String,
    seconds: Option<u64>,
}

impl TryFrom<String> for Retention {
    type Error = humantime::DurationError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let duration = (text != NEVER).then(|| humantime::parse_duration(&text)).transpose()?;
        Ok(Self { text, seconds: duration.map(|duration| duration.as_secs()) })
    }
}

impl From<Retention> for String {
    fn from(retention: Retention) -> Self {
        retention.text
    }
}

impl Default for PaxosStoreSpec {
    fn default() -> Self {
        Self {
            replicas: 3,
            protocol: Protocol::default(),
            history_retention: Retention { text: "1h".into(), seconds: Some(3600) },
            token_retention: Retention { text: "5m".into(), seconds: Some(300) },
            common: CommonSpec::default(),
        }
    }
}

impl Kind for PaxosStore {
    const CLIENT_PORT: u16 = ports::CLIENT;
    const CLIENT_ROLE: &'static str = STORE_ROLE;

    fn rules() -> Vec<Rule> {
        let is_duration = "self.matches('^([0-9]{1,9}[smhd])+$') && self.matches('[1-9]')";
        vec![
            Rule::new("spec.replicas", "self >= 1 && self <= 15", "must be from 1 to 15"),
            Rule::immutable("spec.replicas"),
            Rule::immutable("spec.protocol"),
            Rule::new(
                "spec.historyRetention",
                format!("self == '{NEVER}' || ({is_duration})"),
                "must be a positive duration such as 90s, 1h30m or 7d, or Never",
            ),
            Rule::new("spec.tokenRetention", is_duration, "must be a positive duration such as 5m"),
        ]
    }

    fn roles(&self) -> Vec<Role> {
        let replicas = self.spec.replicas.try_into().unwrap_or_default();
        vec![Role { name: STORE_ROLE, replicas, has_disk: true, quorum: Quorum::Majority }]
    }

    fn common(&self) -> &CommonSpec {
        &self.spec.common
    }

    fn settings(&self) -> Settings {
        Settings {
            rules_version: RULES_VERSION,
            quota_bytes: self.spec.common.quota_bytes(),
            history_seconds: self.spec.history_retention.seconds,
            token_seconds: self
                .spec
                .token_retention
                .seconds
                .map_or(0, |it| it.min(TOKEN_SECONDS_MAX)),
        }
    }

    fn status(&self) -> Option<&Status> {
        self.status.as_ref()
    }
}
