//! One seat: a disk, and the process that runs a replica on it.

use std::time::Duration;

use quorate_admin::{Duty, Incarnation, Pass, Phase};
use quorate_protocols::{Identity, TICK};
use quorate_replica::storage::{Log, LogTask, Owner, StorageError, verify};
use quorate_replica::{Outbox, Participant};
use quorate_services::{Damage, ScrubDepth, StateMachine};

use crate::clients::Ticket;
use crate::spec::Spec;
use crate::subjects::Simulated;
use crate::world::World;
use crate::{Bug, SimDisk};

const SCRUB_EVERY_TICKS: u32 = 200;

pub type SimReplica<P> = <P as Simulated>::Replica;

pub struct Machine<P: Simulated> {
    pub name: String,
    pub duty: Option<Duty>,
    pub disk: SimDisk,
    /// The last that was seen on the disk.
    pub incarnation: Incarnation,
    pub process: Option<Process<P>>,
    /// Rises with each start and crash, so that a dead process's events do nothing.
    pub generation: u64,
    /// Rises each time that the platform replaces its pod.
    pub pod: u64,
    pub image: u8,
    /// Of its node, which never comes back.
    pub dead_since: Option<Duration>,
    pub frozen_until: Duration,
    /// This incarnation has been harmed in a way that may take a rebuild.
    pub impaired: Option<Incarnation>,
    pub times_impaired: u64,
    pub times_wiped: u32,
}

pub struct Process<P: Simulated> {
    pub started: Duration,
    pub owner: Owner,
    pub identity: Identity,
    pub log: Option<Log<SimDisk>>,
    pub state: Result<SimReplica<P>, Phase>,
    pub is_fetching: bool,
    pub is_drained: bool,
    pub failed_donors: Vec<Incarnation>,
    log_queue: Vec<LogTask>,
}

impl<P: Simulated> Machine<P> {
    pub fn new(seat: usize, duty: Option<Duty>) -> Self {
        Self {
            duty,
            name: format!("m{seat}"),
            disk: SimDisk::default(),
            incarnation: Incarnation::default(),
            process: None,
            generation: 0,
            pod: 0,
            image: Spec::default().image,
            dead_since: None,
            frozen_until: Duration::ZERO,
            impaired: None,
            times_impaired: 0,
            times_wiped: 0,
        }
    }

    pub fn replica(&mut self) -> Option<&mut SimReplica<P>> {
        self.process.as_mut()?.state.as_mut().ok()
    }

    pub fn impair(&mut self) {
        self.impaired = Some(self.incarnation);
        self.times_impaired += 1;
    }
}

impl<P: Simulated> World<P> {
    pub fn boot(&mut self, seat: usize) {
        if (self.wanted_size.is_some() && seat >= self.seats) || !self.can_boot(seat) {
            return;
        }
        let fresh = Incarnation(self.rng.u64(1..));
        let machine = &mut self.machines[seat];
        let is_gateway = machine.duty == Some(Duty::Gateway);
        if is_gateway {
            machine.disk = SimDisk::default();
        }
        if self.bug == Some(Bug::SkipFolderSync) {
            machine.disk.ignore_folder_syncs();
        }
        let is_reused = self.bug == Some(Bug::ReuseIncarnation) && machine.generation > 0;
        let incarnation = if is_reused { machine.incarnation } else { fresh };
        let mut owner = Owner {
            cluster: "sim".into(),
            name: machine.name.clone(),
            incarnation,
            key: fresh.to_string(),
        };
        let loaded = owner.clone().claim(&machine.disk).and_then(|claimed| {
            (machine.incarnation, owner) = (claimed.incarnation, claimed);
            let log = Log::open(machine.disk.clone(), owner.incarnation)?;
            Ok((P::Replica::recover(&owner.identity(), &log, self.limits)?, log))
        });

        let mut identity = owner.identity();
        let key = identity.signer.public_key();
        identity.pass = is_gateway.then(|| Pass::issue(&self.operator, &machine.name, key));
        machine.generation += 1;
        let process = machine.process.insert(Process {
            started: self.now,
            owner,
            identity,
            log: None,
            state: Err(Phase::Blank { failed_donors: vec![] }),
            is_fetching: false,
            is_drained: false,
            failed_donors: vec![],
            log_queue: vec![],
        });
        match loaded {
            Ok((replica, log)) => {
                process.log = Some(log);
                if let Some(replica) = replica {
                    process.state = Ok(replica);
                }
                let offset = self.millis(0..=25);
                self.later_on(seat, offset, move |world| world.tick(seat, 0));
            }
            Err(error) => self.fail(seat, error),
        }
    }

    /// The platform starts it again after `downtime`.
    pub fn crash(&mut self, seat: usize, is_power_cut: bool, downtime: Duration) {
        let machine = &mut self.machines[seat];
        (machine.process, machine.frozen_until) = (None, Duration::ZERO);
        machine.generation += 1;
        if is_power_cut {
            machine.disk.cut_power(&mut self.rng);
        } else {
            machine.disk.crash_process();
            self.close_links(seat);
        }
        self.checks.tally.note(if is_power_cut { "power cuts" } else { "crashes" }, 1);
        self.later_on(seat, downtime, move |world| world.boot(seat));
    }

    pub fn fail(&mut self, seat: usize, error: StorageError) {
        match error.into_phase() {
            // A predecessor's request has come late.
            Ok(Phase::Damaged { detail, .. }) if detail.contains("taken this gateway's seat") => {
                self.crash(seat, false, TICK)
            }
            Ok(phase) => {
                self.check_damage_is_real(seat, &phase);
                self.close_links(seat);
                self.machines[seat].process.as_mut().expect("it is running").state = Err(phase);
            }
            Err(_fuse) => {
                let (is_power_cut, downtime) = (self.rng.bool(), self.millis(10..=1500));
                self.crash(seat, is_power_cut, downtime);
            }
        }
    }

    /// Runs `event` later, and after any freeze, unless the seat's process has changed by then.
    pub fn later_on(
        &mut self,
        seat: usize,
        delay: Duration,
        event: impl FnOnce(&mut Self) + 'static,
    ) {
        let generation = self.machines[seat].generation;
        self.later_on_boxed(seat, generation, delay, Box::new(event));
    }

    fn later_on_boxed(
        &mut self,
        seat: usize,
        generation: u64,
        delay: Duration,
        event: Box<dyn FnOnce(&mut Self)>,
    ) {
        self.after(delay, move |world| {
            let machine = &world.machines[seat];
            match machine.frozen_until.checked_sub(world.now).filter(|left| !left.is_zero()) {
                _ if machine.generation != generation => {}
                Some(left) => world.later_on_boxed(seat, generation, left, event),
                None => event(world),
            }
        });
    }

    /// One turn of the work loop, if the seat has a replica.
    pub fn turn(&mut self, seat: usize, input: impl FnOnce(&mut SimReplica<P>)) {
        self.try_turn(seat, |replica| {
            input(replica);
            Ok(())
        });
    }

    pub fn try_turn(
        &mut self,
        seat: usize,
        input: impl FnOnce(&mut SimReplica<P>) -> Result<(), Damage>,
    ) {
        let Some(replica) = self.machines[seat].replica() else { return };
        let before = replica.applied();
        if let Err(damage) = input(replica).and_then(|()| replica.flush()) {
            return self.fail(seat, StorageError::Memory(damage));
        }
        let outbox = std::mem::take(replica.outbox());
        self.check_agreement(seat, before);
        self.record_changes(seat, before);
        self.ambush(seat, before);
        self.empty_outbox(seat, outbox);
    }

    fn empty_outbox(&mut self, seat: usize, outbox: Outbox<P::State, Ticket>) {
        for (to, message) in outbox.messages {
            self.transmit(seat, to, message);
        }
        for (ticket, reply) in outbox.replies {
            match ticket {
                Ticket::Operation(index) => self.clients.complete::<P>(index, reply, self.now),
                Ticket::Lease(lease, sent) => {
                    self.note_lease(lease, sent, reply.ok().and_then(P::store_reply))
                }
                Ticket::Nobody => {}
            }
        }
        assert!(outbox.heavy_reads.is_empty(), "clients read one key at a time");
        self.enqueue(seat, outbox.log);
        if let Some(image) = outbox.snapshot {
            self.checks.tally.note("snapshots", 1);
            self.store_snapshot(seat, image, move |world, _| {
                world.turn(seat, |replica| replica.snapshot_saved());
            });
        }
        if let Some(donor) = outbox.snapshot_donor {
            let known = self.machines[seat].replica().map(|it| it.membership().clone());
            known.into_iter().for_each(|known| self.fetch(seat, donor, known));
        }
    }

    fn tick(&mut self, seat: usize, count: u32) {
        let period = if self.bug == Some(Bug::FastClock) { TICK * 9 / 10 } else { TICK };
        self.later_on(seat, period, move |world| world.tick(seat, count + 1));
        self.turn(seat, |replica| replica.tick());
        if count % SCRUB_EVERY_TICKS == SCRUB_EVERY_TICKS - 1 {
            let machine = &self.machines[seat];
            let Some(Process { owner, state: Ok(replica), .. }) = &machine.process else { return };
            let memory = replica.machine().scrub(ScrubDepth::Checksums, &mut || {});
            let disk = verify(&machine.disk, owner, &mut || {});
            if let Err(error) = memory.map_err(StorageError::Memory).and(disk) {
                self.fail(seat, error);
            }
        }
    }

    fn enqueue(&mut self, seat: usize, mut tasks: Vec<LogTask>) {
        if tasks.is_empty() {
            return;
        }
        if let Some(number) = self.bug.and_then(|bug| bug.on_log(&mut tasks)) {
            self.report_synced(seat, number);
        }
        let process = self.machines[seat].process.as_mut().expect("it is running");
        let is_idle = process.log_queue.is_empty();
        process.log_queue.extend(tasks);
        if is_idle {
            let usual = Duration::from_micros(self.rng.u64(self.sync_micros.clone()));
            let is_stalled = self.mishap(1) && self.mishap(20);
            let delay = if is_stalled { self.millis(100..=3000) } else { usual };
            self.later_on(seat, delay, move |world| drop(world.write_log(seat, None)));
        }
    }

    /// Runs the queued tasks, then `last`. Gives the obsolete files, or `None` if the disk failed.
    pub fn write_log(&mut self, seat: usize, last: Option<LogTask>) -> Option<Vec<String>> {
        let process = self.machines[seat].process.as_mut()?;
        let tasks = process.log_queue.drain(..).chain(last);
        match process.log.as_mut()?.run(tasks) {
            Ok(done) => {
                if let Some(number) = done.synced {
                    self.report_synced(seat, number);
                }
                Some(done.obsolete.concat())
            }
            Err(error) => {
                self.fail(seat, error.into());
                None
            }
        }
    }

    fn report_synced(&mut self, seat: usize, number: u64) {
        self.later_on(seat, Duration::ZERO, move |world| {
            world.turn(seat, |replica| replica.synced(number));
        });
    }
}
