//! The `PaxosStore` kind.

use std::time::Duration;

use kube::CustomResource;
use quorate_admin::{RULES_VERSION, Settings};
use quorate_manager::Goal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::time_span::NEVER;
use crate::{
    ClientApi, CommonSpec, Kind, Placement, Quorum, Resources, Role, Rule, StatefulSpec, Status,
    TimeSpan, rules,
};

const STORE_ROLE: &str = "store";
/// A century, which keeps a deadline in milliseconds far from overflowing.
const TOKEN_SECONDS_MAX: u64 = 100 * 365 * 86_400;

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
    pub history_retention: TimeSpan,
    /// How long a login token lasts without being used: a duration such as 5m.
    #[schemars(with = "String", length(max = 32))]
    pub token_retention: TimeSpan,
    #[serde(flatten)]
    pub common: CommonSpec,
    #[serde(flatten)]
    pub stateful: StatefulSpec,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Protocol {
    #[default]
    MultiPaxos,
    RingBroadcast,
}

impl Default for PaxosStoreSpec {
    fn default() -> Self {
        Self {
            replicas: 3,
            protocol: Protocol::default(),
            history_retention: Duration::from_secs(3600).into(),
            token_retention: Duration::from_secs(300).into(),
            common: CommonSpec::default(),
            stateful: StatefulSpec::default(),
        }
    }
}

impl Kind for PaxosStore {
    const CLIENT_API: ClientApi = ClientApi::KeyValue;
    const CLIENT_ROLE: &'static str = STORE_ROLE;

    fn rules() -> Vec<Rule> {
        let is_duration = "self.matches('^([0-9]{1,9}[smhd])+$') && self.matches('[1-9]')";
        let mut rules = vec![
            Rule::between("spec.replicas", 1, 15),
            Rule::immutable("spec.replicas"),
            Rule::immutable("spec.protocol"),
            Rule::new(
                "spec.historyRetention",
                format!("self == '{NEVER}' || ({is_duration})"),
                "must be a positive duration such as 90s, 1h30m or 7d, or Never",
            ),
            Rule::new("spec.tokenRetention", is_duration, "must be a positive duration such as 5m"),
        ];
        rules.extend(rules::stateful());
        rules
    }

    fn roles(&self) -> Vec<Role> {
        let replicas = self.spec.replicas.try_into().unwrap_or_default();
        vec![Role {
            name: STORE_ROLE,
            replicas,
            placement: Placement::Replicas,
            is_on_host_network: false,
            has_disk: true,
            quorum: Quorum::Majority,
            duty: None,
            protocol: Some(match self.spec.protocol {
                Protocol::MultiPaxos => "MultiPaxos",
                Protocol::RingBroadcast => "RingBroadcast",
            }),
        }]
    }

    fn common(&self) -> &CommonSpec {
        &self.spec.common
    }

    fn stateful(&self) -> Option<&StatefulSpec> {
        Some(&self.spec.stateful)
    }

    fn resources(&self) -> Resources {
        self.spec.stateful.resources()
    }

    fn goal(&self) -> Goal {
        Goal::Replicate(self.settings())
    }

    fn status(&self) -> Option<&Status> {
        self.status.as_ref()
    }
}

impl PaxosStore {
    pub fn settings(&self) -> Settings {
        let seconds = |span: &TimeSpan| span.duration().map(|duration| duration.as_secs());
        Settings {
            rules_version: RULES_VERSION,
            quota_bytes: self.spec.stateful.quota_bytes(),
            history_seconds: seconds(&self.spec.history_retention),
            token_seconds: seconds(&self.spec.token_retention)
                .map_or(0, |it| it.min(TOKEN_SECONDS_MAX)),
        }
    }
}
