//! The guarantees, one check each, and a tally that shows what a run went through.

use std::collections::BTreeMap;
use std::fmt;

use quorate_admin::{Digest, Incarnation, Membership, Phase};
use quorate_harness::history::{Call, Reply};
use quorate_protocols::Slot;
use quorate_replica::Participant;
use quorate_services::StateMachine;

use crate::subjects::{Request, Simulated, Versions};
use crate::world::World;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error("members disagree about the state at slot {0}")]
    Agreement(Slot),
    #[error("{0}")]
    Linearizability(String),
    #[error("a watcher got {0}")]
    Watch(String),
    #[error("lease {0} expired before the time that its holder was promised")]
    EarlyExpiry(i64),
    #[error("{member} lacks the acknowledged write to {key}")]
    Durability { member: String, key: String },
    #[error("still waiting for {goal} long after the last fault; {state}")]
    Recovery { goal: &'static str, state: String },
    #[error("{member} came to no harm, yet reports {detail}")]
    FalseDamage { member: String, detail: String },
    #[error("{0}")]
    Spec(&'static str),
    #[error("the manager wiped {0}, which was {1}")]
    Wiped(String, &'static str),
}

#[derive(Default)]
pub struct Checks {
    pub failure: Option<Failure>,
    pub tally: Tally,
    /// It is expected to disagree.
    pub diverged: Option<Incarnation>,
    /// From the first member to reach each slot.
    digests: BTreeMap<Slot, Digest>,
    /// The latest that any member has applied.
    membership: Option<Membership>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally(BTreeMap<&'static str, u64>);

impl Tally {
    pub fn get(&self, what: &str) -> u64 {
        self.0.get(what).copied().unwrap_or(0)
    }

    pub fn add(&mut self, other: &Self) {
        other.0.iter().for_each(|(what, count)| self.note(what, *count));
    }

    pub(crate) fn note(&mut self, what: &'static str, count: u64) {
        *self.0.entry(what).or_default() += count;
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(what, count)| writeln!(f, "{count:>12} {what}"))
    }
}

impl<P: Simulated> World<P> {
    /// Covers the slots after `before`.
    pub fn check_agreement(&mut self, seat: usize, before: Slot) {
        let (checks, machine) = (&mut self.checks, &mut self.machines[seat]);
        let is_exempt = checks.diverged == Some(machine.incarnation);
        let Some(replica) = machine.replica() else { return };
        for slot in (before + 1..=replica.applied()).filter(|_| !is_exempt) {
            let Some(digest) = replica.digest_at(slot) else { continue };
            if *checks.digests.entry(slot).or_insert(digest) != digest {
                checks.failure.get_or_insert(Failure::Agreement(slot));
            }
        }
        if checks
            .membership
            .as_ref()
            .is_none_or(|known| known.version < replica.membership().version)
        {
            checks.membership = Some(replica.membership().clone());
        }
    }

    /// A torn tail taken for damage would cost a rebuild, and after a power cut the whole cluster.
    pub fn check_damage_is_real(&mut self, seat: usize, phase: &Phase) {
        let machine = &self.machines[seat];
        self.checks.tally.note("damage found", 1);
        if machine.impaired.is_none() {
            let (member, detail) = (machine.name.clone(), format!("{phase:?}"));
            self.checks.failure.get_or_insert(Failure::FalseDamage { member, detail });
        }
    }

    pub fn check_wipe_is_safe(&mut self, seat: usize) {
        let machine = &self.machines[seat];
        let is_member = match &self.checks.membership {
            Some(all) => all.is_voter(machine.incarnation),
            None => self.management.record.founders.iter().any(|it| it.name == machine.name),
        };
        let objection =
            if is_member { Some("a voter") } else { machine.impaired.is_none().then_some("sound") };
        if let Some(objection) = objection {
            self.checks.failure.get_or_insert(Failure::Wiped(machine.name.clone(), objection));
        }
    }

    pub fn check_durability(&mut self) -> Result<(), Failure> {
        for machine in &mut self.machines[..self.seats] {
            let member = machine.name.clone();
            let store = machine.replica().expect("the cluster is Ready").machine();
            let is_held = |key: &str| {
                let Request::Read(query) =
                    P::request(key.to_owned().into(), Call::Get, &Versions::new())
                else {
                    unreachable!("a get is a read")
                };
                let found = store.read(&query).ok();
                let found = found.and_then(|it| P::reply(Call::Get, it, &mut Versions::new()));
                matches!(found, Some(Reply::Found(Some(_))))
            };
            if let Some(key) = self.clients.ledger().find(|key| !is_held(key)) {
                return Err(Failure::Durability { member, key: key.into() });
            }
        }
        Ok(())
    }
}
