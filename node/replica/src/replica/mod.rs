//! Joins an ordering protocol to a state machine.

mod applying;
mod looking;

use bytes::Bytes;
use quorate_protocols::{
    Effects, Identity, Incarnation, Membership, Ordering, Part, Retention, Sessions, Slot, Status,
    Value,
};
use quorate_services::{Damage, Settings, StateMachine};

use crate::checkpoints::Checkpoints;
use crate::digests::Digests;
use crate::driver::Driver;
use crate::heartbeats::Heartbeats;
use crate::reads::Reads;
use crate::relayed::Relayed;
use crate::storage::{Disk, Log, LogTask, StorageError};
use crate::submissions::{Entry, Submissions};
use crate::timekeeping::Timekeeping;
use crate::{Image, Outbox, Refusal, encode};

const UPKEEP_TICKS: u64 = 4;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub retention: Retention,
    /// More is retained, up to this share of the state, because a larger snapshot takes longer to
    /// send. A member that finds the log gone after installing one would have to start again.
    pub retention_percent: u64,
    /// A snapshot is taken when the log has grown by this much and by the size of the state, so
    /// that snapshots never cost more than the log does.
    pub snapshot_after_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        let retention = Retention { bytes_min: 4 << 20, bytes_max: 96 << 20 };
        Self { retention, retention_percent: 50, snapshot_after_bytes: 64 << 20 }
    }
}

/// Its host feeds it inputs, calls [`Self::flush`] when none is left, and empties the outbox.
/// After any `Damage` it must be dropped.
pub struct Replica<P: Ordering, S: StateMachine, W> {
    pub outbox: Outbox<S, W>,
    me: Incarnation,
    limits: Limits,
    driver: Driver<P>,
    ticks: u64,
    boot: u64,
    heartbeats: Heartbeats,
    pub(crate) relayed: Relayed<S::Reply>,

    applied: Slot,
    membership: Membership,
    sessions: Sessions,
    machine: S,
    digests: Digests,
    upkeep: S::Upkeep,
    /// Of a gateway.
    timekeeping: Timekeeping,
    /// Of a replica under PBFT.
    checkpoints: Option<Checkpoints<S>>,
    applied_bytes: u64,

    submissions: Submissions<W>,
    reads: Reads<(S::Query, W)>,
}

impl<P: Ordering, S: StateMachine, W> Replica<P, S, W> {
    /// `image` must already be the log's snapshot, with nothing logged after it.
    pub fn start(identity: &Identity, boot: u64, image: Image<S>, limits: Limits) -> Self {
        let digest = image.digest();
        let digests = Digests::starting_at(image.checkpoint.slot, digest);
        let membership = image.checkpoint.membership.clone();
        let applied = image.checkpoint.slot;
        let me = identity.incarnation;
        let mut driver =
            Driver::new(me, P::start(identity, image.checkpoint.clone(), limits.retention));
        let is_guarded = driver.protocol.part() == Part::Guarded;
        // What the protocol took from this snapshot must outlive it.
        driver.run(|protocol, out| protocol.restate(out));
        let mut replica = Self {
            checkpoints: is_guarded.then(|| Checkpoints::starting_at(image.clone())),
            timekeeping: Timekeeping::default(),
            applied_bytes: 0,
            outbox: Outbox::default(),
            me,
            limits,
            ticks: 0,
            boot,
            heartbeats: Heartbeats::new(boot),
            relayed: Relayed::default(),
            applied,
            membership,
            driver,
            sessions: image.sessions,
            machine: image.machine,
            digests,
            upkeep: S::Upkeep::default(),
            submissions: Submissions::new(identity.pass.map_or(me, |pass| pass.seat), boot),
            reads: Reads::new(boot),
        };
        replica.tell_protocol(digest);
        replica
    }

    /// Loads the snapshot and replays the log. `None` for a blank member.
    pub fn recover(
        identity: &Identity,
        log: &Log<impl Disk>,
        limits: Limits,
    ) -> Result<Option<Self>, StorageError> {
        let Some(image) = log.load_snapshot()? else { return Ok(None) };
        let mut replica = Self::start(identity, log.boot(), image, limits);
        let replayed = log.replay_records(|records| {
            for record in records {
                (replica.driver.run(|protocol, out| protocol.replay(record, out)))
                    .map_err(|gap| StorageError::Damaged(gap.to_string()))?;
            }
            replica.handle_events().map_err(StorageError::Memory)?;
            replica.relayed.take_new();
            Ok(())
        })?;
        replica.driver.snapshots.note_logged(replayed);
        Ok(Some(replica))
    }

    pub fn submit(&mut self, command: Bytes, waiter: W) {
        match self.refusal(self.submissions.is_full()) {
            Some(refusal) => self.outbox.replies.push((waiter, Err(refusal))),
            None => self.submissions.push(command, Some(waiter), self.ticks),
        }
    }

    /// It is dropped if too many are waiting.
    pub(crate) fn submit_unawaited(&mut self, command: Bytes) {
        if self.refusal(self.submissions.is_full()).is_none() {
            self.submissions.push(command, None, self.ticks);
        }
    }

    pub fn run<T>(&mut self, call: impl FnOnce(&mut P, &mut Effects<P>) -> T) -> T {
        self.driver.run(call)
    }

    pub fn read(&mut self, query: S::Query, waiter: W) {
        match self.refusal(self.reads.is_full()) {
            Some(refusal) => self.outbox.replies.push((waiter, Err(refusal))),
            None => self.reads.push((query, waiter), self.ticks),
        }
    }

    /// Answers from whatever this member has applied.
    pub fn read_locally(&mut self, query: S::Query, waiter: W) -> Result<(), Damage> {
        if let Some(refusal) = self.refusal(false) {
            self.outbox.replies.push((waiter, Err(refusal)));
            return Ok(());
        }
        self.outbox.answer(&self.machine, query, waiter)
    }

    /// Like a membership, it is proposed once. The manager looks at the result, and asks again.
    pub fn propose_settings(&mut self, settings: Settings) {
        let data =
            encode(&Entry::<Bytes>::Configure(self.submissions.next_stamp(), settings), Vec::new());
        self.driver.run(|protocol, out| protocol.propose(Value::Data(data.into()), out));
    }

    pub fn propose_membership(&mut self, next: Membership) {
        self.driver.run(|protocol, out| protocol.propose(Value::Membership(next), out));
    }

    pub fn receive(&mut self, from: Incarnation, bytes: &[u8]) {
        if let Some(message) = self.heartbeats.open(from, bytes, self.uptime()) {
            self.driver.run(|protocol, out| protocol.receive(from, message, out));
        }
    }

    pub fn link_closed(&mut self, peer: Incarnation) {
        self.driver.run(|protocol, out| protocol.link_closed(peer, out));
    }

    /// Every append up to this number is on disk.
    pub fn synced(&mut self, number: u64) {
        self.driver.synced(number);
    }

    /// Takes a snapshot as soon as it can, after which none of the present files is needed.
    pub fn request_snapshot(&mut self) {
        self.driver.snapshots.request();
    }

    pub fn snapshot_saved(&mut self) {
        self.driver.snapshots.note_saved();
    }

    pub fn hand_over(&mut self) {
        self.driver.run(P::hand_over);
    }

    pub fn nominate(&mut self, successor: Incarnation) {
        self.driver.run(|protocol, out| protocol.nominate(successor, out));
    }

    pub fn tick(&mut self) {
        self.ticks += 1;
        self.driver.tick();
        let mut expired = self.submissions.expire(self.ticks);
        expired.extend(std::iter::from_fn(|| Some(self.reads.pop_expired(self.ticks)?.1)));
        self.outbox
            .replies
            .extend(expired.into_iter().map(|waiter| (waiter, Err(Refusal::TimedOut))));

        let uptime = self.uptime();
        if self.part() != Part::Gateway {
            self.heartbeats.follow(&self.membership, self.me, uptime);
        }
        self.heartbeats.tick(uptime);
        if self.ticks.is_multiple_of(UPKEEP_TICKS) {
            let Limits { mut retention, retention_percent, .. } = self.limits;
            let share = self.machine.usage().bytes * retention_percent / 100;
            retention.bytes_max = retention.bytes_max.max(share as usize);
            self.driver.protocol.retain(retention);

            let Status { leader, term, .. } = self.status();
            let leads_in = match self.part() {
                Part::Peer | Part::Relayed => (leader == Some(self.me)).then_some(term),
                Part::Guarded => None,
                Part::Gateway => leader.and(self.timekeeping.leads_in(self.ticks)),
            };
            for command in self.machine.upkeep(&mut self.upkeep, uptime, leads_in) {
                self.submissions.push(command, None, self.ticks);
            }
        }
    }

    /// Skips ahead to a snapshot that the log has adopted. One that is no longer ahead is ignored.
    pub fn install(&mut self, image: Image<S>) -> Result<(), Damage> {
        self.flush()?;
        if image.checkpoint.slot > self.applied {
            let digest = image.digest();
            self.digests = Digests::starting_at(image.checkpoint.slot, digest);
            if let Some(checkpoints) = &mut self.checkpoints {
                *checkpoints = Checkpoints::starting_at(image.clone());
            }
            self.timekeeping.lose_track();
            self.applied = image.checkpoint.slot;
            self.membership = image.checkpoint.membership.clone();
            (self.sessions, self.machine) = (image.sessions, image.machine);
            self.driver.run(|protocol, out| protocol.install(image.checkpoint, out));
            self.tell_protocol(digest);
        }
        Ok(())
    }

    /// Does all the work that the inputs so far allow.
    pub fn flush(&mut self) -> Result<(), Damage> {
        loop {
            self.handle_events()?;
            self.hold_seat()?;
            if self.status().leader.is_some() {
                for (_, data) in self.submissions.due(self.ticks) {
                    self.driver.run(|protocol, out| protocol.propose(Value::Data(data), out));
                }
                if let Some(id) = self.reads.due(self.ticks) {
                    self.driver.run(|protocol, out| protocol.request_read_barrier(id, out));
                }
            }
            self.driver.run(P::flush);
            self.collect();
            if self.driver.is_settled() {
                break;
            }
        }
        while let Some((query, waiter)) = self.reads.pop_ready(self.applied) {
            self.outbox.answer(&self.machine, query, waiter)?;
        }
        self.snapshot_if_due();
        self.heartbeats.send(&mut self.outbox.messages, self.driver.is_disk_hung());
        Ok(())
    }

    fn collect(&mut self) {
        self.driver.collect(&mut self.outbox.log, &mut self.outbox.messages);
    }

    fn hold_seat(&mut self) -> Result<(), Damage> {
        let last_boot = self.sessions.boot_of(self.submissions.origin());
        if self.part() != Part::Gateway || self.submissions.boot_after(last_boot, self.me.0 as u32)
        {
            return Ok(());
        }
        Err(Damage("another process has taken this gateway's seat".into()))
    }

    fn snapshot_if_due(&mut self) {
        if self.driver.snapshots.is_due(&self.limits, self.machine.usage().bytes) {
            let image = self.snapshot();
            self.outbox.log.push(LogTask::StartOver { after: image.checkpoint.slot });
            self.driver.run(|protocol, out| protocol.restate(out));
            self.collect();
            self.driver.snapshots.note_begun();
            self.outbox.snapshot = Some(image);
        }
    }

    fn refusal(&self, is_full: bool) -> Option<Refusal> {
        if self.serves() { is_full.then_some(Refusal::Overloaded) } else { Some(Refusal::NotVoter) }
    }
}
