//! The nodes of the index, and how they change.

use std::mem;
use std::ops::Range;
use std::sync::Arc;

use super::Slot;
use super::sorted::{CAPACITY, Keyed, Sorted, common_prefix};
use crate::kv::span::{End, Span};

const MIN_ITEMS: usize = 8;
/// Leaves room to take in a sibling that has become too small.
const MAX_ITEMS: usize = CAPACITY - MIN_ITEMS;

#[derive(Clone)]
pub(super) enum Node {
    Leaf(Sorted<Slot>),
    Branch(Sorted<Child>),
}

/// A subtree, with a summary that spares counts and scans from entering it.
#[derive(Clone)]
pub(super) struct Child {
    /// No key of this subtree is lower, and every key of the one before is.
    floor: Arc<[u8]>,
    pub live_keys: u64,
    /// No key in here was created or deleted after this revision.
    pub settled_at: i64,
    pub node: Arc<Node>,
}

impl Keyed for Slot {
    fn key(&self) -> &[u8] {
        self.latest.key()
    }
}

impl Keyed for Child {
    fn key(&self) -> &[u8] {
        &self.floor
    }
}

impl Node {
    /// The items that may hold keys of `span`.
    pub fn overlap(&self, span: Span) -> Range<usize> {
        let first = match self {
            Self::Leaf(slots) => slots.rank(span.start),
            Self::Branch(children) => route(children, span.start),
        };
        let end = match (self, span.end) {
            (_, End::Open) => self.len(),
            (Self::Leaf(slots), End::Before(end)) => slots.rank(end),
            (Self::Branch(children), End::Before(end)) => children.rank(end),
            (Self::Leaf(slots), End::Single) => slots.search(span.start).map_or(0, |at| at + 1),
            (Self::Branch(_), End::Single) => first + 1,
        };
        first..end.max(first)
    }

    fn len(&self) -> usize {
        match self {
            Self::Leaf(slots) => slots.items().len(),
            Self::Branch(children) => children.items().len(),
        }
    }
}

/// Which child holds `key`, if any does.
pub(super) fn route(children: &Sorted<Child>, key: &[u8]) -> usize {
    children.search(key).unwrap_or_else(|above| above.saturating_sub(1))
}

impl Child {
    pub fn root(node: Node) -> Self {
        Self::new(Arc::default(), node)
    }

    fn new(floor: Arc<[u8]>, node: Node) -> Self {
        let mut child = Self { floor, live_keys: 0, settled_at: 0, node: Arc::new(node) };
        child.summarise();
        child
    }

    /// Returns the slot that `key` had. May leave this node too full: see [`Self::split`].
    pub fn set(&mut self, key: &[u8], slot: Slot) -> Option<Slot> {
        self.live_keys += u64::from(slot.live);
        self.settled_at = self.settled_at.max(slot.settled_at);
        let replaced = match Arc::make_mut(&mut self.node) {
            Node::Leaf(slots) => match slots.search(key) {
                Ok(at) => Some(mem::replace(slots.item_mut(at), slot)),
                Err(at) => {
                    slots.insert(at, slot);
                    None
                }
            },
            Node::Branch(children) => {
                let at = route(children, key);
                let replaced = children.item_mut(at).set(key, slot);
                split_child(children, at);
                replaced
            }
        };
        self.live_keys -= u64::from(replaced.as_ref().is_some_and(|slot| slot.live));
        replaced
    }

    /// Drops the slot of a deleted key, which leaves the summaries true.
    pub fn remove_deleted(&mut self, key: &[u8]) {
        match Arc::make_mut(&mut self.node) {
            Node::Leaf(slots) => {
                if let Ok(at) = slots.search(key) {
                    slots.remove(at);
                }
            }
            Node::Branch(children) => {
                let at = route(children, key);
                children.item_mut(at).remove_deleted(key);
                if children.items()[at].node.len() < MIN_ITEMS {
                    let lower = at.saturating_sub(1);
                    let higher = children.remove(lower + 1);
                    children.item_mut(lower).absorb(higher);
                    split_child(children, lower);
                }
            }
        }
    }

    /// If the node is too full, gives up its upper half.
    pub fn split(&mut self) -> Option<Self> {
        if self.node.len() <= MAX_ITEMS {
            return None;
        }
        let upper = match Arc::make_mut(&mut self.node) {
            Node::Leaf(slots) => {
                let upper = slots.take_upper_half();
                let (below, above) = (slots.items().last()?.key(), upper.items()[0].key());
                let floor = above.iter().take(common_prefix(below, above) + 1).copied().collect();
                Self::new(floor, Node::Leaf(upper))
            }
            Node::Branch(children) => {
                let upper = children.take_upper_half();
                Self::new(upper.items()[0].floor.clone(), Node::Branch(upper))
            }
        };
        self.summarise();
        Some(upper)
    }

    fn absorb(&mut self, higher: Self) {
        match (Arc::make_mut(&mut self.node), Arc::unwrap_or_clone(higher.node)) {
            (Node::Leaf(slots), Node::Leaf(higher)) => slots.append(higher),
            (Node::Branch(children), Node::Branch(higher)) => children.append(higher),
            _ => unreachable!("siblings are at the same depth"),
        }
        self.summarise();
    }

    fn summarise(&mut self) {
        (self.live_keys, self.settled_at) = match &*self.node {
            Node::Leaf(slots) => slots.items().iter().fold((0, 0), |(keys, at), slot| {
                (keys + u64::from(slot.live), slot.settled_at.max(at))
            }),
            Node::Branch(children) => children.items().iter().fold((0, 0), |(keys, at), child| {
                (keys + child.live_keys, child.settled_at.max(at))
            }),
        };
    }
}

fn split_child(children: &mut Sorted<Child>, at: usize) {
    if let Some(upper) = children.item_mut(at).split() {
        children.insert(at + 1, upper);
    }
}
