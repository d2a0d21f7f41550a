//! The `PaxosStore` kind.

use kube::CustomResource;
use quorate_manager::Goal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    ClientApi, CommonSpec, KeyValueSpec, Kind, Placement, Quorum, Resources, Role, Rule,
    StatefulSpec, Status,
};

const STORE_ROLE: &str = "store";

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
    /// the loss of one and 5 the loss of two. A change adds or retires one member at a time.
    pub replicas: i32,
    /// How the members agree on writes. Immutable. PerKey has no leader, no etcd API and a fixed
    /// number of members.
    pub protocol: Protocol,
    #[serde(flatten)]
    pub store: KeyValueSpec,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Protocol {
    #[default]
    MultiPaxos,
    RingBroadcast,
    PerKey,
}

impl Default for PaxosStoreSpec {
    fn default() -> Self {
        Self { replicas: 3, protocol: Protocol::default(), store: KeyValueSpec::default() }
    }
}

impl Kind for PaxosStore {
    const CLIENT_API: ClientApi = ClientApi::KeyValue;
    const CLIENT_ROLE: &'static str = STORE_ROLE;

    fn rules() -> Vec<Rule> {
        let mut rules =
            vec![Rule::between("spec.replicas", 1, 15), Rule::immutable("spec.protocol")];
        let is_fixed = "self.protocol != 'PerKey' || self.replicas == oldSelf.replicas";
        rules.push(
            Rule::new("spec.replicas", is_fixed, "cannot be changed with protocol PerKey")
                .within("spec"),
        );
        rules.extend(KeyValueSpec::rules());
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
                Protocol::PerKey => "PerKey",
            }),
        }]
    }

    fn common(&self) -> &CommonSpec {
        &self.spec.store.common
    }

    fn stateful(&self) -> Option<&StatefulSpec> {
        Some(&self.spec.store.stateful)
    }

    fn resources(&self) -> Resources {
        self.spec.store.stateful.resources()
    }

    fn goal(&self) -> Goal {
        Goal::Replicate(self.spec.store.settings())
    }

    fn status(&self) -> Option<&Status> {
        self.status.as_ref()
    }
}
