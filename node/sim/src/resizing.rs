//! A spec whose size keeps changing, often before the last change is done, and the platform that
//! opens and closes the seats.

use crate::SimDisk;
use crate::machine::Machine;
use crate::subjects::Simulated;
use crate::world::World;

impl<P: Simulated> World<P> {
    pub fn keep_resizing(&mut self) {
        if self.is_stormy {
            self.wanted_size = Some(self.rng.usize(1..=6));
            let pause = self.millis(100..=9000);
            self.after(pause, Self::keep_resizing);
        }
    }

    pub fn fit_seats(&mut self) {
        let Some(wanted) = self.wanted_size else { return };
        let is_held = |machine: &&Machine<P>| self.management.record.holds(&machine.name);
        let count = wanted.max(self.machines.iter().take_while(is_held).count());
        (count..self.seats).for_each(|seat| self.close_seat(seat));
        let opened = self.seats..count;
        (self.size, self.seats) = (count, count);
        for seat in opened {
            if seat == self.machines.len() {
                self.machines.push(Machine::new(seat, None));
            }
            self.machines[seat].image = self.management.spec.image;
            self.boot(seat);
        }
    }

    /// The disk may still be there when the seat is next opened.
    fn close_seat(&mut self, seat: usize) {
        self.machines[seat].impair();
        self.check_wipe_is_safe(seat);
        self.close_links(seat);
        let machine = &mut self.machines[seat];
        machine.process = None;
        (machine.generation, machine.pod) = (machine.generation + 1, machine.pod + 1);
        if self.rng.bool() {
            machine.disk = SimDisk::default();
        }
    }
}
