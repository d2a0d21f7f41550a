//! A watcher of the workload's keys on each member. Through any number of reconnections, all must
//! see the same changes in the same order, with none left out.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::time::Duration;

use bytes::Bytes;
use quorate_services::kv::pb::{self, watch_request::RequestUnion};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::Recording;
use crate::client::{CONNECT_TIMEOUT, ClientError, Endpoint, under};
use crate::history::{Outcome, Reply, kv};

/// The workload never rests for this long, so the stream is probably dead.
const SILENCE_MAX: Duration = Duration::from_secs(3);
const RECONNECT_PAUSE: Duration = Duration::from_millis(250);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WatchError {
    #[error("the watcher on {member} saw {change} after {previous}")]
    OutOfOrder { member: String, previous: Change, change: Change },
    #[error("the watcher on {member} saw {change}, though the version before was {version}")]
    Gap { member: String, version: i64, change: Change },
    #[error("the watcher on {member} saw {change} where another saw {other}")]
    Differs { member: String, other: Change, change: Change },
    #[error("no watcher saw the acknowledged write of {} to {}", value.escape_ascii(), key.escape_ascii())]
    Missed { key: Bytes, value: Bytes },
    #[error("the watcher on {member} did not get to the end: {why}")]
    Behind { member: String, why: String },
}

impl WatchError {
    /// Otherwise nothing is proved either way.
    pub fn is_violation(&self) -> bool {
        !matches!(self, Self::Behind { .. })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    revision: i64,
    key: Bytes,
    value: Bytes,
    /// Zero for a deletion.
    version: i64,
}

pub struct Watchers {
    sight: watch::Sender<Sight>,
    _tasks: JoinSet<()>,
}

/// The one order, as far as the fastest watcher has seen it.
#[derive(Default)]
struct Sight {
    changes: Vec<Change>,
    versions: HashMap<Bytes, i64>,
    cursors: Vec<Cursor>,
    violation: Option<WatchError>,
}

struct Cursor {
    member: String,
    seen: usize,
    revision: i64,
    trouble: String,
}

impl Watchers {
    /// They see what comes after `revision`. Each write under the prefix must change one key.
    pub fn start(endpoints: &[impl Endpoint], prefix: &str, revision: i64) -> Self {
        let sight = watch::Sender::new(Sight::new(endpoints.iter().map(Endpoint::name), revision));
        let mut tasks = JoinSet::new();
        for (index, endpoint) in endpoints.iter().enumerate() {
            let (endpoint, sight, keys) = (endpoint.clone(), sight.clone(), under(prefix));
            tasks.spawn(async move {
                while let Err(trouble) = follow(&endpoint, &keys, &sight, index).await {
                    sight.send_modify(|sight| sight.cursors[index].trouble = trouble);
                    sleep(RECONNECT_PAUSE).await;
                }
            });
        }
        Self { sight, _tasks: tasks }
    }

    pub fn has_failed(&self) -> bool {
        self.sight.borrow().violation.is_some()
    }

    /// `end` is the revision of a write under the prefix that followed all of the recording's.
    /// Gives the number of changes that each watcher saw.
    pub async fn finish(
        self,
        recording: &Recording,
        end: i64,
        patience: Duration,
    ) -> Result<usize, WatchError> {
        let is_over = |sight: &Sight| sight.violation.is_some() || sight.laggard(end).is_none();
        let _ = timeout(patience, self.sight.subscribe().wait_for(is_over)).await;
        let sight = self.sight.borrow();
        sight.violation.clone().map_or(Ok(()), Err)?;
        if let Some(Cursor { member, trouble, .. }) = sight.laggard(end) {
            return Err(WatchError::Behind { member: member.clone(), why: trouble.clone() });
        }
        let written = recording.history.iter().filter_map(|it| match it.outcome {
            Outcome::Completed { reply: Reply::Written, .. } => {
                Some((it.key.clone().into(), kv::encode(it.call.written()?)))
            }
            _ => None,
        });
        let entered = recording.ledger.acknowledged().map(|key| (key.clone(), key.clone()));
        sight.account_for(written.chain(entered))
    }
}

/// Until the connection fails, or there is a violation.
async fn follow(
    endpoint: &impl Endpoint,
    keys: &pb::RangeRequest,
    sight: &watch::Sender<Sight>,
    index: usize,
) -> Result<(), String> {
    let create = pb::WatchCreateRequest {
        key: keys.key.clone(),
        range_end: keys.range_end.clone(),
        start_revision: sight.borrow().cursors[index].revision + 1,
        ..Default::default()
    };
    let first = pb::WatchRequest { request_union: Some(RequestUnion::CreateRequest(create)) };
    let opening = async {
        endpoint.connect().await?.open("http://localhost/etcdserverpb.Watch/Watch", first).await
    };
    let mut stream = within(CONNECT_TIMEOUT, opening).await?;
    while sight.borrow().violation.is_none() {
        let response: pb::WatchResponse = within(SILENCE_MAX, stream.receive()).await?;
        if response.compact_revision > 0 {
            return Err("the history that it needs has been compacted".into());
        } else if response.canceled {
            return Err(format!("its watch was cancelled: {}", response.cancel_reason));
        }
        sight.send_modify(|sight| {
            let mut changes = response.events.into_iter().filter_map(|event| event.kv);
            let violation = changes.find_map(|it| sight.see(index, it.into()).err());
            sight.violation = sight.violation.take().or(violation);
        });
    }
    Ok(())
}

async fn within<T>(
    deadline: Duration,
    step: impl Future<Output = Result<T, ClientError>>,
) -> Result<T, String> {
    let late = |_| format!("it heard nothing for {deadline:?}");
    timeout(deadline, step).await.map_err(late)?.map_err(|error| error.to_string())
}

#[expect(clippy::result_large_err, reason = "there is at most one")]
impl Sight {
    fn new(members: impl Iterator<Item = String>, revision: i64) -> Self {
        let cursor = |member| Cursor { member, seen: 0, revision, trouble: "it is slow".into() };
        Self { cursors: members.map(cursor).collect(), ..Self::default() }
    }

    fn see(&mut self, watcher: usize, change: Change) -> Result<(), WatchError> {
        let cursor = &mut self.cursors[watcher];
        let (place, member) = (cursor.seen, || cursor.member.clone());
        let revision = change.revision;
        if let Some(other) = self.changes.get(place) {
            if *other != change {
                return Err(WatchError::Differs { member: member(), other: other.clone(), change });
            }
        } else if let Some(previous) = self.changes.last().filter(|it| it.revision >= revision) {
            let previous = previous.clone();
            return Err(WatchError::OutOfOrder { member: member(), previous, change });
        } else {
            let version = self.versions.insert(change.key.clone(), change.version).unwrap_or(0);
            if change.version != version + 1 && (change.version != 0 || version == 0) {
                return Err(WatchError::Gap { member: member(), version, change });
            }
            self.changes.push(change);
        }
        (cursor.seen, cursor.revision) = (place + 1, revision);
        Ok(())
    }

    fn laggard(&self, end: i64) -> Option<&Cursor> {
        self.cursors.iter().find(|cursor| cursor.revision < end)
    }

    fn account_for(
        &self,
        mut writes: impl Iterator<Item = (Bytes, Bytes)>,
    ) -> Result<usize, WatchError> {
        let seen: HashSet<_> = self.changes.iter().map(|it| (&it.key, &it.value)).collect();
        match writes.find(|(key, value)| !seen.contains(&(key, value))) {
            Some((key, value)) => Err(WatchError::Missed { key, value }),
            None => Ok(self.changes.len()),
        }
    }
}

impl From<pb::KeyValue> for Change {
    /// Copied, so as not to hold on to the connection's buffers.
    fn from(entry: pb::KeyValue) -> Self {
        let [key, value] = [entry.key, entry.value].map(|bytes| Bytes::copy_from_slice(&bytes));
        Self { revision: entry.mod_revision, key, value, version: entry.version }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (key, revision) = (String::from_utf8_lossy(&self.key), self.revision);
        match self.version {
            0 => write!(f, "the deletion of {key} at revision {revision}"),
            version => write!(f, "version {version} of {key} at revision {revision}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each is a watcher, a revision, a key and its version.
    #[expect(clippy::result_large_err, reason = "there is at most one")]
    fn judge(seen: &[(usize, i64, &'static str, i64)]) -> Result<usize, WatchError> {
        let mut sight = Sight::new(["a".into(), "b".into()].into_iter(), 1);
        for &(watcher, revision, key, version) in seen {
            sight.see(watcher, Change { revision, key: key.into(), value: "v".into(), version })?;
        }
        sight.account_for([("k".into(), "v".into())].into_iter())
    }

    #[test]
    fn one_order_passes_at_any_pace() {
        let seen = [(0, 2, "k", 1), (0, 5, "k", 0), (1, 2, "k", 1), (0, 6, "k", 1), (1, 5, "k", 0)];
        assert_eq!(judge(&seen), Ok(3));
    }

    #[test]
    fn a_repeat_a_gap_a_difference_and_an_unseen_write_are_found() {
        use WatchError::*;
        assert!(matches!(judge(&[(0, 2, "k", 1), (0, 2, "k", 1)]), Err(OutOfOrder { .. })));
        assert!(matches!(judge(&[(0, 2, "k", 1), (0, 4, "k", 3)]), Err(Gap { .. })));
        assert!(matches!(judge(&[(0, 2, "k", 0)]), Err(Gap { .. })));
        assert!(matches!(judge(&[(0, 2, "k", 1), (1, 3, "j", 1)]), Err(Differs { .. })));
        assert!(matches!(judge(&[(0, 2, "j", 1)]), Err(Missed { .. })));
    }
}
