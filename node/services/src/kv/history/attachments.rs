//! Which keys each lease holds. It follows from the latest records, so it is never stored.

use std::cmp::Ordering;

use crate::kv::record::{Metadata, Record};

#[derive(Clone, Default)]
pub(super) struct Attachments(imbl::OrdSet<Attachment>);

/// Shares the record instead of copying its key.
#[derive(Clone)]
struct Attachment {
    lease: i64,
    record: Record,
}

impl Attachments {
    pub fn replace_latest(&mut self, old: Option<&Record>, new: &Record) {
        if let Some(old) = old.and_then(Attachment::of) {
            self.0.remove(&old);
        }
        self.0.extend(Attachment::of(new));
    }

    /// In key order.
    pub fn of(&self, lease: i64) -> impl Iterator<Item = &Record> {
        let lowest = Attachment { lease, record: Record::new(&[], &[], Metadata::default()) };
        self.0.range(lowest..).take_while(move |it| it.lease == lease).map(|it| &it.record)
    }
}

impl Attachment {
    fn of(record: &Record) -> Option<Self> {
        let lease = record.metadata().lease;
        (lease != 0).then(|| Self { lease, record: record.clone() })
    }
}

impl Ord for Attachment {
    fn cmp(&self, other: &Self) -> Ordering {
        self.lease.cmp(&other.lease).then_with(|| self.record.key().cmp(other.record.key()))
    }
}

impl PartialOrd for Attachment {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Attachment {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Attachment {}
