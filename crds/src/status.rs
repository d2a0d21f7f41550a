//! The status that every kind has. It holds nothing that changes while a cluster is at rest.

use jiff::Timestamp;
pub use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use quorate_manager::{self as manager, BackupLedger, Cause, Health, MemberHealth, Record};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::quantity::MIB;
use crate::{BackupStatus, CutLink, History, Kind, LastLeader, Quantity, Role};

/// What the operator last saw.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// The generation of the spec that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Available: it serves. Ready: every member is healthy and as the spec says. Consistent: the
    /// members' digests agree (not on a mesh). Spread: no node holds more members than can be lost.
    /// BackedUp: the last backup succeeded, and none is overdue.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// One entry for each pod.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<MemberStatus>,
    /// The member that was last seen to lead. It stays while nobody does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_leader: Option<LastLeader>,
    /// In a mesh, the links on which a live member is not heard. At most 100 are listed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cut_links: Vec<CutLink>,
    /// In a mesh, one entry for each member that has ever failed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<History>,
    /// How many seats there are in the role that spec.replicas counts.
    #[serde(default)]
    pub replicas: i32,
    /// How many members are healthy, out of how many, such as 2/3.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub healthy: Option<String>,
    /// The most that the store will hold, history included. It follows from the memory limit and
    /// the volume size.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quota_bytes: Option<i64>,
    /// The same as quotaBytes, as a quantity.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quota: Option<String>,
    /// The last backup that was stored in S3 and read back whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backup: Option<BackupStatus>,
    /// The last value of the annotation quorate.dev/backup that an attempt was made for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backup_request: Option<String>,
    /// The backup that the cluster was founded from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restored_from: Option<String>,
    /// The image that members run while spec.image is not set. Upgrading the operator keeps it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_image: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MemberStatus {
    /// Its pod's name or, with placement EveryNode, its node's.
    pub name: String,
    /// Its pod's name, where that is not its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,
    /// The node that it runs on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// What it does in the cluster.
    pub role: String,
    /// Made when its volume is formatted, so a rebuild changes it and a restart does not. A member
    /// with no volume has a new one at each start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub incarnation: Option<String>,
    /// Healthy. Joining: starting or catching up. Suspected: not answering. Faulty: its volume is
    /// lost or damaged, or its state is wrong.
    pub state: MemberState,
    /// In a mesh, why its peers do not hear it: Unknown, Crashed, Hung, Network, NodeDown or
    /// NodeDrained.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub cause: Option<Cause>,
    /// Whether it leads. In a BftCluster, whether it is the primary.
    pub leader: bool,
    /// How often it has been rebuilt since it was last healthy for an hour. Further rebuilds wait
    /// from 2, and halt at 5.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rebuilds: Option<i32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum MemberState {
    Healthy,
    Joining,
    Suspected,
    Faulty,
}

/// The status that follows `previous`. It equals `previous` when nothing has changed.
pub fn next_status<K: Kind>(resource: &K, health: &Health, previous: Option<&Status>) -> Status {
    let mut status = previous.cloned().unwrap_or_default();
    status.observed_generation = resource.meta().generation;
    let members = health.members.iter().map(|it| member_status(resource, it)).collect();
    let earlier = std::mem::replace(&mut status.members, members);
    status.record_failures(health, &earlier);
    status.replicas = status.members.iter().filter(|it| it.role == K::MAIN_ROLE).count() as i32;
    let healthy = status.members.iter().filter(|member| member.state == MemberState::Healthy);
    status.healthy = Some(format!("{}/{}", healthy.count(), status.members.len()));
    if let Some(settings) = resource.goal().settings_mut() {
        status.set_quota(settings.quota_bytes);
    }
    status.set_condition(Status::AVAILABLE, &health.available);
    status.set_condition(Status::READY, &readiness(resource, health));
    if let Some(consistent) = &health.consistent {
        status.set_condition(Status::CONSISTENT, consistent);
    }
    status
}

fn readiness<K: Kind>(resource: &K, health: &Health) -> manager::Condition {
    let roles = resource.roles();
    let founded = |role: &Role| {
        health
            .members
            .iter()
            .filter(|it| Role::of(&roles, &resource.name_any(), &it.name) == *role)
            .count()
    };
    let differing = roles.iter().find(|role| role.has_disk && role.replicas != founded(role));
    let Some(role) = differing.filter(|_| health.ready.holds == Some(true)) else {
        return health.ready.clone();
    };
    let (wanted, founded) = (role.replicas, founded(role));
    let message = format!(
        "the spec asks for {wanted} of the role {}, but the data belongs to {founded}, which are \
         healthy and stay so many. Delete the resource with spec.storage.whenDeleted: Retain, and \
         apply it again with {founded}",
        role.name
    );
    manager::Condition { holds: Some(false), reason: "ReplicasDiffer", message }
}

fn member_status<K: Kind>(resource: &K, member: &MemberHealth) -> MemberStatus {
    let role = Role::of(&resource.roles(), &resource.name_any(), &member.name);
    MemberStatus {
        name: member.name.clone(),
        pod: member.site.pod.clone().filter(|pod| *pod != member.name),
        node: member.site.node.clone(),
        role: role.name.into(),
        cause: member.suspicion,
        incarnation: member.incarnation.map(|incarnation| incarnation.to_string()),
        state: match member.state {
            manager::MemberState::Healthy => MemberState::Healthy,
            manager::MemberState::Joining => MemberState::Joining,
            manager::MemberState::Suspected => MemberState::Suspected,
            manager::MemberState::Faulty => MemberState::Faulty,
        },
        leader: member.leader,
        rebuilds: None,
    }
}

impl Status {
    pub const AVAILABLE: &str = "Available";
    pub const READY: &str = "Ready";
    pub const CONSISTENT: &str = "Consistent";
    pub const SPREAD: &str = "Spread";
    pub const BACKED_UP: &str = "BackedUp";

    /// The status of a resource whose members were not looked at, for this reason.
    pub fn unobserved(mut self, generation: Option<i64>, why: &manager::Condition) -> Self {
        (self.observed_generation, self.members, self.healthy) = (generation, vec![], None);
        let unknown =
            manager::Condition { holds: None, reason: why.reason, message: "see Ready".into() };
        self.set_condition(Self::AVAILABLE, &unknown);
        self.set_condition(Self::READY, why);
        for name in [Self::CONSISTENT, Self::SPREAD, Self::BACKED_UP] {
            if self.condition(name).is_some() {
                self.set_condition(name, &unknown);
            }
        }
        self
    }

    pub fn hibernated(self, generation: Option<i64>) -> Self {
        let why =
            manager::Condition::fails("Hibernated", "no pod runs while spec.hibernated is true");
        let mut status = Self { replicas: 0, ..self.unobserved(generation, &why) };
        status.set_condition(Self::AVAILABLE, &why);
        status
    }

    /// Adds what the manager remembers.
    pub fn note_records(
        &mut self,
        record: &Record,
        ledger: &BackupLedger,
        backed_up: Option<&manager::Condition>,
    ) {
        for member in &mut self.members {
            let count = record.rebuilds_of(&member.name).cast_signed();
            member.rebuilds = (count > 0).then_some(count);
        }
        self.restored_from = record.seed.as_ref().map(|seed| seed.source.clone());
        (self.backup, self.backup_request) = (BackupStatus::of(ledger), ledger.request.clone());
        match backed_up {
            Some(condition) => self.set_condition(Self::BACKED_UP, condition),
            None => self.conditions.retain(|condition| condition.type_ != Self::BACKED_UP),
        }
    }

    pub fn condition(&self, name: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == name)
    }

    /// Whether the condition is True.
    pub fn holds(&self, name: &str) -> bool {
        self.condition(name).is_some_and(|condition| condition.status == "True")
    }

    /// Sets it as of `observed_generation`. Its transition time moves only when its status does.
    pub fn set_condition(&mut self, name: &str, to: &manager::Condition) {
        let status = match to.holds {
            Some(true) => "True",
            Some(false) => "False",
            None => "Unknown",
        };
        let unchanged = self.condition(name).filter(|old| old.status == status);
        let condition = Condition {
            type_: name.into(),
            status: status.into(),
            reason: to.reason.into(),
            message: to.message.clone(),
            observed_generation: self.observed_generation,
            last_transition_time: unchanged
                .map_or_else(now, |old| old.last_transition_time.clone()),
        };
        match self.conditions.iter_mut().find(|old| old.type_ == name) {
            Some(old) => *old = condition,
            None => self.conditions.push(condition),
        }
    }

    pub fn set_quota(&mut self, bytes: u64) {
        self.quota_bytes = bytes.try_into().ok();
        self.quota = Some(Quantity::from_mebibytes(bytes / MIB).to_string());
    }
}

/// In whole seconds, which is all that the API server keeps.
pub(crate) fn now() -> Time {
    Time(Timestamp::from_second(Timestamp::now().as_second()).expect("the present is in range"))
}
