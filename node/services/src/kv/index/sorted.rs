//! The contents of one tree node.

/// Bounds the memory that a node spends on its keys' common prefix.
const MAX_PREFIX_BYTES: usize = 256;
/// Nodes grow by this many items at a time; doubling would waste up to half of the index.
const GROWTH: usize = 8;

pub(super) trait Keyed {
    fn key(&self) -> &[u8];
}

/// Items in key order. Each key is behind a pointer, and following it costs a cache miss, so a
/// search runs on the eight bytes that follow the common prefix and reads keys only on a tie.
#[derive(Clone)]
pub(super) struct Sorted<T> {
    prefix: Box<[u8]>,
    heads: Vec<u64>,
    items: Vec<T>,
}

impl<T: Keyed> Sorted<T> {
    pub fn new(mut items: Vec<T>) -> Self {
        items.shrink_to_fit();
        let prefix: Box<[u8]> = match (items.first(), items.last()) {
            (Some(first), Some(last)) => {
                let length = common_prefix(first.key(), last.key()).min(MAX_PREFIX_BYTES);
                first.key()[..length].into()
            }
            _ => Box::default(),
        };
        let heads = items.iter().map(|item| head(item.key(), prefix.len())).collect();
        Self { prefix, heads, items }
    }

    pub fn items(&self) -> &[T] {
        &self.items
    }

    /// The caller must leave the item's key as it is.
    pub fn item_mut(&mut self, at: usize) -> &mut T {
        &mut self.items[at]
    }

    /// As `slice::binary_search`.
    pub fn search(&self, key: &[u8]) -> Result<usize, usize> {
        if !key.starts_with(&self.prefix) {
            return Err(if *key < *self.prefix { 0 } else { self.items.len() });
        }
        let wanted = head(key, self.prefix.len());
        let first = self.heads.iter().filter(|&&head| head < wanted).count();
        let ties = self.heads[first..].iter().take_while(|&&head| head == wanted).count();
        let found = self.items[first..first + ties].binary_search_by(|item| item.key().cmp(key));
        found.map(|at| first + at).map_err(|at| first + at)
    }

    /// How many items come before `key`.
    pub fn rank(&self, key: &[u8]) -> usize {
        self.search(key).unwrap_or_else(|at| at)
    }

    pub fn insert(&mut self, at: usize, item: T) {
        if self.items.len() == self.items.capacity() {
            self.items.reserve_exact(GROWTH);
            self.heads.reserve_exact(GROWTH);
        }
        let head =
            item.key().starts_with(&self.prefix).then(|| head(item.key(), self.prefix.len()));
        self.items.insert(at, item);
        match head {
            Some(head) => self.heads.insert(at, head),
            None => *self = Self::new(std::mem::take(&mut self.items)),
        }
    }

    pub fn remove(&mut self, at: usize) -> T {
        self.heads.remove(at);
        self.items.remove(at)
    }

    pub fn take_upper_half(&mut self) -> Self {
        let upper = self.items.split_off(self.items.len() / 2);
        *self = Self::new(std::mem::take(&mut self.items));
        Self::new(upper)
    }

    pub fn append(&mut self, mut higher: Self) {
        self.items.append(&mut higher.items);
        *self = Self::new(std::mem::take(&mut self.items));
    }
}

pub(super) fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

/// Eight bytes of `key` from `offset`, padded with zeros, as a number that sorts as they do.
fn head(key: &[u8], offset: usize) -> u64 {
    let rest = key.get(offset..).unwrap_or_default();
    match rest.first_chunk() {
        Some(bytes) => u64::from_be_bytes(*bytes),
        None => (0..).zip(rest).map(|(i, &byte)| u64::from(byte) << (56 - 8 * i)).sum(),
    }
}
