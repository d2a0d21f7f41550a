//! The real replica manager, on a platform that serves it badly: reports go missing, steps are
//! carried out late, and its host dies between storing the record and acting.

use std::time::Duration;

use quorate_admin::{
    Certified, Order, Phase, RULES_VERSION, ReplicaReport, Report, Settings, Verdict,
};
use quorate_manager::{
    Action, Health, Observation, Process, Record, Seat, Step, judge_digests, plan, plan_bft,
};
use quorate_replica::Image;
use quorate_replica::bft::accuse_everybody;

use crate::machine::SimReplica;
use crate::protocols::Simulated;
use crate::world::World;
use crate::{SimDisk, Treason};

const SETTINGS: Settings = Settings {
    rules_version: RULES_VERSION,
    quota_bytes: 64 << 20,
    history_seconds: Some(2),
    token_seconds: 300,
};

pub struct Management {
    pub is_paused: bool,
    pub record: Record,
    latest: Option<(Duration, Health)>,
}

impl Management {
    pub fn new(is_paused: bool) -> Self {
        Self { is_paused, record: Record::default(), latest: None }
    }

    pub fn is_founded(&self) -> bool {
        !self.record.founders.is_empty()
    }

    pub fn is_ready_since(&self, since: Duration) -> bool {
        self.latest
            .as_ref()
            .is_some_and(|(at, health)| *at > since && health.ready.holds == Some(true))
    }

    pub fn describe(&self) -> String {
        let ready = self.latest.as_ref().map(|(_, health)| &health.ready);
        ready.map_or(String::new(), |ready| format!("{}: {}", ready.reason, ready.message))
    }
}

impl<P: Simulated> World<P> {
    pub fn manage(&mut self) {
        self.fit_seats();
        let plan = if P::IS_BYZANTINE { plan_bft } else { plan }(&self.observe());
        if plan.health.ready.holds == Some(true) {
            for machine in &mut self.machines {
                machine.impaired.take_if(|impaired| *impaired != machine.incarnation);
            }
        }
        (self.management.record, self.management.latest) =
            (plan.record, Some((self.now, plan.health)));
        if let Some(action) = plan.action.filter(|_| !self.mishap(15)) {
            let seat = self.machines.iter().position(|machine| machine.name == action.member);
            let seat = seat.expect("the manager names a seat");
            let longest = if self.mishap(15) { 5000 } else { 20 };
            let (delay, disk) = (self.millis(0..=longest), self.machines[seat].disk.clone());
            let generation = self.machines[seat].generation;
            self.after(delay, move |world| world.carry_out(seat, action, generation, &disk));
        }
        let pause = self.millis(50..=300);
        self.after(pause, Self::manage);
    }

    fn observe(&mut self) -> Observation {
        let reports: Vec<_> = (0..self.seats).map(|seat| self.report(seat)).collect();
        let seats =
            self.machines.iter().zip(reports).enumerate().map(|(seat, (machine, report))| Seat {
                is_surplus: self.wanted_size.is_some_and(|wanted| seat >= wanted),
                name: machine.name.clone(),
                address: String::new(),
                process: (machine.process.as_ref()).map_or(Process::Waiting, |up| {
                    Process::Running { since: up.started.as_secs() as i64 }
                }),
                site: Default::default(),
                outdated: false,
                token: machine.times_wiped,
                stale_token: false,
                duty: machine.duty,
                digest: Verdict::Unknown,
                report,
            });
        let mut seats: Vec<Seat> = seats.collect();
        judge_digests(&mut seats);
        let (now, record) = (self.now.as_secs() as i64, self.management.record.clone());
        Observation { now, paused: self.management.is_paused, settings: SETTINGS, record, seats }
    }

    fn report(&mut self, seat: usize) -> Option<Report> {
        if self.mishap(10) || self.machines[seat].frozen_until > self.now {
            return None;
        }
        let process = self.machines[seat].process.as_ref()?;
        let is_lying = self.traitor_at(seat).is_some_and(|traitor| traitor.treason == Treason::Lie);
        let running = |replica: &SimReplica<P>| {
            let mut state =
                ReplicaReport { witness: replica.protocol().witness(), ..replica.report() };
            if is_lying {
                accuse_everybody(&process.identity, &mut state);
            }
            if process.is_drained { Phase::Stopping } else { Phase::Running(state) }
        };
        Some(Report {
            name: process.owner.name.clone(),
            incarnation: process.owner.incarnation,
            phase: process.state.as_ref().map_or_else(Phase::clone, running),
            public_key: String::new(),
            signing_key: process.identity.signer.public_key(),
            certified: Some(Certified { expires: i64::MAX, exposure: Default::default() }),
            faults: vec![],
        })
    }

    /// `generation` and `disk` are as observed, and stand for the preconditions on a delete. An
    /// order has none: it reaches whoever has the seat by then.
    fn carry_out(&mut self, seat: usize, action: Action, generation: u64, disk: &SimDisk) {
        let downtime = self.millis(10..=1000);
        match action.step {
            Step::Order(mut order) => {
                self.bug.into_iter().for_each(|bug| bug.on_order(&mut order));
                self.obey(seat, order.sealed_by(&self.operator))
            }
            Step::Restart if self.machines[seat].generation == generation => {
                self.crash(seat, false, downtime)
            }
            Step::Wipe if self.machines[seat].disk.is_same(disk) => {
                if self.wanted_size.is_some() {
                    self.machines[seat].impair();
                }
                self.check_wipe_is_safe(seat);
                self.machines[seat].times_wiped += 1;
                self.machines[seat].disk = SimDisk::default();
                self.crash(seat, false, downtime);
            }
            Step::Restart | Step::Wipe => return,
        }
        self.checks.tally.note(action.reason, 1);
    }

    fn obey(&mut self, seat: usize, order: Order) {
        let Some(process) = &mut self.machines[seat].process else { return };
        let (me, is_blank) =
            (process.owner.incarnation, matches!(process.state, Err(Phase::Blank { .. })));
        match order {
            Order::Found { founders } if is_blank && founders.is_voter(me) => {
                process.state = Err(Phase::Receiving);
                self.install(seat, Image::genesis(founders));
            }
            Order::Transfer { donor, membership }
                if is_blank && (seat >= self.size || membership.get(me).is_some()) =>
            {
                process.state = Err(Phase::Receiving);
                self.fetch(seat, donor, membership);
            }
            Order::ChangeMembership { version, change } => self.turn(seat, |replica| {
                let current = replica.membership();
                if let Some(next) =
                    current.after(&change).ok().filter(|_| current.version == version)
                {
                    replica.propose_membership(next);
                }
            }),
            Order::Drain => {
                process.is_drained = true;
                self.turn(seat, |replica| replica.hand_over());
            }
            Order::Rekey(next) => self.turn(seat, |gateway| gateway.propose_membership(next)),
            Order::Configure(settings) => {
                self.turn(seat, |replica| replica.propose_settings(settings))
            }
            _ => {}
        }
    }
}
