//! A member of a per-key store. Its snapshots stand at the epoch of its charter, as at a slot.

mod registers;

use bytes::Bytes;
use quorate_admin::ReplicaReport;
use quorate_protocols::per_key::{Answer, Charter, Event, Learned, PerKey};
use quorate_protocols::{
    Checkpoint, Identity, Incarnation, Membership, Protocol, Sessions, Slot, Status,
};
use quorate_services::keys::{Command, Query, Reply};
use quorate_services::{Damage, Digest, RULES_VERSION, Settings, StateMachine};
pub use registers::Registers;

use self::registers::{Write, extent, found, rotten, shown};
use crate::driver::Driver;
use crate::heartbeats::Heartbeats;
use crate::storage::{Disk, Log, LogTask, StorageError};
use crate::{Image, Limits, Outbox, Participant, Refusal, encode, uptime};

pub struct PerKeyReplica<W: Send + 'static> {
    outbox: Outbox<Registers, W>,
    me: Incarnation,
    limits: Limits,
    driver: Driver<PerKey<Write, W>>,
    ticks: u64,
    heartbeats: Heartbeats,
}

impl<W: Send + 'static> PerKeyReplica<W> {
    fn charter(&self) -> &Charter {
        self.driver.protocol.charter()
    }

    fn settings(&self) -> Option<Settings> {
        postcard::from_bytes(&self.charter().settings).expect("a charter's settings are readable")
    }

    fn holding(&self, learned: Learned) -> Registers {
        Registers { learned, settings: self.settings() }
    }

    fn image_of(&self, machine: Registers) -> Image<Registers> {
        let checkpoint = Checkpoint::new(self.applied(), self.membership().clone());
        Image { checkpoint, sessions: Sessions::default(), machine }
    }

    fn used_bytes(&self) -> u64 {
        self.driver.protocol.learned().totals().bytes
    }

    fn admit(&mut self, waiter: W) -> Option<W> {
        let refusal = match () {
            () if !self.serves() => Refusal::NotVoter,
            () if self.driver.protocol.is_full() => Refusal::Overloaded,
            () => return Some(waiter),
        };
        self.outbox.replies.push((waiter, Err(refusal)));
        None
    }

    fn collect(&mut self) {
        self.driver.collect(&mut self.outbox.log, &mut self.outbox.messages);
    }

    fn handle_events(&mut self) -> Result<(), Damage> {
        for event in self.driver.effects.events.drain(..) {
            let (waiter, answer) = match event {
                Event::Answer(waiter, answer) => (waiter, answer),
                Event::Rotten(key) => return Err(rotten(&key)),
                Event::Diverged(key) => {
                    return Err(Damage(format!(
                        "its value of key {} is not the others'",
                        shown(&key)
                    )));
                }
            };
            let reply = match answer {
                Answer::Edited(reply) => Ok(reply),
                Answer::Found { entries, more } => Ok(found(entries, more)),
                Answer::CaughtUp => Ok(Reply::CaughtUp),
                Answer::TimedOut => Err(Refusal::TimedOut),
            };
            self.outbox.replies.push((waiter, reply));
        }
        Ok(())
    }
}

impl<W: Send + 'static> Participant<W> for PerKeyReplica<W> {
    type State = Registers;

    fn start(identity: &Identity, boot: u64, image: Image<Registers>, limits: Limits) -> Self {
        let Image { checkpoint: Checkpoint { slot: epoch, membership, .. }, machine, .. } = image;
        let settings = encode(&machine.settings, Vec::new()).into();
        let (me, charter) = (identity.incarnation, Charter { epoch, membership, settings });
        Self {
            outbox: Outbox::default(),
            me,
            limits,
            driver: Driver::new(me, PerKey::start(me, boot, charter, machine.learned)),
            ticks: 0,
            heartbeats: Heartbeats::new(boot),
        }
    }

    fn recover(
        identity: &Identity,
        log: &Log<impl Disk>,
        limits: Limits,
    ) -> Result<Option<Self>, StorageError> {
        let Some(image) = log.load_snapshot()? else { return Ok(None) };
        let mut replica = Self::start(identity, log.boot(), image, limits);
        let replayed = log.replay_records(|records| {
            records.into_iter().for_each(|record| replica.driver.protocol.replay(record));
            Ok(())
        })?;
        replica.driver.snapshots.note_logged(replayed);
        Ok(Some(replica))
    }

    fn outbox(&mut self) -> &mut Outbox<Registers, W> {
        &mut self.outbox
    }

    fn submit(&mut self, command: Bytes, waiter: W) {
        let Some(waiter) = self.admit(waiter) else { return };
        let is_full = self.settings().is_some_and(|it| self.used_bytes() >= it.quota_bytes);
        let refusal = match Command::decode(&command) {
            None => Reply::Unreadable,
            Some(command) if is_full && command.value.is_some() => Reply::Full,
            Some(command) => {
                return self.driver.protocol.edit(command.key.clone(), Write(command), waiter);
            }
        };
        self.outbox.replies.push((waiter, Ok(refusal)));
    }

    fn read(&mut self, query: Query, waiter: W) {
        let Some(waiter) = self.admit(waiter) else { return };
        match extent(&query) {
            Some((span, limit)) => self.driver.protocol.read(span, limit, waiter),
            None => self.driver.protocol.catch_up(waiter),
        }
    }

    fn read_locally(&mut self, query: Query, waiter: W) -> Result<(), Damage> {
        let Some(waiter) = self.admit(waiter) else { return Ok(()) };
        self.outbox.answer(&self.machine(), query, waiter)
    }

    fn propose_settings(&mut self, settings: Settings) {
        let (membership, settings) =
            (self.membership().clone(), encode(&Some(settings), Vec::new()));
        self.driver.protocol.amend(membership, settings.into());
    }

    fn propose_membership(&mut self, next: Membership) {
        // Quorums of different epochs share a seat only while the number of seats stays the same.
        let current = self.membership();
        if (next.version, next.size) == (current.version + 1, current.size) {
            let settings = self.charter().settings.clone();
            self.driver.protocol.amend(next, settings);
        }
    }

    fn receive(&mut self, from: Incarnation, bytes: &[u8]) {
        if let Some(message) = self.heartbeats.open(from, bytes, uptime(self.ticks)) {
            self.driver.run(|protocol, out| protocol.receive(from, message, out));
        }
    }

    fn synced(&mut self, number: u64) {
        self.driver.synced(number);
    }

    fn request_snapshot(&mut self) {
        self.driver.snapshots.request();
    }

    fn snapshot_saved(&mut self) {
        self.driver.snapshots.note_saved();
    }

    fn tick(&mut self) {
        self.ticks += 1;
        self.driver.tick();
        let (membership, now) = (&self.driver.protocol.charter().membership, uptime(self.ticks));
        self.heartbeats.follow(membership, self.me, now);
        self.heartbeats.tick(now);
    }

    fn flush(&mut self) -> Result<(), Damage> {
        loop {
            self.driver.run(Protocol::flush);
            self.handle_events()?;
            let was_settled = self.driver.is_settled();
            self.collect();
            if was_settled {
                break;
            }
        }
        if self.driver.snapshots.is_due(&self.limits, self.used_bytes()) {
            self.outbox.log.push(LogTask::StartOver { after: self.applied() });
            self.driver.run(PerKey::restate);
            self.collect();
            self.driver.snapshots.note_begun();
            self.outbox.snapshot = Some(self.image());
        }
        self.heartbeats.send(&mut self.outbox.messages, self.driver.is_disk_hung());
        Ok(())
    }

    fn tamper(&mut self, change: fn(&mut Registers) -> bool) -> bool {
        let mut machine = self.machine();
        let changed = change(&mut machine);
        *self.driver.protocol.learned_mut() = machine.learned;
        changed
    }

    fn status(&self) -> Status {
        let caught_up = self.driver.protocol.has_swept() && !self.driver.is_disk_hung();
        Status { leader: None, term: self.applied(), caught_up }
    }

    fn serves(&self) -> bool {
        self.driver.protocol.is_voter()
    }

    fn applied(&self) -> Slot {
        self.charter().epoch
    }

    fn applied_bytes(&self) -> u64 {
        self.driver.protocol.accepted_bytes()
    }

    fn membership(&self) -> &Membership {
        &self.charter().membership
    }

    fn feed(&self) {}

    fn machine(&self) -> Registers {
        self.holding(self.driver.protocol.learned().clone())
    }

    fn digest_at(&self, slot: Slot) -> Option<Digest> {
        (slot == self.applied()).then(|| self.snapshot().digest())
    }

    fn image(&self) -> Image<Registers> {
        self.image_of(self.machine())
    }

    /// A newcomer needs only the charter. It copies the registers from a quorum.
    fn snapshot(&self) -> Image<Registers> {
        self.image_of(self.holding(Learned::default()))
    }

    fn salvage(&self) -> Result<Registers, Damage> {
        Ok(self.holding(self.driver.protocol.salvage()))
    }

    /// Its digest is that of the charter, and is published only while its sweeps find no fault.
    fn report(&self) -> ReplicaReport {
        let (protocol, usage) = (&self.driver.protocol, self.machine().usage());
        let Status { leader, term, caught_up } = self.status();
        let is_compared = protocol.has_swept() && !protocol.is_disputed();
        ReplicaReport {
            membership: self.membership().clone(),
            leader,
            hears_quorum: protocol.hears_quorum(),
            term,
            applied_index: usage.revision,
            caught_up,
            digests: Vec::from_iter(is_compared.then(|| (term, self.snapshot().digest()))),
            silent: self.heartbeats.suspects(),
            links: self.heartbeats.links(self.me, self.membership()),
            rules_version_max: RULES_VERSION,
            settings: self.settings(),
            usage,
            sequencer: None,
            deliveries: None,
            witness: Default::default(),
        }
    }
}
