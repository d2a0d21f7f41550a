//! The resource types, and everything that follows from a resource wherever it runs: defaults,
//! validation, object names, the quota and the status.

mod admission;
mod backups;
mod bft_cluster;
mod definition;
mod failures;
mod hosting;
mod key_value;
mod kind;
mod leadership;
mod mesh;
pub mod names;
mod paxos_store;
mod ports;
mod quantity;
mod quota;
mod reservations;
mod rules;
mod spec;
mod stateful;
mod status;
mod time_span;

pub use admission::{FieldError, Refusal, admit};
pub use backups::{BackupSpec, BackupStatus, RestoreSpec, S3};
pub use bft_cluster::{BftCluster, BftClusterSpec};
pub use definition::{definition, definitions_yaml};
pub use failures::{CutLink, History, Notice};
pub use hosting::{HostingSpec, ServiceSpec, ServiceType};
pub use key_value::KeyValueSpec;
pub use kind::{Kind, Placement, Quorum, Role};
pub use leadership::LastLeader;
pub use mesh::{FailureDetectorMesh, FailureDetectorMeshSpec};
pub use paxos_store::{PaxosStore, PaxosStoreSpec, Protocol};
pub use ports::{ClientApi, Ports};
pub use quantity::{InvalidQuantity, Quantity};
pub use quorate_manager::{Cause, PROMPT_REBUILDS};
pub use quota::quota_bytes;
pub use reservations::{
    FleetVehicle, ReplicatedReservationService, ReplicatedReservationServiceSpec,
};
pub use rules::Rule;
pub use spec::{Amounts, ClientCertificate, ClientSecurity, CommonSpec, Resources};
pub use stateful::{StatefulSpec, Storage, WhenDeleted};
pub use status::{Condition, MemberState, MemberStatus, Status, next_status};
pub use time_span::TimeSpan;

/// Calls a function that is generic over [`Kind`] once for each, and gives the results as an array.
#[macro_export]
macro_rules! each_kind {
    ($function:ident $arguments:tt) => {
        [
            $function::<$crate::PaxosStore> $arguments,
            $function::<$crate::BftCluster> $arguments,
            $function::<$crate::ReplicatedReservationService> $arguments,
            $function::<$crate::FailureDetectorMesh> $arguments,
        ]
    };
}
