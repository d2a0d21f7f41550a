//! The contents of one tree node.

const HEADS_PER_LINE: usize = 8;
pub(super) const CAPACITY: usize = 6 * HEADS_PER_LINE;
const MAX_PREFIX_BYTES: usize = 80;
/// Nodes grow by this many items at a time; doubling would waste up to half of the index.
const GROWTH: usize = 4;

pub(super) trait Keyed {
    fn key(&self) -> &[u8];
}

/// Items in key order. Each key is behind a pointer, and following it costs a cache miss, so a
/// search runs on the eight bytes that follow the common prefix and reads keys only on a tie.
#[derive(Clone)]
pub(super) struct Sorted<T> {
    items: Vec<T>,
    prefix_length: usize,
    prefix: [u8; MAX_PREFIX_BYTES],
    /// One for each item, then `u64::MAX`.
    heads: [u64; CAPACITY],
}

impl<T: Keyed> Sorted<T> {
    pub fn new(mut items: Vec<T>) -> Self {
        items.shrink_to_fit();
        let (mut prefix, mut prefix_length) = ([0; MAX_PREFIX_BYTES], 0);
        if let (Some(first), Some(last)) = (items.first(), items.last()) {
            prefix_length = common_prefix(first.key(), last.key()).min(MAX_PREFIX_BYTES);
            prefix[..prefix_length].copy_from_slice(&first.key()[..prefix_length]);
        }
        let heads = std::array::from_fn(|at| {
            items.get(at).map_or(u64::MAX, |item| head(item.key(), prefix_length))
        });
        Self { items, prefix_length, prefix, heads }
    }

    fn prefix(&self) -> &[u8] {
        &self.prefix[..self.prefix_length]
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
        if !key.starts_with(self.prefix()) {
            return Err(if key < self.prefix() { 0 } else { self.items.len() });
        }
        let wanted = head(key, self.prefix_length);
        // Unlike a binary search, this asks for all of the cache lines at once.
        let (lines, _) = self.heads.as_chunks::<HEADS_PER_LINE>();
        let line = lines[1..].iter().filter(|line| line[0] < wanted).count();
        let first =
            line * HEADS_PER_LINE + lines[line].iter().filter(|&&head| head < wanted).count();
        let rest = &self.heads[first..self.items.len()];
        let ties = rest.iter().take_while(|&&head| head == wanted).count();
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
        }
        self.items.insert(at, item);
        let key = self.items[at].key();
        if key.starts_with(self.prefix()) {
            self.heads.copy_within(at..CAPACITY - 1, at + 1);
            self.heads[at] = head(key, self.prefix_length);
        } else {
            *self = Self::new(std::mem::take(&mut self.items));
        }
    }

    pub fn remove(&mut self, at: usize) -> T {
        self.heads.copy_within(at + 1.., at);
        self.heads[CAPACITY - 1] = u64::MAX;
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
