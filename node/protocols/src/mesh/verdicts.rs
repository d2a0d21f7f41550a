//! From everybody's bulletins to a verdict on each member and link.
//!
//! A witness is a member to which a chain of "hears" leads from this one. The last bulletin of a
//! dead member therefore stops counting as soon as its neighbours miss it.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::MemberId;
use super::board::{Board, Bulletin};
use crate::detector::{Boot, UNKNOWN_BOOT};

/// Judging reads the whole board, so a large mesh does it less often.
const WAIT_PER_MEMBER: Duration = Duration::from_micros(200);
/// A doubt waits for a quiet board, but for no more than this many settling times.
const SETTLINGS_MAX: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    Alive,
    Suspected,
}

/// `to` does not hear `from`, though both are alive.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cut {
    pub from: String,
    pub to: String,
    /// `from` still hears `to`.
    pub one_way: bool,
}

impl fmt::Display for Cut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { from, to, one_way } = self;
        write!(f, "{to} does not hear {from}")?;
        if *one_way { write!(f, ", though {from} hears {to}") } else { Ok(()) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "type")]
pub enum Change {
    Joined {
        name: String,
    },
    Suspected {
        name: String,
    },
    Restored {
        name: String,
    },
    /// A new incarnation, whose predecessor ended without leaving.
    Restarted {
        name: String,
    },
    /// It stopped on purpose, or was taken off the roster.
    Left {
        name: String,
    },
    LinkCut(Cut),
    LinkRestored {
        from: String,
        to: String,
    },
}

#[derive(Default)]
pub(super) struct Verdicts {
    files: BTreeMap<MemberId, File>,
    /// By subject and observer.
    accusations: BTreeMap<(MemberId, MemberId), Accusation>,
    last_news: Duration,
    last_judged: Duration,
    due: Option<Duration>,
}

/// What is known of one listed member.
pub(super) struct File {
    pub name: String,
    pub boot: Boot,
    /// `None` before it is first heard of, and after it has left.
    pub state: Option<State>,
    pub failures: u64,
    /// The predecessor of this boot, if it ended without leaving.
    pub crashed: Option<Boot>,
    has_left: bool,
    doubted_since: Option<Duration>,
    /// A member that comes back from behind a partition misses everybody for a moment. `None`
    /// while it is still away.
    trusted_from: Option<Duration>,
}

struct Accusation {
    one_way: bool,
    /// Of its present shape, since the two directions of a link do not mend at the same instant.
    since: Duration,
    cut: Option<Cut>,
}

#[derive(Clone, Default)]
struct Tally {
    hearers: usize,
    accusers: Vec<MemberId>,
    /// How many neighbours it last said that it had.
    observers: usize,
}

impl Verdicts {
    pub fn files(&self) -> &BTreeMap<MemberId, File> {
        &self.files
    }

    pub fn state(&self, id: MemberId) -> Option<State> {
        self.files.get(&id)?.state
    }

    pub fn is_down(&self, id: MemberId) -> bool {
        self.files
            .get(&id)
            .is_some_and(|file| file.has_left || file.state == Some(State::Suspected))
    }

    pub fn cuts(&self) -> impl Iterator<Item = &Cut> {
        self.accusations.values().filter_map(|accusation| accusation.cut.as_ref())
    }

    pub fn next_due(&self) -> Option<Duration> {
        self.due
    }

    pub fn note_news(&mut self, now: Duration) {
        self.last_news = now;
        self.judge_by(now.max(self.last_judged + WAIT_PER_MEMBER * self.files.len() as u32));
    }

    /// From now on it can be suspected, even if it is never heard.
    pub fn expect(&mut self, id: MemberId, name: &str) -> &mut File {
        self.files.entry(id).or_insert_with(|| File {
            name: name.into(),
            boot: UNKNOWN_BOOT,
            state: None,
            failures: 0,
            crashed: None,
            has_left: false,
            doubted_since: None,
            trusted_from: Some(Duration::ZERO),
        })
    }

    pub fn expect_again(&mut self, id: MemberId) {
        self.files.entry(id).and_modify(|file| (file.boot, file.has_left) = (UNKNOWN_BOOT, false));
    }

    pub fn forget(&mut self, id: MemberId, changes: &mut Vec<Change>) {
        let listed = self.files.remove(&id).filter(|file| file.state.is_some());
        changes.extend(listed.map(|file| Change::Left { name: file.name }));
    }

    /// Takes a member's word that it has started or is leaving. True if that is news.
    pub fn follow(&mut self, id: MemberId, bulletin: &Bulletin, changes: &mut Vec<Change>) -> bool {
        let file = self.expect(id, &bulletin.name);
        if (file.boot, file.has_left) == (bulletin.boot, bulletin.is_leaving) {
            return false;
        }
        let name = file.name.clone();
        if bulletin.is_leaving {
            changes.extend(file.state.take().map(|_| Change::Left { name }));
        } else {
            let has_crashed = file.state.is_some() && file.boot != UNKNOWN_BOOT;
            file.crashed = has_crashed.then_some(file.boot);
            match file.state.replace(State::Alive) {
                None => changes.push(Change::Joined { name }),
                Some(State::Alive) => {
                    file.failures += 1;
                    changes.push(Change::Restarted { name });
                }
                Some(State::Suspected) => {
                    changes.extend(has_crashed.then(|| Change::Restarted { name: name.clone() }));
                    changes.push(Change::Restored { name });
                }
            }
        }
        (file.boot, file.has_left, file.doubted_since) = (bulletin.boot, bulletin.is_leaving, None);
        true
    }

    /// Gives the members whose verdict has changed. `settling` is how long it takes all the
    /// observers of a member to notice the same thing.
    pub fn judge(
        &mut self,
        me: MemberId,
        board: &Board,
        settling: Duration,
        now: Duration,
        changes: &mut Vec<Change>,
    ) -> Vec<MemberId> {
        if self.due.take_if(|due| *due <= now).is_none() {
            return Vec::new();
        }
        self.last_judged = now;
        let tallies = self.hear_witnesses(me, board, now);
        let (mut changed, mut wakes) = (Vec::new(), Vec::new());
        for ((id, file), tally) in self.files.iter_mut().zip(&tallies) {
            let accusers = tally.accusers.len();
            let is_unheard = tally.hearers == 0 && *id != me && file.boot != UNKNOWN_BOOT;
            let is_doubted = !file.has_left && (accusers > tally.hearers || is_unheard);
            file.doubted_since = is_doubted.then(|| file.doubted_since.unwrap_or(now));
            // Short of a majority of all its observers, the rest may be dead, or only slow to tell.
            let verdict_at = file.doubted_since.map(|since| match tally.observers {
                observers if observers > 0 && 2 * accusers > observers => now,
                _ => (since.max(self.last_news) + settling).min(since + settling * SETTLINGS_MAX),
            });
            let name = || file.name.clone();
            match (verdict_at, file.state == Some(State::Suspected)) {
                (Some(at), false) if at <= now => {
                    changes.push(Change::Suspected { name: name() });
                    (file.state, file.failures) = (Some(State::Suspected), file.failures + 1);
                    changed.push(*id);
                }
                (None, true) if tally.hearers > 0 || *id == me => {
                    changes.push(Change::Restored { name: name() });
                    file.state = Some(State::Alive);
                    changed.push(*id);
                }
                (Some(at), false) => wakes.push(at),
                (_, _) => {}
            }
            if tally.hearers == 0 && *id != me && file.state == Some(State::Suspected) {
                file.trusted_from = None;
            } else {
                wakes.extend(
                    Some(*file.trusted_from.get_or_insert(now + settling)).filter(|at| *at > now),
                );
            }
        }
        wakes.into_iter().for_each(|at| self.judge_by(at));
        self.judge_links(&tallies, board, settling, now, changes);
        changed
    }

    /// One tally for each file, in their order.
    fn hear_witnesses(&self, me: MemberId, board: &Board, now: Duration) -> Vec<Tally> {
        let (posters, bulletins): (Vec<_>, Vec<_>) = board.all().unzip();
        let subjects: Vec<MemberId> = self.files.keys().copied().collect();
        let mut tallies = vec![Tally::default(); subjects.len()];
        for (id, bulletin) in board.all() {
            if let Ok(subject) = subjects.binary_search(&id) {
                tallies[subject].observers = bulletin.hears.len() + bulletin.misses.len();
            }
        }

        let mut is_reached = vec![false; posters.len()];
        let mut frontier = vec![me];
        while let Some(id) = frontier.pop() {
            let Ok(witness) = posters.binary_search(&id) else { continue };
            if std::mem::replace(&mut is_reached[witness], true) {
                continue;
            }
            let Bulletin { hears, misses, .. } = bulletins[witness];
            frontier.extend(hears);
            for subject in hears.iter().filter_map(|heard| subjects.binary_search(heard).ok()) {
                tallies[subject].hearers += 1;
            }
            for (missed, boot) in misses {
                let is_current = self.files.get(missed).is_some_and(|file| file.boot <= *boot);
                let trusted_from = self.files.get(&id).and_then(|file| file.trusted_from);
                if let Ok(subject) = subjects.binary_search(missed)
                    && is_current
                    && trusted_from.is_some_and(|from| from <= now)
                {
                    tallies[subject].accusers.push(id);
                }
            }
        }
        tallies
    }

    /// An accusation that outlasts the settling time with no majority behind it is a bad link.
    fn judge_links(
        &mut self,
        tallies: &[Tally],
        board: &Board,
        settling: Duration,
        now: Duration,
        changes: &mut Vec<Change>,
    ) {
        let is_clear =
            |file: &File| file.state == Some(State::Alive) && file.doubted_since.is_none();
        let mut earlier = std::mem::take(&mut self.accusations);
        let mut wakes = Vec::new();
        for ((subject, file), tally) in self.files.iter().zip(tallies).filter(|it| is_clear(it.0.1))
        {
            for observer in tally.accusers.iter().filter(|id| is_clear(&self.files[id])) {
                let key = (*subject, *observer);
                let one_way = board.get(*subject).is_some_and(|it| it.hears.contains(observer));
                let mut accusation = match earlier.remove(&key) {
                    Some(same) if same.one_way == one_way => same,
                    other => Accusation { one_way, since: now, cut: other.and_then(|it| it.cut) },
                };
                if accusation.since + settling <= now {
                    let (from, to) = (file.name.clone(), self.files[observer].name.clone());
                    let cut = Cut { from, to, one_way };
                    if accusation.cut.replace(cut.clone()).as_ref() != Some(&cut) {
                        changes.push(Change::LinkCut(cut));
                    }
                } else {
                    wakes.push(accusation.since + settling);
                }
                self.accusations.insert(key, accusation);
            }
        }
        let ended = earlier.into_values().filter_map(|accusation| accusation.cut);
        changes.extend(ended.map(|Cut { from, to, .. }| Change::LinkRestored { from, to }));
        wakes.into_iter().for_each(|at| self.judge_by(at));
    }

    fn judge_by(&mut self, deadline: Duration) {
        self.due = Some(self.due.map_or(deadline, |due| due.min(deadline)));
    }
}
