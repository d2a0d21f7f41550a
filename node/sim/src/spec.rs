//! A spec that keeps changing and being reverted, and nodes that die for good.

use std::time::Duration;

use quorate_admin::{RULES_VERSION, Settings};
use quorate_replica::Participant;
use quorate_services::StateMachine;

use crate::Failure;
use crate::subjects::Simulated;
use crate::world::{World, pick};

/// No process starts from it.
pub const BAD_IMAGE: u8 = 0;
pub const DEAD_NODE_GRACE: Duration = Duration::from_secs(4);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spec {
    pub image: u8,
    pub settings: Settings,
    pub is_paused: bool,
    pub is_hibernated: bool,
}

impl Default for Spec {
    fn default() -> Self {
        let settings = Settings {
            rules_version: RULES_VERSION,
            quota_bytes: 64 << 20,
            history_seconds: Some(2),
            token_seconds: 300,
        };
        Self { image: 1, settings, is_paused: false, is_hibernated: false }
    }
}

impl<P: Simulated> World<P> {
    /// The calm finds it on a spec that can work.
    pub fn keep_editing(&mut self) {
        let (before, rng) = (self.management.spec, &mut self.rng);
        let spec = &mut self.management.spec;
        match rng.u8(..8) {
            _ if !self.is_stormy => {
                *spec =
                    Spec { image: spec.image.max(1), settings: spec.settings, ..Spec::default() }
            }
            _ if spec.is_hibernated => spec.is_hibernated = false,
            0..3 => spec.image = rng.u8(..4),
            3 => spec.settings.quota_bytes = pick(rng, [32, 64, 128]) << 20,
            4 => spec.settings.token_seconds = rng.u64(100..400),
            5 => spec.is_paused ^= true,
            6 => spec.is_hibernated = rng.bool(),
            _ => *spec = Spec::default(),
        }
        if spec.is_hibernated != before.is_hibernated {
            (0..self.seats).for_each(|seat| self.replace_pod(seat, Duration::ZERO));
        }
        if self.is_stormy {
            let pause = self.millis(50..=6000);
            self.after(pause, Self::keep_editing);
        }
    }

    /// Unlike a crash, it brings the spec's image.
    pub fn replace_pod(&mut self, seat: usize, downtime: Duration) {
        let machine = &mut self.machines[seat];
        (machine.image, machine.pod) = (self.management.spec.image, machine.pod + 1);
        self.crash(seat, false, downtime);
    }

    pub fn can_boot(&self, seat: usize) -> bool {
        let machine = &self.machines[seat];
        machine.image != BAD_IMAGE
            && machine.dead_since.is_none()
            && !self.management.spec.is_hibernated
    }

    pub fn kill_node(&mut self, seat: usize) {
        self.machines[seat].impair();
        self.machines[seat].dead_since.get_or_insert(self.now);
        self.checks.tally.note("nodes killed", 1);
        self.crash(seat, true, Duration::ZERO);
    }

    /// The member that the last update took down must be back before the next goes.
    pub fn check_update_is_alone(&mut self, seat: usize) {
        let is_still_down = |(at, pod): (usize, u64)| {
            let machine = &self.machines[at];
            at != seat && at < self.seats && machine.pod == pod + 1 && machine.image == BAD_IMAGE
        };
        if self.management.last_updated.is_some_and(is_still_down) {
            self.checks
                .failure
                .get_or_insert(Failure::Spec("a bad image went on to a second member"));
        }
        self.management.last_updated = Some((seat, self.machines[seat].pod));
    }

    pub fn check_spec_has_taken_effect(&mut self) -> Result<(), Failure> {
        let Spec { image, settings, .. } = self.management.spec;
        if self.machines[..self.seats].iter().any(|machine| machine.image != image) {
            return Err(Failure::Spec("a member runs another image than the spec's"));
        }
        match self.replicas().all(|replica| replica.machine().settings() == Some(settings)) {
            true => Ok(()),
            false => Err(Failure::Spec("a member has other settings than the spec's")),
        }
    }
}
