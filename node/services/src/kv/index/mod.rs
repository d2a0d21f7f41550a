//! The key index: a counted, copy-on-write B+ tree from each key to its latest record.

mod node;
mod sorted;

use std::ops::Range;

use self::node::{Child, Node, route};
use self::sorted::Sorted;
use super::record::Record;
use super::span::{End, Span};
use crate::Damage;

#[derive(Clone)]
pub(super) struct Index {
    root: Child,
}

/// A key. A deleted one keeps its slot for as long as its history is kept.
#[derive(Clone)]
pub(super) struct Slot {
    pub latest: Record,
    live: bool,
    /// When the key was last created or deleted.
    settled_at: i64,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Ascending,
    Descending,
}

impl Default for Index {
    fn default() -> Self {
        Self { root: Child::root(Node::Leaf(Sorted::new(Vec::new()))) }
    }
}

impl Index {
    pub fn live_keys(&self) -> u64 {
        self.root.live_keys
    }

    pub fn get(&self, key: &[u8]) -> Option<&Slot> {
        let mut node = &*self.root.node;
        loop {
            match node {
                Node::Branch(children) => node = &children.items()[route(children, key)].node,
                Node::Leaf(slots) => return slots.search(key).ok().map(|at| &slots.items()[at]),
            }
        }
    }

    /// Returns the record that was the key's latest.
    pub fn set(&mut self, record: &Record) -> Option<Record> {
        let live = !record.is_tombstone();
        let metadata = record.metadata();
        let settled_at = if live { metadata.create_revision } else { metadata.mod_revision };
        let replaced =
            self.root.set(record.key(), Slot { latest: record.clone(), live, settled_at });
        if let Some(upper) = self.root.split() {
            self.root = Child::root(Node::Branch(Sorted::new(vec![self.root.clone(), upper])));
        }
        replaced.map(|slot| slot.latest)
    }

    pub fn remove_deleted(&mut self, key: &[u8]) {
        self.root.remove_deleted(key);
        if let Node::Branch(children) = &*self.root.node
            && let [only] = children.items()
        {
            self.root = only.clone();
        }
    }

    /// Every slot, those of deleted keys too.
    pub fn slots(&self) -> Slots<'_> {
        self.candidates(Span::ALL, i64::MIN, Direction::Ascending)
    }

    /// The slots of `span`, without those of keys that were last deleted at or before `revision`.
    pub fn candidates<'a>(&'a self, span: Span<'a>, revision: i64, to: Direction) -> Slots<'a> {
        let mut slots = Slots { single: None, stack: Vec::new(), span, revision, direction: to };
        match span.end {
            End::Single => slots.single = self.get(span.start),
            _ => slots.stack.push((&*self.root.node, self.root.node.overlap(span))),
        }
        slots
    }

    /// How many keys of `span` existed at `revision`. The summaries answer for all but the keys
    /// that were created or deleted since, and `existed` is asked about those.
    pub fn count(
        &self,
        span: Span,
        revision: i64,
        existed: &impl Fn(&Slot) -> Result<bool, Damage>,
    ) -> Result<u64, Damage> {
        count(&self.root.node, span, revision, existed)
    }
}

fn count(
    node: &Node,
    span: Span,
    revision: i64,
    existed: &impl Fn(&Slot) -> Result<bool, Damage>,
) -> Result<u64, Damage> {
    let overlap = node.overlap(span);
    let mut total = 0;
    for at in overlap.clone() {
        total += match node {
            Node::Leaf(slots) => {
                let slot = &slots.items()[at];
                u64::from(if slot.settled_at <= revision { slot.live } else { existed(slot)? })
            }
            Node::Branch(children) => {
                let child = &children.items()[at];
                let wholly_inside = overlap.start < at && at + 1 < overlap.end;
                if wholly_inside && child.settled_at <= revision {
                    child.live_keys
                } else {
                    count(&child.node, span, revision, existed)?
                }
            }
        };
    }
    Ok(total)
}

pub(super) struct Slots<'a> {
    /// The result of looking up one key, which needs no stack.
    single: Option<&'a Slot>,
    /// From the root down, each node with the items that are still to be visited.
    stack: Vec<(&'a Node, Range<usize>)>,
    span: Span<'a>,
    revision: i64,
    direction: Direction,
}

impl<'a> Iterator for Slots<'a> {
    type Item = &'a Slot;

    fn next(&mut self) -> Option<&'a Slot> {
        while let Some((node, remaining)) = self.stack.last_mut() {
            let next = match self.direction {
                Direction::Ascending => remaining.next(),
                Direction::Descending => remaining.next_back(),
            };
            match (*node, next) {
                (_, None) => drop(self.stack.pop()),
                (Node::Leaf(slots), Some(at)) => {
                    let slot = &slots.items()[at];
                    if slot.live || slot.settled_at > self.revision {
                        return Some(slot);
                    }
                }
                (Node::Branch(children), Some(at)) => {
                    let child = &children.items()[at];
                    if child.live_keys > 0 || child.settled_at > self.revision {
                        self.stack.push((&child.node, child.node.overlap(self.span)));
                    }
                }
            }
        }
        self.single.take()
    }
}
