//! A client that holds leases for a while and then abandons them. Each must outlast what its holder
//! was promised, and must expire in the end.

use std::collections::BTreeMap;
use std::time::Duration;

use quorate_replica::Participant;
use quorate_services::StateMachine;
use quorate_services::kv::{Command, Query, Reply, Response, pb};

use crate::checks::Failure;
use crate::clients::Ticket;
use crate::subjects::Simulated;
use crate::world::World;

const SECONDS: i64 = 4;

#[derive(Default)]
pub struct Leases {
    current: i64,
    /// By lease, the time until which its holder may rely on it.
    promised: BTreeMap<i64, Duration>,
    /// When its key was first seen to be deleted.
    expired: BTreeMap<i64, Duration>,
}

fn key_of(lease: i64) -> String {
    format!("lease/{lease}")
}

impl<P: Simulated> World<P> {
    pub fn hold_leases(&mut self) {
        if self.clients.are_stopped {
            return;
        }
        let is_new = self.rng.u8(..4) == 0;
        self.leases.current += i64::from(is_new);
        let id = self.leases.current;
        let command = match is_new {
            true => Command::LeaseGrant(pb::LeaseGrantRequest { ttl: SECONDS, id }),
            false => Command::Renew(pb::Renewals { leases: vec![id] }),
        };
        let put = pb::PutRequest { key: key_of(id).into(), lease: id, ..Default::default() };
        let (seat, ticket) = (self.client_seat(), Ticket::Lease(id, self.now));
        self.later_on(seat, Duration::ZERO, move |world| {
            world.turn(seat, |replica| {
                replica.submit(command.encode(), ticket);
                replica.submit(Command::Put(put).encode(), Ticket::Nobody);
            });
        });
        let pause = self.millis(50..=1500);
        self.after(pause, Self::hold_leases);
    }

    pub fn note_lease(&mut self, lease: i64, sent: Duration, reply: Option<Reply>) {
        let is_held = match reply {
            Some(Ok(Response::Lease(_))) => true,
            Some(Ok(Response::Renewed(renewed))) => renewed.seconds == [SECONDS],
            _ => false,
        };
        if is_held {
            let promised = self.leases.promised.entry(lease).or_default();
            *promised = (sent + Duration::from_secs(SECONDS as u64)).max(*promised);
            self.check_lease(lease);
        }
    }

    /// For a key that is deleted for the first time on any member.
    pub fn note_deletion(&mut self, key: &[u8]) {
        let lease =
            str::from_utf8(key).ok().and_then(|key| key.strip_prefix("lease/")?.parse().ok());
        if let Some(lease) = lease {
            self.leases.expired.insert(lease, self.now);
            self.checks.tally.note("leases expired", 1);
            self.check_lease(lease);
        }
    }

    pub fn have_leases_expired(&self) -> bool {
        self.replicas().filter_map(P::store).all(|store| match store.read(&Query::Leases.into()) {
            Ok(Ok(Response::Leases(list))) => list.leases.is_empty(),
            _ => false,
        })
    }

    fn check_lease(&mut self, lease: i64) {
        let times = self.leases.expired.get(&lease).zip(self.leases.promised.get(&lease));
        if times.is_some_and(|(expired, promised)| expired < promised) {
            self.checks.failure.get_or_insert(Failure::EarlyExpiry(lease));
        }
    }
}
