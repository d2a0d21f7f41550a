//! The calls that move a member's whole state.

use serde::{Deserialize, Serialize};

use crate::{Genesis, Incarnation};

/// `POST` takes a [`Taking`], and gives a backup.
pub const BACKUP_PATH: &str = "/v1/backup";
/// `PUT` gives a blank member a backup, with a [`Sowing`] as the query.
pub const SEED_PATH: &str = "/v1/seed";
/// `POST` takes a [`crate::Member`], and lists where its state differs.
pub const COMPARISON_PATH: &str = "/v1/comparison";

/// Which state a backup is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Taking {
    /// What the member has applied.
    Applied,
    /// With the writes in its log whose fate it does not know. Some may have been acknowledged.
    Salvaged,
    /// For a sequencer: a replica's, if others vouch for it, and this one's if it can be had.
    Vouched(Incarnation),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sowing {
    /// Names the backup, to people too.
    pub source: String,
    /// For [`quorate_services::StateMachine::resume_at`]. All founders need the same.
    pub revision: u64,
    pub quota_bytes: u64,
}

/// A backup that a blank member has checked and stored, and can be a founder with. It takes only one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seed {
    pub source: String,
    /// As it was asked for.
    pub revision: u64,
    pub genesis: Genesis,
}
