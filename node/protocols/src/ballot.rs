use serde::{Deserialize, Serialize};

use crate::Incarnation;

/// Ordered by round, then by proposer, so no two proposers ever share one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Ballot {
    pub round: u64,
    pub proposer: Incarnation,
}

impl Ballot {
    pub fn next_for(self, proposer: Incarnation) -> Self {
        Self { round: self.round + 1, proposer }
    }
}
