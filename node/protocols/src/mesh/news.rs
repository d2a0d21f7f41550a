//! Writing this member's bulletin, and reading the others'.

use std::time::Duration;

use super::board::{self, Bulletin};
use super::{Entry, GOOD_NEWS_WAIT, Listed, MemberId, Mesh};
use crate::detector::{Attention, Standing};

/// How many members autodiscovery may add to those of the roster.
pub const DISCOVERED_MAX: usize = 64;

impl Mesh {
    pub(super) fn publish_by(&mut self, deadline: Duration) {
        self.publish_at = Some(self.publish_at.map_or(deadline, |at| at.min(deadline)));
    }

    /// Posts a new bulletin, if there is anything new in it.
    pub(super) fn publish(&mut self, now: Duration) {
        let mut bulletin = Bulletin::blank(&self.name, self.detector.boot(), self.is_leaving);
        let links = self.edges.active().filter_map(|id| Some((id, self.detector.reading(id)?)));
        for (id, reading) in links.take(board::LINKS_MAX) {
            match reading.standing {
                Standing::Heard => bulletin.hears.push(id),
                Standing::Suspected if self.edges.is_watched(id) && !self.board.has_left(id) => {
                    bulletin.misses.push((id, reading.boot));
                }
                Standing::Suspected | Standing::Awaited => {}
            }
        }
        if self.board.revise(self.me, bulletin) {
            self.note_bulletin(self.me, now);
        }
    }

    pub(super) fn read(&mut self, bulletin: Bulletin, from: MemberId, now: Duration) {
        let (id, boot) = (MemberId::of(&bulletin.name), bulletin.boot);
        let is_listed = |id| self.members.contains_key(&id);
        if id != self.me && self.board.post(id, bulletin, from, is_listed) {
            self.detector.learn_boot(id, boot, now);
            self.take_events(now);
            self.note_bulletin(id, now);
        }
    }

    pub(super) fn note_bulletin(&mut self, id: MemberId, now: Duration) {
        self.verdicts.note_news(now);
        if self.autodiscovery && !self.members.contains_key(&id) {
            self.discover(id, now);
        }
        let (Some(listed), Some(bulletin)) = (self.members.get(&id), self.board.get(id)) else {
            return;
        };
        let (is_gone, has_address) =
            (listed.is_discovered && bulletin.is_leaving, listed.entry.address.is_some());
        self.is_topology_stale |= !has_address && self.verdicts.state(id).is_none();
        if self.verdicts.follow(id, bulletin, &mut self.changes) {
            self.edges.touch(id);
            self.publish_by(now + GOOD_NEWS_WAIT);
        }
        if is_gone {
            self.dismiss(id, now);
        }
    }

    /// When the list is full, a newcomer takes the place of a discovered member that has failed.
    fn discover(&mut self, id: MemberId, now: Duration) {
        let Some(bulletin) = self.board.get(id).filter(|it| !it.is_leaving) else { return };
        let entry = Entry { name: bulletin.name.clone(), ..Entry::default() };
        let discovered = || self.members.iter().filter(|(_, listed)| listed.is_discovered);
        if discovered().count() >= DISCOVERED_MAX {
            let failed = discovered().find(|(id, _)| self.verdicts.is_down(**id));
            let Some((&failed, _)) = failed else { return };
            self.dismiss(failed, now);
        }
        self.members.insert(id, Listed { entry, is_discovered: true });
    }

    /// A member that left has a new process, whose silence would be a failure.
    pub(super) fn await_successor(
        &mut self,
        id: MemberId,
        predecessor: Option<i64>,
        now: Duration,
    ) {
        self.board.dismiss(id, predecessor);
        self.verdicts.expect_again(id);
        if self.edges.has(id) {
            // Waking it gives it a new deadline.
            self.detector.attend(id, Attention::Dormant, now);
            self.edges.touch(id);
        }
    }

    pub(super) fn dismiss(&mut self, id: MemberId, now: Duration) {
        let started = self.members.remove(&id).and_then(|listed| listed.entry.started);
        if id != self.me {
            self.board.dismiss(id, started);
        }
        self.verdicts.forget(id, &mut self.changes);
        self.edges.drop_choice(id);
        self.is_topology_stale = true;
        self.publish_by(now + GOOD_NEWS_WAIT);
    }
}
