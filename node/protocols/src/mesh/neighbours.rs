//! Deciding which edges carry heartbeats, and sending them.

use std::net::SocketAddr;
use std::ops::Bound;
use std::time::Duration;

use super::datagram::Datagram;
use super::{Dropped, GOOD_NEWS_WAIT, Listed, MemberId, Mesh, Outgoing, topology};
use crate::detector::{Attention, Standing};

impl Mesh {
    /// Only members that have run count, so those that are yet to start leave no gaps.
    pub(super) fn choose_neighbours(&mut self, now: Duration) {
        let has_run = |(id, listed): &(&MemberId, &Listed)| {
            listed.entry.address.is_some() || self.board.get(**id).is_some()
        };
        let present: Vec<MemberId> = self.members.iter().filter(has_run).map(|it| *it.0).collect();
        for id in &present {
            self.verdicts.expect(*id, &self.members[id].entry.name);
        }
        let mut neighbours = topology::neighbours(&present, self.me);
        neighbours.retain(|id| self.open_edge(*id, now));
        self.edges.choose(neighbours, now, self.detector.timing().timeout());
    }

    /// False if nobody has said where the member is.
    fn open_edge(&mut self, id: MemberId, now: Duration) -> bool {
        let address = self.members.get(&id).and_then(|listed| listed.entry.address);
        self.edges.has(id) || address.is_some_and(|address| self.admit(id, address, now).is_ok())
    }

    pub(super) fn admit(
        &mut self,
        id: MemberId,
        address: SocketAddr,
        now: Duration,
    ) -> Result<(), Dropped> {
        if let Some(evicted) = self.edges.add(id, address, |id| self.members.contains_key(&id))? {
            self.detector.remove(evicted);
        }
        self.detector.attend(id, Attention::Dormant, now);
        if let Some(bulletin) = self.board.get(id) {
            self.detector.learn_boot(id, bulletin.boot, now);
        }
        // It may be a neighbour whose address was missing.
        self.is_topology_stale |=
            self.members.get(&id).is_some_and(|it| it.entry.address.is_none());
        Ok(())
    }

    /// Gives each edge that has changed the attention that it is now due.
    pub(super) fn tend_edges(&mut self, now: Duration) {
        if !self.edges.has_changed() {
            return;
        }
        self.recruit(now);
        for (id, is_active) in self.edges.take_changed() {
            let attention = match (is_active, self.verdicts.is_down(id)) {
                (false, _) => Attention::Dormant,
                (true, true) => Attention::Probing,
                (true, false) => Attention::Full,
            };
            self.detector.attend(id, attention, now);
            self.publish_by(now + GOOD_NEWS_WAIT);
        }
    }

    /// A member that has lost most of its neighbours, as with a zone, tries others in turn until
    /// enough answer. Otherwise nobody could tell it from the dead.
    fn recruit(&mut self, now: Duration) {
        let is_sound =
            |id| self.standing(id) != Some(Standing::Suspected) && !self.board.has_left(id);
        let unsound: Vec<MemberId> = self.edges.active().filter(|id| !is_sound(*id)).collect();
        let vacancies = self.edges.vacancies(&unsound);
        let last = self.edges.last_recruit.unwrap_or(self.me);
        let after = self.members.range((Bound::Excluded(last), Bound::Unbounded));
        let candidates = after.chain(self.members.range(..=last)).filter(|(id, listed)| {
            let is_reachable = listed.entry.address.is_some() && !self.board.has_left(**id);
            is_reachable && **id != self.me && !self.edges.is_watched(**id)
        });
        for id in candidates.map(|(id, _)| *id).take(vacancies).collect::<Vec<_>>() {
            if self.open_edge(id, now) {
                if unsound.contains(&id) {
                    // Waking it gives it a new deadline.
                    self.detector.attend(id, Attention::Dormant, now);
                }
                self.edges.add_recruit(id);
            }
        }
    }

    pub(super) fn standing(&self, id: MemberId) -> Option<Standing> {
        self.detector.reading(id).map(|reading| reading.standing)
    }

    pub(super) fn send_heartbeats(&mut self, now: Duration) {
        let period = self.detector.timing().period;
        for (to, packet) in std::mem::take(&mut self.detector.outbox) {
            let figures = self.edges.are_figures_due(to, now, period).then(|| self.own_figures());
            let (address, cargo) = self.edges.load(to, figures, &self.board);
            let datagram = Datagram { sender: self.me, packet, cargo: Some(cargo) };
            self.outbox.push(Outgoing { to, address, bytes: self.seal.close(to, &datagram) });
        }
    }
}
