//! Freeing tombstones. One may go only once nothing older is left anywhere, or on its way.
//!
//! Every member must consent. By that it says that it has synced the tombstone and will accept
//! nothing older, and that it has no round that could need the marks. A promise that it gave earlier may still
//! carry an older value, so whoever buries the tombstone refuses every ballot from before the consents.

use std::sync::Arc;

use super::message::Note;
use super::register::{Held, Key, Proposal};
use super::{Edit, PerKey, REQUEST_TICKS};
use crate::{Ballot, Incarnation};

const FUNERALS_MAX: usize = 256;

/// Nothing in it is sent again, since the next sweep finds what is left.
pub(super) struct Funeral {
    tombstones: Vec<(Key, Ballot)>,
    awaited: Vec<Incarnation>,
    /// The clock at the last consent.
    floor: u64,
    deadline: u64,
}

impl<E: Edit, W> PerKey<E, W> {
    /// False if nothing was begun.
    pub(super) fn mourn(&mut self, tombstones: Vec<(Key, Arc<Proposal>)>) -> bool {
        let awaited: Vec<_> = self.charter.membership.voters().collect();
        let are_all_there = awaited.iter().filter(|voter| self.hears(**voter)).count()
            == self.charter.membership.size;
        if tombstones.is_empty() || !are_all_there || self.funerals.len() >= FUNERALS_MAX {
            return false;
        }
        let (id, deadline) = (self.next_id(), self.now + REQUEST_TICKS);
        let ballots = tombstones.iter().map(|(key, it)| (key.clone(), it.ballot)).collect();
        self.funerals.insert(id, Funeral { tombstones: ballots, awaited, floor: 0, deadline });
        self.post.ask(&self.charter.membership, |_| false, Note::Mourn { id, tombstones });
        true
    }

    pub(super) fn on_mourn(
        &mut self,
        from: Incarnation,
        id: u128,
        tombstones: Vec<(Key, Arc<Proposal>)>,
    ) {
        let latest = tombstones.iter().map(|(_, tombstone)| tombstone.ballot.round).max();
        self.acceptor.raise_floor(latest.unwrap_or_default());
        let mut except = Vec::new();
        for (key, proposal) in tombstones {
            // Even with nothing to replace, since its sweep could still be shown an older value.
            self.acceptor.copy(&key, &Held { proposal, is_chosen: true });
            except.extend(self.rounds.contains_key(&key).then_some(key));
        }
        self.post.send_after_sync(from, Note::Consent { id, except });
    }

    pub(super) fn on_consent(&mut self, from: Incarnation, id: u128, except: &[Key]) {
        if let Some(funeral) = self.funerals.get_mut(&id) {
            funeral.awaited.retain(|voter| *voter != from);
            funeral.tombstones.retain(|(key, _)| !except.contains(key));
            funeral.floor = self.clock;
        }
    }

    pub(super) fn on_bury(&mut self, floor: u64, tombstones: Vec<(Key, Ballot)>) {
        self.acceptor.raise_floor(floor);
        for (key, tombstone) in tombstones {
            let latest = self.sweep.buried.entry(key.clone()).or_default();
            *latest = tombstone.max(*latest);
            self.acceptor.bury(key, tombstone);
        }
    }

    /// It waits until that floor is old, so that raising it disturbs no round.
    pub(super) fn tick_funerals(&mut self) {
        let is_due = |it: &Funeral| it.awaited.is_empty() && it.floor <= self.acceptor.floor;
        for (_, Funeral { tombstones, floor, .. }) in
            self.funerals.extract_if(.., |_, it| is_due(it))
        {
            self.post.ask(&self.charter.membership, |_| false, Note::Bury { floor, tombstones });
        }
        self.funerals.retain(|_, funeral| self.now < funeral.deadline);
    }
}
