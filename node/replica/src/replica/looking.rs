//! Looking at a replica. These hold only after a flush.

use std::time::Duration;

use quorate_admin::ReplicaReport;
use quorate_protocols::{Checkpoint, Incarnation, Membership, Ordering, Part, Slot, Status};
use quorate_services::{Digest, RULES_VERSION, StateMachine};

use super::{Limits, Replica};
use crate::Image;

impl<P: Ordering, S: StateMachine, W> Replica<P, S, W> {
    pub fn status(&self) -> Status {
        let status = self.driver.protocol.status();
        Status { caught_up: status.caught_up && !self.driver.is_disk_hung(), ..status }
    }

    pub fn me(&self) -> Incarnation {
        self.me
    }

    pub fn part(&self) -> Part {
        self.driver.protocol.part()
    }

    /// Whether its state has been vouched for, so that it may answer clients.
    pub fn serves(&self) -> bool {
        match self.part() {
            Part::Gateway => self.status().caught_up,
            _ => self.membership.is_voter(self.me),
        }
    }

    /// The size of all the values that it has applied since it started.
    pub fn applied_bytes(&self) -> u64 {
        self.applied_bytes
    }

    pub fn leads(&self) -> bool {
        self.status().leader == Some(self.me)
    }

    pub(crate) fn boot(&self) -> u64 {
        self.boot
    }

    pub(crate) fn uptime(&self) -> Duration {
        crate::uptime(self.ticks)
    }

    pub(crate) fn limits(&self) -> Limits {
        self.limits
    }

    pub fn protocol(&self) -> &P {
        &self.driver.protocol
    }

    pub fn applied(&self) -> Slot {
        self.applied
    }

    pub fn membership(&self) -> &Membership {
        &self.membership
    }

    pub fn machine(&self) -> &S {
        &self.machine
    }

    pub fn digest_at(&self, slot: Slot) -> Option<Digest> {
        self.digests.at(slot)
    }

    pub fn image(&self) -> Image<S> {
        let checkpoint = self.driver.protocol.checkpoint();
        assert_eq!(checkpoint.slot, self.applied, "an image is taken after a flush");
        self.image_with(checkpoint)
    }

    /// The state to save, or to give to a peer.
    pub fn snapshot(&self) -> Image<S> {
        self.checkpoints.as_ref().map_or_else(|| self.image(), |all| all.stable.clone())
    }

    pub(super) fn image_with(&self, checkpoint: Checkpoint) -> Image<S> {
        Image { checkpoint, sessions: self.sessions.clone(), machine: self.machine.clone() }
    }

    pub fn report(&self) -> ReplicaReport {
        let Status { leader, term, caught_up } = self.status();

        ReplicaReport {
            membership: self.membership.clone(),
            leader,
            hears_quorum: false,
            term,
            applied_index: self.applied,
            caught_up,
            digests: self.digests.sample(),
            silent: self.heartbeats.suspects(),
            links: self.heartbeats.links(self.me, &self.membership),
            rules_version_max: RULES_VERSION,
            settings: self.machine.settings(),
            usage: self.machine.usage(),
            sequencer: None,
            deliveries: None,
            witness: Default::default(),
        }
    }

    /// Fault injection: changes the state outside the log.
    pub fn tamper(&mut self, change: impl FnOnce(&mut S) -> bool) -> bool {
        let changed = change(&mut self.machine);
        self.digests.replace_newest(self.digest());
        changed
    }
}
