//! A mesh of failure detectors. `docs/failure-detector.md` describes it.
//!
//! Each member runs a [`Detector`] over its `edges` to a few neighbours, whom the `topology`
//! chooses. What it finds goes into its bulletin, which rides on heartbeats to everybody's `board`.
//! Each member draws its own `verdicts` from its board.

mod board;
mod datagram;
mod edges;
mod neighbours;
mod news;
mod roster;
mod topology;
mod verdicts;
mod view;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use board::Board;
use datagram::{Cargo, Datagram};
pub use datagram::{DATAGRAM_BYTES_MAX, Dropped, Seal};
use edges::Edges;
pub use news::DISCOVERED_MAX;
pub use roster::{Entry, MEMBERS_MAX, MemberId, Roster};
pub use topology::OBSERVERS;
use verdicts::Verdicts;
pub use verdicts::{Change, Cut, State};
pub use view::{Figures, LinkState, LinkView, MemberView};

use crate::detector::{Boot, Detector, Event, Receipt, Standing, Timing};

/// Good news waits this long, so that the links that come up together make one bulletin.
const GOOD_NEWS_WAIT: Duration = Duration::from_millis(50);

/// Every `now` is a reading of one monotonic clock. The host takes in the datagrams that are
/// waiting before it calls [`Self::poll`], and then empties `outbox` and `changes`.
pub struct Mesh {
    pub outbox: Vec<Outgoing>,
    pub changes: Vec<Change>,
    me: MemberId,
    name: String,
    seal: Seal,
    detector: Detector<MemberId>,
    edges: Edges,
    board: Board,
    /// The members on the list: those of the roster, and those discovered.
    members: BTreeMap<MemberId, Listed>,
    verdicts: Verdicts,
    autodiscovery: bool,
    is_leaving: bool,
    is_topology_stale: bool,
    publish_at: Option<Duration>,
}

pub struct Outgoing {
    pub to: MemberId,
    pub address: SocketAddr,
    pub bytes: Vec<u8>,
}

struct Listed {
    entry: Entry,
    is_discovered: bool,
}

impl Mesh {
    /// Until it has a roster, it only answers the members that call on it.
    pub fn new(name: &str, boot: Boot, seal: Seal) -> Self {
        Self {
            outbox: Vec::new(),
            changes: Vec::new(),
            me: MemberId::of(name),
            name: name.into(),
            seal,
            detector: Detector::new(boot, Timing::DEFAULT),
            edges: Edges::default(),
            board: Board::default(),
            members: BTreeMap::new(),
            verdicts: Verdicts::default(),
            autodiscovery: false,
            is_leaving: false,
            is_topology_stale: false,
            publish_at: Some(Duration::ZERO),
        }
    }

    /// Members may get a new roster at different times, in any order.
    pub fn enrol(&mut self, roster: Roster, now: Duration) {
        self.detector.retime(roster.timing);
        self.autodiscovery = roster.autodiscovery;
        let mut earlier = std::mem::take(&mut self.members);
        for mut entry in roster.members {
            let id = MemberId::of(&entry.name);
            let known = earlier.remove(&id).map(|listed| listed.entry).unwrap_or_default();
            if let Some(moved) = entry.address.filter(|address| Some(*address) != known.address) {
                self.edges.relocate(id, moved);
            }
            (entry.address, entry.started) =
                (entry.address.or(known.address), entry.started.or(known.started));
            if id != self.me
                && self.board.has_left(id)
                && known.started.is_some_and(|it| Some(it) != entry.started)
            {
                self.await_successor(id, known.started, now);
            }
            self.board.reinstate(id, entry.started);
            self.members.insert(id, Listed { entry, is_discovered: false });
        }
        for (id, listed) in earlier {
            let stays = listed.is_discovered && self.autodiscovery && !self.verdicts.is_down(id);
            self.members.insert(id, listed);
            if !stays {
                self.dismiss(id, now);
            }
        }
        for id in self.board.posters() {
            self.note_bulletin(id, now);
        }
        self.is_topology_stale = true;
        self.verdicts.note_news(now);
    }

    /// Tells the others that this member is stopping on purpose. See [`Self::has_spread_its_news`].
    pub fn leave(&mut self, now: Duration) {
        (self.is_leaving, self.publish_at) = (true, Some(now));
    }

    /// Whether every neighbour that is heard has acknowledged all that this member knows.
    pub fn has_spread_its_news(&self) -> bool {
        let is_heard = |id| self.standing(id) == Some(Standing::Heard);
        self.publish_at.is_none() && !self.edges.lagging(&self.board).any(is_heard)
    }

    pub fn receive(
        &mut self,
        source: SocketAddr,
        bytes: &[u8],
        now: Duration,
    ) -> Result<(), Dropped> {
        let Datagram { sender, packet, cargo } = self.seal.open(self.me, bytes)?;
        if packet.addressee > self.detector.boot() {
            // An earlier process of this name had a clock that was ahead of this one's.
            self.detector.renumber(packet.addressee.saturating_add(1));
            self.publish_at = Some(now);
        }
        if !self.edges.has(sender) {
            self.admit(sender, source, now)?;
        }
        let receipt = self.detector.receive(sender, packet, now);
        self.take_events(now);
        for (to, packet) in self.detector.outbox.drain(..) {
            // To where it came from, and not to the address on record, which may be out of date.
            let bytes = self.seal.close(to, &Datagram { sender: self.me, packet, cargo: None });
            self.outbox.push(Outgoing { to, address: source, bytes });
        }
        match (receipt, cargo) {
            (Receipt::Replayed, _) => return Err(Dropped::Replayed),
            (Receipt::Stale, _) => return Err(Dropped::Stale),
            (Receipt::Acknowledged, _) => self.edges.note_delivery(sender),
            (_, Some(Cargo { is_chosen, bulletins, figures })) => {
                if receipt == Receipt::Alive {
                    self.edges.note_heartbeat(sender, source, is_chosen, figures);
                }
                // Whatever is acknowledged must be read. An old bulletin does no harm.
                bulletins.into_iter().for_each(|bulletin| self.read(bulletin, sender, now));
            }
            (_, None) => {}
        }
        Ok(())
    }

    pub fn poll(&mut self, now: Duration) {
        if std::mem::take(&mut self.is_topology_stale) {
            self.choose_neighbours(now);
        }
        self.edges.end_lingering(now);
        self.tend_edges(now);
        self.detector.poll(now);
        self.take_events(now);
        self.tend_edges(now);
        if self.publish_at.take_if(|at| *at <= now).is_some() {
            self.publish(now);
        }
        let settling = self.detector.timing().timeout() + 2 * GOOD_NEWS_WAIT;
        for id in self.verdicts.judge(self.me, &self.board, settling, now, &mut self.changes) {
            self.edges.touch(id);
        }
        self.tend_edges(now);
        for id in self.edges.lagging(&self.board) {
            self.detector.hurry(id, now);
        }
        self.detector.poll(now);
        self.send_heartbeats(now);
    }

    pub fn next_due(&self) -> Option<Duration> {
        let timers = [
            self.detector.next_due(),
            self.publish_at,
            self.verdicts.next_due(),
            self.edges.next_due(),
        ];
        timers.into_iter().flatten().min()
    }

    fn take_events(&mut self, now: Duration) {
        for (id, event) in std::mem::take(&mut self.detector.events) {
            match event {
                Event::Restarted => self.edges.start_over(id),
                Event::Suspected => {
                    // It may have been an earlier process, elsewhere, that was heard last.
                    let address = self.members.get(&id).and_then(|listed| listed.entry.address);
                    self.edges.note_silence(id, address);
                }
                Event::Heard | Event::Restored => {}
            }
            self.edges.touch(id);
            self.publish_by(if event == Event::Suspected { now } else { now + GOOD_NEWS_WAIT });
        }
    }
}
