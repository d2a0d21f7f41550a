//! The members that this one exchanges datagrams with, and what each has been told.
//!
//! An edge carries heartbeats for as long as either end asks for them. So members whose rosters
//! differ for a while still get all that they wait for.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::time::Duration;

use super::board::Board;
use super::datagram::{CARGO_BYTES_MAX, Cargo, encoded_len};
use super::{Dropped, Figures, MemberId, OBSERVERS};

/// Edges to senders that are not on the list.
const STRANGERS_MAX: usize = 256;
/// A former neighbour gets heartbeats for this many time-outs, while the new ones come up.
const LINGER_TIMEOUTS: u32 = 8;
const PERIODS_BETWEEN_FIGURES: u32 = 5;

#[derive(Default)]
pub(super) struct Edges {
    /// Idle ones stay, because the detector's record of their serials refuses replays.
    all: BTreeMap<MemberId, Edge>,
    neighbours: BTreeSet<MemberId>,
    /// They stand in for neighbours that have failed.
    recruits: BTreeSet<MemberId>,
    pub last_recruit: Option<MemberId>,
    lingering: BTreeMap<MemberId, Duration>,
    /// Those that ask for heartbeats.
    askers: BTreeSet<MemberId>,
    active: BTreeSet<MemberId>,
    changed: BTreeSet<MemberId>,
}

struct Edge {
    address: SocketAddr,
    /// The position on the board up to which it has everything.
    delivered: u64,
    /// The same, once it acknowledges any of the heartbeats that are out.
    sent: Option<u64>,
    /// The board's last position when it restarted, and so forgot what it had brought.
    restarted_at: Option<u64>,
    figures_due: Duration,
    figures: Vec<(MemberId, Figures)>,
}

impl Edges {
    pub fn has(&self, id: MemberId) -> bool {
        self.all.contains_key(&id)
    }

    pub fn active(&self) -> impl Iterator<Item = MemberId> {
        self.active.iter().copied()
    }

    /// Whether its silence is for this member to report.
    pub fn is_watched(&self, id: MemberId) -> bool {
        self.neighbours.contains(&id) || self.recruits.contains(&id)
    }

    /// As `observer` last told them.
    pub fn figures(&self, observer: MemberId, subject: MemberId) -> Option<Figures> {
        let edge = self.all.get(&observer).filter(|_| self.active.contains(&observer))?;
        edge.figures.iter().find(|(id, _)| *id == subject).map(|(_, figures)| *figures)
    }

    /// Gives the idle stranger that had to make room, if one did.
    pub fn add(
        &mut self,
        id: MemberId,
        address: SocketAddr,
        is_listed: impl Fn(MemberId) -> bool,
    ) -> Result<Option<MemberId>, Dropped> {
        let mut strangers = self.all.keys().copied().filter(|id| !is_listed(*id));
        let mut evicted = None;
        if !is_listed(id) && strangers.clone().count() >= STRANGERS_MAX {
            let is_idle = |id: &MemberId| !self.active.contains(id) && !self.changed.contains(id);
            let idle = strangers.find(is_idle).ok_or(Dropped::Crowded)?;
            evicted = self.all.remove(&idle).map(|_| idle);
        }
        let edge = Edge {
            address,
            delivered: 0,
            sent: None,
            restarted_at: Some(0),
            figures_due: Duration::ZERO,
            figures: Vec::new(),
        };
        self.all.insert(id, edge);
        Ok(evicted)
    }

    pub fn relocate(&mut self, id: MemberId, address: SocketAddr) {
        self.all.entry(id).and_modify(|edge| edge.address = address);
    }

    pub fn choose(&mut self, neighbours: BTreeSet<MemberId>, now: Duration, timeout: Duration) {
        let until = now + timeout * LINGER_TIMEOUTS;
        self.lingering.extend(self.neighbours.difference(&neighbours).map(|id| (*id, until)));
        self.changed.extend(self.neighbours.symmetric_difference(&neighbours));
        self.recruits.retain(|id| !neighbours.contains(id));
        self.neighbours = neighbours;
    }

    pub fn drop_choice(&mut self, id: MemberId) {
        self.neighbours.remove(&id);
        self.recruits.remove(&id);
        self.touch(id);
    }

    pub fn end_lingering(&mut self, now: Duration) {
        let ended = self.lingering.extract_if(.., |_, until| *until <= now);
        self.changed.extend(ended.map(|(id, _)| id));
    }

    pub fn next_due(&self) -> Option<Duration> {
        self.lingering.values().min().copied()
    }

    /// Lets go of the recruits that are of no use, and says how many more are needed.
    pub fn vacancies(&mut self, unsound: &[MemberId]) -> usize {
        let sound = self.neighbours.iter().filter(|id| !unsound.contains(id)).count();
        let needed = if 2 * sound < OBSERVERS { OBSERVERS - sound } else { 0 };
        self.changed.extend(self.recruits.extract_if(.., |id| needed == 0 || unsound.contains(id)));
        needed.saturating_sub(self.recruits.len())
    }

    pub fn add_recruit(&mut self, id: MemberId) {
        self.recruits.insert(id);
        self.last_recruit = Some(id);
        self.touch(id);
    }

    /// Has the edge looked at again, if there is one.
    pub fn touch(&mut self, id: MemberId) {
        if self.has(id) {
            self.changed.insert(id);
        }
    }

    pub fn has_changed(&self) -> bool {
        !self.changed.is_empty()
    }

    /// Each with whether it now carries heartbeats.
    pub fn take_changed(&mut self) -> Vec<(MemberId, bool)> {
        let settle = |id| {
            let is_active = self.is_watched(id)
                || self.lingering.contains_key(&id)
                || self.askers.contains(&id);
            (id, is_active)
        };
        let changed: Vec<_> = self.changed.iter().copied().map(settle).collect();
        self.changed.clear();
        self.active.retain(|id| !changed.contains(&(*id, false)));
        self.active.extend(changed.iter().filter_map(|(id, is_active)| is_active.then_some(id)));
        changed
    }

    pub fn note_heartbeat(
        &mut self,
        id: MemberId,
        source: SocketAddr,
        is_asking: bool,
        figures: Option<Vec<(MemberId, Figures)>>,
    ) {
        let edge = self.edge(id);
        edge.address = source;
        if let Some(figures) = figures {
            edge.figures = figures;
        }
        let is_change = if is_asking { self.askers.insert(id) } else { self.askers.remove(&id) };
        if is_change {
            self.touch(id);
        }
    }

    pub fn note_silence(&mut self, id: MemberId, fallback: Option<SocketAddr>) {
        self.askers.remove(&id);
        let edge = self.edge(id);
        edge.figures.clear();
        edge.address = fallback.unwrap_or(edge.address);
    }

    pub fn note_delivery(&mut self, id: MemberId) {
        let edge = self.edge(id);
        edge.delivered = edge.sent.take().unwrap_or(edge.delivered);
    }

    /// It has restarted, and knows nothing.
    pub fn start_over(&mut self, id: MemberId) {
        let edge = self.edge(id);
        (edge.delivered, edge.sent, edge.restarted_at) = (0, None, None);
    }

    /// The active edges that have yet to acknowledge a bulletin.
    pub fn lagging(&self, board: &Board) -> impl Iterator<Item = MemberId> {
        self.active().filter(|id| {
            let edge = &self.all[id];
            let since = edge.restarted_at.unwrap_or(u64::MAX);
            board.after(edge.delivered, *id, since).any(|(_, bulletin)| bulletin.is_some())
        })
    }

    pub fn are_figures_due(&mut self, id: MemberId, now: Duration, period: Duration) -> bool {
        let due = &mut self.edge(id).figures_due;
        let is_due = *due <= now;
        if is_due {
            *due = now + period * PERIODS_BETWEEN_FIGURES;
        }
        is_due
    }

    /// Where the next heartbeat goes, and as much news as fits it.
    pub fn load(
        &mut self,
        id: MemberId,
        figures: Option<Vec<(MemberId, Figures)>>,
        board: &Board,
    ) -> (SocketAddr, Cargo) {
        let mut cargo = Cargo { is_chosen: self.is_watched(id), bulletins: Vec::new(), figures };
        let mut room = CARGO_BYTES_MAX.saturating_sub(encoded_len(&cargo));
        let edge = self.edge(id);
        let since = *edge.restarted_at.get_or_insert(board.last_position);
        let mut reached = edge.delivered;
        for (position, bulletin) in board.after(edge.delivered, id, since) {
            let Some(left) = room.checked_sub(bulletin.map_or(0, encoded_len)) else { break };
            cargo.bulletins.extend(bulletin.cloned());
            (room, reached) = (left, position);
        }
        // Any of the heartbeats that are out may be the one that is acknowledged.
        edge.sent = Some(edge.sent.map_or(reached, |sent| sent.min(reached)));
        (edge.address, cargo)
    }

    fn edge(&mut self, id: MemberId) -> &mut Edge {
        self.all.get_mut(&id).expect("every peer of the detector has an edge")
    }
}
