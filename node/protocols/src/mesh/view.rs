//! Looking at a mesh, as one member knows it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::board::LINKS_MAX;
use super::{Cut, MemberId, Mesh, State};
use crate::Incarnation;
use crate::detector::{Reading, Standing, UNKNOWN_BOOT};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemberView {
    pub name: String,
    pub state: State,
    /// `None` for a member that has never been heard.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub incarnation: Option<Incarnation>,
    /// The incarnation before, if it ended without leaving.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub crashed: Option<Incarnation>,
    /// How often it has been suspected or has crashed, in all its incarnations.
    pub failures: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
}

/// How `to` hears `from`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LinkView {
    pub from: String,
    pub to: String,
    pub state: LinkState,
    /// Known only to `to` and its neighbours.
    #[serde(flatten)]
    pub figures: Option<Figures>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LinkState {
    Heard,
    Silent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Figures {
    /// The term D of the deadline: how late heartbeats have lately been.
    pub delay_ms: u32,
    pub loss_percent: u8,
    pub timeout_ms: u32,
    /// `None` while the observer's own heartbeats go unanswered.
    pub round_trip_ms: Option<u32>,
}

impl From<Reading> for Figures {
    fn from(reading: Reading) -> Self {
        let millis = |time: Duration| (time.as_secs_f64() * 1e3).round() as u32;
        Self {
            delay_ms: millis(reading.delay),
            loss_percent: (reading.loss * 100.0).round() as u8,
            timeout_ms: millis(reading.timeout),
            round_trip_ms: reading.round_trip.map(millis),
        }
    }
}

impl Mesh {
    pub fn id(&self) -> MemberId {
        self.me
    }

    pub fn incarnation(&self) -> Incarnation {
        Incarnation(self.detector.boot())
    }

    pub fn name_of(&self, id: MemberId) -> Option<&str> {
        self.members.get(&id).map(|listed| &*listed.entry.name)
    }

    /// Whether it knows of every member that has run, so that its list is worth serving.
    pub fn is_acquainted(&self) -> bool {
        let mut files = self.verdicts.files().iter();
        !self.members.is_empty()
            && !self.is_topology_stale
            && files.all(|(id, file)| file.state.is_some() || self.verdicts.is_down(*id))
    }

    /// By name. A member that has left, or has yet to start, is not among them.
    pub fn members(&self) -> Vec<MemberView> {
        let mut members: Vec<_> = self.members.keys().filter_map(|id| self.member(*id)).collect();
        members.sort_by(|a, b| a.name.cmp(&b.name));
        members
    }

    pub fn member(&self, id: MemberId) -> Option<MemberView> {
        let (file, entry) = (self.verdicts.files().get(&id)?, &self.members.get(&id)?.entry);
        Some(MemberView {
            name: entry.name.clone(),
            state: file.state?,
            incarnation: (file.boot != UNKNOWN_BOOT).then_some(Incarnation(file.boot)),
            crashed: file.crashed.map(Incarnation),
            failures: file.failures,
            pod: entry.pod.clone(),
            node: entry.node.clone(),
        })
    }

    pub fn cuts(&self) -> Vec<Cut> {
        let mut cuts: Vec<Cut> = self.verdicts.cuts().cloned().collect();
        cuts.sort();
        cuts
    }

    /// The links into this member.
    pub fn own_links(&self) -> Vec<LinkView> {
        self.links_into(self.me)
    }

    /// The links into every member that is alive. The word of the others is out of date.
    pub fn links(&self) -> Vec<LinkView> {
        let is_alive = |id: &&MemberId| **id == self.me || !self.verdicts.is_down(**id);
        let mut links: Vec<_> =
            self.members.keys().filter(is_alive).flat_map(|id| self.links_into(*id)).collect();
        links.sort_by(|a, b| (&a.to, &a.from).cmp(&(&b.to, &b.from)));
        links
    }

    fn links_into(&self, observer: MemberId) -> Vec<LinkView> {
        let (Some(to), Some(bulletin)) = (self.name_of(observer), self.board.get(observer)) else {
            return Vec::new();
        };
        let heard = bulletin.hears.iter().map(|id| (*id, LinkState::Heard));
        let missed = bulletin.misses.iter().map(|(id, _)| (*id, LinkState::Silent));
        let link = |(id, state)| {
            let figures = match observer == self.me {
                true => self.detector.reading(id).map(Figures::from),
                false => self.edges.figures(observer, id),
            };
            let from = self.name_of(id).filter(|_| !self.board.has_left(id))?;
            Some(LinkView { from: from.into(), to: to.into(), state, figures })
        };
        heard.chain(missed).filter_map(link).collect()
    }

    pub(super) fn own_figures(&self) -> Vec<(MemberId, Figures)> {
        let readings = self.edges.active().filter_map(|id| Some((id, self.detector.reading(id)?)));
        let known = readings.filter(|(_, reading)| reading.standing != Standing::Awaited);
        known.map(|(id, reading)| (id, reading.into())).take(LINKS_MAX).collect()
    }
}
