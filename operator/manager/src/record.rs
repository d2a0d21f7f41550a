//! What the manager remembers: who founded the cluster, which seats it has, and which repairs it
//! has had to repeat.

use std::collections::BTreeMap;

use quorate_admin::state::Seed;
use quorate_admin::{Incarnation, Member};
use serde::{Deserialize, Serialize};

use crate::{Process, Recovery, Refounding, Seat};

/// A member that stays healthy for this long after a repair starts with a clean slate.
const FORGIVEN_AFTER_SECONDS: i64 = 3600;
const RESTART_WAIT_SECONDS: i64 = 10;
const RESTART_WAIT_SECONDS_MAX: i64 = 300;
/// The wait before each further rebuild of one member. After the last, rebuilding halts.
const REBUILD_WAITS_SECONDS: [i64; 5] = [0, 0, 30, 60, 120];
/// How many of those have no wait.
pub const PROMPT_REBUILDS: u32 = 2;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// Of every role that has been founded. Nobody is ever taken off it.
    pub founders: Vec<Member>,
    /// What it was founded from, if not from nothing.
    pub seed: Option<Seed>,
    pub recovery: Option<Recovery>,
    /// Of the seats with a disk. A founder's is `Held` until it says otherwise.
    tenures: BTreeMap<String, Tenure>,
    /// By seat, the start of the last process that was to be restarted for a changed spec.
    updates: BTreeMap<String, i64>,
    restarts: BTreeMap<String, Streak>,
    rebuilds: BTreeMap<String, Streak>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Streak {
    count: u32,
    last: i64,
    incarnation: Incarnation,
    /// The start and the token of a process that must be wiped whatever it says, or fails to say.
    condemned: Option<(i64, u32)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Tenure {
    /// No member is in it, or can be before this changes. So its disk is of no use.
    Vacant,
    Held,
    /// Its retirement has begun, and is finished even if the spec asks for it again.
    Leaving,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Permit {
    Granted,
    NotYet,
    Halted,
}

impl Record {
    /// The first of the cluster that is founded in this one's place.
    pub fn refounded(&self, request: &Refounding) -> Self {
        let Refounding { cluster_id, survivor, backup, .. } = request.clone();
        let mut predecessors = self.recovery.clone().map_or(vec![], |it| it.predecessors);
        predecessors.push(cluster_id);
        let seats = self.founders.iter().map(|founder| &founder.name).chain(self.tenures.keys());
        Self {
            recovery: Some(Recovery { predecessors, survivor, backup, deadlines: BTreeMap::new() }),
            tenures: seats.map(|seat| (seat.clone(), Tenure::Vacant)).collect(),
            ..Self::default()
        }
    }

    pub(crate) fn add_founders(&mut self, founders: &[Member]) {
        self.tenures.retain(|seat, _| founders.iter().all(|founder| founder.name != *seat));
        self.founders.extend_from_slice(founders);
    }

    /// Whether the platform must keep the seat, whatever the spec says.
    pub fn holds(&self, seat: &str) -> bool {
        self.tenure(seat) != Tenure::Vacant
    }

    /// The platform destroys the disks of those that the spec does not ask for.
    pub fn vacant_seats(&self) -> impl Iterator<Item = &str> {
        let recovery = self.recovery.as_ref().filter(|_| self.seed.is_none());
        let last_copy = recovery.and_then(|recovery| recovery.survivor.as_deref());
        let seats = self.tenures.keys().map(String::as_str);
        seats.filter(move |seat| !self.holds(seat) && Some(*seat) != last_copy)
    }

    pub(crate) fn tenure(&self, seat: &str) -> Tenure {
        let is_founder = self.founders.iter().any(|founder| founder.name == seat);
        self.tenures.get(seat).copied().unwrap_or(if is_founder {
            Tenure::Held
        } else {
            Tenure::Vacant
        })
    }

    /// Whether it was taken by scaling up, perhaps after an earlier member was told to leave it.
    pub(crate) fn is_added(&self, seat: &str) -> bool {
        self.tenures.get(seat) == Some(&Tenure::Held)
    }

    pub(crate) fn set_tenure(&mut self, seat: &str, tenure: Tenure) {
        self.tenures.insert(seat.into(), tenure);
    }

    /// Counts the rebuild if it is granted. Asking again for the same incarnation is free, since
    /// the first attempt may have died with its host.
    pub(crate) fn ask_to_rebuild(&mut self, member: &Member, now: i64) -> Permit {
        let streak = self.rebuilds.entry(member.name.clone()).or_default();
        if streak.count > 0 && streak.incarnation == member.incarnation {
            return Permit::Granted;
        }
        match REBUILD_WAITS_SECONDS.get(streak.count as usize) {
            None => Permit::Halted,
            Some(wait) if *wait > 0 && now < streak.last + wait => Permit::NotYet,
            Some(_) => {
                *streak = Streak {
                    count: streak.count + 1,
                    last: now,
                    incarnation: member.incarnation,
                    condemned: None,
                };
                Permit::Granted
            }
        }
    }

    pub(crate) fn condemn(&mut self, seat: &Seat) {
        if let (Some(streak), Process::Running { since }) =
            (self.rebuilds.get_mut(&seat.name), seat.process)
        {
            streak.condemned = Some((since, seat.token));
        }
    }

    /// A wipe changes both the process and the token. A liar can change only the first.
    pub(crate) fn is_condemned(&self, seat: &Seat) -> bool {
        let condemned = self.rebuilds.get(&seat.name).and_then(|streak| streak.condemned);
        condemned.is_some_and(|(since, token)| {
            seat.process == Process::Running { since } || seat.token == token
        })
    }

    /// A liar may pose as a newcomer, to get its old keys admitted again.
    pub(crate) fn has_revoked(&self, name: &str, incarnation: Incarnation) -> bool {
        self.rebuilds
            .get(name)
            .is_some_and(|streak| streak.count > 0 && streak.incarnation == incarnation)
    }

    /// Counts the restart if it is granted. The wait doubles each time.
    pub(crate) fn ask_to_restart(&mut self, name: &str, now: i64) -> bool {
        let streak = self.restarts.entry(name.into()).or_default();
        let wait = RESTART_WAIT_SECONDS << streak.count.saturating_sub(1).min(8);
        if streak.count > 0 && now < streak.last + wait.min(RESTART_WAIT_SECONDS_MAX) {
            return false;
        }
        *streak = Streak { count: streak.count + 1, last: now, ..*streak };
        true
    }

    pub(crate) fn note_update(&mut self, seat: &Seat) {
        if let Process::Running { since } = seat.process {
            self.updates.insert(seat.name.clone(), since);
        }
    }

    pub(crate) fn is_being_updated(&self, seat: &Seat) -> bool {
        matches!(seat.process, Process::Running { since } if Some(&since) <= self.updates.get(&seat.name))
    }

    pub(crate) fn note_healthy(&mut self, name: &str, now: i64) {
        for streaks in [&mut self.restarts, &mut self.rebuilds] {
            streaks.retain(|of, streak| of != name || now < streak.last + FORGIVEN_AFTER_SECONDS);
        }
    }

    pub(crate) fn forget_all_but(&mut self, is_seat: impl Fn(&str) -> bool) {
        self.restarts.retain(|name, _| is_seat(name));
    }

    /// How often it has been rebuilt since it was last healthy for long.
    pub fn rebuilds_of(&self, name: &str) -> u32 {
        self.rebuilds.get(name).map_or(0, |streak| streak.count)
    }

    pub(crate) fn forgive(&mut self, name: &str) {
        self.rebuilds.remove(name);
    }

    pub(crate) fn forgive_all(&mut self) {
        self.restarts.clear();
        self.rebuilds.clear();
    }
}
