//! The real replica manager, on a platform that serves it badly: reports go missing, steps are
//! carried out late, and its host dies between storing the record and acting.

use std::time::Duration;

use quorate_admin::{Certified, Order, Phase, ReplicaReport, Report};
use quorate_manager::{
    Action, Health, Observation, Process, Record, Seat, Site, Step, judge_digests, plan, plan_bft,
};
use quorate_replica::bft::accuse_everybody;
use quorate_replica::{Image, Participant};

use crate::machine::SimReplica;
use crate::sightings::{Handle, Sighting, Sightings};
use crate::spec::{DEAD_NODE_GRACE, Spec};
use crate::subjects::Simulated;
use crate::world::World;
use crate::{SimDisk, Treason};

#[derive(Default)]
pub struct Management {
    pub spec: Spec,
    /// In such a run the spec keeps changing, nodes die, observations are stale, and the manager dies
    /// after every save.
    pub is_harried: bool,
    pub record: Record,
    record_version: u64,
    pub sightings: Sightings,
    /// The seat, and the pod that it had.
    pub last_updated: Option<(usize, u64)>,
    latest: Option<(Duration, Health)>,
}

impl Management {
    pub fn new(is_paused: bool, is_harried: bool) -> Self {
        Self { spec: Spec { is_paused, ..Spec::default() }, is_harried, ..Self::default() }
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
        if !self.management.spec.is_hibernated {
            let fresh = self.observe();
            let seen = if self.management.is_harried { self.blur(fresh) } else { fresh };
            self.pass(seen);
        }
        let pause = self.millis(50..=300);
        self.after(pause, Self::manage);
    }

    fn pass(&mut self, seen: Sighting) {
        let plan = if P::IS_BYZANTINE { plan_bft } else { plan }(&seen.observation);
        let (management, is_stormy) = (&mut self.management, self.is_stormy);
        if plan.health.ready.holds == Some(true) && !(management.is_harried && is_stormy) {
            for machine in &mut self.machines {
                machine.impaired.take_if(|impaired| *impaired != machine.incarnation);
            }
        }
        management.latest = Some((self.now, plan.health));
        if plan.record != seen.observation.record {
            if seen.record_version != management.record_version {
                return;
            }
            (management.record, management.record_version) = (plan.record, seen.record_version + 1);
            if management.is_harried && is_stormy {
                return self.checks.tally.note("deaths after a save", 1);
            }
        }
        if let Some(action) = plan.action.filter(|_| !self.mishap(15)) {
            let seat = self.machines.iter().position(|machine| machine.name == action.member);
            let seat = seat.expect("the manager names a seat");
            let longest = if self.mishap(15) { 5000 } else { 20 };
            let (delay, handle) = (self.millis(0..=longest), seen.handles[seat].clone());
            self.after(delay, move |world| world.carry_out(seat, action, &handle));
        }
    }

    fn observe(&mut self) -> Sighting {
        let reports: Vec<_> = (0..self.seats).map(|seat| self.report(seat)).collect();
        let Spec { image, settings, is_paused: paused, .. } = self.management.spec;
        let seats =
            self.machines.iter().zip(reports).enumerate().map(|(seat, (machine, report))| Seat {
                is_surplus: self.wanted_size.is_some_and(|wanted| seat >= wanted),
                process: (machine.process.as_ref()).map_or(Process::Waiting, |up| {
                    Process::Running { since: up.started.as_secs() as i64 }
                }),
                site: Site {
                    is_stranded: machine
                        .dead_since
                        .is_some_and(|at| self.now > at + DEAD_NODE_GRACE),
                    ..Site::default()
                },
                outdated: machine.image != image,
                token: machine.times_wiped,
                ..Seat::heard(&machine.name, machine.duty, report)
            });
        let mut seats: Vec<Seat> = seats.collect();
        judge_digests(&mut seats);
        let (now, record) = (self.now.as_secs() as i64, self.management.record.clone());
        Sighting {
            observation: Observation {
                now,
                paused,
                restores: false,
                unwanted: None,
                settings,
                record,
                seats,
            },
            record_version: self.management.record_version,
            handles: self
                .machines
                .iter()
                .map(|it| Handle { pod: it.pod, disk: it.disk.clone() })
                .collect(),
        }
    }

    fn report(&mut self, seat: usize) -> Option<Report> {
        if self.mishap(10) || self.machines[seat].frozen_until > self.now {
            return None;
        }
        let process = self.machines[seat].process.as_ref()?;
        let is_lying = self.traitor_at(seat).is_some_and(|traitor| traitor.treason == Treason::Lie);
        let running = |replica: &SimReplica<P>| {
            let mut state = ReplicaReport { witness: P::witness(replica), ..replica.report() };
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
            certified: Some(Certified::default()),
            seed: None,
            faults: vec![],
        })
    }

    /// An order has no precondition: it reaches whoever has the seat by then.
    fn carry_out(&mut self, seat: usize, action: Action, seen: &Handle) {
        let downtime = self.millis(10..=1000);
        match action.step {
            Step::Order(mut order) => {
                self.bug.into_iter().for_each(|bug| bug.on_order(&mut order));
                self.obey(seat, order.sealed_by(&self.operator))
            }
            Step::Restart if self.machines[seat].pod == seen.pod => {
                if action.reason == "MemberUpdated" {
                    self.check_update_is_alone(seat);
                }
                self.replace_pod(seat, downtime)
            }
            Step::Wipe if self.machines[seat].disk.is_same(&seen.disk) => {
                if self.wanted_size.is_some() {
                    self.machines[seat].impair();
                }
                self.check_wipe_is_safe(seat);
                self.machines[seat].times_wiped += 1;
                (self.machines[seat].disk, self.machines[seat].dead_since) =
                    (SimDisk::default(), None);
                self.replace_pod(seat, downtime);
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
