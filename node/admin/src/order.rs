//! What a member can be told to do. Every order is safe to repeat.

use quorate_protocols::mesh::Roster;
use serde::{Deserialize, Serialize};

use crate::{Certified, Change, Directive, Fault, Incarnation, Membership, Settings};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Order {
    Certify(Certificates),
    /// Start with an empty state. Refused unless this very incarnation is among the founders.
    Found {
        founders: Membership,
    },
    /// Start from the donor's snapshot, checked against the other members' digests.
    Transfer {
        donor: Incarnation,
        membership: Membership,
    },
    /// For the leader. Refused unless the membership is still at `version`.
    ChangeMembership {
        version: u64,
        change: Change,
    },
    Configure(Settings),
    /// For the coordinator of the sequencers.
    Direct(Directive),
    /// For a member of a mesh: whom to watch, and how.
    Enrol(Roster),
    InjectFault {
        fault: Fault,
        seconds: u64,
    },
}

/// Certificates for the key of one incarnation, all as PEM.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Certificates {
    pub incarnation: Incarnation,
    /// Shown to peers.
    pub member: String,
    /// Shown to clients.
    pub server: String,
    /// Signs the certificates of clients.
    pub client_ca: String,
    pub covers: Certified,
}
