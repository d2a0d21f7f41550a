//! The `FailureDetectorMesh` kind.

use kube::CustomResource;
use quorate_admin::detector::{PERIOD_MAX, Timing};
use quorate_admin::mesh::MEMBERS_MAX;
use quorate_manager::Goal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    ClientApi, CommonSpec, Kind, Placement, Ports, Quorum, Resources, Role, Rule, Status, TimeSpan,
    rules,
};

const DETECTOR_ROLE: &str = "detector";
const REPLICAS: i32 = 3;
/// Clear of etcd's and Kubernetes' own ports, and of node ports.
const FIRST_HOST_PORT: i32 = 7370;
const MEMORY_REQUEST_MIB: u64 = 16;
const MEMORY_LIMIT_MIB: u64 = 128;
/// With no request at all, a busy node would starve the heartbeats.
const CPU_REQUEST: &str = "10m";

/// Every field is optional.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "quorate.dev",
    version = "v1alpha1",
    kind = "FailureDetectorMesh",
    plural = "failuredetectormeshes",
    doc = "Pods that watch each other, and report failed pods, nodes and one-way links in seconds.",
    namespaced,
    status = "Status",
    derive = "PartialEq",
    shortname = "fdmesh",
    shortname = "fdm",
    category = "quorate"
)]
#[serde(default, rename_all = "camelCase")]
pub struct FailureDetectorMeshSpec {
    /// Replicas: so many pods, spread over the nodes. EveryNode: one pod on each Linux node, tainted
    /// ones too. Immutable.
    pub placement: Placement,
    /// The number of members, from 1 to 1000. Defaults to 3. Not with placement EveryNode.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicas: Option<i32>,
    /// Watch the nodes' own network rather than the pods'. Needs placement EveryNode. Immutable.
    pub host_network: bool,
    /// With hostNetwork, the members take this port and the next three, for clients, heartbeats,
    /// probes and the admin API. Immutable.
    pub first_host_port: i32,
    /// The time between two heartbeats to one peer, from 10ms to 1m.
    #[schemars(with = "String", length(max = 16))]
    pub period: TimeSpan,
    /// How long a heartbeat waits for its acknowledgement before it is sent again. At most period.
    #[schemars(with = "String", length(max = 16))]
    pub ack_timeout: TimeSpan,
    /// How many times it is sent again, from 0 to 20.
    pub retries: i32,
    /// How late a heartbeat may be before its sender is suspected. It must be more than retries
    /// times ackTimeout.
    #[schemars(with = "String", length(max = 16))]
    pub tolerance: TimeSpan,
    /// Lets members list up to 64 others that hold the mesh's key, before the operator names them.
    pub autodiscovery: bool,
    /// Each member's compute resources, as in a container. The requests default to 10m of CPU and
    /// 16Mi of memory, and the memory limit to 128Mi or the request if that is more.
    pub resources: Resources,
    #[serde(flatten)]
    pub common: CommonSpec,
}

impl Default for FailureDetectorMeshSpec {
    fn default() -> Self {
        let Timing { period, ack_timeout, retries, tolerance } = Timing::DEFAULT;
        Self {
            placement: Placement::default(),
            replicas: None,
            host_network: false,
            first_host_port: FIRST_HOST_PORT,
            period: period.into(),
            ack_timeout: ack_timeout.into(),
            retries: retries.into(),
            tolerance: tolerance.into(),
            autodiscovery: false,
            resources: Resources::default(),
            common: CommonSpec::default(),
        }
    }
}

impl Kind for FailureDetectorMesh {
    const CLIENT_API: ClientApi = ClientApi::Mesh;
    const CLIENT_ROLE: &'static str = DETECTOR_ROLE;

    fn rules() -> Vec<Rule> {
        let across =
            |field, expression, demand| Rule::new(field, expression, demand).within("spec");
        let mut rules = vec![
            Rule::between("spec.replicas", 1, MEMBERS_MAX),
            Rule::between("spec.retries", 0, 20),
            Rule::between("spec.firstHostPort", 1024, 65532),
            Rule::immutable("spec.placement"),
            Rule::immutable("spec.hostNetwork"),
            Rule::immutable("spec.firstHostPort"),
            across(
                "spec.replicas",
                "self.placement == 'Replicas' || !has(self.replicas)",
                "cannot be set with placement EveryNode",
            ),
            across(
                "spec.hostNetwork",
                "self.placement == 'EveryNode' || !self.hostNetwork",
                "needs placement EveryNode",
            ),
            across(
                "spec.nodeSelector",
                "self.placement == 'Replicas' || !has(self.nodeSelector)",
                "cannot be set with placement EveryNode",
            ),
            across(
                "spec.affinity",
                "self.placement == 'Replicas' || !has(self.affinity)",
                "cannot be set with placement EveryNode",
            ),
            across(
                "spec.networkPolicy",
                "!self.hostNetwork || !self.networkPolicy",
                "has no effect with hostNetwork",
            ),
            rules::no_key_prefixes(),
            rules::at_least("spec.resources.limits.memory", "32Mi"),
        ];
        rules.extend(timing_rules());
        rules
    }

    fn roles(&self) -> Vec<Role> {
        vec![Role {
            name: DETECTOR_ROLE,
            replicas: self.spec.replicas.unwrap_or(REPLICAS).try_into().unwrap_or_default(),
            placement: self.spec.placement,
            is_on_host_network: self.spec.host_network,
            has_disk: false,
            quorum: Quorum::Any,
            duty: None,
            protocol: None,
        }]
    }

    fn ports(&self) -> Ports {
        match u16::try_from(self.spec.first_host_port) {
            Ok(first) if self.spec.host_network => Ports::counting_from(first),
            _ => Ports::usual(Self::CLIENT_API),
        }
    }

    fn common(&self) -> &CommonSpec {
        &self.spec.common
    }

    fn resources(&self) -> Resources {
        let mut all = self.spec.resources.with_memory(MEMORY_REQUEST_MIB, MEMORY_LIMIT_MIB);
        if all.limits.cpu.is_none() && all.requests.cpu.is_none() {
            all.requests.cpu = CPU_REQUEST.parse().ok();
        }
        all
    }

    fn goal(&self) -> Goal {
        let FailureDetectorMeshSpec { period, ack_timeout, tolerance, .. } = &self.spec;
        let [period, ack_timeout, tolerance] =
            [period, ack_timeout, tolerance].map(|span| span.duration().unwrap_or(PERIOD_MAX));
        let retries = self.spec.retries.try_into().unwrap_or_default();
        let timing = Timing { period, ack_timeout, retries, tolerance };
        Goal::Watch { timing, autodiscovery: self.spec.autodiscovery }
    }

    fn status(&self) -> Option<&Status> {
        self.status.as_ref()
    }
}

fn timing_rules() -> [Rule; 5] {
    let is_duration =
        |value: &str| format!("{value}.matches('^([0-9]{{1,6}}([.][0-9]{{1,3}})?(ms|s|m))+$')");
    let millis = |value: &str| format!("duration({value}).getMilliseconds()");
    let ranged = |field, least: u128, most: u128, demand| {
        let (is_duration, millis) = (is_duration("self"), millis("self"));
        let expression = format!("{is_duration} && {millis} >= {least} && {millis} <= {most}");
        Rule::new(field, expression, demand)
    };
    // Says nothing of a field that its own rule refuses.
    let compared = |field, [a, b]: [&str; 2], relation: &str, demand| {
        let is_moot = format!("!{} || !{}", is_duration(a), is_duration(b));
        let expression = format!("{is_moot} || {} {relation} {}", millis(a), millis(b));
        Rule::new(field, expression, demand).within("spec")
    };
    let minute = PERIOD_MAX.as_millis();
    [
        ranged("spec.period", 10, minute, "must be a duration from 10ms to 1m, such as 500ms"),
        ranged("spec.ackTimeout", 1, minute, "must be a duration from 1ms to 1m, such as 100ms"),
        ranged(
            "spec.tolerance",
            10,
            10 * minute,
            "must be a duration from 10ms to 10m, such as 2s",
        ),
        compared(
            "spec.ackTimeout",
            ["self.ackTimeout", "self.period"],
            "<=",
            "must not be more than spec.period",
        ),
        compared(
            "spec.tolerance",
            ["self.tolerance", "self.ackTimeout"],
            "> self.retries *",
            "must be more than spec.retries times spec.ackTimeout, or the last retry would come too late",
        ),
    ]
}
