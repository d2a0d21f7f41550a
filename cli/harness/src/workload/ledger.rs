//! Keys that are written once and never touched again, so that each can be accounted for.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use bytes::Bytes;
use quorate_services::kv::pb;
use tokio::time::timeout;

use super::WorkloadError;
use crate::client::{Client, ClientError, Endpoint, under};

const PAGE_KEYS_MAX: i64 = 2000;
const READ_BACK_DEADLINE: Duration = Duration::from_secs(60);

pub struct Ledger {
    /// Ends in a slash.
    prefix: String,
    /// Every key that was sent, and whether it was acknowledged.
    entries: BTreeMap<Bytes, bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Consistency {
    Linearizable,
    /// From the member's own state, which needs no quorum.
    Local,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Discrepancy {
    #[error("{count} acknowledged writes are lost, among them {}", first.escape_ascii())]
    Lost { count: usize, first: Bytes },
    #[error("{} holds {}, which nobody wrote", key.escape_ascii(), value.escape_ascii())]
    Invented { key: Bytes, value: Bytes },
    #[error("{} was sent once, but written {version} times", key.escape_ascii())]
    Repeated { key: Bytes, version: i64 },
}

impl Ledger {
    pub(super) fn under(prefix: &str) -> Self {
        Self { prefix: format!("{prefix}ledger/"), entries: BTreeMap::new() }
    }

    pub fn acknowledged(&self) -> impl Iterator<Item = &Bytes> {
        self.entries.iter().filter_map(|(key, &acknowledged)| acknowledged.then_some(key))
    }

    /// Each value is a copy of its key.
    pub(super) async fn write(&mut self, client: &mut Client, id: u64) -> Result<(), ClientError> {
        let key = Bytes::from(format!("{}{id:012}", self.prefix));
        self.entries.insert(key.clone(), false);
        client.put(key.clone(), key.clone()).await?;
        self.entries.insert(key, true);
        Ok(())
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.entries.extend(other.entries);
    }

    pub async fn verify(
        &self,
        endpoint: &impl Endpoint,
        consistency: Consistency,
    ) -> Result<(), WorkloadError> {
        let member = endpoint.name();
        match timeout(READ_BACK_DEADLINE, self.read_back(endpoint, consistency)).await {
            Ok(Ok(stored)) => (self.compare(&stored))
                .map_err(|discrepancy| WorkloadError::Ledger { member, discrepancy }),
            Ok(Err(cause)) => Err(WorkloadError::ReadBack { member, cause }),
            Err(_) => Err(WorkloadError::ReadBackTimeout { member }),
        }
    }

    async fn read_back(
        &self,
        endpoint: &impl Endpoint,
        consistency: Consistency,
    ) -> Result<Vec<pb::KeyValue>, ClientError> {
        let mut client = endpoint.connect().await?;
        if client.is_plain {
            return client.list(&self.prefix, consistency == Consistency::Local).await;
        }
        let mut request = pb::RangeRequest {
            limit: PAGE_KEYS_MAX,
            serializable: consistency == Consistency::Local,
            ..under(&self.prefix)
        };
        let mut stored = Vec::new();
        loop {
            let page = client.range(request.clone()).await?;
            stored.extend(page.kvs);
            match stored.last().filter(|_| page.more) {
                Some(last) => request.key = [&last.key[..], b"\0"].concat().into(),
                None => return Ok(stored),
            }
        }
    }

    fn compare(&self, stored: &[pb::KeyValue]) -> Result<(), Discrepancy> {
        for pb::KeyValue { key, value, version, .. } in stored {
            if value != key || !self.entries.contains_key(key) {
                return Err(Discrepancy::Invented { key: key.clone(), value: value.clone() });
            }
            if *version > 1 {
                return Err(Discrepancy::Repeated { key: key.clone(), version: *version });
            }
        }
        let present: BTreeSet<_> = stored.iter().map(|entry| &entry.key).collect();
        let mut lost = self.acknowledged().filter(|key| !present.contains(key));
        match lost.next() {
            Some(first) => Err(Discrepancy::Lost { first: first.clone(), count: 1 + lost.count() }),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(stored: &[(&'static str, &'static str, i64)]) -> Result<(), Discrepancy> {
        let entries = [("sure".into(), true), ("unsure".into(), false)].into();
        let entry = |&(key, value, version): &(&'static str, &'static str, i64)| pb::KeyValue {
            key: key.into(),
            value: value.into(),
            version,
            ..Default::default()
        };
        Ledger { prefix: String::new(), entries }
            .compare(&stored.iter().map(entry).collect::<Vec<_>>())
    }

    #[test]
    fn only_an_acknowledged_write_must_be_there() {
        assert_eq!(judge(&[("sure", "sure", 1)]), Ok(()));
        assert_eq!(judge(&[("sure", "sure", 1), ("unsure", "unsure", 1)]), Ok(()));
        let lost = Discrepancy::Lost { count: 1, first: "sure".into() };
        assert_eq!(judge(&[("unsure", "unsure", 1)]), Err(lost));
    }

    #[test]
    fn a_changed_invented_or_repeated_write_is_found() {
        assert!(matches!(judge(&[("sure", "sore", 1)]), Err(Discrepancy::Invented { .. })));
        assert!(matches!(judge(&[("new", "new", 1)]), Err(Discrepancy::Invented { .. })));
        assert!(matches!(judge(&[("sure", "sure", 2)]), Err(Discrepancy::Repeated { .. })));
    }
}
