//! What is particular to a service with sequencers, replicas and front ends.

use std::collections::BTreeMap;

use bytes::Bytes;
use quorate_protocols::voting::Conduct;
use serde::{Deserialize, Serialize};

use crate::{Change, Incarnation, Membership, Settings};

/// What the manager has the sequencers put in the replicas' log. It never asks a replica, which may
/// be lying. It is a stored format, encoded by position.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Directive {
    /// Ignored once there are replicas.
    Found(Membership),
    /// Ignored unless their membership is still at `version`.
    ChangeMembership { version: u64, change: Change },
    /// `terms` is a command for the service.
    Configure { settings: Settings, terms: Bytes },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SequencerReport {
    pub replicas: Option<Membership>,
    /// The digest of the last [`Directive::Configure`].
    pub configuration: Option<String>,
    /// The history has the numbers after `trimmed`, up to `head`.
    pub trimmed: u64,
    pub head: u64,
    pub silent_front_ends: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FrontEndReport {
    /// With a sequencer that has a coordinator, and with enough replicas.
    pub is_in_touch: bool,
    /// How long it now waits before it asks again.
    pub patience_ms: u64,
    /// How each replica that has a vote has voted, by name.
    pub replicas: BTreeMap<String, (Incarnation, Conduct)>,
}

impl Directive {
    pub fn digest(&self) -> String {
        let bytes = postcard::to_stdvec(self).expect("a vector has room for anything");
        blake3::hash(&bytes).to_hex()[..16].into()
    }
}
