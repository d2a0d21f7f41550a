//! The clock, the queue of events, and the course of a run.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::time::Duration;

use fastrand::Rng;
use quorate_admin::{Digest, Duty};
use quorate_protocols::{Ballot, Incarnation, Retention, Signer};
use quorate_replica::{Limits, Participant};
use quorate_services::StateMachine;

use crate::Bug;
use crate::checks::{Checks, Failure, Tally};
use crate::clients::Clients;
use crate::leases::Leases;
use crate::machine::{Machine, SimReplica};
use crate::management::Management;
use crate::network::Network;
use crate::subjects::Simulated;
use crate::traitors::{Traitor, Treason};
use crate::watchers::Watchers;

const STORM: Duration = Duration::from_secs(40);
/// Long enough for the manager's longest back-off.
const HEALING_MAX: Duration = Duration::from_secs(900);

type Event<P> = Box<dyn FnOnce(&mut World<P>)>;

pub struct World<P: Simulated> {
    pub rng: Rng,
    pub now: Duration,
    /// By time, then by order of scheduling.
    events: BTreeMap<(Duration, u64), Event<P>>,
    scheduled: u64,
    pub bug: Option<Bug>,
    /// For a bug: the ballots in which tombstones were proposed.
    pub tombstones: BTreeSet<Ballot>,
    pub is_stormy: bool,
    pub ambush_percent: u8,
    /// The term and membership version of the last leader to commit.
    pub last_reign: (u64, u64),
    pub limits: Limits,
    /// The usual time of a sync, in microseconds.
    pub sync_micros: RangeInclusive<u64>,
    /// The members, then any gateways, then any twins.
    pub machines: Vec<Machine<P>>,
    /// How many members there are.
    pub size: usize,
    /// How many members and gateways.
    pub seats: usize,
    /// In a run that changes it. No disk is harmed in such a run.
    pub wanted_size: Option<usize>,
    pub operator: Signer,
    pub traitors: BTreeMap<Incarnation, Traitor>,
    pub favourite_treason: Option<Treason>,
    pub network: Network,
    pub clients: Clients,
    pub leases: Leases,
    pub watchers: Watchers,
    pub management: Management,
    pub checks: Checks,
}

impl<P: Simulated> World<P> {
    /// Each seed has its own size and climate, since no one mix of faults finds every bug.
    pub fn new(seed: u64, bug: Option<Bug>) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (size, gateways) = match P::IS_BYZANTINE {
            true => (pick(&mut rng, [4, 4, 7]), 2),
            false => (pick(&mut rng, [1, 2, 3, 3, 3, 3, 4, 5, 5, 7]), 0),
        };
        let duty = |seat| {
            P::IS_BYZANTINE.then_some(if seat < size { Duty::BftReplica } else { Duty::Gateway })
        };
        let bytes_max = pick(&mut rng, [500, 5_000, 1 << 20]);
        Self {
            limits: Limits {
                retention: Retention { bytes_min: bytes_max / 4, bytes_max },
                retention_percent: 1,
                snapshot_after_bytes: pick(&mut rng, [2_000, 20_000, 1 << 20]),
            },
            sync_micros: pick(&mut rng, [50..=500, 500..=5_000, 2_000..=40_000]),
            ambush_percent: pick(&mut rng, [0, 50, 90]),
            last_reign: (0, 0),
            machines: (0..size + gateways).map(|seat| Machine::new(seat, duty(seat))).collect(),
            size,
            seats: size + gateways,
            wanted_size: (P::IS_ORDERED && !P::IS_BYZANTINE && seed % 4 == 3).then_some(size),
            operator: Signer::derived_from(&seed.to_le_bytes()),
            traitors: BTreeMap::new(),
            favourite_treason: P::IS_BYZANTINE.then(|| pick(&mut rng, Treason::ALL)),
            management: Management::new(P::IS_BYZANTINE && rng.bool(), seed % 3 == 1),
            network: Network::new(&mut rng),
            rng,
            now: Duration::ZERO,
            events: BTreeMap::new(),
            scheduled: 0,
            bug,
            tombstones: BTreeSet::new(),
            is_stormy: true,
            clients: Clients::default(),
            leases: Leases::default(),
            watchers: Watchers::default(),

            checks: Checks::default(),
        }
    }

    pub fn run(mut self) -> Result<Tally, Failure> {
        (0..self.machines.len()).for_each(|seat| self.boot(seat));
        self.manage();
        self.start_clients();
        if P::IS_ORDERED {
            self.hold_leases();
            self.start_watchers();
        }
        self.storm();
        if self.wanted_size.is_some() {
            self.keep_resizing();
        }
        if self.management.is_harried {
            self.keep_editing();
        }
        self.run_until("the end of the storm", |world| world.now >= STORM)?;

        self.calm();
        if self.management.is_harried {
            self.keep_editing();
        }
        if P::IS_BYZANTINE {
            self.outlast_traitors()?;
        }
        self.heal()?;
        let completed = self.clients.completed;
        self.run_until("service to resume", |world| world.clients.completed > completed + 100)?;
        self.clients.are_stopped = true;
        self.run_until("the last replies", |world| world.clients.are_idle())?;
        self.run_until("the leases to expire", Self::have_leases_expired)?;
        self.run_until("the watchers to catch up", |world| world.watchers.have_caught_up())?;
        self.heal()?;
        self.converge()?;
        self.diverge_one()?;
        self.converge()?;

        let applied = self.replicas().map(|replica| replica.applied()).max();
        self.run_until("the followers", |world| {
            world.replicas().all(|it| Some(it.applied()) >= applied)
        })?;
        self.check_spec_has_taken_effect()?;
        self.check_durability()?;
        self.clients.check_history()?;
        self.checks.tally.note("operations", self.clients.completed);
        Ok(self.checks.tally)
    }

    /// In half the runs the manager is paused, so the protocol alone must get past them.
    fn outlast_traitors(&mut self) -> Result<(), Failure> {
        for gateway in self.size..self.seats {
            self.clients.only_seat = Some(gateway);
            let completed = self.clients.completed;
            self.run_until("service in spite of the traitors", |world| {
                world.clients.completed > completed + 150
                    && !world
                        .replicas()
                        .filter_map(|it| it.status().leader)
                        .any(|it| world.is_obstructive(it))
            })?;
        }
        self.checks.tally.note(
            "traitors outlasted",
            (0..self.size).filter_map(|it| self.traitor_at(it)).count() as u64,
        );
        (self.clients.only_seat, self.management.spec.is_paused) = (None, false);
        self.end_treason();
        Ok(())
    }

    fn heal(&mut self) -> Result<(), Failure> {
        let since = self.now;
        self.run_until("Ready", |world| world.management.is_ready_since(since))
    }

    fn fingerprint(replica: &SimReplica<P>) -> Option<Digest> {
        if P::IS_ORDERED {
            replica.digest_at(replica.applied())
        } else {
            Some(replica.machine().digest())
        }
    }

    /// With no log to follow, only the sweeps bring the members together.
    fn converge(&mut self) -> Result<(), Failure> {
        let tombstones = self.replicas().map(P::tombstones).sum();
        self.checks.tally.note("tombstones buried", tombstones);
        self.run_until("the same registers everywhere, and no tombstones", |world| {
            P::IS_ORDERED
                || (world.replicas().all(|it| P::tombstones(it) == 0)
                    && BTreeSet::from_iter(world.replicas().map(Self::fingerprint)).len() == 1)
        })
    }

    /// It comes last, because until it is found a diverged member gives wrong answers.
    fn diverge_one(&mut self) -> Result<(), Failure> {
        let seat = self.any_seat();
        if !self.may_impair(seat) {
            return Ok(());
        }
        let diverged = self.machines[seat].incarnation;
        if self.machines[seat]
            .replica()
            .is_some_and(|replica| replica.tamper(StateMachine::diverge))
        {
            self.checks.diverged = Some(diverged);
            self.machines[seat].impair();
            // While a rebuild backs off, a late write and a compaction can remove the wrong value.
            self.run_until("a rebuild", |world| {
                let newest = world.replicas().map(Self::fingerprint);
                world.machines[seat].incarnation != diverged
                    || BTreeSet::from_iter(newest).len() == 1
                        && world.replicas().count() == world.seats
            })?;
            self.heal()?;
            self.checks.tally.note("divergences repaired", 1);
        }
        Ok(())
    }

    fn run_until(
        &mut self,
        goal: &'static str,
        is_met: impl Fn(&Self) -> bool,
    ) -> Result<(), Failure> {
        // A planted bug often stops all progress, and there is no need to wait that out.
        let deadline = self.now + if self.bug.is_some() { 2 * STORM } else { HEALING_MAX };
        while !is_met(self) {
            let ((at, _), event) = self.events.pop_first().expect("the manager never stops");
            self.now = at;
            event(self);
            if let Some(failure) = self.checks.failure.take() {
                return Err(failure);
            }
            if self.now > deadline {
                return Err(Failure::Recovery { goal, state: self.management.describe() });
            }
        }
        Ok(())
    }

    pub fn after(&mut self, delay: Duration, event: impl FnOnce(&mut Self) + 'static) {
        self.scheduled += 1;
        self.events.insert((self.now + delay, self.scheduled), Box::new(event));
    }

    pub fn millis(&mut self, range: RangeInclusive<u64>) -> Duration {
        Duration::from_micros(self.rng.u64(range.start() * 1000..=range.end() * 1000))
    }

    /// Never true in the calm.
    pub fn mishap(&mut self, percent: u8) -> bool {
        self.is_stormy && self.rng.u8(..100) < percent
    }

    pub fn replicas(&self) -> impl Iterator<Item = &SimReplica<P>> {
        self.machines.iter().filter_map(|machine| machine.process.as_ref()?.state.as_ref().ok())
    }

    pub fn any_seat(&mut self) -> usize {
        self.rng.u32(..self.seats as u32) as usize
    }

    pub fn client_seat(&mut self) -> usize {
        let first = if P::IS_BYZANTINE { self.size } else { 0 };
        let any = first + self.rng.u32(..(self.seats - first) as u32) as usize;
        self.clients.only_seat.unwrap_or(any)
    }
}

pub fn pick<T, const N: usize>(rng: &mut Rng, choices: [T; N]) -> T {
    choices.into_iter().nth(rng.u32(..N as u32) as usize).expect("the index is in range")
}
