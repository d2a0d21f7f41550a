//! Bugs to plant, to show that the simulator would catch them. Each is made from outside, by
//! changing what the real code is told or what becomes of its output, so none of them ships.

use std::time::Duration;

use quorate_admin::Order;
use quorate_protocols::consensus::{Message, Record};
use quorate_protocols::{Ballot, pbft, per_key};
use quorate_replica::Envelope;
use quorate_replica::storage::LogTask;

use crate::Protocol;
use crate::subjects::Simulated;
use crate::traitors::{opened, sealed};
use crate::world::World;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Bug {
    /// Acknowledge records before they are synced
    AcknowledgeBeforeSync,
    /// A new leader, or a proposer, ignores the values that others have accepted
    IgnoreAcceptedValues,
    /// A new leader does not prefer the value of the highest ballot
    IgnoreAcceptedBallots,
    /// Promises are not written to the log
    ForgetPromises,
    /// A gateway, a per-key member, or whoever believes that it leads, answers reads from its own state
    ReadWithoutQuorum,
    /// New files are relied on without a sync of their folder
    SkipFolderSync,
    /// A blank disk is formatted with the incarnation of the one that was lost
    ReuseIncarnation,
    /// A watch that moves to a member which is behind starts again from that member's revision
    WatchGoesBack,
    /// Members count time a tenth too fast
    FastClock,
    /// PBFT's quorums are one too small, being worked out for one replica fewer
    SmallQuorum,
    /// A view change leaves out what its sender has prepared
    DropPrepared,
    /// A gateway needs one match too few
    TrustOneReplica,
    /// A snapshot is installed whatever its certificate says
    TrustAnySnapshot,
    /// A deleted key's register is wiped as the delete commits, so an older value can come back
    WipeOnDelete,
}

impl Bug {
    pub fn applies_to(self, protocol: Protocol) -> bool {
        match self {
            Self::AcknowledgeBeforeSync | Self::ReadWithoutQuorum => true,
            Self::SmallQuorum
            | Self::DropPrepared
            | Self::TrustOneReplica
            | Self::TrustAnySnapshot => protocol == Protocol::Pbft,
            Self::WipeOnDelete => protocol == Protocol::PerKey,
            Self::IgnoreAcceptedValues | Self::SkipFolderSync => protocol != Protocol::Pbft,
            _ => matches!(protocol, Protocol::MultiPaxos | Protocol::RingBroadcast),
        }
    }

    pub(crate) fn on_order(self, order: &mut Order) {
        if let (Self::SmallQuorum, Order::Found { founders }) = (self, order) {
            founders.size -= 1;
        }
    }

    fn on_promise(self, bytes: &mut Vec<u8>) {
        let Ok(Envelope::Message(Message::<()>::Promise { ballot, first, mut accepted })) =
            postcard::from_bytes(bytes)
        else {
            return;
        };
        match self {
            Self::IgnoreAcceptedValues => accepted.clear(),
            Self::IgnoreAcceptedBallots => {
                accepted.iter_mut().for_each(|entry| entry.ballot = Ballot::default())
            }
            _ => {}
        }
        let promise = Envelope::Message(Message::<()>::Promise { ballot, first, accepted });
        *bytes = postcard::to_stdvec(&promise).expect("a message encodes");
    }

    /// Gives the number of an append to report as synced at once.
    pub(crate) fn on_log(self, tasks: &mut [LogTask]) -> Option<u64> {
        let appends = tasks.iter_mut().filter_map(|task| match task {
            LogTask::Append(append) => Some(append),
            _ => None,
        });
        match self {
            Self::AcknowledgeBeforeSync => return appends.map(|append| append.number).max(),
            Self::ForgetPromises => appends.for_each(|append| {
                append.records = without_promises(&append.records);
                append.second_copies.clear();
            }),
            _ => {}
        }
        None
    }
}

impl<P: Simulated> World<P> {
    pub fn plant_bug(&mut self, from: usize, to: usize, bytes: &mut Vec<u8>) {
        use pbft::Message::{Executed, ViewChange};
        let Some(bug) = self.bug else { return };
        if !P::IS_ORDERED {
            return self.plant_in_notes(bug, bytes);
        }
        if !P::IS_BYZANTINE {
            return bug.on_promise(bytes);
        }
        // One vote too few is needed if another voter is taken to agree with whoever speaks first.
        let phantom = self.machines[(to + 1) % self.size].incarnation;
        match (bug, opened(bytes)) {
            (Bug::TrustOneReplica, Some(Executed(_))) if to >= self.size => {
                self.deliver(phantom, to, bytes.clone(), Duration::ZERO)
            }
            (Bug::DropPrepared, Some(ViewChange(mut signed))) => {
                let Some(process) = &self.machines[from].process else { return };
                signed.statement.slots.clear();
                *bytes = sealed(&ViewChange(process.identity.sign(signed.statement)));
            }
            _ => {}
        }
    }

    fn plant_in_notes(&mut self, bug: Bug, bytes: &mut Vec<u8>) {
        use per_key::{Message::Notes, Note};
        let Ok(Envelope::Message(Notes { epoch, clock, mut notes })) = postcard::from_bytes(bytes)
        else {
            return;
        };
        for note in &mut notes {
            match (bug, &mut *note) {
                (Bug::IgnoreAcceptedValues, Note::Promise { held, .. }) => *held = Some(None),
                (Bug::WipeOnDelete, Note::Accept { proposal, .. })
                    if proposal.content.is_none() =>
                {
                    self.tombstones.insert(proposal.ballot);
                }
                (Bug::WipeOnDelete, Note::Commit { key, ballot })
                    if self.tombstones.contains(ballot) =>
                {
                    *note = Note::Bury { floor: 0, tombstones: vec![(key.clone(), *ballot)] };
                }
                _ => {}
            }
        }
        *bytes = postcard::to_stdvec(&Envelope::Message(Notes { epoch, clock, notes }))
            .expect("a message encodes");
    }
}

fn without_promises(mut records: &[u8]) -> Vec<u8> {
    let mut kept = Vec::new();
    while let Ok((record, rest)) = postcard::take_from_bytes(records) {
        if !matches!(record, Record::Promised(_)) {
            kept.extend(&records[..records.len() - rest.len()]);
        }
        records = rest;
    }
    kept
}
