//! Voting on replicas' replies: answer at enough matches, keep listening, and note who differed.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::Incarnation;

/// So many wrong replies in a row convict a replica.
pub const STRIKES_MAX: u32 = 3;
/// How long a decided poll waits for the other replicas: two seconds, or until so many are waiting.
const LISTENING_TICKS: u64 = 80;
const LISTENING_MAX: usize = 4096;
/// The pace follows this many decisions.
const DURATIONS_KEPT: usize = 64;
const PATIENCE_TICKS_MIN: u64 = 4;
const PATIENCE_TICKS_MAX: u64 = 80;

/// How one replica has voted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Conduct {
    /// Wrong replies in a row. At [`STRIKES_MAX`] it stays.
    pub strikes: u32,
    pub matches: u64,
    /// Polls in a row that it has not answered.
    pub silences: u64,
}

/// A poll is about one batch of requests, and has a number. The caller sees to it that each vote is
/// from the replica that it names, and that the replica has a vote.
pub struct Voter {
    needed: usize,
    open: BTreeMap<u64, Open>,
    decided: BTreeMap<u64, Decided>,
    conduct: BTreeMap<Incarnation, Conduct>,
    /// In ticks.
    durations: VecDeque<u64>,
}

struct Open {
    since: u64,
    votes: BTreeMap<Incarnation, Vec<Bytes>>,
}

struct Decided {
    since: u64,
    /// Hashes, since a silent replica would otherwise keep large replies in memory.
    replies: Vec<Fingerprint>,
    awaited: Vec<Incarnation>,
}

#[derive(PartialEq)]
enum Fingerprint {
    Short(Vec<u8>),
    Long(blake3::Hash),
}

impl Fingerprint {
    const SHORT_BYTES_MAX: usize = 128;

    fn of(reply: &[u8]) -> Self {
        if reply.len() <= Self::SHORT_BYTES_MAX {
            Self::Short(reply.into())
        } else {
            Self::Long(blake3::hash(reply))
        }
    }

    fn fits(&self, reply: &[u8]) -> bool {
        match self {
            Self::Short(bytes) => bytes == reply,
            Self::Long(hash) => *hash == blake3::hash(reply),
        }
    }
}

impl Conduct {
    pub fn is_convicted(&self) -> bool {
        self.strikes >= STRIKES_MAX
    }

    fn judge(&mut self, right: &[Fingerprint], given: &[Bytes]) {
        self.silences = 0;
        let is_whole = given.len() == right.len();
        for (index, right) in right.iter().enumerate() {
            let is_right = is_whole && right.fits(&given[index]);
            self.matches += u64::from(is_right);
            if !self.is_convicted() {
                self.strikes = if is_right { 0 } else { self.strikes + 1 };
            }
        }
    }
}

impl Voter {
    pub fn new(needed: usize) -> Self {
        let (open, decided, conduct) = Default::default();
        Self { needed, open, decided, conduct, durations: VecDeque::new() }
    }

    pub fn conduct(&self) -> &BTreeMap<Incarnation, Conduct> {
        &self.conduct
    }

    /// A replica that is replaced takes its record and its open votes with it.
    pub fn set_replicas(&mut self, replicas: impl Iterator<Item = Incarnation>) {
        self.conduct =
            replicas.map(|id| (id, self.conduct.get(&id).copied().unwrap_or_default())).collect();
        for poll in self.open.values_mut() {
            poll.votes.retain(|replica, _| self.conduct.contains_key(replica));
        }
    }

    /// How many ticks to wait for a decision before asking again: twice the slowest of late. So it
    /// falls again once the slow ones are past.
    pub fn patience(&self) -> u64 {
        let slowest = self.durations.iter().max().copied().unwrap_or_default();
        (2 * slowest).clamp(PATIENCE_TICKS_MIN, PATIENCE_TICKS_MAX)
    }

    /// False if it is open already.
    pub fn open(&mut self, poll: u64, now: u64) -> bool {
        let is_new = !self.open.contains_key(&poll);
        self.open.entry(poll).or_insert(Open { since: now, votes: BTreeMap::new() });
        is_new
    }

    /// Gives the replies at the vote that decides the poll. A replica's first vote is its only one.
    pub fn vote(
        &mut self,
        poll: u64,
        replica: Incarnation,
        replies: Vec<Bytes>,
        now: u64,
    ) -> Option<Vec<Bytes>> {
        let conduct = self.conduct.get_mut(&replica)?;
        if let Some(decided) = self.decided.get_mut(&poll) {
            if decided.awaited.extract_if(.., |id| *id == replica).count() > 0 {
                conduct.judge(&decided.replies, &replies);
            }
            if decided.awaited.is_empty() {
                self.decided.remove(&poll);
            }
            return None;
        }
        let open = self.open.get_mut(&poll).filter(|open| !open.votes.contains_key(&replica))?;
        let matching = 1 + open.votes.values().filter(|other| **other == replies).count();
        open.votes.insert(replica, replies);
        if matching < self.needed {
            return None;
        }

        let Open { since, mut votes } = self.open.remove(&poll)?;
        let replies: Vec<_> = votes[&replica].iter().map(|reply| Fingerprint::of(reply)).collect();
        let mut awaited = Vec::new();
        for (id, conduct) in &mut self.conduct {
            match votes.get(id) {
                Some(given) => conduct.judge(&replies, given),
                None => awaited.push(*id),
            }
        }
        self.decided.insert(poll, Decided { since: now, replies, awaited });
        self.durations.truncate(DURATIONS_KEPT - 1);
        self.durations.push_front(now - since);
        votes.remove(&replica)
    }

    /// Forgets the polls that nobody waits for, and stops listening to the old ones.
    pub fn tick(&mut self, now: u64, is_awaited: impl Fn(u64) -> bool) {
        self.open.retain(|poll, _| is_awaited(*poll));
        while let Some((_, oldest)) = self.decided.first_key_value()
            && (oldest.since + LISTENING_TICKS <= now || self.decided.len() > LISTENING_MAX)
        {
            for silent in self.decided.pop_first().into_iter().flat_map(|(_, it)| it.awaited) {
                self.conduct.entry(silent).and_modify(|conduct| conduct.silences += 1);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn voter() -> Voter {
        let mut voter = Voter::new(2);
        voter.set_replicas((0..4).map(Incarnation));
        voter
    }

    /// Each vote is a replica and its reply. Gives the vote that decided, and the decision.
    fn poll(
        voter: &mut Voter,
        number: u64,
        votes: &[(u64, &'static str)],
    ) -> Option<(usize, Bytes)> {
        voter.open(number, 0);
        let outcomes = votes
            .iter()
            .map(|(id, reply)| voter.vote(number, Incarnation(*id), vec![(*reply).into()], 0));
        let mut decisions: Vec<_> =
            outcomes.enumerate().filter_map(|(at, it)| Some((at, it?.remove(0)))).collect();
        assert!(decisions.len() <= 1);
        decisions.pop()
    }

    #[test]
    fn it_takes_two_distinct_replicas_that_have_a_vote() {
        let votes = [
            (0, "lie"),
            (0, "lie"),
            (9, "lie"),
            (1, "truth"),
            (0, "truth"),
            (2, "truth"),
            (3, "truth"),
        ];
        assert_eq!(poll(&mut voter(), 0, &votes), Some((5, "truth".into())));
    }

    #[test]
    fn a_late_liar_earns_strikes_and_only_three_in_a_row_convict() {
        let mut voter = voter();
        let strikes = (0..).zip(["lie", "lie", "truth", "lie", "lie", "lie", "truth"]).map(
            |(number, reply)| {
                poll(&mut voter, number, &[(1, "truth"), (2, "truth"), (0, reply)]);
                voter.conduct()[&Incarnation(0)].strikes
            },
        );
        assert_eq!(strikes.collect::<Vec<_>>(), [1, 2, 0, 1, 2, 3, 3]);
        assert_eq!(voter.conduct()[&Incarnation(3)].silences, 0, "it may only be slow");
        voter.tick(LISTENING_TICKS, |_| true);
        assert_eq!(voter.conduct()[&Incarnation(3)], Conduct { silences: 7, ..Conduct::default() });
    }

    #[test]
    fn a_right_reply_with_one_too_many_is_a_strike() {
        let mut voter = voter();
        poll(&mut voter, 0, &[(1, "truth"), (2, "truth")]);
        voter.vote(0, Incarnation(0), vec!["truth".into(), "more".into()], 0);
        assert_eq!(voter.conduct()[&Incarnation(0)].strikes, 1);
    }

    #[test]
    fn patience_rises_with_a_slow_decision_and_falls_again() {
        let mut voter = voter();
        let mut decide_in = |number, ticks| {
            voter.open(number, 0);
            (0..2).for_each(|id| drop(voter.vote(number, Incarnation(id), vec![], ticks)));
            voter.patience()
        };
        assert_eq!([decide_in(0, 0), decide_in(1, 15), decide_in(2, 500)], [4, 30, 80]);
        assert_eq!(
            (3..3 + DURATIONS_KEPT as u64).map(|number| decide_in(number, 1)).last(),
            Some(4)
        );
    }
}
