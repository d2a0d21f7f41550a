//! A front end without its I/O: it batches requests for the sequencer, asks again until enough
//! replicas have answered alike, and notes those that differ.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use quorate_admin::{Duty, FrontEndReport};
use quorate_protocols::sequenced::{Message, SEQUENCER_QUIET_TICKS, Standing};
use quorate_protocols::voting::Voter;
use quorate_protocols::{Incarnation, Membership, TICK};

use super::{Contact, Partner, opened, sealed};
use crate::heartbeats::Heartbeats;
use crate::submissions::Submissions;
use crate::{Envelope, REQUEST_TICKS, Refusal, uptime};

/// So many matching replies cannot all be lies.
const MATCHES_NEEDED: usize = 2;
/// A request may be sent so many times over before it is given up.
const PATIENCES_PER_REQUEST: u64 = 8;

/// Its host feeds it inputs, calls [`Self::flush`] when none is left, and empties `messages` and
/// `replies`. `W` is whatever the host uses to find the client that is waiting.
pub struct FrontEnd<W> {
    pub messages: Vec<(Incarnation, Vec<u8>)>,
    pub replies: Vec<(W, Result<Bytes, Refusal>)>,
    partners: BTreeMap<Incarnation, Arc<Partner>>,
    /// With the tick at which each last spoke.
    standings: BTreeMap<Incarnation, (Standing, u64)>,
    /// Where requests go, and the coordinator behind it.
    route: Option<(Incarnation, Incarnation)>,
    /// The sequencers' word, which no replica can change.
    replicas: Option<Membership>,
    submissions: Submissions<W>,
    voter: Voter,
    heartbeats: Heartbeats,
    ticks: u64,
}

impl<W> FrontEnd<W> {
    /// `me` is new at each start, so no earlier result can answer one of its requests.
    pub fn new(me: Incarnation) -> Self {
        Self {
            messages: Vec::new(),
            replies: Vec::new(),
            partners: BTreeMap::new(),
            standings: BTreeMap::new(),
            route: None,
            replicas: None,
            submissions: Submissions::new(me, 1),
            voter: Voter::new(MATCHES_NEEDED),
            heartbeats: Heartbeats::new(1),
            ticks: 0,
        }
    }

    /// While there is no coordinator, it waits.
    pub fn submit(&mut self, command: Bytes, waiter: W) {
        if self.submissions.is_full() {
            return self.replies.push((waiter, Err(Refusal::Overloaded)));
        }
        self.submissions.push(command, Some(waiter), self.ticks);
    }

    pub fn contact(&mut self, partner: &Arc<Partner>, contact: Contact) {
        let (from, now) = (partner.incarnation, uptime(self.ticks));
        match contact {
            Contact::Opened => drop(self.partners.insert(from, partner.clone())),
            Contact::Closed => {
                self.partners.remove(&from);
                self.standings.remove(&from);
            }
            Contact::Message(bytes) => {
                match opened(&bytes) {
                    Some(Envelope::Heartbeat(packet)) => {
                        self.heartbeats.receive(from, Some(packet), now)
                    }
                    Some(Envelope::Message(message)) => self.receive(partner, message),
                    None => {}
                }
                return;
            }
        }
        let sequencers = self.partners.values().filter(|it| it.duty == Duty::Sequencer);
        self.heartbeats.watch(sequencers.map(|it| it.incarnation), now);
    }

    pub fn tick(&mut self) {
        self.ticks += 1;
        self.heartbeats.tick(uptime(self.ticks));
        self.standings.retain(|_, (_, heard)| self.ticks < *heard + SEQUENCER_QUIET_TICKS);
        let expired = self.submissions.expire(self.ticks);
        self.replies.extend(expired.into_iter().map(|waiter| (waiter, Err(Refusal::TimedOut))));
        self.voter.tick(self.ticks, |serial| self.submissions.is_in_flight(serial));
        let patience = self.voter.patience();
        self.submissions.pace(patience, REQUEST_TICKS.max(PATIENCES_PER_REQUEST * patience));
    }

    pub fn flush(&mut self) {
        self.messages.extend(self.heartbeats.take_packets());
        // Any sequencer that has a coordinator will do, but the coordinator itself saves a hop.
        let routes = self.standings.iter().filter_map(|(id, (standing, _))| {
            let coordinator = standing.coordinator?;
            Some(((standing.term, coordinator == *id), (*id, coordinator)))
        });
        let route = routes.max().map(|(_, route)| route).filter(|_| self.replicas.is_some());
        if std::mem::replace(&mut self.route, route) != route {
            self.submissions.retry_all();
        }
        let Some((sequencer, _)) = route else { return };
        for (serial, batch) in self.submissions.due(self.ticks) {
            self.messages.push((sequencer, sealed(&Message::Request(batch))));
            if !self.voter.open(serial, self.ticks) {
                // It may have run, and only its replies been lost.
                let resend = sealed(&Message::Resend { serial });
                self.messages.extend(self.voter.conduct().keys().map(|id| (*id, resend.clone())));
            }
        }
    }

    /// Whether a request could be answered now.
    pub fn is_in_touch(&self) -> bool {
        let voters = self.partners.values().filter(|partner| self.has_vote(partner));
        self.route.is_some() && voters.count() >= MATCHES_NEEDED
    }

    pub fn report(&self) -> FrontEndReport {
        let name = |id| Some(self.replicas.as_ref()?.get(id)?.name.clone());
        let conduct = self.voter.conduct().iter();
        FrontEndReport {
            is_in_touch: self.is_in_touch(),
            patience_ms: self.voter.patience() * TICK.as_millis() as u64,
            replicas: conduct
                .filter_map(|(id, conduct)| Some((name(*id)?, (*id, *conduct))))
                .collect(),
        }
    }

    fn receive(&mut self, from: &Partner, message: Message) {
        match message {
            Message::Standing(mut standing) if from.duty == Duty::Sequencer => {
                let version = self.replicas.as_ref().map(|all| all.version);
                if let Some(newer) =
                    standing.replicas.take().filter(|it| Some(it.version) > version)
                {
                    self.voter.set_replicas(newer.voters());
                    self.replicas = Some(newer);
                }
                self.standings.insert(from.incarnation, (standing, self.ticks));
            }
            Message::Results { serial, replies } if self.has_vote(from) => {
                if let Some(agreed) = self.voter.vote(serial, from.incarnation, replies, self.ticks)
                {
                    let answers = self.submissions.finish(serial).into_iter().flatten().zip(agreed);
                    self.replies.extend(answers.map(|(waiter, reply)| (waiter, Ok(reply))));
                }
            }
            _ => {}
        }
    }

    fn has_vote(&self, partner: &Partner) -> bool {
        let member = self.replicas.as_ref().and_then(|all| all.named(&partner.name));
        member.is_some_and(|member| member.voter && member.incarnation == partner.incarnation)
    }
}
