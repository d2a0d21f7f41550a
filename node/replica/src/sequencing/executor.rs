//! A replica's dealings with the other roles: it hears the sequencers, vouches for checkpoints, and
//! sends its replies to the front end that asked.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use quorate_admin::{Duty, ReplicaReport};
use quorate_protocols::pbft::Mischief;
use quorate_protocols::sequenced::{Message, Sequenced};
use quorate_protocols::{Incarnation, Protocol};
use quorate_services::{Damage, StateMachine};

use super::{Contact, Liaison, Partner, opened, sealed};
use crate::{Envelope, Replica};

#[derive(Default)]
pub struct Executor {
    front_ends: BTreeMap<Incarnation, Arc<Partner>>,
    /// The batches whose replies a front end has asked for again.
    resends: Vec<(Incarnation, u64)>,
}

type Host<S, W> = Replica<Sequenced, S, W>;

impl<S: StateMachine<Reply = Bytes>> Liaison<Sequenced, S> for Executor {
    fn start<W>(_: &Host<S, W>) -> Self {
        Self::default()
    }

    fn contact<W>(
        &mut self,
        replica: &mut Host<S, W>,
        partner: &Arc<Partner>,
        contact: Contact,
    ) -> Result<(), Damage> {
        let from = partner.incarnation;
        match (partner.duty, contact) {
            (Duty::FrontEnd, Contact::Opened) => {
                drop(self.front_ends.insert(from, partner.clone()))
            }
            (Duty::FrontEnd, Contact::Closed) => drop(self.front_ends.remove(&from)),
            (Duty::Sequencer, Contact::Closed) => {
                replica.run(|protocol, out| protocol.link_closed(from, out))
            }
            (duty, Contact::Message(bytes)) => match (duty, opened(&bytes)) {
                (Duty::Sequencer, Some(Envelope::Message(message))) => {
                    replica.run(|protocol, out| protocol.hear_sequencer(from, message, out));
                }
                (Duty::FrontEnd, Some(Envelope::Message(Message::Resend { serial }))) => {
                    self.resends.push((from, serial))
                }
                _ => {}
            },
            _ => {}
        }
        Ok(())
    }

    fn flush<W>(
        &mut self,
        replica: &mut Host<S, W>,
        mischief: Option<Mischief>,
    ) -> Result<(), Damage> {
        let is_lying = mischief == Some(Mischief::Lie);
        let mut messages = Vec::new();
        for (front_end, serial) in
            replica.relayed.take_new().into_iter().chain(self.resends.drain(..))
        {
            let replies = replica
                .relayed
                .get(front_end, serial)
                .filter(|_| self.front_ends.contains_key(&front_end));
            let Some(replies) = replies else { continue };
            let replies =
                if is_lying { replies.iter().map(falsified).collect() } else { replies.to_vec() };
            messages.push((front_end, sealed(&Message::Results { serial, replies })));
        }
        for slot in replica.run(|protocol, _| std::mem::take(&mut protocol.durable)) {
            let Some(digest) = replica.digest_at(slot) else { continue };
            let checkpoint = sealed(&Message::Checkpoint { slot, digest: digest.0 });
            messages.extend(replica.protocol().sequencers().map(|id| (id, checkpoint.clone())));
        }
        replica.outbox.messages.extend(messages);
        Ok(())
    }

    fn complete_report<W>(&self, replica: &Host<S, W>, report: &mut ReplicaReport) {
        report.deliveries = Some(replica.protocol().counts);
    }
}

/// Fault injection. Changing the last byte mostly leaves a reply that still reads, but is wrong.
fn falsified(reply: &Bytes) -> Bytes {
    let mut reply = reply.to_vec();
    reply.iter_mut().rev().take(1).for_each(|byte| *byte ^= 1);
    reply.into()
}
