//! A sequencer's dealings with the other roles: it takes requests from front ends, sends what is
//! committed to the replicas, and trims the history behind their checkpoints.

use std::collections::BTreeMap;
use std::sync::Arc;

use quorate_admin::{Directive, Duty, ReplicaReport, SequencerReport};
use quorate_protocols::pbft::Mischief;
use quorate_protocols::sequenced::{Message, Standing};
use quorate_protocols::{Incarnation, Ordering, Slot};
use quorate_services::{Damage, StateMachine};

use super::history::Command;
use super::{Contact, History, Liaison, Partner, opened, sealed};
use crate::heartbeats::Heartbeats;
use crate::{Envelope, Replica, encode};

const STANDING_TICKS: u64 = 4;
const TRIM_TICKS: u64 = 40;
const CHECKPOINTS_KEPT: usize = 256;

pub struct Sequencer {
    partners: BTreeMap<Incarnation, Arc<Partner>>,
    /// By name, the latest incarnation of each, for the failure detector.
    front_ends: BTreeMap<String, Incarnation>,
    heartbeats: Heartbeats,
    /// The latest that each replica has vouched for.
    checkpoints: BTreeMap<Incarnation, BTreeMap<Slot, [u8; 32]>>,
    /// While it coordinates, the values up to here have been sent to the replicas.
    sent: Slot,
    /// The coordinator and the replicas' membership that partners were last told of.
    announced: Option<(Option<Incarnation>, Option<u64>)>,
    ticks: u64,
}

type Host<P, W> = Replica<P, History, W>;

impl<P: Ordering> Liaison<P, History> for Sequencer {
    fn start<W>(replica: &Host<P, W>) -> Self {
        Self {
            partners: BTreeMap::new(),
            front_ends: BTreeMap::new(),
            heartbeats: Heartbeats::new(replica.boot()),
            checkpoints: BTreeMap::new(),
            sent: replica.machine().head(),
            announced: None,
            ticks: 0,
        }
    }

    fn contact<W>(
        &mut self,
        replica: &mut Host<P, W>,
        partner: &Arc<Partner>,
        contact: Contact,
    ) -> Result<(), Damage> {
        let (from, now) = (partner.incarnation, replica.uptime());
        match contact {
            Contact::Opened => {
                self.partners.insert(from, partner.clone());
                self.announced = None;
                if partner.duty == Duty::FrontEnd {
                    self.front_ends.insert(partner.name.clone(), from);
                    self.heartbeats.watch(self.front_ends.values().copied(), now);
                }
            }
            Contact::Closed => drop(self.partners.remove(&from)),
            Contact::Message(bytes) => match opened(&bytes) {
                Some(Envelope::Heartbeat(packet)) => {
                    self.heartbeats.receive(from, Some(packet), now)
                }
                Some(Envelope::Message(message)) => self.receive(replica, partner, message)?,
                None => {}
            },
        }
        Ok(())
    }

    fn direct<W>(&mut self, replica: &mut Host<P, W>, directive: Directive) {
        submit(replica, &Command::Direct(directive));
    }

    fn tick<W>(&mut self, replica: &mut Host<P, W>) {
        self.ticks += 1;
        self.heartbeats.tick(replica.uptime());
        self.announced.take_if(|_| self.ticks.is_multiple_of(STANDING_TICKS));
        if self.ticks.is_multiple_of(TRIM_TICKS) && replica.leads() {
            self.trim(replica);
        }
    }

    fn flush<W>(&mut self, replica: &mut Host<P, W>, _: Option<Mischief>) -> Result<(), Damage> {
        let history = replica.machine();
        let mut messages: Vec<_> = self.heartbeats.take_packets().collect();
        if replica.membership().is_voter(replica.me()) {
            self.announce(replica, &mut messages);
        }
        // What an earlier coordinator committed and did not send, the replicas ask for.
        self.sent = self.sent.max(if replica.leads() { history.trimmed() } else { history.head() });
        while self.sent < history.head() {
            let (first, values) = (self.sent + 1, history.read_from(self.sent + 1)?);
            self.sent += values.len() as Slot;
            let execute = sealed(&Message::Execute { first, values });
            let replicas = self.partners.values().filter(|it| is_replica(history, it));
            messages.extend(replicas.map(|it| (it.incarnation, execute.clone())));
        }
        replica.outbox.messages.extend(messages);
        Ok(())
    }

    fn complete_report<W>(&self, replica: &Host<P, W>, report: &mut ReplicaReport) {
        let (history, suspects) = (replica.machine(), self.heartbeats.suspects());
        let silent = self.front_ends.iter().filter(|(_, id)| suspects.contains(id));
        report.sequencer = Some(SequencerReport {
            replicas: history.replicas().cloned(),
            configuration: history.configuration().cloned(),
            trimmed: history.trimmed(),
            head: history.head(),
            silent_front_ends: silent.map(|(name, _)| name.clone()).collect(),
        });
    }
}

impl Sequencer {
    fn receive<P: Ordering, W>(
        &mut self,
        replica: &mut Host<P, W>,
        from: &Partner,
        message: Message,
    ) -> Result<(), Damage> {
        let history = replica.machine();
        match message {
            Message::Request(batch) if from.duty == Duty::FrontEnd => {
                self.heartbeats.receive(from.incarnation, None, replica.uptime());
                // It is full only while no two replicas keep up, and then nothing could be answered.
                if history.settings().is_none_or(|it| history.usage().bytes < it.quota_bytes) {
                    submit(replica, &Command::Request(batch));
                }
            }
            Message::Replay { first } if is_replica(history, from) => {
                let values = history.read_from(first)?;
                if !values.is_empty() {
                    replica
                        .outbox
                        .messages
                        .push((from.incarnation, sealed(&Message::Execute { first, values })));
                }
            }
            Message::Checkpoint { slot, digest }
                if is_replica(history, from) && slot <= history.head() =>
            {
                self.checkpoints
                    .retain(|id, _| history.replicas().is_some_and(|all| all.get(*id).is_some()));
                let vouched = self.checkpoints.entry(from.incarnation).or_default();
                vouched.insert(slot, digest);
                if vouched.len() > CHECKPOINTS_KEPT {
                    vouched.pop_first();
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn announce<P: Ordering, W>(
        &mut self,
        replica: &Host<P, W>,
        messages: &mut Vec<(Incarnation, Vec<u8>)>,
    ) {
        let (history, status) = (replica.machine(), replica.status());
        let replicas = history.replicas().filter(|_| history.configuration().is_some());
        let coordinator = status.leader.filter(|_| status.caught_up);
        let news = (coordinator, replicas.map(|all| all.version));
        if self.announced.replace(news) == Some(news) {
            return;
        }
        messages.extend(self.partners.values().map(|partner| {
            let replicas = replicas.filter(|_| partner.duty == Duty::FrontEnd).cloned();
            let (term, trimmed, head) = (status.term, history.trimmed(), history.head());
            (
                partner.incarnation,
                sealed(&Message::Standing(Standing { coordinator, term, trimmed, head, replicas })),
            )
        }));
    }

    /// Nothing goes that is not behind a checkpoint of three voters, so that a liar and a lost disk
    /// leave a copy; of two, where there are only three. Until there is too much, nothing goes that any
    /// replica still needs either.
    fn trim<P: Ordering, W>(&self, replica: &mut Host<P, W>) {
        let history = replica.machine();
        let Some(replicas) = history.replicas() else { return };
        let vouched = |id| self.checkpoints.get(&id);
        let needed = replicas.vouchers_needed() + usize::from(replicas.voters().count() > 3);
        let is_agreed = |(slot, digest): &(&Slot, &[u8; 32])| {
            let vouchers = replicas
                .voters()
                .filter(|id| vouched(*id).and_then(|it| it.get(*slot)) == Some(*digest));
            vouchers.count() >= needed
        };
        let newest_agreed = |id| vouched(id)?.iter().rev().find(is_agreed).map(|(slot, _)| *slot);
        let safe = replicas.voters().filter_map(newest_agreed).max().unwrap_or(0);
        let newest = |id| vouched(id).and_then(|it| it.keys().next_back().copied()).unwrap_or(0);
        let everywhere = replicas.incarnations().map(newest).min().unwrap_or(0);

        let quota = history.settings().map_or(u64::MAX, |it| it.quota_bytes);
        let retention = replica.limits().retention;
        let [least, most] =
            [retention.bytes_min, retention.bytes_max].map(|it| (it as u64).min(quota / 2));
        let through =
            everywhere.min(history.slot_leaving(least)).max(history.slot_leaving(most)).min(safe);
        if through > history.trimmed() {
            submit(replica, &Command::Trim(through));
        }
    }
}

fn is_replica(history: &History, partner: &Partner) -> bool {
    let member = history.replicas().and_then(|all| all.get(partner.incarnation));
    member.is_some_and(|member| member.name == partner.name)
}

fn submit<P: Ordering, W>(replica: &mut Host<P, W>, command: &Command) {
    replica.submit_unawaited(encode(command, Vec::new()).into());
}
