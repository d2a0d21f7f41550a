//! Sequencers, replicas and front ends on a seeded network that loses, repeats and reorders.
//!
//! Each request adds a cent to one budget, so its answer tells how many have run before it.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use quorate_admin::{Directive, Duty, RULES_VERSION};
use quorate_protocols::broadcast::RingBroadcast;
use quorate_protocols::sequenced::Sequenced;
use quorate_protocols::{Incarnation, Member, Membership, Ordering, Retention, Trust};
use quorate_replica::sequencing::{Executor, FrontEnd, History, Sequencer};
use quorate_replica::storage::LogTask;
use quorate_replica::{Contact, Image, Liaison, Limits, Partner, Replica};
use quorate_services::reservations::{
    Action, Answer, Command, Date, Money, Operation, Outcome, Request, Reservations, Terms,
};
use quorate_services::{Settings, StateMachine};

const SEQUENCERS: Range<u64> = 1..4;
const REPLICAS: Range<u64> = 4..8;
const FRONT_ENDS: Range<u64> = 8..10;
/// The network moves this many times in a tick.
const STEPS_PER_TICK: u64 = 4;

struct Host<P: Ordering, S: StateMachine, L>(Replica<P, S, ()>, L);

struct World {
    rng: fastrand::Rng,
    sequencers: Vec<Host<RingBroadcast, History, Sequencer>>,
    replicas: Vec<Host<Sequenced, Reservations, Executor>>,
    front_ends: Vec<FrontEnd<()>>,
    /// When it arrives, from whom, at whom.
    in_flight: Vec<(u64, u64, u64, Vec<u8>)>,
    steps: u64,
    is_stormy: bool,
    stopped: BTreeSet<u64>,
    liar: Option<u64>,
    asked: usize,
    /// In cents.
    budgets: Vec<u64>,
    transfers: usize,
}

fn partner(id: u64) -> Arc<Partner> {
    let duty = match id {
        _ if SEQUENCERS.contains(&id) => Duty::Sequencer,
        _ if REPLICAS.contains(&id) => Duty::Replica,
        _ => Duty::FrontEnd,
    };
    Arc::new(Partner { name: id.to_string(), duty, incarnation: Incarnation(id) })
}

fn members(ids: Range<u64>) -> Vec<Member> {
    let member = |id: u64| Member {
        name: id.to_string(),
        incarnation: Incarnation(id),
        voter: true,
        ..Member::default()
    };
    ids.map(member).collect()
}

impl<P: Ordering, S: StateMachine, L: Liaison<P, S>> Host<P, S, L> {
    fn found(ids: Range<u64>, trust: Trust) -> Vec<Self> {
        let retention = Retention { bytes_min: 1 << 10, bytes_max: 16 << 10 };
        let start = |id| {
            let image = Image::genesis(Membership::founding(members(ids.clone())).trusting(trust));
            let limits = Limits { retention, ..Limits::default() };
            let mut replica = Replica::start(
                &quorate_protocols::Identity::new(Incarnation(id), &[]),
                1,
                image,
                limits,
            );
            let mut liaison = L::start(&replica);
            for other in (SEQUENCERS.start..FRONT_ENDS.end).filter(|other| !ids.contains(other)) {
                liaison.contact(&mut replica, &partner(other), Contact::Opened).unwrap();
            }
            Self(replica, liaison)
        };
        ids.clone().map(start).collect()
    }

    fn step(&mut self, mail: Mail, is_tick: bool, is_lying: bool) -> Vec<(Incarnation, Vec<u8>)> {
        let Self(replica, liaison) = self;
        for (from, bytes) in mail {
            if replica.membership().get(Incarnation(from)).is_some() {
                replica.receive(Incarnation(from), &bytes);
            } else {
                liaison.contact(replica, &partner(from), Contact::Message(bytes.into())).unwrap();
            }
        }
        if is_tick {
            replica.tick();
            liaison.tick(replica);
        }
        replica.flush().unwrap();
        liaison.flush(replica, is_lying.then_some(quorate_protocols::pbft::Mischief::Lie)).unwrap();
        for task in std::mem::take(&mut replica.outbox.log) {
            if let LogTask::Append(append) = task {
                replica.synced(append.number);
            }
        }
        std::mem::take(&mut replica.outbox.messages)
    }
}

type Mail = Vec<(u64, Vec<u8>)>;

impl World {
    fn founded(seed: u64) -> Self {
        let front_end = |id| {
            let mut front_end = FrontEnd::new(Incarnation(id));
            SEQUENCERS
                .chain(REPLICAS)
                .for_each(|id| front_end.contact(&partner(id), Contact::Opened));
            front_end
        };
        let mut world = Self {
            rng: fastrand::Rng::with_seed(seed),
            sequencers: Host::found(SEQUENCERS, Trust::Majority),
            replicas: Host::found(REPLICAS, Trust::AnyTwo),
            front_ends: FRONT_ENDS.map(front_end).collect(),
            in_flight: Vec::new(),
            steps: 0,
            is_stormy: false,
            stopped: BTreeSet::new(),
            liar: None,
            asked: 0,
            budgets: Vec::new(),
            transfers: 0,
        };
        let settings = Settings {
            rules_version: RULES_VERSION,
            quota_bytes: 1 << 30,
            history_seconds: None,
            token_seconds: 0,
        };
        let terms = Command::Terms(Terms { offices: vec!["MTL".into()], ..Terms::default() });
        let terms = Directive::Configure { settings, terms: terms.encode() };
        let replicas = Membership::founding(members(REPLICAS)).trusting(Trust::AnyTwo);
        for directive in [Directive::Found(replicas), terms] {
            let Host(replica, sequencer) = &mut world.sequencers[0];
            sequencer.direct(replica, directive);
            world.run(80, 0.0);
        }
        world
    }

    fn ask(&mut self) {
        let action = Action::TopUp { customer: "MTLU0001".into(), amount: Some(Money(1)) };
        let operation = Operation { user: "MTLM0001".into(), action };
        let request = Command::Request(Request { today: Date::at(0), key: None, operation });
        self.front_ends[self.rng.usize(..2)].submit(request.encode(), ());
        self.asked += 1;
    }

    /// At each step a request comes with this chance.
    fn run(&mut self, ticks: u64, chance: f64) {
        for _ in 0..ticks * STEPS_PER_TICK {
            self.steps += 1;
            if self.rng.f64() < chance {
                self.ask();
            }
            (SEQUENCERS.start..FRONT_ENDS.end).for_each(|id| self.step(id));
        }
    }

    fn step(&mut self, id: u64) {
        let is_due = |it: &mut (u64, u64, u64, _)| it.0 <= self.steps && it.2 == id;
        let mail: Mail = self.in_flight.extract_if(.., is_due).map(|it| (it.1, it.3)).collect();
        let is_tick = self.steps.is_multiple_of(STEPS_PER_TICK);
        let sent = match partner(id).duty {
            _ if self.stopped.contains(&id) => vec![],
            Duty::Sequencer => {
                self.sequencers[(id - SEQUENCERS.start) as usize].step(mail, is_tick, false)
            }
            Duty::Replica => self.step_replica(id, mail, is_tick),
            _ => self.step_front_end(id, mail, is_tick),
        };
        for (to, bytes) in sent {
            let (copies, delay_max) = match self.rng.u8(..20) {
                _ if !self.is_stormy => (1, 1),
                0 => (0, 1),
                1 => (2, 12),
                _ => (1, 3),
            };
            for _ in 0..copies {
                let due = self.steps + self.rng.u64(1..=delay_max);
                self.in_flight.push((due, id, to.0, bytes.clone()));
            }
        }
    }

    fn step_replica(&mut self, id: u64, mail: Mail, is_tick: bool) -> Vec<(Incarnation, Vec<u8>)> {
        let index = |id: u64| (id - REPLICAS.start) as usize;
        if let Some(donor) = self.replicas[index(id)].0.outbox.snapshot_donor.take() {
            let image = self.replicas[index(donor.0)].0.image();
            self.replicas[index(id)].0.install(image).unwrap();
            self.transfers += 1;
        }
        self.replicas[index(id)].step(mail, is_tick, self.liar == Some(id))
    }

    fn step_front_end(
        &mut self,
        id: u64,
        mail: Mail,
        is_tick: bool,
    ) -> Vec<(Incarnation, Vec<u8>)> {
        let front_end = &mut self.front_ends[(id - FRONT_ENDS.start) as usize];
        for (from, bytes) in mail {
            front_end.contact(&partner(from), Contact::Message(bytes.into()));
        }
        if is_tick {
            front_end.tick();
        }
        front_end.flush();
        for ((), reply) in front_end.replies.drain(..) {
            match Answer::decode(&reply.unwrap()).unwrap().outcome {
                Ok(Outcome::ToppedUp(balance)) => self.budgets.push(balance.budget.0),
                other => panic!("{other:?}"),
            }
        }
        std::mem::take(&mut front_end.messages)
    }

    fn coordinator(&self) -> u64 {
        let running = self.sequencers.iter().filter(|it| !self.stopped.contains(&it.0.me().0));
        running.filter(|it| it.0.leads()).max_by_key(|it| it.0.status().term).unwrap().0.me().0
    }

    fn assert_each_request_ran_once(&mut self) {
        self.is_stormy = false;
        self.run(300, 0.0);
        self.budgets.sort_unstable();
        assert_eq!(self.budgets, (1..=self.asked as u64).collect::<Vec<_>>());
        let running = self.replicas.iter().filter(|it| !self.stopped.contains(&it.0.me().0));
        let digests: Vec<_> = running.map(|it| it.0.image().digest()).collect();
        assert!(digests.iter().all(|digest| *digest == digests[0]));
    }

    fn convicts(&self) -> BTreeSet<u64> {
        let verdicts = self.front_ends.iter().flat_map(|it| it.report().replicas.into_values());
        verdicts.filter(|(_, conduct)| conduct.is_convicted()).map(|(id, _)| id.0).collect()
    }
}

#[test]
fn a_liar_a_dead_replica_and_a_dead_coordinator_in_a_storm_change_no_answer() {
    for seed in 0..40 {
        let mut world = World::founded(seed);
        let coordinator = world.coordinator();
        world.is_stormy = true;
        world.run(20 + seed, 0.5);
        let liar = REPLICAS.start + seed % 4;
        world.liar = Some(liar);
        world.stopped = [coordinator, REPLICAS.start + (seed + 1 + seed / 4 % 3) % 4].into();
        world.run(200, 0.5);
        world.assert_each_request_ran_once();
        assert_eq!(world.convicts(), [liar].into(), "seed {seed}");
    }
}

#[test]
fn requests_made_during_an_election_wait_for_its_winner() {
    let mut world = World::founded(0);
    world.stopped.insert(world.coordinator());
    world.run(1, 1.0);
    assert_eq!((world.asked, world.budgets.len()), (4, 0));
    world.assert_each_request_ran_once();
}

#[test]
fn the_history_is_trimmed_only_behind_a_checkpoint_of_three_replicas() {
    let mut world = World::founded(0);
    let trimmed = |world: &World| world.sequencers.iter().map(|it| it.0.machine().trimmed()).max();
    let [first, second] = [0, 1].map(|n| REPLICAS.start + n);
    world.stopped = [first, second].into();
    world.run(400, 1.0);
    assert!(trimmed(&world) <= Some(world.replicas[0].0.applied()));

    world.stopped = [first].into();
    world.run(400, 1.0);
    assert!(trimmed(&world) > Some(world.replicas[0].0.applied()));
    assert_eq!(world.transfers, 0);

    world.stopped.clear();
    world.assert_each_request_ran_once();
    assert!(world.transfers > 0);
    assert_eq!(world.convicts(), [].into());
}
