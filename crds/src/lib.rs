//! The resource types, and everything that follows from a resource wherever it runs: defaults,
//! validation, object names, the quota and the status.

mod admission;
mod definition;
mod kind;
pub mod names;
mod paxos_store;
mod quantity;
mod quota;
mod rules;
mod spec;
mod status;

pub use admission::{FieldError, Refusal, admit};
pub use definition::{definition, definitions_yaml};
pub use kind::{Kind, Quorum, Role};
pub use paxos_store::{PaxosStore, PaxosStoreSpec, Protocol, Retention};
pub use quantity::{InvalidQuantity, Quantity};
pub use quota::quota_bytes;
pub use rules::Rule;
pub use spec::{Amounts, ClientSecurity, CommonSpec, Resources, Storage, WhenDeleted};
pub use status::{Condition, MemberState, MemberStatus, Status, next_status};

pub mod ports {
    /// Of the key-value stores. See [`crate::Kind::CLIENT_PORT`].
    pub const CLIENT: u16 = 2379;
    pub const PEER: u16 = 2380;
    /// Plain HTTP: `/livez`, `/readyz` and `/metrics`.
    pub const PROBE: u16 = 2381;
    pub const ADMIN: u16 = 2382;
}
