//! One key's operations, put to the Porcupine checker.
//!
//! An operation with an unknown outcome overlaps everything after it, and each doubles the search.
//! These rules close them all without changing the verdict:
//!
//! - A get says nothing, and is dropped.
//! - A write whose value somebody saw did take effect, before the first such sighting ended.
//! - A write whose value nobody saw is dropped. Had it taken effect, nothing looked at the key
//!   before the next write, so the same order works without it.
//! - A delete has no value to be known by. It becomes a spare from the time of its invocation, and
//!   is spent when something finds the key absent though the register holds a value.

use std::collections::{BTreeMap, BTreeSet};
use std::marker::PhantomData;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use porcupine_rs::Model;

use super::{Call, Operation, Outcome, Problem, Reply, Value, Violation};

/// Porcupine remembers a set of operations for each state that it visits. A bound on that memory,
/// unlike a timeout, gives the same verdict on every machine.
const SEARCH_BYTES_MAX: usize = 1 << 30;
const BYTES_PER_STATE: usize = 128;
/// How much of the longest valid order a violation shows.
const CONTEXT_OPERATIONS: usize = 8;

#[derive(Clone, Copy, Debug)]
enum Effect {
    Read(Option<Value>),
    Write(Option<Value>),
    Swap(Option<Value>, Value),
    SpareDelete,
    /// The reply does not fit the call.
    Impossible,
}

/// An operation whose effect is certain, and happened no later than `by`.
struct Settled<'a> {
    operation: &'a Operation,
    effect: Effect,
    by: Duration,
}

#[derive(Clone, Copy, Debug, Default, Hash, PartialEq, Eq)]
struct State {
    value: Option<Value>,
    spare_deletes: u32,
}

impl State {
    fn after(self, effect: Effect) -> Option<Self> {
        match effect {
            Effect::Read(seen) if seen == self.value => Some(self),
            Effect::Read(None) => {
                Some(Self { value: None, spare_deletes: self.spare_deletes.checked_sub(1)? })
            }
            Effect::Read(Some(_)) | Effect::Impossible => None,
            Effect::Write(value) => Some(Self { value, ..self }),
            Effect::Swap(old, new) => {
                self.after(Effect::Read(old))?.after(Effect::Write(Some(new)))
            }
            Effect::SpareDelete => Some(Self { spare_deletes: self.spare_deletes + 1, ..self }),
        }
    }
}

#[derive(Clone)]
struct Register<'a>(PhantomData<&'a ()>);

impl<'a> Model for Register<'a> {
    type State = State;
    /// With the number of steps that the search may still take. At zero every step is refused.
    type Op = (Effect, &'a AtomicUsize);
    type Metadata = ();

    fn init() -> State {
        State::default()
    }

    fn step(state: &State, (effect, steps_left): &Self::Op) -> (bool, State) {
        match (state.after(*effect), steps_left.load(Ordering::Relaxed)) {
            (None, _) | (_, 0) => (false, *state),
            (Some(next), left) => {
                steps_left.store(left - 1, Ordering::Relaxed);
                (true, next)
            }
        }
    }
}

/// `operations` are in order of invocation.
pub(super) fn check(key: &str, operations: &[&Operation]) -> Result<(), Violation> {
    let violation = |problem, operations| Err(Violation { key: key.into(), problem, operations });
    let mut writers = BTreeMap::new();
    for &operation in operations {
        if let Some(value) = operation.call.written()
            && let Some(first) = writers.insert(value, operation)
        {
            let both = vec![first.clone(), operation.clone()];
            return violation(Problem::ValueWrittenTwice(value), both);
        }
    }
    let sightings = first_sightings(operations, &writers);
    let settled: Vec<_> = operations.iter().filter_map(|each| settle(each, &sightings)).collect();

    let steps_max = SEARCH_BYTES_MAX / (BYTES_PER_STATE + settled.len() / 8);
    let steps_left = AtomicUsize::new(steps_max);
    let encode = |each: &Settled| porcupine_rs::Operation::<Register> {
        client_id: Some(each.operation.client),
        call_time: each.operation.invoked.as_nanos() as i64,
        return_time: each.by.as_nanos() as i64,
        op: (each.effect, &steps_left),
        metadata: None,
    };
    let encoded: Vec<_> = settled.iter().map(encode).collect();
    if porcupine_rs::check_operations(&encoded) {
        return Ok(());
    }
    if steps_left.swap(steps_max, Ordering::Relaxed) == 0 {
        return violation(Problem::GaveUp, Vec::new());
    }
    let (_, search) = porcupine_rs::check_operations_info(&encoded);
    let orders = search.partial_linearizations.into_iter().flatten();
    let longest = orders.max_by_key(Vec::len).unwrap_or_default();
    let (culprit, context) = explain(&settled, &longest);
    violation(Problem::NotLinearizable(Box::new(culprit.clone())), context)
}

/// For each value that the key is known to have held, a time by which it held it.
fn first_sightings(
    operations: &[&Operation],
    writers: &BTreeMap<Value, &Operation>,
) -> BTreeMap<Value, Duration> {
    let mut sightings = BTreeMap::new();
    for operation in operations {
        let Outcome::Completed { at, reply } = operation.outcome else { continue };
        let mut seen = match (operation.call, reply) {
            (_, Reply::Found(seen)) => seen,
            (Call::CompareAndSwap { expected, .. }, Reply::Written) => expected,
            (_, Reply::Written) => None,
        };
        // To see what a swap wrote is also to learn that the key held what the swap expected.
        while let Some(value) = seen.filter(|value| sightings.get(value).is_none_or(|by| at < *by))
        {
            sightings.insert(value, at);
            seen = match writers.get(&value).map(|writer| (writer.call, writer.outcome)) {
                Some((Call::CompareAndSwap { expected, .. }, Outcome::Unknown)) => expected,
                _ => None,
            };
        }
    }
    sightings
}

fn settle<'a>(
    operation: &'a Operation,
    sightings: &BTreeMap<Value, Duration>,
) -> Option<Settled<'a>> {
    let (by, reply) = match (operation.outcome, operation.call) {
        (Outcome::Completed { at, reply }, _) => (at, reply),
        (Outcome::Unknown, Call::Delete) => {
            return Some(Settled { operation, effect: Effect::SpareDelete, by: operation.invoked });
        }
        (Outcome::Unknown, call) => (*sightings.get(&call.written()?)?, Reply::Written),
    };
    let effect = match (operation.call, reply) {
        (Call::Get, Reply::Found(seen)) => Effect::Read(seen),
        (Call::Put(value), Reply::Written) => Effect::Write(Some(value)),
        (Call::Delete, Reply::Written) => Effect::Write(None),
        (Call::CompareAndSwap { expected, new }, Reply::Written) => Effect::Swap(expected, new),
        (Call::CompareAndSwap { expected, .. }, Reply::Found(seen)) if seen != expected => {
            Effect::Read(seen)
        }
        _ => Effect::Impossible,
    };
    Some(Settled { operation, effect, by: by.max(operation.invoked) })
}

/// The first operation that the longest valid order cannot place, and those around it.
fn explain<'a>(settled: &[Settled<'a>], longest: &[usize]) -> (&'a Operation, Vec<Operation>) {
    let placed: BTreeSet<usize> = longest.iter().copied().collect();
    let unplaced = (0..settled.len()).filter(|index| !placed.contains(index));
    let culprit = unplaced.map(|index| &settled[index]).min_by_key(|each| each.by);
    let culprit = culprit.expect("an order that placed everything would be valid");
    let wanted = match culprit.effect {
        Effect::Read(value) | Effect::Swap(value, _) => value,
        _ => None,
    };
    let recent = &longest[longest.len().saturating_sub(CONTEXT_OPERATIONS)..];
    let is_relevant = |(index, each): &(usize, &Settled)| {
        let overlaps = each.operation.invoked <= culprit.by && culprit.operation.invoked <= each.by;
        let wrote_it = wanted.is_some() && each.operation.call.written() == wanted;
        overlaps || wrote_it || recent.contains(index)
    };
    let context = settled.iter().enumerate().filter(is_relevant);
    (culprit.operation, context.map(|(_, each)| each.operation.clone()).collect())
}
