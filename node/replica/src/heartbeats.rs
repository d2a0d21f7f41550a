//! The failure detector inside a replica.
//!
//! Its packets travel on the peer links, so it judges the very path that the protocol uses, and the
//! links' certificates say who sent them. They leave from the work loop, so a member whose loop is
//! stuck falls silent.

use std::time::Duration;

use quorate_protocols::detector::{Attention, Boot, Detector, Packet, Standing, Timing};
use quorate_protocols::mesh::{LinkState, LinkView};
use quorate_protocols::{Incarnation, Membership};

/// Three seconds in all. A suspicion here restarts a member, and elections do not wait for it.
const TIMING: Timing = Timing {
    period: Duration::from_millis(500),
    ack_timeout: Duration::from_millis(400),
    retries: 5,
    tolerance: Duration::from_millis(2500),
};

pub(crate) struct Heartbeats {
    me: Incarnation,
    detector: Detector<Incarnation>,
    membership_version: u64,
}

impl Heartbeats {
    pub fn new(me: Incarnation, boot: Boot) -> Self {
        Self { me, detector: Detector::new(boot, TIMING), membership_version: 0 }
    }

    pub fn tick(&mut self, membership: &Membership, now: Duration) {
        if std::mem::replace(&mut self.membership_version, membership.version) != membership.version
        {
            let watched: Vec<_> = self.detector.readings().map(|(peer, _)| peer).collect();
            for peer in watched.into_iter().filter(|peer| membership.get(*peer).is_none()) {
                self.detector.remove(peer);
            }
            for peer in membership.incarnations().filter(|peer| *peer != self.me) {
                self.detector.attend(peer, Attention::Full, now);
            }
        }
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

    pub fn take_packets(&mut self) -> impl Iterator<Item = (Incarnation, Packet)> {
        self.detector.outbox.drain(..)
    }

    pub fn suspects(&self) -> Vec<Incarnation> {
        let silent = self.detector.readings().filter(|it| it.1.standing == Standing::Suspected);
        silent.map(|(peer, _)| peer).collect()
    }

    pub fn links(&self, membership: &Membership) -> Vec<LinkView> {
        let name = |member| Some(membership.get(member)?.name.clone());
        let links = self.detector.readings().filter_map(|(peer, reading)| {
            let state = match reading.standing {
                Standing::Awaited => return None,
                Standing::Heard => LinkState::Heard,
                Standing::Suspected => LinkState::Silent,
            };
            let figures = Some(reading.into());
            Some(LinkView { from: name(peer)?, to: name(self.me)?, state, figures })
        });
        links.collect()
    }
}
