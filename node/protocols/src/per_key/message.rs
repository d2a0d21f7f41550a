//! What members send each other, and what they log.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::register::{Held, Key, Likeness, Proposal, Span};
use crate::{Ballot, Membership};

/// All that is not about one key. Each is chosen by the voters of the one before.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Charter {
    pub epoch: u64,
    pub membership: Membership,
    pub settings: Bytes,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Message {
    /// Notes count only in their own epoch. `clock` is at least the round of every ballot that the
    /// sender has seen, so it tells a rejected proposer what to outbid.
    Notes { epoch: u64, clock: u64, notes: Vec<Note> },
    /// The answer to notes of another epoch.
    Charter(Charter),
    /// From a member to itself.
    Synced(Progress),
}

/// What a member's log holds so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// It has neither used nor promised a higher round.
    pub ceiling: u64,
    /// Of the values accepted since it started.
    pub bytes: u64,
    /// Since it started, it has compared every key with a quorum.
    pub has_swept: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Note {
    /// The ballot reserves the `versions` rounds up to its own, as its edits' versions.
    Prepare {
        key: Key,
        ballot: Ballot,
        versions: u64,
        known: Option<Likeness>,
    },
    /// `held` is `None` if it is what the proposer has.
    Promise {
        key: Key,
        ballot: Ballot,
        held: Option<Option<Held>>,
    },
    Accept {
        key: Key,
        proposal: Arc<Proposal>,
    },
    Accepted {
        key: Key,
        ballot: Ballot,
    },
    Reject {
        key: Key,
        ballot: Ballot,
        is_of_accept: bool,
    },
    Commit {
        key: Key,
        ballot: Ballot,
    },
    Survey {
        id: u128,
        span: Span,
        limit: usize,
        known: [u8; 32],
    },
    /// `page` is `None` if it has the digest that was `known`.
    Page {
        id: u128,
        page: Option<Page>,
    },
    /// May these chosen tombstones go?
    Mourn {
        id: u128,
        tombstones: Vec<(Key, Arc<Proposal>)>,
    },
    Consent {
        id: u128,
        except: Vec<Key>,
    },
    Bury {
        floor: u64,
        tombstones: Vec<(Key, Ballot)>,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Page {
    /// In key order, tombstones included.
    pub registers: Vec<(Key, Held)>,
    /// The span has more after the last.
    pub is_cut: bool,
}

/// A stored format, encoded by position.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Record {
    Ceiling(u64),
    Charter(Charter),
    Accepted(Key, Arc<Proposal>),
    Chosen(Key, Ballot),
    Learned(Key, Arc<Proposal>),
    Buried(Key, Ballot),
}

impl Note {
    /// Roughly, for the limit on a message.
    pub(super) fn size(&self) -> usize {
        let of = |key: &Key, proposal: &Proposal| 64 + key.len() + proposal.value_bytes();
        match self {
            Self::Promise { key, held: Some(Some(held)), .. } => of(key, &held.proposal),
            Self::Accept { key, proposal } => of(key, proposal),
            Self::Prepare { key, .. }
            | Self::Promise { key, .. }
            | Self::Accepted { key, .. }
            | Self::Reject { key, .. }
            | Self::Commit { key, .. } => 64 + key.len(),
            Self::Survey { span, .. } => 64 + 2 * span.from.len(),
            Self::Page { page, .. } => {
                let registers = page.iter().flat_map(|page| &page.registers);
                64 + registers.map(|(key, held)| of(key, &held.proposal)).sum::<usize>()
            }
            Self::Mourn { .. } | Self::Consent { .. } | Self::Bury { .. } => super::PAGE_BYTES_MAX,
        }
    }
}
