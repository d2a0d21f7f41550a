//! Asking a quorum for one page of registers. Reads, the sweep and a newcomer's copy all stand on it.

use std::collections::BTreeMap;

use super::message::{Note, Page};
use super::post::{Post, Reminder};
use super::register::{Dispute, Held, Key, Span, successor};
use crate::{Incarnation, Membership};

pub(super) struct Survey {
    pub id: u128,
    span: Span,
    limit: usize,
    own: Page,
    known: [u8; 32],
    /// `None` is the same as its own.
    answers: BTreeMap<Incarnation, Option<Page>>,
    pub reminder: Reminder,
}

pub(super) struct Findings {
    pub rows: Vec<Row>,
    /// What is left of the span.
    pub rest: Option<Span>,
}

pub(super) struct Row {
    pub key: Key,
    pub best: Result<Held, Dispute>,
    /// Every member that answered holds a value for the key.
    pub is_everywhere: bool,
    /// More than one holds the best.
    pub is_seconded: bool,
}

impl Page {
    pub(super) fn digest(&self) -> [u8; 32] {
        let likeness = |(key, held): &(Key, Held)| (key.clone(), held.likeness());
        let all: Vec<_> = self.registers.iter().map(likeness).collect();
        let bytes =
            postcard::to_extend(&(all, self.is_cut), Vec::new()).expect("a vector has room");
        blake3::hash(&bytes).into()
    }
}

impl Survey {
    pub fn new(id: u128, span: Span, limit: usize, own: Page, reminder: Reminder) -> Self {
        Self { id, span, limit, known: own.digest(), own, answers: BTreeMap::new(), reminder }
    }

    pub fn span(&self) -> &Span {
        &self.span
    }

    pub fn ask(&self, me: Incarnation, post: &mut Post, voters: &Membership) {
        let Self { id, limit, known, .. } = *self;
        let has_answered = |voter| voter == me || self.answers.contains_key(&voter);
        post.ask(voters, has_answered, Note::Survey { id, span: self.span.clone(), limit, known });
    }

    pub fn take(&mut self, from: Incarnation, page: Option<Page>) {
        self.answers.insert(from, page);
    }

    /// Whether an answer differs from this member's own, and the member has not given one.
    pub fn needs_opinion_of(&self, member: Incarnation) -> bool {
        self.answers.values().any(Option::is_some) && !self.answers.contains_key(&member)
    }

    /// `None` until a quorum has answered.
    pub fn findings(&self, voters: &Membership) -> Option<Findings> {
        if self.answers.len() < voters.quorum() {
            return None;
        }
        let pages = || self.answers.values().map(|page| page.as_ref().unwrap_or(&self.own));
        let ends = pages().filter(|page| page.is_cut).filter_map(|page| page.registers.last());
        let last = ends.map(|(key, _)| key).min();
        let mut all: Vec<_> = pages().flat_map(|page| &page.registers).collect();
        all.retain(|(key, _)| last.is_none_or(|last| key <= last));
        all.sort_by(|a, b| a.0.cmp(&b.0));
        let rows = all.chunk_by(|a, b| a.0 == b.0).filter_map(|copies| {
            let held = || copies.iter().map(|(_, held)| held);
            let best = Held::prevailing(held()).transpose()?;
            let is_best = |it: &&Held| {
                best.as_ref().is_ok_and(|best| best.proposal.checksum == it.proposal.checksum)
            };
            Some(Row {
                key: copies[0].0.clone(),
                is_everywhere: held().filter(|it| it.proposal.content.is_some()).count()
                    == self.answers.len(),
                is_seconded: held().filter(is_best).count() > 1,
                best,
            })
        });
        let rest = last.map(|last| Span { from: successor(last), ..self.span.clone() });
        Some(Findings { rows: rows.collect(), rest })
    }
}
