//! The failure detector inside a replica.
//!
//! Its packets travel on the peer links, so it judges the very path that the protocol uses, and the
//! links' certificates say who sent them. They leave from the work loop, so a member whose loop is
//! stuck falls silent.

use std::time::Duration;

use quorate_protocols::detector::{Attention, Boot, Detector, Packet, Standing, Timing};
use quorate_protocols::mesh::{LinkState, LinkView};
use quorate_protocols::{Incarnation, Membership};
use serde::de::DeserializeOwned;

use crate::{Envelope, encode};

/// Three seconds in all. A suspicion here restarts a member, and elections do not wait for it.
const TIMING: Timing = Timing {
    period: Duration::from_millis(500),
    ack_timeout: Duration::from_millis(400),
    retries: 5,
    tolerance: Duration::from_millis(2500),
};

pub(crate) struct Heartbeats {
    detector: Detector<Incarnation>,
    /// Of the membership that it follows.
    version: u64,
}

impl Heartbeats {
    pub fn new(boot: Boot) -> Self {
        Self { detector: Detector::new(boot, TIMING), version: 0 }
    }

    pub fn follow(&mut self, membership: &Membership, me: Incarnation, now: Duration) {
        if std::mem::replace(&mut self.version, membership.version) != membership.version {
            self.watch(membership.incarnations().filter(|peer| *peer != me), now);
        }
    }

    /// Gives the protocol's message, if it is one. A peer that sends nonsense is ignored.
    pub fn open<M: DeserializeOwned>(
        &mut self,
        from: Incarnation,
        bytes: &[u8],
        now: Duration,
    ) -> Option<M> {
        let (packet, message) = match postcard::from_bytes(bytes).ok()? {
            Envelope::Heartbeat(packet) => (Some(packet), None),
            Envelope::Message(message) => (None, Some(message)),
        };
        self.receive(from, packet, now);
        message
    }

    /// With a hung disk a vote is of no use, and silence is what makes the peers ask for a restart.
    pub fn send(&mut self, messages: &mut Vec<(Incarnation, Vec<u8>)>, is_disk_hung: bool) {
        messages.extend(self.take_packets());
        if is_disk_hung {
            messages.clear();
        }
    }

    /// These, and no others.
    pub fn watch(&mut self, peers: impl Iterator<Item = Incarnation>, now: Duration) {
        let peers: Vec<Incarnation> = peers.collect();
        let watched: Vec<_> = self.detector.readings().map(|(peer, _)| peer).collect();
        watched
            .into_iter()
            .filter(|peer| !peers.contains(peer))
            .for_each(|peer| self.detector.remove(peer));
        peers.into_iter().for_each(|peer| self.detector.attend(peer, Attention::Full, now));
    }

    pub fn tick(&mut self, now: Duration) {
        self.detector.poll(now);
        self.detector.events.clear();
    }

    /// `packet` is `None` for any other message, which shows as much.
    pub fn receive(&mut self, from: Incarnation, packet: Option<Packet>, now: Duration) {
        match packet {
            Some(packet) => drop(self.detector.receive(from, packet, now)),
            None => self.detector.vouch(from, now),
        }
    }

    pub fn take_packets(&mut self) -> impl Iterator<Item = (Incarnation, Vec<u8>)> {
        let sealed = |(to, packet)| (to, encode(&Envelope::<()>::Heartbeat(packet), Vec::new()));
        self.detector.outbox.drain(..).map(sealed)
    }

    pub fn suspects(&self) -> Vec<Incarnation> {
        let silent = self.detector.readings().filter(|it| it.1.standing == Standing::Suspected);
        silent.map(|(peer, _)| peer).collect()
    }

    pub fn links(&self, me: Incarnation, membership: &Membership) -> Vec<LinkView> {
        let name = |member| Some(membership.get(member)?.name.clone());
        let links = self.detector.readings().filter_map(|(peer, reading)| {
            let state = match reading.standing {
                Standing::Awaited => return None,
                Standing::Heard => LinkState::Heard,
                Standing::Suspected => LinkState::Silent,
            };
            let figures = Some(reading.into());
            Some(LinkView { from: name(peer)?, to: name(me)?, state, figures })
        });
        links.collect()
    }
}
