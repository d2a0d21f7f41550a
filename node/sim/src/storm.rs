//! The faults. They come in any number, except that no more disks are harmed at once than a
//! cluster can lose.

use std::time::Duration;

use quorate_protocols::{Slot, Trust, majority};
use quorate_replica::Participant;
use quorate_replica::storage::Disk;
use quorate_services::StateMachine;

use crate::SimDisk;
use crate::subjects::Simulated;
use crate::world::{World, pick};

/// The manager halts after more.
const REBUILDS_PER_SEAT_MAX: u64 = 4;

impl<P: Simulated> World<P> {
    pub fn storm(&mut self) {
        if !self.is_stormy {
            return;
        }
        let leader = (0..self.size).find(|&seat| self.leads(seat));
        if P::IS_BYZANTINE && self.rng.u8(..4) == 0 {
            self.reshuffle_traitors();
        }
        let (seat, aims_at_leader) = (self.any_seat(), self.rng.bool());
        let seat = leader.filter(|_| aims_at_leader).unwrap_or(seat);
        let longest = pick(&mut self.rng, [50, 700, 4000]);
        let duration = self.millis(1..=longest);
        match self.rng.u8(..20) {
            _ if P::IS_BYZANTINE && self.may_impair(seat) && self.rng.u8(..3) == 0 => {
                self.corrupt_replica(seat)
            }
            0..3 => self.crash(seat, false, duration),
            3..6 => self.crash(seat, true, duration),
            6 => (0..self.machines.len()).for_each(|seat| self.crash(seat, true, duration)),
            7..9 => self.machines[seat].disk.fail_after(self.rng.u32(..12)),
            9..11 => self.machines[seat].frozen_until = self.now + duration,
            11..15 => self.partition(seat, duration),
            15 => self.stop_gracefully(seat, duration),
            16 => self.close_links(seat),
            17 if self.management.is_harried && self.may_impair(seat) => self.kill_node(seat),
            _ if self.may_impair(seat) => self.impair(seat, duration),
            _ => {}
        }
        let longest = pick(&mut self.rng, [30, 600, 2500]);
        let pause = self.millis(0..=longest);
        self.after(pause, Self::storm);
    }

    /// Cuts a leader off just as it commits for the first time in its term or membership, before it
    /// can tell anyone, and lets earlier leaders back. Random faults seldom hit that moment, and
    /// it is the one that tests recovery.
    pub fn ambush(&mut self, seat: usize, applied_before: Slot) {
        let leads = self.leads(seat);
        let Some(replica) = self.machines[seat].replica() else { return };
        let reign = (replica.status().term, replica.membership().version);
        if leads && replica.applied() > applied_before && reign > self.last_reign {
            self.last_reign = reign;
            if self.mishap(self.ambush_percent) {
                let duration = self.millis(300..=2000);
                self.network.cuts.clear();
                self.partition(seat, duration);
                self.close_links(seat);
            }
        }
    }

    pub fn calm(&mut self) {
        self.is_stormy = false;
        self.network.cuts.clear();
        self.machines.iter().for_each(|machine| machine.disk.crash_process());
    }

    pub fn leads(&mut self, seat: usize) -> bool {
        let me = Some(self.machines[seat].incarnation);
        self.machines[seat].replica().is_some_and(|replica| replica.status().leader == me)
    }

    fn partition(&mut self, seat: usize, duration: Duration) {
        let size = self.machines.len();
        let (is_alone, one_way) =
            (self.rng.bool(), pick(&mut self.rng, [None, None, Some(true), Some(false)]));
        let inside: Vec<bool> =
            (0..size).map(|at| at == seat || (!is_alone && self.rng.bool())).collect();
        let pairs = (0..size).flat_map(|from| (0..size).map(move |to| (from, to)));
        let cuts: Vec<_> = pairs
            .filter(|&(from, to)| {
                inside[from] != inside[to] && one_way.is_none_or(|way| way == inside[from])
            })
            .collect();
        self.network.cuts.extend(&cuts);
        self.checks.tally.note("partitions", 1);
        self.after(duration, move |world| world.network.cuts.retain(|cut| !cuts.contains(cut)));
    }

    fn stop_gracefully(&mut self, seat: usize, downtime: Duration) {
        self.turn(seat, |replica| replica.hand_over());
        let grace = self.millis(0..=300);
        self.later_on(seat, grace, move |world| world.crash(seat, false, downtime));
    }

    pub fn may_impair(&self, seat: usize) -> bool {
        let (size, machine) = (self.size, &self.machines[seat]);
        let tolerance = if P::IS_BYZANTINE {
            Trust::Byzantine.liars_among(size)
        } else {
            size - majority(size)
        };
        let others = self.machines[..size].iter().filter(|other| other.name != machine.name);
        let impaired = others.filter(|other| other.impaired.is_some()).count();
        let is_founded = self.management.is_founded();
        is_founded
            && self.wanted_size.is_none()
            && seat < size
            && impaired < tolerance
            && machine.times_impaired < REBUILDS_PER_SEAT_MAX
    }

    fn impair(&mut self, seat: usize, downtime: Duration) {
        let machine = &mut self.machines[seat];
        machine.impair();
        match self.rng.u8(..4) {
            0 => drop(machine.replica().map(|replica| replica.tamper(StateMachine::corrupt))),
            1 => {
                let files = machine.disk.list().expect("listing cannot fail");
                let Some(name) = self.rng.choice(files) else { return };
                let (place, cuts_short) = (self.rng.usize(..), self.rng.bool());
                machine.disk.rot(&name, |bytes| {
                    // The padding at the end of a log holds nothing.
                    let Some(last) = bytes.iter().rposition(|byte| *byte != 0) else { return };
                    if cuts_short {
                        bytes.truncate(place % (last + 1))
                    } else {
                        bytes[place % (last + 1)] ^= 0x10
                    }
                });
            }
            _ => {
                machine.disk = SimDisk::default();
                self.checks.tally.note("disks lost", 1);
                self.crash(seat, true, downtime);
            }
        }
    }
}
