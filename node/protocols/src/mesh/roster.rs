//! Who should be in a mesh.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use crate::detector::Timing;

/// The largest mesh that the simulator covers.
pub const MEMBERS_MAX: usize = 1000;

/// Stands for a member's name in datagrams.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct MemberId(#[serde(with = "postcard::fixint::le")] pub(super) u64);

impl MemberId {
    pub fn of(name: &str) -> Self {
        let hash = blake3::hash(name.as_bytes());
        Self(u64::from_le_bytes(*hash.as_bytes().first_chunk().expect("a hash has 32 bytes")))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Roster {
    pub timing: Timing,
    /// Whether to list a member that holds the mesh's key, but is not among `members`.
    pub autodiscovery: bool,
    pub members: Vec<Entry>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub name: String,
    /// `None` while it has no process. One that has never had any is not expected to send.
    pub address: Option<SocketAddr>,
    /// Tells its processes apart, as the platform sees them. `None` while it has none.
    pub started: Option<i64>,
    pub pod: Option<String>,
    pub node: Option<String>,
}

impl Roster {
    /// Tells rosters apart.
    pub fn digest(&self) -> String {
        let bytes = postcard::to_stdvec(self).expect("a vector has room for anything");
        blake3::hash(&bytes).to_hex()[..16].into()
    }
}
