//! What replicas and gateways say. The link vouches for the sender to the receiver alone, so
//! whatever is passed on as proof is signed.

use serde::{Deserialize, Serialize};

use super::{Chunk, Hash, View};
use crate::{Incarnation, Membership, Signature, Signed, Slot, Statement};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Message {
    /// Part of a request, from its gateway or passed on.
    Chunk(Chunk),
    Fetch(Slot, Hash),
    PrePrepare(Vote),
    /// It carries the primary's signature, so any two backups expose a primary that equivocates.
    Prepare(Vote),
    Commit(Proposal),
    Executed(Vec<Outcome>),
    Checkpoint(Signed<Claim>),
    Stable(Certificate),
    /// The sender would like to be in this view or a later one. It still votes in its own.
    Wish(View),
    ViewChange(Signed<ViewChange>),
    NewView(Signed<NewView>),
    /// Ten times a second. Whoever has what the sender lacks sends it again.
    Standing(Standing),
    /// From a gateway: a read barrier.
    Read(u128),
    /// The answer, once the sender has executed all that it had prepared.
    ReadAt {
        id: u128,
        slot: Slot,
        state: Hash,
    },
    /// From a gateway.
    Nominate(Incarnation),
    /// From a replica to itself, once its log has reached a checkpoint.
    Synced(Slot),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proposal {
    pub view: View,
    pub slot: Slot,
    pub request: Hash,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Vote {
    pub proposal: Proposal,
    /// The primary's. A proposal that its [`NewView`] implies needs none.
    pub signature: Option<Signature>,
}

/// What a slot held, and the state that it led to. Together they fix every reply and event in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome {
    pub slot: Slot,
    pub request: Hash,
    pub state: Hash,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Standing {
    pub view: View,
    /// The view has begun.
    pub is_active: bool,
    pub stable: Slot,
    pub executed: Slot,
}

/// The state at a checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    /// The version of the membership in that state, whose voters certify it.
    pub epoch: u64,
    pub slot: Slot,
    pub state: Hash,
    /// Its size, which bounds what a donor may send.
    pub bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Certificate {
    pub claim: Claim,
    pub signatures: Vec<(Incarnation, Signature)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ViewChange {
    pub view: View,
    /// `None` before the first checkpoint.
    pub stable: Option<Certificate>,
    pub slots: Vec<Testimony>,
}

/// What one replica says that it did in a slot. It is its word, and no proof.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Testimony {
    pub slot: Slot,
    /// The last request that it prepared.
    pub prepared: Option<(View, Hash)>,
    /// Each request that it accepted, with the last view in which it did.
    pub accepted: Vec<(View, Hash)>,
}

/// Every backup works out from the view changes what the view must begin with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NewView {
    pub view: View,
    pub view_changes: Vec<Signed<ViewChange>>,
}

/// Two pre-prepares for one slot of one view. Anybody can check it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Equivocation(pub [Signed<Proposal>; 2]);

impl Statement for Proposal {
    const PURPOSE: &'static str = "pre-prepare";
}

impl Statement for Claim {
    const PURPOSE: &'static str = "checkpoint";
}

impl Statement for ViewChange {
    const PURPOSE: &'static str = "view change";
}

impl Statement for NewView {
    const PURPOSE: &'static str = "new view";
}

impl Vote {
    pub fn signed_by(&self, primary: Incarnation) -> Option<Signed<Proposal>> {
        Some(Signed { by: primary, statement: self.proposal, signature: self.signature? })
    }
}

impl Certificate {
    pub fn is_valid_in(&self, membership: &Membership) -> bool {
        let is_signed = |&(by, signature): &(Incarnation, Signature)| {
            Signed { by, statement: self.claim, signature }.is_by_voter_of(membership)
        };
        self.claim.epoch == membership.version
            && self.signatures.len() >= membership.quorum()
            && self.signatures.is_sorted_by(|a, b| a.0 < b.0)
            && self.signatures.iter().all(is_signed)
    }
}

impl ViewChange {
    pub fn stable_slot(&self) -> Slot {
        self.stable.as_ref().map_or(0, |certificate| certificate.claim.slot)
    }
}

impl Equivocation {
    /// Whom it convicts, if anybody.
    pub fn culprit_in(&self, membership: &Membership) -> Option<Incarnation> {
        let [first, second] = &self.0;
        let (a, b) = (first.statement, second.statement);
        let conflict = (first.by, a.view, a.slot) == (second.by, b.view, b.slot) && a != b;
        (conflict && self.0.iter().all(|it| it.is_by_voter_of(membership))).then_some(first.by)
    }
}
