//! The fields of the kinds that store data.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{BackupSpec, Quantity, Resources, RestoreSpec, quota_bytes};

const MEMORY_REQUEST_MIB: u64 = 256;
const MEMORY_LIMIT_MIB: u64 = 2048;
const VOLUME_MIB: u64 = 8192;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct StatefulSpec {
    /// Where clients should find each member, for those that ask for the member list, such as
    /// https://kv.example.com:2379. $(POD_NAME) stands for the member's name. The hosts are put in
    /// the members' certificates. Defaults to each pod's own name in the cluster.
    #[serde(rename = "advertisedURLs", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 8), inner(length(max = 280)))]
    pub advertised_urls: Vec<String>,
    /// Each member's volume.
    pub storage: Storage,
    /// Each member's compute resources, as in a container. The memory request defaults to 256Mi,
    /// and the limit to 2Gi or the request if that is more. The limit bounds the quota.
    pub resources: Resources,
    /// Backups to S3-compatible storage.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backup: Option<BackupSpec>,
    /// Founds a new resource from a backup, once. It is ignored from then on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restore_from: Option<RestoreSpec>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Storage {
    /// The volume's size, at least 256Mi. It bounds the quota. It can grow, if its class allows.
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

impl StatefulSpec {
    pub fn resources(&self) -> Resources {
        self.resources.with_memory(MEMORY_REQUEST_MIB, MEMORY_LIMIT_MIB)
    }

    pub fn memory_limit(&self) -> u64 {
        self.resources().limits.memory.map_or(0, |limit| limit.value())
    }

    pub fn quota_bytes(&self) -> u64 {
        quota_bytes(self.memory_limit(), self.storage.size.value())
    }
}

impl Default for Storage {
    fn default() -> Self {
        let size = Quantity::from_mebibytes(VOLUME_MIB);
        Self { size, storage_class_name: None, when_deleted: WhenDeleted::default() }
    }
}
