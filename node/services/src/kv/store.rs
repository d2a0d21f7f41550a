//! The store as a state machine.

use std::time::Duration;

use bytes::Bytes;

use super::auth::Auth;
use super::clock::{Clock, Pacemaker};
use super::error::into_reply;
use super::expiry::Expiry;
use super::history::History;
use super::lease::Leases;
use super::maintenance::Alarms;
use super::{Command, Error, Feed, Query, Question, Reply, pb, range, snapshot, txn};
use crate::table::Rows;
use crate::{Damage, Digest, ScrubDepth, Settings, StateMachine, Usage};

// Until the first settings arrive.
const INITIAL_QUOTA_BYTES: u64 = 64 << 20;
const INITIAL_TOKEN_SECONDS: u64 = 300;
/// Leaves room for all the writes that there will ever be.
const REVISION_MAX: u64 = 1 << 62;
/// A query that may visit more keys than this runs off the work loop.
const MAX_INLINE_KEYS: usize = 256;

#[derive(Clone, Default)]
pub struct Store {
    pub(super) history: History,
    pub(super) settings: Option<Settings>,
    pub(super) clock: Clock,
    pub(super) leases: Leases,
    pub(super) alarms: Alarms,
    pub(super) auth: Auth,
}

/// What one member knows of real time.
#[derive(Default)]
pub struct Upkeep {
    expiry: Expiry,
    pacemaker: Pacemaker,
}

impl Store {
    /// Snapshots number them in this order.
    pub(super) fn tables(&self) -> [&dyn Rows; 5] {
        [&self.leases, &self.alarms, &self.auth.users, &self.auth.roles, &self.auth.tokens]
    }

    pub(super) fn tables_mut(&mut self) -> [&mut dyn Rows; 5] {
        let Auth { users, roles, tokens, .. } = &mut self.auth;
        [&mut self.leases, &mut self.alarms, users, roles, tokens]
    }

    pub(super) fn quota(&self) -> u64 {
        self.settings.map_or(INITIAL_QUOTA_BYTES, |settings| settings.quota_bytes)
    }

    /// What the tables leave for keys and their history.
    pub(super) fn key_quota(&self) -> u64 {
        self.quota().saturating_sub(self.table_bytes())
    }

    pub(super) fn room_for_puts(&self) -> u64 {
        if self.has_alarm(pb::AlarmType::Nospace) { 0 } else { self.key_quota() }
    }

    pub(super) fn check_room_for_row(&self) -> Result<(), Error> {
        if self.history.live_bytes() < self.room_for_puts() { Ok(()) } else { Err(Error::NoSpace) }
    }

    pub(super) fn token_millis(&self) -> u64 {
        1000 * self.settings.map_or(INITIAL_TOKEN_SECONDS, |settings| settings.token_seconds)
    }

    fn table_bytes(&self) -> u64 {
        self.tables().iter().map(|table| table.bytes()).sum()
    }

    fn compaction_due(&self, expiry: &mut Expiry, uptime: Duration) -> Option<Command> {
        let marks = self.history.marks();
        let lifetime = self.settings.and_then(|settings| settings.history_seconds);
        let expired = lifetime
            .map(|seconds| expiry.observe(uptime, marks.revision, Duration::from_secs(seconds)))
            // Nothing came before revision 1.
            .filter(|&revision| revision > marks.compacted.max(1));
        let revision = expired
            .or_else(|| self.history.needs_sweep(self.key_quota()).then_some(marks.compacted))?;
        Some(Command::Expire(pb::CompactionRequest { revision, physical: false }))
    }
}

impl StateMachine for Store {
    const NAME: &str = "kv";

    type Query = Question;
    type Reply = Reply;
    type Feed = Feed;
    type Upkeep = Upkeep;

    fn apply(&mut self, command: &[u8]) -> Result<Reply, Damage> {
        into_reply(self.run(command))
    }

    fn read(&self, question: &Question) -> Result<Reply, Damage> {
        into_reply(self.answer(question))
    }

    fn is_heavy(question: &Question) -> bool {
        let keys = match &question.query {
            Query::Range(request) => range::keys_visited(request),
            Query::Txn(request) => txn::keys_visited(request),
            Query::TimeToLive(request) if request.keys => None,
            Query::Leases | Query::HashKeys(_) => None,
            _ => Some(0),
        };
        keys.is_none_or(|keys| keys > MAX_INLINE_KEYS)
    }

    fn feed(&self) -> Feed {
        Feed {
            log: self.history.log().clone(),
            auth: self.auth.clone(),
            clock: self.clock,
            token_millis: self.token_millis(),
            compacted: self.history.marks().compacted,
            usage: self.usage(),
        }
    }

    fn configure(&mut self, settings: Settings) {
        self.settings = Some(settings);
    }

    fn settings(&self) -> Option<Settings> {
        self.settings
    }

    fn upkeep(&self, memory: &mut Upkeep, uptime: Duration, leads_in: Option<u64>) -> Vec<Bytes> {
        let compaction = self.compaction_due(&mut memory.expiry, uptime);
        let Some(term) = leads_in else { return Vec::new() };
        let first = self.leases.first().into_iter().chain(self.auth.tokens.first()).min();
        let tick = memory.pacemaker.tick(self.clock, first, uptime, term).map(Command::Tick);
        tick.iter().chain(&compaction).map(Command::encode).collect()
    }

    fn tells_time(command: &[u8]) -> bool {
        Command::is_tick(command)
    }

    fn usage(&self) -> Usage {
        let history = &self.history;
        let table_bytes = self.table_bytes();
        Usage {
            bytes: history.bytes() + table_bytes,
            live_bytes: history.live_bytes() + table_bytes,
            keys: history.live_keys(),
            revision: history.revision() as u64,
        }
    }

    fn digest(&self) -> Digest {
        let hashes = self.tables().map(|table| table.hash().map(|hash| hash.digest(&[])));
        self.history.digest(&crate::table::encode(&(snapshot::Preamble::of(self), hashes)))
    }

    fn snapshot(&self) -> impl Iterator<Item = Result<Vec<u8>, Damage>> {
        snapshot::write(self)
    }

    fn restore(chunks: impl Iterator<Item = Vec<u8>>) -> Result<Self, Damage> {
        snapshot::read(chunks, u64::MAX)
    }

    fn restore_within(
        chunks: impl Iterator<Item = Vec<u8>>,
        bytes_max: u64,
    ) -> Result<Self, Damage> {
        snapshot::read(chunks, bytes_max)
    }

    /// Leases get their whole time again. Logins and alarms were about the old members.
    fn resume_at(&mut self, revision: u64) {
        self.history.skip_to(revision.min(REVISION_MAX) as i64);
        let leases = self.leases.iter().map(|(id, _)| *id).collect();
        self.renew(&pb::Renewals { leases });
        (self.auth.tokens, self.alarms) = Default::default();
    }

    fn differences(&self, other: &Self) -> Vec<String> {
        self.history.differences(&other.history)
    }

    fn scrub(&self, depth: ScrubDepth, pace: &mut dyn FnMut()) -> Result<(), Damage> {
        self.history.scrub(depth, pace)?;
        self.tables().iter().try_for_each(|table| table.scrub(pace))
    }

    fn corrupt(&mut self) -> bool {
        self.history.corrupt()
    }

    fn diverge(&mut self) -> bool {
        self.history.diverge()
    }
}
