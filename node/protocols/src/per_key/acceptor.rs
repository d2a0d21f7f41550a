//! A member as acceptor and learner of every key.
//!
//! Promises are kept in memory alone. The log has a ceiling above them all, which a restart takes
//! for a promise about every key. So only the second phase waits for a disk.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::iter;
use std::sync::Arc;

use super::message::{Page, Record};
use super::register::{ByKey, Held, Key, Learned, Proposal, Span};
use super::{CHARTER_KEY, PAGE_BYTES_MAX};
use crate::Ballot;

/// The key whose value does not match its checksum.
pub(super) struct Rotten(pub Key);

#[derive(Default)]
pub(super) struct Acceptor {
    pub learned: Learned,
    /// Accepted, and later than what is learned.
    pending: BTreeMap<Key, Arc<Proposal>>,
    /// Later than what is held.
    promises: ByKey<Ballot>,
    /// Of the promises, or more.
    pub promised_bytes: usize,
    /// Every round up to it is refused, for every key.
    pub floor: u64,
    /// In order, and not yet given to the log.
    pub journal: Vec<Record>,
    /// Something in the journal must be synced soon. A commit can wait for company.
    pub is_pressing: bool,
    pub accepted_bytes: u64,
}

impl Acceptor {
    pub fn new(learned: Learned) -> Self {
        Self { floor: learned.revision, learned, ..Self::default() }
    }

    pub fn held(&self, key: &Key) -> Result<Option<Held>, Rotten> {
        self.unchecked(key).map(|held| checked(key, held)).transpose()
    }

    pub fn unchecked(&self, key: &Key) -> Option<Held> {
        let pending = self.pending.get(key).map(|proposal| (proposal, false));
        let (proposal, is_chosen) = pending.or_else(|| Some((self.learned.get(key)?, true)))?;
        Some(Held { proposal: proposal.clone(), is_chosen })
    }

    pub fn page(&self, span: &Span, limit: usize) -> Result<Page, Rotten> {
        let pending = self.pending.range(span.from.clone()..);
        let mut pending = pending.take_while(|(key, _)| span.reaches(key)).peekable();
        let mut learned = self.learned.within(span).peekable();
        let merged = iter::from_fn(|| {
            let first = learned.peek().map(|(key, _)| *key);
            match pending.next_if(|(key, _)| first.is_none_or(|first| *key <= first)) {
                Some((key, proposal)) => {
                    learned.next_if(|(same, _)| *same == key);
                    Some((key, proposal, false))
                }
                None => learned.next().map(|(key, proposal)| (key, proposal, true)),
            }
        });
        let (mut page, mut bytes) = (Page::default(), 0);
        for (key, proposal, is_chosen) in merged {
            page.is_cut = page.registers.len() >= limit || bytes >= PAGE_BYTES_MAX;
            if page.is_cut {
                break;
            }
            bytes += key.len() + proposal.value_bytes();
            page.registers
                .push((key.clone(), checked(key, Held { proposal: proposal.clone(), is_chosen })?));
        }
        Ok(page)
    }

    /// `held` is what it has for the key. The reserved rounds must be above every earlier ballot's.
    pub fn promise(
        &mut self,
        key: &Key,
        ballot: Ballot,
        versions: u64,
        held: Option<&Held>,
    ) -> bool {
        let promised = self.promises.get(key).copied().or(held.map(|held| held.proposal.ballot));
        if promised == Some(ballot) {
            return ballot.round > self.floor;
        }
        if ballot.round < self.floor.max(promised.map_or(0, |it| it.round)) + versions {
            return false;
        }
        self.promised_bytes += promise_bytes(key);
        self.promises.insert(key.clone(), ballot);
        true
    }

    pub fn accept(&mut self, key: &Key, proposal: &Arc<Proposal>) -> bool {
        let ballot = proposal.ballot;
        let is_allowed = match self.promises.get(key) {
            Some(promised) => ballot >= *promised,
            None if self.ballot_of(key) == Some(ballot) => return true,
            None => self.ballot_of(key) < Some(ballot),
        };
        let is_allowed = is_allowed && ballot.round > self.floor;
        if is_allowed {
            self.hold(key, proposal);
        }
        is_allowed
    }

    /// True if it had accepted that ballot.
    pub fn commit(&mut self, key: &Key, ballot: Ballot) -> bool {
        let is_known = self.choose(key, ballot);
        if is_known {
            self.journal.push(Record::Chosen(key.clone(), ballot));
        }
        is_known
    }

    /// Takes over what another member holds, if that is news. No promise stands in the way: a chosen
    /// value is in every later ballot, and only a member that has made none copies any other.
    pub fn copy(&mut self, key: &Key, Held { proposal, is_chosen }: &Held) -> bool {
        if !is_chosen {
            let is_later = self.ballot_of(key) < Some(proposal.ballot);
            is_later.then(|| self.hold(key, proposal));
            return is_later;
        }
        if self.commit(key, proposal.ballot) {
            return true;
        }
        let is_news = self.learn(key, proposal);
        if is_news {
            self.log(key, proposal, Record::Learned);
        }
        is_news
    }

    pub fn bury(&mut self, key: Key, tombstone: Ballot) {
        self.forget(&key, tombstone);
        self.journal.push(Record::Buried(key, tombstone));
    }

    pub fn ballot_of(&self, key: &Key) -> Option<Ballot> {
        self.pending.get(key).or_else(|| self.learned.get(key)).map(|proposal| proposal.ballot)
    }

    /// The promises that it covers are dropped.
    pub fn raise_floor(&mut self, floor: u64) {
        if floor > self.floor {
            self.floor = floor;
            self.promises.retain(|_, promised| promised.round > floor);
            self.promised_bytes = self.promises.keys().map(promise_bytes).sum();
        }
    }

    /// Each epoch chooses its successor afresh.
    pub fn clear_charter(&mut self) {
        self.pending.remove(&CHARTER_KEY);
    }

    pub fn pending(&self) -> impl Iterator<Item = (&Key, &Arc<Proposal>)> {
        self.pending.iter()
    }

    pub fn replay(&mut self, record: Record) {
        match record {
            // A restatement repeats what may have been committed since.
            Record::Accepted(key, proposal) if self.ballot_of(&key) < Some(proposal.ballot) => {
                self.pending.insert(key, proposal);
            }
            Record::Chosen(key, ballot) => _ = self.choose(&key, ballot),
            Record::Learned(key, proposal) => _ = self.learn(&key, &proposal),
            Record::Buried(key, tombstone) => self.forget(&key, tombstone),
            Record::Ceiling(ceiling) => self.raise_floor(ceiling),
            Record::Accepted(..) | Record::Charter(_) => {}
        }
    }

    fn hold(&mut self, key: &Key, proposal: &Arc<Proposal>) {
        self.pending.insert(key.clone(), proposal.clone());
        self.log(key, proposal, Record::Accepted);
    }

    /// A later one that is pending stays so.
    fn learn(&mut self, key: &Key, proposal: &Arc<Proposal>) -> bool {
        let is_news = self.learned.get(key).is_none_or(|known| known.ballot < proposal.ballot);
        if is_news {
            self.learned.insert(key.clone(), proposal.clone());
            if self.pending.get(key).is_some_and(|pending| pending.ballot <= proposal.ballot) {
                self.pending.remove(key);
            }
        }
        is_news
    }

    fn log(
        &mut self,
        key: &Key,
        proposal: &Arc<Proposal>,
        record: fn(Key, Arc<Proposal>) -> Record,
    ) {
        match self.promises.remove(key) {
            Some(later) if later > proposal.ballot => {
                self.promises.insert(key.clone(), later);
            }
            Some(_) => self.promised_bytes -= promise_bytes(key),
            None => {}
        }
        self.accepted_bytes += (key.len() + proposal.value_bytes()) as u64;
        self.journal.push(record(key.clone(), proposal.clone()));
        self.is_pressing = true;
    }

    fn choose(&mut self, key: &Key, ballot: Ballot) -> bool {
        match self.pending.entry(key.clone()) {
            Entry::Occupied(pending) if pending.get().ballot == ballot => {
                let (key, proposal) = pending.remove_entry();
                self.learned.insert(key, proposal);
                true
            }
            _ => false,
        }
    }

    fn forget(&mut self, key: &Key, tombstone: Ballot) {
        self.choose(key, tombstone);
        if self.learned.get(key).is_some_and(|learned| learned.ballot <= tombstone) {
            self.learned.remove(key);
        }
    }
}

fn promise_bytes(key: &Key) -> usize {
    128 + key.len()
}

pub(super) fn checked(key: &Key, held: Held) -> Result<Held, Rotten> {
    if held.proposal.is_intact(key) { Ok(held) } else { Err(Rotten(key.clone())) }
}
