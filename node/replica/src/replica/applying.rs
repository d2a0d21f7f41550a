//! Acting on what the protocol has decided.

use quorate_protocols::{Checkpoint, Event, Ordering, Part, Slot, Stamp, State, Value};
use quorate_services::{Damage, Digest, StateMachine};

use super::Replica;
use crate::image::digest_of;
use crate::submissions::Entry;

fn diverged(slot: Slot) -> Damage {
    Damage(format!("its state at slot {slot} is not the one that the others agree on"))
}

impl<P: Ordering, S: StateMachine, W> Replica<P, S, W> {
    pub(super) fn handle_events(&mut self) -> Result<(), Damage> {
        for event in std::mem::take(&mut self.driver.effects.events) {
            match event {
                Event::Committed(slot, value) => self.apply(slot, value)?,
                Event::ReadBarrier { id, slot } => self.reads.barrier(id, slot),
                Event::NewLeader => {
                    self.submissions.retry_all();
                    self.reads.retry();
                    // The time in which nobody could renew a lease does not count.
                    self.timekeeping.lose_track();
                }
                Event::SnapshotNeeded { donor } => self.outbox.snapshot_donor = Some(donor),
                Event::Checkpoint => {
                    let image =
                        self.image_with(Checkpoint::new(self.applied, self.membership.clone()));
                    self.checkpoints.as_mut().expect("only PBFT has checkpoints").keep(image);
                }
                Event::Stable(certificate) => {
                    let slot = certificate.claim.slot;
                    if !self.checkpoints.as_mut().is_some_and(|all| all.certify(certificate)) {
                        return Err(diverged(slot));
                    }
                }
                Event::Diverged(slot) => return Err(diverged(slot)),
            }
        }
        Ok(())
    }

    fn apply(&mut self, slot: Slot, value: Value) -> Result<(), Damage> {
        assert_eq!(slot, self.applied + 1, "slots are applied in order");
        self.applied_bytes += value.size() as u64;
        match value {
            Value::Nothing => {}
            Value::Membership(membership) => {
                self.sessions.keep_only(&membership);
                self.membership = membership;
            }
            Value::Data(data) => match postcard::from_bytes::<Entry<&[u8]>>(&data) {
                Ok(Entry::Configure(stamp, settings)) if self.is_first_time(stamp) => {
                    self.machine.configure(settings)
                }
                Ok(Entry::Batch(stamp, commands)) if self.is_first_time(stamp) => {
                    self.run_batch(slot, stamp, commands)?
                }
                Ok(_) => {}
                Err(error) => return Err(Damage(format!("slot {slot} is unreadable: {error}"))),
            },
        }
        self.applied = slot;
        let digest = self.digest();
        self.digests.push(digest);
        self.tell_protocol(digest);
        Ok(())
    }

    /// The state that it would have if all that it has accepted were committed. When the quorum is
    /// lost, those may be the only copies of acknowledged writes.
    pub fn salvage(&self) -> Result<S, Damage> {
        let (mut machine, mut sessions) = (self.machine.clone(), self.sessions.clone());
        for value in self.driver.protocol.unsettled() {
            if let Value::Data(data) = value
                && let Ok(Entry::<&[u8]>::Batch(stamp, commands)) = postcard::from_bytes(&data)
                && sessions.is_first_time(stamp, &self.membership)
            {
                commands.into_iter().try_for_each(|command| machine.apply(command).map(drop))?;
            }
        }
        Ok(machine)
    }

    fn is_first_time(&mut self, stamp: Stamp) -> bool {
        self.part() == Part::Relayed || self.sessions.is_first_time(stamp, &self.membership)
    }

    fn run_batch(&mut self, slot: Slot, stamp: Stamp, commands: Vec<&[u8]>) -> Result<(), Damage> {
        if self.part() == Part::Relayed {
            let replies = commands.into_iter().map(|command| self.machine.apply(command));
            self.relayed.keep(slot, stamp, replies.collect::<Result<_, _>>()?, S::reply_bytes);
            return Ok(());
        }
        if self.part() == Part::Gateway
            && !self.submissions.is_ours(stamp)
            && commands.iter().any(|command| S::tells_time(command))
        {
            self.timekeeping.note_rival(stamp.origin, self.submissions.origin(), self.ticks);
        }
        let mut waiters = self.submissions.complete(stamp).into_iter();
        for command in commands {
            let reply = self.machine.apply(command)?;
            self.outbox.replies.extend(waiters.next().flatten().zip(Some(Ok(reply))));
        }
        Ok(())
    }

    pub(super) fn tell_protocol(&mut self, Digest(digest): Digest) {
        let state = State { slot: self.applied, digest, bytes: self.machine.usage().bytes };
        self.driver.run(|protocol, out| protocol.applied(state, out));
    }

    pub(super) fn digest(&self) -> Digest {
        digest_of(self.applied, &self.membership, &self.sessions, self.machine.digest())
    }
}
