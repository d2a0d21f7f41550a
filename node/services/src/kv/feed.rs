//! What watchers read: the changes in order, shared by all of them.
//!
//! A watcher is a position in it and nothing more, so a slow one costs no memory. Positions are the
//! same on every member.

use super::auth::{Access, Auth};
use super::clock::Clock;
use super::history::{Change, Log};
use super::pb::{self, EventType, FilterType, WatchCreateRequest};
use super::record::Record;
use super::span::Span;
use super::{Caller, Error};
use crate::{Damage, Usage};

/// A page ends with the first revision that takes it past either of these.
const PAGE_BYTES: usize = 256 << 10;
const PAGE_CHANGES: u64 = 4096;
/// The events of a larger revision are made only as they are sent.
const EAGER_BYTES_MAX: usize = 4 << 20;
const BYTES_PER_EVENT: usize = 256;

/// A frozen view. Unlike a clone of the store, it does not make later writes copy the key index.
pub struct Feed {
    pub(super) log: Log,
    pub(super) auth: Auth,
    pub(super) clock: Clock,
    pub(super) token_millis: u64,
    pub(super) compacted: i64,
    pub usage: Usage,
}

/// Whole revisions.
pub struct Page {
    pub events: Vec<pb::Event>,
    /// Further events of the last revision, if it is very large.
    pub rest: Option<Rest>,
    /// Nothing up to this revision is left to read.
    pub revision: i64,
    /// Where to go on. At [`Feed::end`], the watcher has caught up.
    pub next: u64,
    pub bytes: usize,
}

/// It shares its changes with the store, and with every other watcher.
#[derive(Clone)]
pub struct Rest {
    /// Those of the whole page, of which the first is at `first`.
    changes: imbl::Vector<Change>,
    first: u64,
    next: u64,
    watch: WatchCreateRequest,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Interruption {
    /// The changes are gone. A watch can start again from this revision.
    Compacted(i64),
    Damaged(Damage),
}

impl Feed {
    pub fn revision(&self) -> i64 {
        self.usage.revision as i64
    }

    /// The position of the next change.
    pub fn end(&self) -> u64 {
        self.log.end()
    }

    /// Where a watch from `revision` starts. Zero is from the next change.
    pub fn position_of(&self, revision: i64) -> Result<u64, Interruption> {
        match revision {
            0 => Ok(self.end()),
            _ if revision < self.compacted => Err(Interruption::Compacted(self.compacted)),
            _ => Ok(self.log.position_of(revision)),
        }
    }

    /// The key of each change from `position` on, or `None` if some are gone.
    pub fn keys_from(&self, position: u64) -> Option<impl Iterator<Item = &[u8]>> {
        Some(self.log.changes_from(position)?.map(|change| change.record.key()))
    }

    pub fn read(&self, watch: &WatchCreateRequest, position: u64) -> Result<Page, Interruption> {
        let changes =
            self.log.changes_from(position).ok_or(Interruption::Compacted(self.compacted))?;
        let mut page = Page { events: vec![], rest: None, revision: 0, next: position, bytes: 0 };
        let mut changes = changes.peekable();
        while let Some(change) = changes.peek() {
            let revision = change.record.mod_revision();
            let is_full = page.bytes >= PAGE_BYTES || page.next - position >= PAGE_CHANGES;
            if is_full && revision > page.revision {
                return Ok(page);
            }
            if page.bytes >= EAGER_BYTES_MAX {
                let count = changes.take_while(|it| it.record.mod_revision() == revision).count();
                let (next, end) = (page.next, page.next + count as u64);
                let changes = self.log.slice(position, (end - position) as usize);
                let rest = Rest { changes, first: position, next, watch: watch.clone() };
                return Ok(Page { rest: Some(rest), next: end, ..page });
            }
            (page.revision, page.next) = (revision, page.next + 1);
            if let Some(event) = event_of(watch, change, |at| self.log.changes_from(at)?.next())
                .map_err(Interruption::Damaged)?
            {
                let sizes =
                    event.kv.iter().chain(&event.prev_kv).map(|kv| kv.key.len() + kv.value.len());
                page.bytes += BYTES_PER_EVENT + sizes.sum::<usize>();
                page.events.push(event);
            }
            changes.next();
        }
        Ok(Page { revision: self.revision(), ..page })
    }

    /// The caller by name, which outlasts a token, so that a long call need not fail halfway.
    pub fn identify(&self, caller: &Caller) -> Result<Caller, Error> {
        Ok(match (caller, self.auth.rights(caller)?.user()) {
            (Caller::Token(_), Some(name)) => {
                Caller::LoggedIn(name.into(), self.auth.switch.revision)
            }
            _ => caller.clone(),
        })
    }

    pub fn check_readable(
        &self,
        caller: &Caller,
        key: &[u8],
        range_end: &[u8],
    ) -> Result<(), Error> {
        self.auth.rights(caller)?.check(Access::Read, key, range_end)
    }

    /// Differs whenever the answer of [`Self::check_readable`] may, for a caller with a name.
    pub fn rights_version(&self) -> (bool, u64) {
        (self.auth.switch.enabled, self.auth.switch.revision)
    }

    /// Whether the caller's token has less than a whole lifetime left. `None` if it has no valid
    /// one.
    pub fn is_token_ageing(&self, caller: &Caller) -> Option<bool> {
        let Caller::Token(hash) = caller else { return None };
        Some(self.clock.millis_left(self.auth.tokens.get(hash)?) < self.token_millis)
    }
}

impl Iterator for Rest {
    type Item = Result<pb::Event, Damage>;

    fn next(&mut self) -> Option<Self::Item> {
        let change_at = |at: u64| self.changes.get(at.checked_sub(self.first)? as usize);
        loop {
            let change = change_at(self.next)?;
            self.next += 1;
            if let Some(event) = event_of(&self.watch, change, change_at).transpose() {
                return Some(event);
            }
        }
    }
}

/// `None` for a change that the watch does not want.
fn event_of<'a>(
    watch: &WatchCreateRequest,
    change: &'a Change,
    change_at: impl Fn(u64) -> Option<&'a Change>,
) -> Result<Option<pb::Event>, Damage> {
    let record = &change.record;
    let span = Span::new(&watch.key, &watch.range_end);
    if record.mod_revision() < watch.start_revision || !span.contains(record.key()) {
        return Ok(None);
    }
    let (kind, filter) = match record.verified()?.is_tombstone() {
        true => (EventType::Delete, FilterType::Nodelete),
        false => (EventType::Put, FilterType::Noput),
    };
    if watch.filters.contains(&(filter as i32)) {
        return Ok(None);
    }
    let mut previous = change.previous.as_ref().filter(|it| watch.prev_kv && !it.is_tombstone());
    // A transaction can put a key and delete it. As in etcd, what it was in between is not shown.
    while let Some(between) = previous.filter(|it| it.mod_revision() == record.mod_revision()) {
        previous = change_at(between.verified()?.position()).and_then(|it| it.previous.as_ref());
    }
    let previous = previous.filter(|it| !it.is_tombstone());
    let prev_kv = previous.map(|it| it.verified().map(Record::to_key_value)).transpose()?;
    Ok(Some(pb::Event { r#type: kind as i32, kv: Some(record.to_key_value()), prev_kv }))
}
