//! Where two members' keys differ. It names keys, and never shows a value.

use std::iter;

use super::History;
use crate::kv::index::Direction;
use crate::kv::record::{Metadata, Record};
use crate::kv::span::Span;

const KEYS_MAX: usize = 20;
const KEY_BYTES_MAX: usize = 256;

impl History {
    /// At the last revision that both have reached.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let revision = self.revision.min(other.revision);
        if self.check_readable(revision).and(other.check_readable(revision)).is_err() {
            return vec![format!("revision {revision} is compacted, so no keys were compared")];
        }
        let [mut ours, mut theirs] = [self, other]
            .map(|it| it.scan(Span::ALL, revision, Direction::Ascending).flatten().peekable());
        let pairs = iter::from_fn(|| {
            let key =
                [ours.peek(), theirs.peek()].into_iter().flatten().map(|it| it.key()).min()?;
            Some((key, ours.next_if(|it| it.key() == key), theirs.next_if(|it| it.key() == key)))
        });
        let differing =
            pairs.filter(|(_, a, b)| a.map(Record::as_bytes) != b.map(Record::as_bytes));
        let describe = |(key, ours, theirs): (&[u8], _, _)| {
            let key = key[..key.len().min(KEY_BYTES_MAX)].escape_ascii();
            let (ours, theirs) = (describe(ours), describe(theirs));
            format!("at revision {revision}, key \"{key}\" should be {ours}, but is {theirs}")
        };
        differing.take(KEYS_MAX).map(describe).collect()
    }
}

fn describe(record: Option<&Record>) -> String {
    let Some(record) = record else { return "absent".into() };
    let Metadata { mod_revision, version, lease, .. } = record.metadata();
    format!(
        "version {version} of revision {mod_revision} ({} bytes, lease {lease:x}, checksum {:08x})",
        record.value().len(),
        record.checksum()
    )
}
