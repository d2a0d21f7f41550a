//! A network that loses, repeats, delays and reorders messages, and cuts links one way or both.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;
use quorate_protocols::Incarnation;
use quorate_replica::Participant;

use crate::subjects::Simulated;
use crate::world::{World, pick};

pub struct Network {
    /// Pairs of seats: nothing gets from the first to the second.
    pub cuts: BTreeSet<(usize, usize)>,
    loss_percent: u8,
    duplicate_percent: u8,
    straggler_percent: u8,
    delay_millis_max: u64,
}

impl Network {
    pub fn new(rng: &mut Rng) -> Self {
        Self {
            cuts: BTreeSet::new(),
            loss_percent: pick(rng, [0, 1, 10, 25]),
            duplicate_percent: pick(rng, [0, 2, 15]),
            straggler_percent: pick(rng, [0, 1, 5]),
            delay_millis_max: pick(rng, [1, 5, 30]),
        }
    }
}

impl<P: Simulated> World<P> {
    fn seat_of(&self, incarnation: Incarnation) -> Option<usize> {
        self.machines[..self.seats].iter().position(|machine| machine.incarnation == incarnation)
    }

    /// The seat of `peer`, if a connection to it would work now.
    pub fn reach(&self, from: usize, peer: Incarnation) -> Option<usize> {
        let is_cut =
            |to| [(from, to), (to, from)].iter().any(|link| self.network.cuts.contains(link));
        self.seat_of(peer).filter(|&to| !is_cut(to) && self.machines[to].frozen_until <= self.now)
    }

    pub fn transmit(&mut self, from: usize, to: Incarnation, mut message: Vec<u8>) {
        let Some(seat) = self.seat_of(to) else { return };
        if self.network.cuts.contains(&(from, seat)) || self.mishap(self.network.loss_percent) {
            return;
        }
        let Some(held) = self.betray(from, seat, &mut message) else { return };
        let seat = self.face_of(seat, from);
        self.plant_bug(from, seat, &mut message);
        let copies = 1 + usize::from(self.mishap(self.network.duplicate_percent));
        for message in std::iter::repeat_n(message, copies) {
            let is_straggler = self.mishap(self.network.straggler_percent);
            let delay =
                self.millis(0..=if is_straggler { 3000 } else { self.network.delay_millis_max });
            self.deliver(self.machines[from].incarnation, seat, message, held + delay);
        }
    }

    /// It finds whichever process then has the incarnation, even one that started later.
    pub fn deliver(&mut self, sender: Incarnation, seat: usize, message: Vec<u8>, delay: Duration) {
        let to = self.machines[seat].incarnation;
        let is_gateway = self.seat_of(sender).is_some_and(|seat| seat >= self.size);
        self.after(delay, move |world| {
            if world.machines[seat].incarnation == to {
                world.later_on(seat, Duration::ZERO, move |world| {
                    world.turn(seat, |replica| {
                        if is_gateway {
                            P::admit_gateway(replica, sender);
                        }
                        replica.receive(sender, &message)
                    });
                });
            }
        });
    }

    pub fn close_links(&mut self, seat: usize) {
        let closed = self.machines[seat].incarnation;
        for peer in (0..self.machines.len()).filter(|peer| *peer != seat) {
            let delay = self.millis(0..=self.network.delay_millis_max);
            self.later_on(peer, delay, move |world| {
                world.turn(peer, |replica| replica.link_closed(closed));
            });
        }
    }
}
