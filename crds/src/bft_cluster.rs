//! The `BftCluster` kind.

use kube::CustomResource;
use quorate_admin::Duty;
use quorate_manager::Goal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    ClientApi, CommonSpec, KeyValueSpec, Kind, Quorum, Resources, Role, Rule, StatefulSpec, Status,
};

/// Every field is optional.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "quorate.dev",
    version = "v1alpha1",
    kind = "BftCluster",
    doc = "A key-value store that speaks etcd's API and plain HTTP, and stays right while replicas lie.",
    namespaced,
    status = "Status",
    derive = "PartialEq",
    shortname = "bft",
    shortname = "bftc",
    category = "quorate"
)]
#[serde(default, rename_all = "camelCase")]
pub struct BftClusterSpec {
    /// The members that order and execute requests: 4, 7 or 10, of which 1, 2 or 3 may crash or
    /// lie. Immutable.
    pub replicas: i32,
    /// The members that serve clients, and pass on only what enough replicas agree on, from 1 to
    /// 10. Each holds the state in memory, so it gets the same resources as a replica.
    pub gateways: i32,
    #[serde(flatten)]
    pub store: KeyValueSpec,
}

impl Default for BftClusterSpec {
    fn default() -> Self {
        Self { replicas: 4, gateways: 2, store: KeyValueSpec::default() }
    }
}

impl Kind for BftCluster {
    const CLIENT_API: ClientApi = ClientApi::KeyValue;
    const CLIENT_ROLE: &'static str = Duty::Gateway.role();
    const MAIN_ROLE: &'static str = Duty::BftReplica.role();
    const LEADER_TITLE: &'static str = "Primary";

    fn rules() -> Vec<Rule> {
        let mut rules = vec![
            Rule::new("spec.replicas", "self in [4, 7, 10]", "must be 4, 7 or 10"),
            Rule::immutable("spec.replicas"),
            Rule::between("spec.gateways", 1, 10),
        ];
        rules.extend(KeyValueSpec::rules());
        rules
    }

    fn roles(&self) -> Vec<Role> {
        let replica = Role::with_duty(Duty::BftReplica, self.spec.replicas, Quorum::Byzantine);
        vec![
            Role { protocol: Some("PBFT"), ..replica },
            Role::with_duty(Duty::Gateway, self.spec.gateways, Quorum::Any),
        ]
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
        Goal::Guard(self.spec.store.settings())
    }

    fn status(&self) -> Option<&Status> {
        self.status.as_ref()
    }
}
