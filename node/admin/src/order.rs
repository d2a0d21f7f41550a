//! What a member can be told to do. Every order is safe to repeat.

use quorate_protocols::mesh::Roster;
use serde::{Deserialize, Serialize};

use crate::{
    Certified, Change, Directive, Fault, Incarnation, Membership, Pass, Settings, Signer, Trust,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Order {
    Certify(Certificates),
    /// Start with an empty state, or with its seed. Refused unless this very incarnation is among the founders.
    Found {
        founders: Membership,
    },
    /// Start from the donor's snapshot, checked against the other members' digests or its certificate.
    Transfer {
        donor: Incarnation,
        membership: Membership,
    },
    /// For the leader. Refused unless the membership is still at `version`.
    ChangeMembership {
        version: u64,
        change: Change,
    },
    /// Hand over, and see the clients out, as at SIGTERM. It goes on voting until it is retired.
    Drain,
    /// For the leader or, under PBFT, a gateway: have this member lead, if it can.
    Nominate(Incarnation),
    /// For a gateway: the next membership, with the operator's seal.
    Rekey(Membership),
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

impl Order {
    /// The manager has no key. Its host adds the seal to a membership that needs one.
    pub fn sealed_by(self, operator: &Signer) -> Self {
        match self {
            Self::Found { founders } if founders.trust == Trust::Byzantine => {
                Self::Found { founders: founders.sealed_by(operator) }
            }
            Self::Rekey(next) => Self::Rekey(next.sealed_by(operator)),
            order => order,
        }
    }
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
    /// Shown instead to the clients that ask for a name in it.
    pub supplied: Option<KeyedCertificate>,
    /// Any of these may sign the certificates of clients.
    pub client_ca: String,
    /// For a gateway.
    pub pass: Option<Pass>,
    pub covers: Certified,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyedCertificate {
    /// With any intermediates.
    pub certificate: String,
    pub key: String,
}

impl std::fmt::Debug for KeyedCertificate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("KeyedCertificate").finish_non_exhaustive()
    }
}
