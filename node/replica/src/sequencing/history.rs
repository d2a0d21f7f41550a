//! The sequencers' replicated state: the values that they have numbered for the replicas, back to
//! a checkpoint.

use std::convert::Infallible;
use std::iter;
use std::time::Duration;

use bytes::Bytes;
use quorate_admin::Directive;
use quorate_protocols::{Incarnation, Membership, Sessions, Slot, Stamp, Value};
use quorate_services::{Damage, Digest, ScrubDepth, Settings, StateMachine, Usage};
use serde::{Deserialize, Serialize};

use crate::encode;
use crate::submissions::Entry;

const FORMAT_VERSION: u8 = 1;
const CHUNK_BYTES: usize = 1 << 20;
/// Far more than can run at once, so that only those that have ended are forgotten.
const FRONT_ENDS_REMEMBERED: usize = 256;
/// The terms are sent as a batch that no front end waits for.
const NOBODY: Stamp = Stamp { origin: Incarnation(0), boot: 0, serial: 0, floor: 0 };

/// It is a stored format, encoded by position.
#[derive(Serialize, Deserialize)]
pub(super) enum Command {
    /// A front end's batch.
    Request(Bytes),
    Direct(Directive),
    /// Enough replicas have vouched for a checkpoint at this slot or a later one.
    Trim(Slot),
}

#[derive(Clone, Default)]
pub struct History {
    marks: Marks,
    /// From the slot after `marks.trimmed`.
    links: imbl::Vector<Link>,
    bytes: u64,
}

/// All of the state but the values.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Marks {
    settings: Option<Settings>,
    replicas: Option<Membership>,
    /// Of the last [`Directive::Configure`].
    configuration: Option<String>,
    sessions: Sessions,
    /// The one that was heard last is last.
    front_ends: Vec<Incarnation>,
    trimmed: Slot,
    chain_at_trim: [u8; 32],
}

#[derive(Clone)]
struct Link {
    value: Value,
    /// Covers this value and all before it, so it is both checksum and digest.
    chain: [u8; 32],
}

fn chained(previous: &[u8; 32], value: &Value) -> [u8; 32] {
    match value {
        Value::Data(data) => blake3::keyed_hash(previous, data),
        other => blake3::Hasher::new().update(previous).update(&encode(other, vec![])).finalize(),
    }
    .into()
}

impl History {
    pub fn trimmed(&self) -> Slot {
        self.marks.trimmed
    }

    pub fn head(&self) -> Slot {
        self.marks.trimmed + self.links.len() as Slot
    }

    pub fn replicas(&self) -> Option<&Membership> {
        self.marks.replicas.as_ref()
    }

    pub fn configuration(&self) -> Option<&String> {
        self.marks.configuration.as_ref()
    }

    /// About a mebibyte of the values from `first` on. None if that one is gone.
    pub(super) fn read_from(&self, first: Slot) -> Result<Vec<Value>, Damage> {
        let Some(index) = first.checked_sub(self.marks.trimmed + 1) else { return Ok(vec![]) };
        let (mut values, mut bytes) = (Vec::new(), 0);
        for index in index as usize..self.links.len() {
            let Link { value, chain } = &self.links[index];
            if chained(self.chain_before(index), value) != *chain {
                return Err(Damage(format!(
                    "value {} of the history has changed",
                    first + values.len() as Slot
                )));
            }
            values.push(value.clone());
            bytes += value.size();
            if bytes >= CHUNK_BYTES {
                break;
            }
        }
        Ok(values)
    }

    /// The last slot that can go while at least so many bytes stay.
    pub(super) fn slot_leaving(&self, bytes: u64) -> Slot {
        let mut left = self.bytes;
        let spare = self.links.iter().take_while(|link| {
            left -= link.value.size() as u64;
            left >= bytes
        });
        self.marks.trimmed + spare.count() as Slot
    }

    fn chain_before(&self, index: usize) -> &[u8; 32] {
        index.checked_sub(1).map_or(&self.marks.chain_at_trim, |before| &self.links[before].chain)
    }

    fn push(&mut self, value: Value) {
        let chain = chained(self.chain_before(self.links.len()), &value);
        self.bytes += value.size() as u64;
        self.links.push_back(Link { value, chain });
    }

    fn push_entry(&mut self, entry: &Entry<Bytes>) {
        self.push(Value::Data(encode(entry, Vec::new()).into()));
    }

    /// A batch that is sent again keeps the number that it has.
    fn number(&mut self, batch: Bytes) {
        let Ok(Entry::<&[u8]>::Batch(stamp, _)) = postcard::from_bytes(&batch) else { return };
        let Marks { sessions, front_ends, configuration: Some(_), .. } = &mut self.marks else {
            return;
        };
        front_ends.retain(|front_end| *front_end != stamp.origin);
        front_ends.push(stamp.origin);
        if front_ends.len() > FRONT_ENDS_REMEMBERED {
            sessions.forget(front_ends.remove(0));
        }
        if sessions.admit(stamp) {
            self.push(Value::Data(batch));
        }
    }

    fn obey(&mut self, directive: Directive) {
        let digest = directive.digest();
        match (directive, &self.marks.replicas) {
            (Directive::Found(founders), None) => self.marks.replicas = Some(founders),
            (Directive::ChangeMembership { version, change }, Some(current))
                if current.version == version =>
            {
                if let Ok(next) = current.after(&change) {
                    self.marks.replicas = Some(next.clone());
                    self.push(Value::Membership(next));
                }
            }
            (Directive::Configure { settings, terms }, Some(_)) => {
                self.marks.configuration = Some(digest);
                self.push_entry(&Entry::Configure(NOBODY, settings));
                self.push_entry(&Entry::Batch(NOBODY, vec![terms]));
            }
            _ => {}
        }
    }

    fn trim(&mut self, through: Slot) {
        while self.marks.trimmed < through
            && let Some(Link { value, chain }) = self.links.pop_front()
        {
            self.bytes -= value.size() as u64;
            (self.marks.trimmed, self.marks.chain_at_trim) = (self.marks.trimmed + 1, chain);
        }
    }

    fn chunks(&self) -> impl Iterator<Item = Result<Vec<Value>, Damage>> {
        let mut next = self.trimmed() + 1;
        iter::from_fn(move || {
            let chunk = (next <= self.head()).then(|| self.read_from(next))?;
            next = chunk.as_ref().map_or(Slot::MAX, |values| next + values.len() as Slot);
            Some(chunk)
        })
    }
}

impl StateMachine for History {
    const NAME: &str = "history";

    type Query = Infallible;
    type Reply = ();
    type Feed = ();
    type Upkeep = ();

    fn apply(&mut self, command: &[u8]) -> Result<(), Damage> {
        match postcard::from_bytes(command) {
            Ok(Command::Request(batch)) => self.number(batch),
            Ok(Command::Direct(directive)) => self.obey(directive),
            Ok(Command::Trim(through)) => self.trim(through),
            Err(_) => {}
        }
        Ok(())
    }

    fn read(&self, query: &Infallible) -> Result<(), Damage> {
        match *query {}
    }

    fn is_heavy(query: &Infallible) -> bool {
        match *query {}
    }

    fn feed(&self) {}

    fn configure(&mut self, settings: Settings) {
        self.marks.settings = Some(settings);
    }

    fn settings(&self) -> Option<Settings> {
        self.marks.settings
    }

    fn upkeep(&self, (): &mut (), _: Duration, _: Option<u64>) -> Vec<Bytes> {
        Vec::new()
    }

    fn usage(&self) -> Usage {
        Usage {
            bytes: self.bytes,
            live_bytes: self.bytes,
            keys: self.links.len() as u64,
            revision: self.head(),
        }
    }

    fn digest(&self) -> Digest {
        let marks = encode(&self.marks, Vec::with_capacity(1024));
        Digest(blake3::keyed_hash(self.chain_before(self.links.len()), &marks).into())
    }

    fn snapshot(&self) -> impl Iterator<Item = Result<Vec<u8>, Damage>> {
        let values = self.chunks().map(|values| Ok(encode(&values?, Vec::new())));
        iter::once(Ok(encode(&(FORMAT_VERSION, &self.marks), Vec::new()))).chain(values)
    }

    fn restore(mut chunks: impl Iterator<Item = Vec<u8>>) -> Result<Self, Damage> {
        let unreadable = || Damage("the history is in an unknown format".into());
        let Some((FORMAT_VERSION, marks)) =
            chunks.next().and_then(|first| postcard::from_bytes(&first).ok())
        else {
            return Err(unreadable());
        };
        let mut history = Self { marks, ..Self::default() };
        for chunk in chunks {
            let values: Vec<Value> = postcard::from_bytes(&chunk).map_err(|_| unreadable())?;
            values.into_iter().for_each(|value| history.push(value));
        }
        Ok(history)
    }

    fn scrub(&self, _: ScrubDepth, pace: &mut dyn FnMut()) -> Result<(), Damage> {
        self.chunks().try_for_each(|chunk| chunk.map(|_| pace()))
    }

    fn corrupt(&mut self) -> bool {
        self.links.back_mut().map(|link| link.value = Value::Nothing).is_some()
    }

    /// Not a value, which the replicas would take on trust.
    fn diverge(&mut self) -> bool {
        self.marks.front_ends.insert(0, NOBODY.origin);
        true
    }
}
