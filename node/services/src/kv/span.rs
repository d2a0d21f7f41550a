//! Sets of keys, as etcd's requests name them.

#[derive(Clone, Copy)]
pub struct Span<'a> {
    pub start: &'a [u8],
    pub end: End<'a>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum End<'a> {
    /// The span is its start alone.
    Single,
    Before(&'a [u8]),
    Open,
}

impl<'a> Span<'a> {
    pub const ALL: Self = Self { start: &[], end: End::Open };

    pub fn new(key: &'a [u8], range_end: &'a [u8]) -> Self {
        let end = match range_end {
            [] => End::Single,
            [0] => End::Open,
            end => End::Before(end),
        };
        Self { start: key, end }
    }

    pub fn contains(&self, key: &[u8]) -> bool {
        match self.end {
            End::Single => key == self.start,
            End::Before(end) => self.start <= key && key < end,
            End::Open => self.start <= key,
        }
    }

    pub fn is_empty(&self) -> bool {
        !self.contains(self.start)
    }
}

/// The `range_end` that selects every key which starts with `prefix`.
pub fn prefix_end(prefix: &[u8]) -> Vec<u8> {
    match prefix.iter().rposition(|&byte| byte < u8::MAX) {
        Some(last) => [&prefix[..last], &[prefix[last] + 1]].concat(),
        None => vec![0],
    }
}
