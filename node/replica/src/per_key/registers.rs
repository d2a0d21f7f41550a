//! What a per-key member has learned, as the state that is saved, scrubbed and backed up.

use std::iter;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use quorate_protocols::Ballot;
use quorate_protocols::per_key::{
    Content, Edit, FOUND_BYTES_MAX, Key, Learned, Proposal, Span, Totals,
};
use quorate_services::keys::{Command, Entry, Page, Query, Reply};
use quorate_services::{
    Damage, Digest, ScrubDepth, Settings, StateMachine, Usage, chunks, read_chunks,
};

use crate::encode;

const FORMAT_VERSION: u32 = 1;
const HEADER: u8 = 0;
const REGISTERS: u8 = 1;
/// Roughly a millisecond.
const REGISTERS_PER_PAUSE: usize = 2048;

/// Members learn at different times, so two sound ones need not be the same.
#[derive(Clone, Default)]
pub struct Registers {
    pub(super) learned: Learned,
    pub(super) settings: Option<Settings>,
}

pub struct Write(pub Command);

impl Edit for Write {
    type Outcome = Reply;

    fn run(&self, content: &mut Option<Content>, version: u64) -> Reply {
        let reply = self.0.judge(content.as_ref().map(|it| it.version as i64), version as i64);
        if let Reply::Written { .. } | Reply::Deleted = reply {
            *content = self.0.value.clone().map(|value| Content { version, value });
        }
        reply
    }

    fn bytes(&self) -> usize {
        self.0.bytes()
    }
}

pub(super) fn rotten(key: &[u8]) -> Damage {
    Damage(format!("the value of key {} does not match its checksum", shown(key)))
}

pub(super) fn shown(key: &[u8]) -> String {
    format!("\"{}\"", key[..key.len().min(100)].escape_ascii())
}

/// The keys that it reads, and how many at most.
pub(super) fn extent(query: &Query) -> Option<(Span, usize)> {
    match query.clone() {
        Query::Get(key) => Some((Span::only(key), 1)),
        Query::List { from, until, limit } => {
            Some((Span { from: from.max(Span::ALL.from), until }, limit))
        }
        Query::CatchUp => None,
    }
}

pub(super) fn found(entries: Vec<(Key, Content)>, more: bool) -> Reply {
    let entry =
        |(key, it): (Key, Content)| Entry { key, value: it.value, version: it.version as i64 };
    Reply::Found(Page { entries: entries.into_iter().map(entry).collect(), more })
}

impl Registers {
    pub fn tombstones(&self) -> u64 {
        self.learned.tombstones()
    }

    fn checked<'a>(
        &'a self,
        span: &'a Span,
    ) -> impl Iterator<Item = Result<(&'a Key, &'a Arc<Proposal>), Damage>> {
        let all = self.learned.within(span);
        all.map(|(key, it)| if it.is_intact(key) { Ok((key, it)) } else { Err(rotten(key)) })
    }

    fn spoil(&mut self, cover_up: bool) -> bool {
        let first = self.learned.within(&ALL).find(|(_, proposal)| proposal.content.is_some());
        let Some((key, mut proposal)) = first.map(|(key, it)| (key.clone(), Proposal::clone(it)))
        else {
            return false;
        };
        proposal
            .content
            .iter_mut()
            .for_each(|it| it.value = [&it.value, &b"?"[..]].concat().into());
        if cover_up {
            proposal = Proposal::new(&key, proposal.ballot, proposal.marks, proposal.content);
        }
        self.learned.insert(key, proposal.into());
        true
    }
}

static ALL: Span = Span::ALL;

impl StateMachine for Registers {
    const NAME: &str = "per-key";
    type Query = Query;
    type Reply = Reply;
    type Feed = ();
    type Upkeep = ();

    /// As a store of its own. A member's writes come through the protocol.
    fn apply(&mut self, command: &[u8]) -> Result<Reply, Damage> {
        let Some(command) = Command::decode(command) else { return Ok(Reply::Unreadable) };
        let (key, round) = (command.key.clone(), self.learned.revision + 1);
        let mut content = self.learned.get(&key).and_then(|it| it.content.clone());
        let reply = Write(command).run(&mut content, round);
        let proposal = Proposal::new(&key, Ballot { round, ..Ballot::default() }, vec![], content);
        self.learned.insert(key, proposal.into());
        Ok(reply)
    }

    fn read(&self, query: &Query) -> Result<Reply, Damage> {
        let Some((span, limit)) = extent(query) else { return Ok(Reply::CaughtUp) };
        let (mut entries, mut bytes) = (Vec::new(), 0);
        for register in self.checked(&span) {
            let (key, proposal) = register?;
            let Some(content) = &proposal.content else { continue };
            if entries.len() == limit || bytes >= FOUND_BYTES_MAX {
                return Ok(found(entries, true));
            }
            bytes += key.len() + content.value.len();
            entries.push((key.clone(), content.clone()));
        }
        Ok(found(entries, false))
    }

    fn is_heavy(query: &Query) -> bool {
        matches!(query, Query::List { .. })
    }

    fn query_before_backup() -> Option<Query> {
        Some(Query::CatchUp)
    }

    fn feed(&self) {}

    fn configure(&mut self, settings: Settings) {
        self.settings = Some(settings);
    }

    fn settings(&self) -> Option<Settings> {
        self.settings
    }

    fn upkeep(&self, (): &mut (), _: Duration, _: Option<u64>) -> Vec<Bytes> {
        Vec::new()
    }

    fn usage(&self) -> Usage {
        let Totals { bytes, keys, .. } = self.learned.totals();
        Usage { bytes, live_bytes: bytes, keys, revision: self.learned.revision }
    }

    fn digest(&self) -> Digest {
        Digest(blake3::hash(&encode(&(self.learned.totals(), self.settings), Vec::new())).into())
    }

    fn snapshot(&self) -> impl Iterator<Item = Result<Vec<u8>, Damage>> {
        let header = encode(&(FORMAT_VERSION, self.settings, self.learned.revision), Vec::new());
        let registers = self.checked(&ALL).map(|register| Ok(encode(&register?, Vec::new())));
        chunks(HEADER, iter::once(Ok(header))).chain(chunks(REGISTERS, registers))
    }

    fn restore(chunks: impl Iterator<Item = Vec<u8>>) -> Result<Self, Damage> {
        Self::restore_within(chunks, u64::MAX)
    }

    fn restore_within(
        chunks: impl Iterator<Item = Vec<u8>>,
        bytes_max: u64,
    ) -> Result<Self, Damage> {
        let mut all = Self::default();
        let unreadable = |error| Damage(format!("the snapshot is unreadable: {error}"));
        read_chunks(chunks, |section, item| {
            if section == HEADER {
                let (version, rest) = postcard::take_from_bytes::<u32>(item).map_err(unreadable)?;
                if version != FORMAT_VERSION {
                    return Err(Damage(format!("the snapshot has the unknown format {version}")));
                }
                (all.settings, all.learned.revision) =
                    postcard::from_bytes(rest).map_err(unreadable)?;
                return Ok(());
            }
            let (key, proposal): (Key, Proposal) =
                postcard::from_bytes(item).map_err(unreadable)?;
            if !proposal.is_intact(&key) {
                return Err(rotten(&key));
            }
            all.learned.insert(key, proposal.into());
            if all.usage().bytes > bytes_max { Err(Damage::too_large()) } else { Ok(()) }
        })?;
        Ok(all)
    }

    /// All founders start the same, so no tombstone is needed.
    fn resume_at(&mut self, revision: u64) {
        for (key, _) in self.learned.clone().within(&ALL).filter(|(_, it)| it.content.is_none()) {
            self.learned.remove(key);
        }
        self.learned.revision = self.learned.revision.max(revision);
    }

    fn scrub(&self, _: ScrubDepth, pace: &mut dyn FnMut()) -> Result<(), Damage> {
        let mut totals = Totals::default();
        for (count, register) in (1..).zip(self.checked(&ALL)) {
            let (key, proposal) = register?;
            totals.add(key, proposal);
            if count % REGISTERS_PER_PAUSE == 0 || proposal.value_bytes() > 4096 {
                pace();
            }
        }
        let is_whole = totals == self.learned.totals();
        is_whole
            .then_some(())
            .ok_or_else(|| Damage("the registers do not match their digest".into()))
    }

    fn corrupt(&mut self) -> bool {
        self.spoil(false)
    }

    fn diverge(&mut self) -> bool {
        self.spoil(true)
    }
}
