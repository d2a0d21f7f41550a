//! Ordered maps that take part in digests, scrubs and snapshots.

use std::borrow::Borrow;
use std::iter::{self, Peekable};
use std::ops::Bound;

use bytes::{Buf, BufMut};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Damage;
use crate::lthash::LtHash;

/// Memory beside a row's encoding. The quota counts it, so it is part of the rules.
const BYTES_PER_ROW: u64 = 128;
const CHUNK_BYTES: usize = 1 << 20;
/// Roughly a millisecond.
const ROWS_PER_PAUSE: usize = 512;

pub(crate) trait Field: Clone + Serialize + DeserializeOwned {}
impl<T: Clone + Serialize + DeserializeOwned> Field for T {}

#[derive(Clone)]
pub(crate) struct Table<K, V> {
    rows: imbl::OrdMap<K, V>,
    hash: LtHash,
    bytes: u64,
}

/// Any table, whatever its rows.
pub(crate) trait Rows {
    /// `None` when there are no rows.
    fn hash(&self) -> Option<&LtHash>;
    fn bytes(&self) -> u64;
    fn encoded(&self) -> Box<dyn Iterator<Item = Vec<u8>> + '_>;
    /// Takes back one of [`Self::encoded`].
    fn restore(&mut self, row: &[u8]) -> Result<(), postcard::Error>;

    fn scrub(&self, pace: &mut dyn FnMut()) -> Result<(), Damage> {
        let mut hash = LtHash::default();
        for (count, row) in (1..).zip(self.encoded()) {
            hash.insert(&row);
            if count % ROWS_PER_PAUSE == 0 {
                pace();
            }
        }
        match self.hash() {
            Some(kept) if *kept != hash => Err(Damage("a table does not match its digest".into())),
            _ => Ok(()),
        }
    }
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(value, Vec::with_capacity(64)).expect("a vector has room for anything")
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self { rows: imbl::OrdMap::new(), hash: LtHash::default(), bytes: 0 }
    }
}

impl<K: Field + Ord, V: Field> Table<K, V> {
    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.rows.get(key)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.rows.iter()
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn after(&self, key: K) -> impl Iterator<Item = (&K, &V)> {
        self.rows.range((Bound::Excluded(key), Bound::Unbounded))
    }

    /// Fault injection: goes behind the back of the hash.
    pub fn corrupt(&mut self, key: K, value: V) {
        self.rows.insert(key, value);
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.rows.keys()
    }

    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        let row = encode(&(&key, &value));
        self.hash.insert(&row);
        self.bytes += BYTES_PER_ROW + row.len() as u64;
        let old = self.rows.insert(key.clone(), value)?;
        Some(self.forget(&key, old))
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        let old = self.rows.remove(key)?;
        Some(self.forget(key, old))
    }

    fn forget(&mut self, key: &K, value: V) -> V {
        let row = encode(&(key, &value));
        self.hash.remove(&row);
        self.bytes -= BYTES_PER_ROW + row.len() as u64;
        value
    }
}

impl<K: Field + Ord, V: Field> Rows for Table<K, V> {
    fn hash(&self) -> Option<&LtHash> {
        (!self.rows.is_empty()).then_some(&self.hash)
    }

    fn bytes(&self) -> u64 {
        self.bytes
    }

    fn encoded(&self) -> Box<dyn Iterator<Item = Vec<u8>> + '_> {
        Box::new(self.rows.iter().map(|row| encode(&row)))
    }

    fn restore(&mut self, row: &[u8]) -> Result<(), postcard::Error> {
        postcard::from_bytes(row).map(|(key, value)| drop(self.insert(key, value)))
    }
}

impl<V: Field, B: Field + Ord + Default> Table<(String, B), V> {
    /// The rows whose keys begin with `first`, by the rest of their keys.
    pub fn under<'a>(&'a self, first: &'a str) -> impl Iterator<Item = (&'a B, &'a V)> {
        let rows = self.rows.range((first.to_owned(), B::default())..);
        rows.take_while(move |((key, _), _)| key == first).map(|((_, rest), value)| (rest, value))
    }
}

/// The tables as chunks of a snapshot, in sections that count from 1. A row has no checksum of its
/// own, so a table is checked whole before it is copied.
pub(crate) fn snapshot<const N: usize>(
    tables: [&dyn Rows; N],
) -> impl Iterator<Item = Result<Vec<u8>, Damage>> {
    (1..).zip(tables).flat_map(|(section, table)| {
        let damage = table.scrub(&mut || ()).err().map(Err);
        chunks(section, damage.into_iter().chain(table.encoded().map(Ok)))
    })
}

pub(crate) fn restore<const N: usize>(
    tables: [&mut dyn Rows; N],
    section: u8,
    row: &[u8],
) -> Result<(), Damage> {
    let table = (1..).zip(tables).find(|(number, _)| *number == section);
    table
        .and_then(|(_, table)| table.restore(row).ok())
        .ok_or_else(|| damage("has an unreadable row"))
}

/// Each chunk is the number of its section and whole items, each after its length as four bytes.
pub fn chunks<T: AsRef<[u8]>>(
    section: u8,
    items: impl Iterator<Item = Result<T, Damage>>,
) -> impl Iterator<Item = Result<Vec<u8>, Damage>> {
    let mut items = items.peekable();
    iter::from_fn(move || items.peek().is_some().then(|| next_chunk(section, &mut items)))
}

fn next_chunk<T: AsRef<[u8]>>(
    section: u8,
    items: &mut Peekable<impl Iterator<Item = Result<T, Damage>>>,
) -> Result<Vec<u8>, Damage> {
    let mut chunk = Vec::with_capacity(CHUNK_BYTES);
    chunk.put_u8(section);
    while let Some(item) = items.next_if(|next| {
        let length = next.as_ref().map_or(0, |item| item.as_ref().len());
        chunk.len() == 1 || chunk.len() + size_of::<u32>() + length <= CHUNK_BYTES
    }) {
        let item = item?;
        chunk.put_u32_le(item.as_ref().len() as u32);
        chunk.put_slice(item.as_ref());
    }
    Ok(chunk)
}

pub fn read_chunks(
    chunks: impl Iterator<Item = Vec<u8>>,
    mut take: impl FnMut(u8, &[u8]) -> Result<(), Damage>,
) -> Result<(), Damage> {
    for chunk in chunks {
        let (&section, mut rest) =
            chunk.split_first().ok_or_else(|| damage("has an empty chunk"))?;
        while !rest.is_empty() {
            let length = rest.try_get_u32_le().ok();
            let item = length.and_then(|length| rest.split_off(..length as usize));
            take(section, item.ok_or_else(|| damage("is cut short"))?)?;
        }
    }
    Ok(())
}

pub(crate) fn damage(what: &str) -> Damage {
    Damage(format!("the snapshot {what}"))
}
