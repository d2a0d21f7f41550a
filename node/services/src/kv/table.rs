//! The state beside the keys: small ordered maps that take part in digests, scrubs and snapshots.

use std::borrow::Borrow;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Damage;
use crate::lthash::LtHash;

/// Memory beside a row's encoding. The quota counts it, so it is part of the rules.
const BYTES_PER_ROW: u64 = 128;
/// Roughly a millisecond.
const ROWS_PER_PAUSE: usize = 512;

pub(super) trait Field: Clone + Serialize + DeserializeOwned {}
impl<T: Clone + Serialize + DeserializeOwned> Field for T {}

#[derive(Clone)]
pub(super) struct Table<K, V> {
    rows: imbl::OrdMap<K, V>,
    hash: LtHash,
    bytes: u64,
}

/// Any table, whatever its rows.
pub(super) trait Rows {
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
            Some(kept) if *kept != hash => {
                Err(Damage("the digest does not match the leases, users, roles or alarms".into()))
            }
            _ => Ok(()),
        }
    }
}

pub(super) fn encode(value: &impl Serialize) -> Vec<u8> {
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
