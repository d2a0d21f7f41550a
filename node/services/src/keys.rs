//! Keys with versions and no order between them: what the plain HTTP API asks of a per-key store.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Command {
    pub key: Bytes,
    /// `None` deletes the key.
    pub value: Option<Bytes>,
    pub conditions: Conditions,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Conditions {
    pub if_match: Option<Tags>,
    pub if_none_match: Option<Tags>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Tags {
    /// Any version of a key that exists.
    Any,
    /// It may be empty.
    Versions(Vec<i64>),
}

#[derive(Clone, Debug)]
pub enum Query {
    Get(Bytes),
    /// Up to `limit` keys from `from` on, and before `until`.
    List {
        from: Bytes,
        until: Option<Bytes>,
        limit: usize,
    },
    /// Has the member learn every write that has been acknowledged.
    CatchUp,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    Written {
        version: i64,
        created: bool,
    },
    Deleted,
    /// There is nothing to delete.
    Missing,
    /// The conditions do not hold.
    Unmet,
    Full,
    Unreadable,
    Found(Page),
    CaughtUp,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Page {
    /// In key order.
    pub entries: Vec<Entry>,
    pub more: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub key: Bytes,
    pub value: Bytes,
    /// Positive, and never used twice for one key, even after a delete.
    pub version: i64,
}

impl Command {
    pub fn encode(&self) -> Bytes {
        let room = Vec::with_capacity(32 + self.bytes());
        postcard::to_extend(self, room).expect("a vector has room for anything").into()
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok().filter(|command: &Self| !command.key.is_empty())
    }

    pub fn bytes(&self) -> usize {
        self.key.len() + self.value.as_ref().map_or(0, Bytes::len)
    }

    /// What comes of it when the key has the version `current`, if a write gets `next`.
    pub fn judge(&self, current: Option<i64>, next: i64) -> Reply {
        let Conditions { if_match, if_none_match } = &self.conditions;
        let is_in = |tags: &Tags| current.is_some_and(|version| tags.contains(version));
        match (&self.value, current) {
            (None, None) => Reply::Missing,
            _ if !if_match.iter().all(is_in) || if_none_match.iter().any(is_in) => Reply::Unmet,
            (None, Some(_)) => Reply::Deleted,
            (Some(_), _) => Reply::Written { version: next, created: current.is_none() },
        }
    }
}

impl Tags {
    pub fn contains(&self, version: i64) -> bool {
        match self {
            Self::Any => true,
            Self::Versions(versions) => versions.contains(&version),
        }
    }
}
