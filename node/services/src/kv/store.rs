//! The store as a state machine.

use std::time::Duration;

use bytes::Bytes;

use super::error::{Failure, into_reply};
use super::history::History;
use super::request::header;
use super::{Command, Expiry, Query, Reply, Response, pb, range, snapshot, txn, write};
use crate::{Damage, Digest, ScrubDepth, Settings, StateMachine, Usage};

/// The quota until the first settings arrive.
const INITIAL_QUOTA_BYTES: u64 = 64 << 20;
/// A query that may visit more keys than this runs off the work loop.
const MAX_INLINE_KEYS: usize = 256;
/// How much a write sweeps: a few changes, so that sweeping outruns writing.
const WRITE_SWEEP_EFFORT: u64 = 4 << 10;
/// How much a compaction sweeps at once: some milliseconds' worth.
const COMPACTION_SWEEP_EFFORT: u64 = 8 << 20;

#[derive(Clone, Default)]
pub struct Store {
    history: History,
    settings: Option<Settings>,
}

impl Store {
    fn quota(&self) -> u64 {
        self.settings.map_or(INITIAL_QUOTA_BYTES, |settings| settings.quota_bytes)
    }

    fn run(&mut self, command: &[u8]) -> Result<Response, Failure> {
        let command = Command::decode(command)?;
        command.validate()?;
        let quota = self.quota();
        let history = &mut self.history;
        let (bytes_before, next_revision) = (history.bytes(), history.revision() + 1);
        let compacted = pb::CompactionResponse { header: header(history.revision()) };
        let response = match &command {
            Command::Put(request) => {
                write::check_lease(request)?;
                write::check_key(history, request)?;
                write::check_space(history, &[request], quota)?;
                Response::Put(write::put(history, request, next_revision)?)
            }
            Command::DeleteRange(request) => {
                Response::DeleteRange(write::delete_range(history, request, next_revision)?)
            }
            Command::Txn(request) => Response::Txn(txn::apply(history, request, quota)?),
            Command::Compact(request) => {
                history.compact(request.revision)?;
                Response::Compact(compacted)
            }
            Command::Expire(request) => {
                if request.revision > history.marks().compacted {
                    history.compact(request.revision)?;
                }
                Response::Compact(compacted)
            }
        };
        let effort = match response {
            Response::Compact(_) => COMPACTION_SWEEP_EFFORT,
            _ => WRITE_SWEEP_EFFORT,
        };
        history.sweep(quota, bytes_before, effort)?;
        Ok(response)
    }

    fn answer(&self, query: &Query) -> Result<Response, Failure> {
        query.validate()?;
        match query {
            Query::Range(request) => range::range(&self.history, request).map(Response::Range),
            Query::Txn(request) => txn::read(&self.history, request).map(Response::Txn),
        }
    }
}

impl StateMachine for Store {
    type Query = Query;
    type Reply = Reply;
    type Upkeep = Expiry;

    fn apply(&mut self, command: &[u8]) -> Result<Reply, Damage> {
        into_reply(self.run(command))
    }

    fn read(&self, query: &Query) -> Result<Reply, Damage> {
        into_reply(self.answer(query))
    }

    fn is_heavy(query: &Query) -> bool {
        let keys = match query {
            Query::Range(request) => range::keys_visited(request),
            Query::Txn(request) => txn::keys_visited(request),
        };
        keys.is_none_or(|keys| keys > MAX_INLINE_KEYS)
    }

    fn configure(&mut self, settings: Settings) {
        self.settings = Some(settings);
    }

    fn settings(&self) -> Option<Settings> {
        self.settings
    }

    fn upkeep(&self, expiry: &mut Expiry, uptime: Duration) -> Option<Bytes> {
        let marks = self.history.marks();
        let lifetime = self.settings.and_then(|settings| settings.history_seconds);
        let expired = lifetime
            .map(|seconds| expiry.observe(uptime, marks.revision, Duration::from_secs(seconds)))
            // Nothing came before revision 1.
            .filter(|&revision| revision > marks.compacted.max(1));
        let revision = expired
            .or_else(|| self.history.needs_sweep(self.quota()).then_some(marks.compacted))?;
        Some(Command::Expire(pb::CompactionRequest { revision, physical: false }).encode())
    }

    fn usage(&self) -> Usage {
        let history = &self.history;
        let revision = history.revision() as u64;
        Usage { bytes: history.bytes(), keys: history.live_keys(), revision }
    }

    fn digest(&self) -> Digest {
        self.history.digest(&snapshot::preamble(self.history.marks(), self.settings))
    }

    fn snapshot(&self) -> impl Iterator<Item = Result<Vec<u8>, Damage>> {
        snapshot::write(&self.history, self.settings)
    }

    fn restore(chunks: impl Iterator<Item = Vec<u8>>) -> Result<Self, Damage> {
        snapshot::read(chunks).map(|(history, settings)| Self { history, settings })
    }

    fn scrub(&self, depth: ScrubDepth, pace: &mut dyn FnMut()) -> Result<(), Damage> {
        self.history.scrub(depth, pace)
    }

    fn corrupt(&mut self) -> bool {
        self.history.corrupt()
    }

    fn diverge(&mut self) -> bool {
        self.history.diverge()
    }
}
