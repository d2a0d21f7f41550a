//! Leases, and the clock that they run on.

use std::time::Duration;

use bytes::Bytes;
use quorate_services::StateMachine;
use quorate_services::kv::{Command, Error, Query, Response, Store, Upkeep, pb};

use crate::support::*;

/// One member's view of time.
#[derive(Default)]
struct Leader {
    upkeep: Upkeep,
    millis: u64,
    term: u64,
}

impl Leader {
    fn propose_after(&mut self, store: &Store, millis: u64) -> Vec<Bytes> {
        self.millis += millis;
        store.upkeep(&mut self.upkeep, Duration::from_millis(self.millis), Some(self.term))
    }

    /// Gives the number of commands.
    fn lead(&mut self, store: &mut Store, millis: u64) -> usize {
        let mut step = || {
            let commands = self.propose_after(store, 100);
            commands.iter().map(|command| store.apply(command).unwrap().unwrap()).count()
        };
        (0..millis / 100).map(|_| step()).sum()
    }
}

/// With the keys `a` and `b` on lease 1.
fn leased(ttl: i64) -> Store {
    let mut store = Store::default();
    store.run(Command::LeaseGrant(pb::LeaseGrantRequest { ttl, id: 1 })).unwrap();
    for key in ["a", "b"] {
        store.run(Command::Put(pb::PutRequest { lease: 1, ..put(key, "v") })).unwrap();
    }
    store
}

fn renew(store: &mut Store) {
    store.run(Command::Renew(pb::Renewals { leases: vec![1] })).unwrap();
}

fn seconds_left(store: &Store) -> i64 {
    let query = Query::TimeToLive(pb::LeaseTimeToLiveRequest { id: 1, keys: false });
    let Ok(Ok(Response::TimeToLive(lease))) = store.read(&query.into()) else { panic!("no reply") };
    lease.ttl
}

#[test]
fn a_lease_expires_soon_after_its_time_with_all_its_keys_in_one_revision() {
    let (mut store, mut leader) = (leased(3600), Leader::default());
    store.put("b", "no longer on the lease");
    store.run(Command::Put(pb::PutRequest { lease: 1, ..put("c", "v") })).unwrap();
    leader.lead(&mut store, 3_600_000);
    assert_eq!((seconds_left(&store), store.usage().keys, store.revision()), (0, 3, 5));
    leader.lead(&mut store, 300);
    assert_eq!((seconds_left(&store), store.usage().keys, store.revision()), (-1, 1, 6));
    assert_eq!(leader.lead(&mut store, 60_000), 0, "with no lease left, the clock stops");
}

#[test]
fn elections_and_restarts_neither_restart_a_lease_nor_count_against_it() {
    let mut store = leased(60);
    for term in 1..=5 {
        store = store.restored();
        Leader { term, millis: term * 1_000_000, ..Leader::default() }.lead(&mut store, 10_000);
    }
    assert!((9..=12).contains(&seconds_left(&store)), "{}", seconds_left(&store));

    let mut again = Leader::default();
    again.lead(&mut store, 1000);
    (again.term, again.millis) = (9, again.millis + 600_000);
    again.lead(&mut store, 1000);
    assert!(seconds_left(&store) >= 7, "ten minutes without a leader counted");
}

#[test]
fn a_deposed_leader_that_wakes_up_expires_nothing() {
    let (mut store, mut old) = (leased(5), Leader::default());
    old.lead(&mut store, 1000);
    let stuck = old.propose_after(&store, 10_000);
    renew(&mut store);
    Leader { term: 1, ..Leader::default() }.lead(&mut store, 200);
    let before = store.digest();
    assert_eq!(stuck.iter().map(|tick| store.apply(tick).unwrap().unwrap()).count(), 1);
    assert_eq!((store.digest(), seconds_left(&store)), (before, 4));
}

#[test]
fn a_tick_that_was_proposed_before_a_renewal_does_not_count_against_it() {
    let (mut store, mut leader) = (leased(5), Leader::default());
    leader.lead(&mut store, 1000);
    let slow = leader.propose_after(&store, 500).remove(0);
    leader.millis += 3000;
    renew(&mut store);
    store.apply(&slow).unwrap().unwrap();
    leader.lead(&mut store, 5000);
    assert_eq!(store.usage().keys, 2);
}

#[test]
fn leases_count_against_the_quota() {
    let mut store = configured(10_000, None);
    let mut grant = |id| store.run(Command::LeaseGrant(pb::LeaseGrantRequest { ttl: 9, id }));
    assert_eq!((1..100).find_map(|id| grant(id).err()), Some(Error::NoSpace));
    store.run(Command::LeaseRevoke(pb::LeaseId { id: 1 })).unwrap();
    store.run(Command::LeaseGrant(pb::LeaseGrantRequest { ttl: 9, id: 1 })).unwrap();
}
