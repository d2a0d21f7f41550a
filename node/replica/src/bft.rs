//! What the two roles of a `BftCluster` make of each other. `docs/bft.md` follows a request through.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use quorate_admin::{Duty, ReplicaReport};
use quorate_protocols::pbft::{Message, Mirror, Mischief, Pbft};
use quorate_protocols::{Identity, Incarnation, Membership};
use quorate_services::{Damage, StateMachine};

use crate::{Contact, Envelope, Liaison, Partner, Replica, encode};

const SILENT_AFTER: Duration = Duration::from_secs(3);

/// Beside a replica.
#[derive(Default)]
pub struct Gateways {
    last_heard: BTreeMap<String, Duration>,
    mischief: Option<Mischief>,
}

/// Beside a gateway.
pub struct Replicas;

impl<S: StateMachine> Liaison<Pbft, S> for Gateways {
    fn start<W>(_: &Replica<Pbft, S, W>) -> Self {
        Self::default()
    }

    fn contact<W>(
        &mut self,
        replica: &mut Replica<Pbft, S, W>,
        partner: &Arc<Partner>,
        contact: Contact,
    ) -> Result<(), Damage> {
        match contact {
            _ if partner.duty != Duty::Gateway => {}
            Contact::Opened => replica.run(|pbft, _| pbft.admit_gateway(partner.incarnation)),
            Contact::Closed => replica.link_closed(partner.incarnation),
            Contact::Message(bytes) => {
                self.last_heard.insert(partner.name.clone(), replica.uptime());
                replica.receive(partner.incarnation, &bytes);
            }
        }
        Ok(())
    }

    fn flush<W>(
        &mut self,
        replica: &mut Replica<Pbft, S, W>,
        mischief: Option<Mischief>,
    ) -> Result<(), Damage> {
        self.mischief = mischief;
        if let Some(mischief) = mischief {
            let (me, membership) =
                (replica.protocol().identity().clone(), replica.membership().clone());
            for (to, bytes) in &mut replica.outbox.messages {
                act_out(mischief, &me, &membership, *to, bytes);
            }
        }
        Ok(())
    }

    fn complete_report<W>(&self, replica: &Replica<Pbft, S, W>, report: &mut ReplicaReport) {
        let silent =
            self.last_heard.iter().filter(|(_, at)| replica.uptime() > **at + SILENT_AFTER);
        report.witness.silent_gateways = silent.map(|(name, _)| name.clone()).collect();
        report.witness.equivocations = replica.protocol().convictions().cloned().collect();
        if self.mischief == Some(Mischief::Lie) {
            accuse_everybody(replica.protocol().identity(), report);
        }
    }
}

impl<S: StateMachine> Liaison<Mirror, S> for Replicas {
    fn start<W>(_: &Replica<Mirror, S, W>) -> Self {
        Self
    }

    fn contact<W>(
        &mut self,
        gateway: &mut Replica<Mirror, S, W>,
        partner: &Arc<Partner>,
        contact: Contact,
    ) -> Result<(), Damage> {
        match contact {
            Contact::Opened => {}
            Contact::Closed => gateway.link_closed(partner.incarnation),
            Contact::Message(bytes) => gateway.receive(partner.incarnation, &bytes),
        }
        Ok(())
    }

    fn complete_report<W>(&self, gateway: &Replica<Mirror, S, W>, report: &mut ReplicaReport) {
        report.witness.conduct = gateway.protocol().conduct().clone();
    }
}

/// Fault injection.
fn act_out(
    mischief: Mischief,
    me: &Identity,
    membership: &Membership,
    to: Incarnation,
    bytes: &mut Vec<u8>,
) {
    if let Ok(Envelope::<Message>::Message(mut message)) = postcard::from_bytes(bytes) {
        mischief.alter(me, membership, to, &mut message);
        *bytes = encode(&Envelope::Message(message), Vec::new());
    }
}

/// Fault injection.
pub fn accuse_everybody(me: &Identity, report: &mut ReplicaReport) {
    report.silent = report.membership.incarnations().filter(|it| *it != me.incarnation).collect();
    report.witness.equivocations =
        report.silent.iter().map(|it| Mischief::frame(me, *it)).collect();
}
