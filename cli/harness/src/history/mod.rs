//! Histories of operations on keys, and whether they are linearizable.
//!
//! Nothing here touches a clock or the network, so the simulator uses it as well. Every key starts
//! absent, and no two writes to one key may carry the same value.

pub mod kv;
mod register;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

pub type Value = u64;
pub type History = Vec<Operation>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operation {
    pub client: u32,
    pub key: String,
    pub call: Call,
    /// On any clock that all clients share. Operations that meet at one instant are concurrent.
    pub invoked: Duration,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    Get,
    Put(Value),
    Delete,
    /// Writes `new` if the key holds `expected`, where `None` is absent. Otherwise reads the key.
    CompareAndSwap {
        expected: Option<Value>,
        new: Value,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Completed {
        at: Duration,
        reply: Reply,
    },
    /// It failed or timed out. It may take effect once, at any later time, or never.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reply {
    /// To a put, a delete, or a compare-and-swap that swapped.
    Written,
    /// To a get, or a compare-and-swap that found something other than it expected.
    Found(Option<Value>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub key: String,
    pub problem: Problem,
    /// The operations that show the problem, in order of invocation.
    pub operations: Vec<Operation>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Problem {
    /// No order of the operations explains this one's reply.
    NotLinearizable(Box<Operation>),
    /// The search ran out of room, so nothing is proved.
    GaveUp,
    /// The history is at fault, not the store.
    ValueWrittenTwice(Value),
}

/// Checks each key on its own, which is enough because linearizability composes.
///
/// Memory grows with the square of the operations on one key. Keep them to a few thousand, by
/// moving on to fresh keys.
pub fn check(history: &[Operation]) -> Result<(), Violation> {
    let mut by_key = BTreeMap::<&str, Vec<&Operation>>::new();
    for operation in history {
        by_key.entry(&operation.key).or_default().push(operation);
    }
    by_key.into_iter().try_for_each(|(key, mut operations)| {
        operations.sort_by_key(|operation| operation.invoked);
        register::check(key, &operations)
    })
}

impl Call {
    /// The value that it stores if it takes effect.
    pub fn written(self) -> Option<Value> {
        match self {
            Self::Put(value) | Self::CompareAndSwap { new: value, .. } => Some(value),
            Self::Get | Self::Delete => None,
        }
    }
}

impl Operation {
    pub fn completed(&self) -> Option<Duration> {
        match self.outcome {
            Outcome::Completed { at, .. } => Some(at),
            Outcome::Unknown => None,
        }
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "client {} at {:.6?}: {:?} ", self.client, self.invoked, self.call)?;
        match self.outcome {
            Outcome::Completed { at, reply } => write!(f, "gave {reply:?} at {at:.6?}"),
            Outcome::Unknown => write!(f, "has an unknown outcome"),
        }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "key {:?}: ", self.key)?;
        match &self.problem {
            Problem::NotLinearizable(culprit) => write!(f, "no order explains that {culprit}")?,
            Problem::GaveUp => write!(f, "too many operations, or too many at once, to check")?,
            Problem::ValueWrittenTwice(value) => write!(f, "two writes carry the value {value}")?,
        }
        self.operations.iter().try_for_each(|operation| write!(f, "\n  {operation}"))
    }
}

impl std::error::Error for Violation {}
