//! Per-key Paxos: each key is a register with its own ballots, and no member leads.
//! `docs/per-key.md` has the reasoning.
//!
//! A write is a round of the `proposer` with every member's `acceptor`. A `reading` and the
//! background `sweep` stand on a `survey` of a quorum, and `burial` frees the tombstones.

mod acceptor;
mod burial;
mod message;
mod post;
mod proposer;
mod reading;
mod register;
mod survey;
mod sweep;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use bytes::Bytes;
pub use message::{Charter, Message, Note, Page, Progress, Record};
pub use register::{Content, Held, Key, Learned, Proposal, Span, Totals};

use self::acceptor::{Acceptor, Rotten, checked};
use self::burial::Funeral;
use self::post::{Post, Reminder, into_messages};
use self::proposer::{Round, Task};
use self::reading::Reading;
use self::register::ByKey;
use self::survey::Survey;
use self::sweep::{Step, Sweep};
use crate::{Copies, Effects, Incarnation, Membership, Protocol, REQUEST_TICKS};

/// No client has a key that is empty.
const CHARTER_KEY: Key = Bytes::new();
/// A read ends early once it has found so much.
pub const FOUND_BYTES_MAX: usize = 4 << 20;
const PAGE_KEYS_MAX: usize = 512;
const PAGE_BYTES_MAX: usize = 256 << 10;
const REQUESTS_MAX: usize = 16_384;
const REQUEST_BYTES_MAX: usize = 24 << 20;
const UNSYNCED_BYTES_MAX: u64 = 64 << 20;
const PROMISED_BYTES_MAX: usize = 16 << 20;
/// How far the ceiling is put above the clock.
const HEADROOM_ROUNDS: u64 = 1 << 18;
/// The floor follows the clock one or two of these behind, which frees the promises of lost rounds.
const AGEING_TICKS: u64 = 80;
const GREETING_TICKS: u64 = 8;
const STALL_TICKS: u64 = 4;
const HEARD_TICKS: u64 = 80;

/// A client's change to one key.
pub trait Edit: Send + 'static {
    type Outcome: Send;

    /// It may run several times, on different contents. A value that it writes gets `version`.
    fn run(&self, content: &mut Option<Content>, version: u64) -> Self::Outcome;

    fn bytes(&self) -> usize;
}

pub enum Event<O, W> {
    Answer(W, Answer<O>),
    /// This member's value does not match its checksum.
    Rotten(Key),
    /// More members hold another value under the same ballot.
    Diverged(Key),
}

pub enum Answer<O> {
    Edited(O),
    Found {
        entries: Vec<(Key, Content)>,
        more: bool,
    },
    CaughtUp,
    /// An edit may or may not take effect.
    TimedOut,
}

/// `W` is whatever the host uses to find the client that is waiting.
pub struct PerKey<E: Edit, W> {
    me: Incarnation,
    charter: Charter,
    now: u64,
    /// The highest round that it has seen, for any key.
    clock: u64,
    next_floor: u64,
    /// What it has given to the log, what it has asked to be told of, and what is synced.
    logged: Progress,
    awaited: Progress,
    synced: Progress,
    /// Since `synced` last moved, or had no need to.
    stalled_ticks: u64,
    is_charter_logged: bool,
    /// The boot count is in its high half, so no answer from before a restart can match.
    last_id: u128,
    heard_at: BTreeMap<Incarnation, u64>,

    acceptor: Acceptor,
    rounds: ByKey<Round<E, W>>,
    readings: BTreeMap<u128, Reading<W>>,
    sweep: Sweep<W>,
    funerals: BTreeMap<u128, Funeral>,
    load: Load,

    /// For the next flush: the rounds to begin, and the surveys to look at.
    ready: Vec<Key>,
    surveyed: Vec<u128>,
    post: Post,
    events: Vec<Event<E::Outcome, W>>,
}

#[derive(Default)]
struct Load {
    requests: usize,
    bytes: usize,
}

impl Load {
    fn add(&mut self, bytes: usize) {
        (self.requests, self.bytes) = (self.requests + 1, self.bytes + bytes);
    }

    fn remove(&mut self, bytes: usize) {
        (self.requests, self.bytes) = (self.requests - 1, self.bytes - bytes);
    }
}

impl<E: Edit, W> PerKey<E, W> {
    pub fn start(me: Incarnation, boot: u64, charter: Charter, learned: Learned) -> Self {
        Self {
            me,
            charter,
            now: 0,
            clock: learned.revision,
            next_floor: 0,
            logged: Progress::default(),
            awaited: Progress::default(),
            synced: Progress::default(),
            stalled_ticks: 0,
            is_charter_logged: true,
            last_id: u128::from(boot) << 64,
            heard_at: BTreeMap::new(),
            acceptor: Acceptor::new(learned),
            rounds: ByKey::default(),
            readings: BTreeMap::new(),
            sweep: Sweep::default(),
            funerals: BTreeMap::new(),
            load: Load::default(),
            ready: Vec::new(),
            surveyed: Vec::new(),
            post: Post::default(),
            events: Vec::new(),
        }
    }

    /// Takes back the stored records, in order, before any other input.
    pub fn replay(&mut self, record: Record) {
        match record {
            Record::Charter(charter) if charter.epoch > self.charter.epoch => {
                self.charter = charter;
                self.acceptor.clear_charter();
            }
            record => self.acceptor.replay(record),
        }
        self.clock = self.acceptor.floor;
    }

    pub fn edit(&mut self, key: Key, edit: E, waiter: W) {
        assert!(key != CHARTER_KEY, "the host refuses an empty key");
        self.enqueue(key, Task::Edit(edit, waiter));
    }

    /// It can be lost, or lose to another. The caller looks at the charter, and asks again.
    pub fn amend(&mut self, membership: Membership, settings: Bytes) {
        if self.is_voter() {
            let charter = Charter { epoch: self.charter.epoch + 1, membership, settings };
            self.enqueue(CHARTER_KEY, Task::Amend(charter.into()));
        }
    }

    pub fn charter(&self) -> &Charter {
        &self.charter
    }

    pub fn learned(&self) -> &Learned {
        &self.acceptor.learned
    }

    /// For fault injection.
    pub fn learned_mut(&mut self) -> &mut Learned {
        &mut self.acceptor.learned
    }

    /// With what it has accepted too, which may or may not be chosen.
    pub fn salvage(&self) -> Learned {
        let mut learned = self.learned().clone();
        let pending = self.acceptor.pending().filter(|(key, _)| **key != CHARTER_KEY);
        pending.for_each(|(key, proposal)| learned.insert(key.clone(), proposal.clone()));
        learned
    }

    pub fn accepted_bytes(&self) -> u64 {
        self.acceptor.accepted_bytes
    }

    pub fn is_voter(&self) -> bool {
        self.charter.membership.is_voter(self.me)
    }

    pub fn is_full(&self) -> bool {
        self.load.requests >= REQUESTS_MAX || self.load.bytes >= REQUEST_BYTES_MAX
    }

    /// Since it started, it has compared every key with a quorum, and synced what it lacked.
    pub fn has_swept(&self) -> bool {
        self.synced.has_swept
    }

    pub fn is_disputed(&self) -> bool {
        self.sweep.is_disputed
    }

    pub fn hears_quorum(&self) -> bool {
        let voters = &self.charter.membership;
        voters.voters().filter(|voter| self.hears(*voter)).count() >= voters.quorum()
    }

    fn is_disk_behind(&self) -> bool {
        self.accepted_bytes() > self.synced.bytes + UNSYNCED_BYTES_MAX
    }

    fn hears(&self, member: Incarnation) -> bool {
        member == self.me
            || self.heard_at.get(&member).is_some_and(|at| self.now < at + HEARD_TICKS)
    }

    fn next_id(&mut self) -> u128 {
        self.last_id += 1;
        self.last_id
    }

    /// The longer the queues, the longer an answer takes without having been lost.
    fn reminder(&self) -> Reminder {
        Reminder::after(self.now, (2 + self.load.requests / 1024 + (self.load.bytes >> 19)) as u64)
    }

    fn sound<T>(&mut self, found: Result<T, Rotten>) -> Option<T> {
        found.map_err(|Rotten(key)| self.events.push(Event::Rotten(key))).ok()
    }

    fn survey(&mut self, span: Span, limit: usize) -> Option<Survey> {
        let own = self.acceptor.page(&span, limit);
        let own = self.sound(own)?;
        let mut survey = Survey::new(self.next_id(), span, limit, own, self.reminder());
        survey.ask(self.me, &mut self.post, &self.charter.membership);
        if self.is_voter() {
            survey.take(self.me, None);
        }
        Some(survey)
    }

    fn on_settled(&mut self, survey: u128, key: &Key, content: Option<&Content>) {
        self.settle_reading(survey, key, content);
        self.settle_page(survey);
    }

    fn adopt(&mut self, charter: Charter) {
        self.heard_at.retain(|member, _| charter.membership.get(*member).is_some());
        (self.charter, self.is_charter_logged) = (charter, false);
        self.acceptor.clear_charter();
        self.acceptor.journal.push(Record::Charter(self.charter.clone()));
        // These were made under the old one.
        self.post.bags.clear();
        self.funerals.clear();
        self.restart_rounds();
        self.restart_readings();
        self.open_page();
    }

    fn take(&mut self, from: Incarnation, note: Note) {
        let is_from_voter = self.charter.membership.is_voter(from);
        match note {
            Note::Page { id, page } if is_from_voter => {
                let survey = match &mut self.sweep.step {
                    Step::Surveying(survey) if survey.id == id => Some(survey),
                    _ => self.readings.get_mut(&id).and_then(|reading| reading.survey.as_mut()),
                };
                survey.into_iter().for_each(|survey| survey.take(from, page.clone()));
                self.surveyed.push(id);
            }
            _ if !self.is_voter() => {}
            // Their answers would pile up behind the ceiling.
            Note::Survey { .. } | Note::Prepare { .. }
                if self.stalled_ticks > STALL_TICKS && self.clock > self.synced.ceiling => {}
            Note::Survey { id, span, limit, known } => {
                let page = self.acceptor.page(&span, limit);
                let Some(page) = self.sound(page) else { return };
                let note =
                    Note::Page { id, page: Some(page).filter(|page| page.digest() != known) };
                // A newcomer relies on this member never going back to an earlier epoch.
                match is_from_voter {
                    true => self.post.send(from, note),
                    false => self.post.send_after_sync(from, note),
                }
            }
            _ if !is_from_voter => {}
            Note::Prepare { key, ballot, versions, known } => {
                let held = self.acceptor.unchecked(&key);
                let note = if self.acceptor.promise(&key, ballot, versions, held.as_ref()) {
                    // The proposer has checked its own copy.
                    let is_news = held.as_ref().map(Held::likeness) != known;
                    let news = held.filter(|_| is_news).map(|held| checked(&key, held)).transpose();
                    let Some(news) = self.sound(news) else { return };
                    Note::Promise { key, ballot, held: is_news.then_some(news) }
                } else {
                    Note::Reject { key, ballot, is_of_accept: false }
                };
                self.post.send(from, note);
            }
            // A slow disk's queue must not grow without limit. The proposer asks again.
            Note::Accept { .. } if self.is_disk_behind() => {}
            Note::Accept { key, proposal } => {
                let ballot = proposal.ballot;
                match self.acceptor.accept(&key, &proposal) {
                    true => self.post.send_after_sync(from, Note::Accepted { key, ballot }),
                    false => self.post.send(from, Note::Reject { key, ballot, is_of_accept: true }),
                }
            }
            Note::Promise { key, ballot, held } => self.on_promise(from, key, ballot, held),
            Note::Accepted { key, ballot } => self.on_accepted(from, key, ballot),
            Note::Reject { key, ballot, is_of_accept } => {
                self.on_reject(from, key, ballot, is_of_accept)
            }
            Note::Commit { key, ballot } => {
                self.acceptor.commit(&key, ballot);
                self.resume(key);
            }
            Note::Mourn { id, tombstones } => self.on_mourn(from, id, tombstones),
            Note::Consent { id, except } => self.on_consent(from, id, &except),
            Note::Bury { floor, tombstones } => self.on_bury(floor, tombstones),
            Note::Page { .. } => {}
        }
    }

    /// True if it found anything to do.
    fn work(&mut self) -> bool {
        let ready = std::mem::take(&mut self.ready);
        let own = self.post.bags.remove(&(self.me, false)).unwrap_or_default();
        let surveyed = std::mem::take(&mut self.surveyed);
        let has_work = !(ready.is_empty() && own.is_empty() && surveyed.is_empty());
        self.take_all(self.me, own);
        if self.is_voter() {
            ready.into_iter().for_each(|key| self.prepare(key));
        }
        for id in surveyed {
            match &self.sweep.step {
                Step::Surveying(survey) if survey.id == id => self.weigh_page(),
                _ => self.weigh_reading(id),
            }
        }
        has_work
    }

    /// A note can end the epoch, and with it the rest.
    fn take_all(&mut self, from: Incarnation, notes: Vec<Note>) {
        let epoch = self.charter.epoch;
        for note in notes {
            if self.charter.epoch == epoch {
                self.take(from, note);
            }
        }
    }

    fn greet_all(&mut self) {
        for member in self.charter.membership.incarnations().filter(|it| *it != self.me) {
            self.post.bags.entry((member, false)).or_default();
        }
    }
}

impl<E: Edit, W: Send + 'static> PerKey<E, W> {
    /// Stores again all that a snapshot of the charter and of what is learned does not hold.
    pub fn restate(&mut self, out: &mut Effects<Self>) {
        out.store(Record::Ceiling(self.logged.ceiling), Copies::Two);
        for (key, proposal) in self.acceptor.pending() {
            out.store(Record::Accepted(key.clone(), proposal.clone()), Copies::One);
        }
    }

    fn write_journal(&mut self, out: &mut Effects<Self>) {
        for record in self.acceptor.journal.drain(..) {
            let copies = if let Record::Charter(_) = record { Copies::Two } else { Copies::One };
            out.store(record, copies);
        }
        (self.acceptor.is_pressing, self.logged.bytes) = (false, self.acceptor.accepted_bytes);
    }
}

impl<E: Edit, W: Send + 'static> Protocol for PerKey<E, W> {
    type Message = Message;
    type Record = Record;
    type Event = Event<E::Outcome, W>;

    fn receive(&mut self, from: Incarnation, message: Message, out: &mut Effects<Self>) {
        match message {
            Message::Notes { epoch, clock, notes } if epoch == self.charter.epoch => {
                self.clock = self.clock.max(clock);
                if self.charter.membership.get(from).is_some() {
                    self.heard_at.insert(from, self.now);
                    self.take_all(from, notes);
                }
            }
            Message::Synced(progress) if from == self.me => {
                (self.synced, self.stalled_ticks) = (progress, 0)
            }
            Message::Charter(charter) if charter.epoch > self.charter.epoch => self.adopt(charter),
            Message::Charter(charter) if charter.epoch == self.charter.epoch => {}
            _ if from == self.me => {}
            _ => out.send(from, Message::Charter(self.charter.clone())),
        }
    }

    fn tick(&mut self, _: &mut Effects<Self>) {
        self.now += 1;
        self.stalled_ticks += u64::from(self.synced != self.awaited);
        if self.now.is_multiple_of(AGEING_TICKS) {
            self.acceptor.raise_floor(std::mem::replace(&mut self.next_floor, self.clock));
        }
        if self.now % GREETING_TICKS == 1 {
            self.greet_all();
            self.acceptor.is_pressing = true;
        }
        self.tick_rounds();
        self.tick_readings();
        self.tick_sweep();
        self.tick_funerals();
    }

    /// No round waits for any one member.
    fn link_closed(&mut self, _: Incarnation, _: &mut Effects<Self>) {}

    fn flush(&mut self, out: &mut Effects<Self>) {
        if self.acceptor.promised_bytes > PROMISED_BYTES_MAX {
            self.acceptor.raise_floor(self.clock);
        }
        while self.work() {}
        // Before the journal, whose ballots it covers.
        if self.clock + HEADROOM_ROUNDS / 2 > self.logged.ceiling {
            self.logged.ceiling = self.clock + HEADROOM_ROUNDS;
            out.store(Record::Ceiling(self.logged.ceiling), Copies::Two);
        }
        if !std::mem::replace(&mut self.is_charter_logged, true) {
            self.acceptor.is_pressing = true;
            self.greet_all();
        }
        if self.acceptor.is_pressing {
            self.write_journal(out);
        }
        if std::mem::replace(&mut self.awaited, self.logged) != self.logged {
            out.send_after_sync(self.me, Message::Synced(self.logged));
        }
        let (epoch, clock) = (self.charter.epoch, self.clock);
        for ((to, awaits_log), notes) in std::mem::take(&mut self.post.bags) {
            into_messages(notes, |notes| match awaits_log || clock > self.synced.ceiling {
                true => out.send_after_sync(to, Message::Notes { epoch, clock, notes }),
                false => out.send(to, Message::Notes { epoch, clock, notes }),
            });
        }
        out.events.append(&mut self.events);
    }
}
