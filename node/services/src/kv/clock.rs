//! Replicated time, which leases and tokens run on. It never runs ahead of real time.
//!
//! The leader proposes ticks by its own uptime. A tick names the time that it follows, so one from
//! a deposed leader is dropped, and the clock stands still while nobody leads. A timer that is set
//! waits to start until a tick whose proposer had seen it, so no time before a renewal counts.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::pb;
use crate::lthash::LtHash;
use crate::table::{Field, Rows, Table};

/// The most that the clock is behind its leader's while any timer runs.
pub(super) const STEP_MILLIS: u64 = 500;
/// Uptime is a count of ticks, each of which may be handled a little late.
const MARGIN_MILLIS: u64 = 25;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Clock {
    pub millis: u64,
    /// How many timers have been set.
    serial: u64,
}

/// Timers that have yet to start sort first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Timer {
    Set { serial: u64 },
    Running { ends: u64 },
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Timed<V> {
    pub value: V,
    pub timer: Timer,
    lifetime_millis: u64,
}

/// A table whose rows expire.
#[derive(Clone)]
pub(super) struct Timers<K, V> {
    table: Table<K, Timed<V>>,
    queue: imbl::OrdSet<(Timer, K)>,
}

/// One leader's mapping from its uptime to the clock, for one term. It is not replicated.
#[derive(Default)]
pub(super) struct Pacemaker {
    term: Option<u64>,
    offset_millis: i64,
}

impl Clock {
    /// False for a tick that another has overtaken.
    pub fn advance(&mut self, tick: &pb::Tick) -> bool {
        let follows = tick.from == self.millis && tick.to > tick.from;
        if follows {
            self.millis = tick.to;
        }
        follows
    }

    /// The least that is left of a timer, allowing for how far the clock may be behind.
    pub fn millis_left<V>(&self, timed: &Timed<V>) -> u64 {
        let left = match timed.timer {
            Timer::Set { .. } => timed.lifetime_millis,
            Timer::Running { ends } => ends.saturating_sub(self.millis),
        };
        left.saturating_sub(STEP_MILLIS)
    }
}

impl Pacemaker {
    /// The tick that is due from the leader of `term`, given the first timer of all.
    pub fn tick(
        &mut self,
        clock: Clock,
        first: Option<Timer>,
        uptime: Duration,
        term: u64,
    ) -> Option<pb::Tick> {
        let uptime = uptime.as_millis() as i64;
        let behind_by = clock.millis as i64 - uptime;
        if self.term.replace(term) != Some(term) || behind_by > self.offset_millis {
            self.offset_millis = behind_by;
        }
        let now = (uptime + self.offset_millis) as u64;
        let due = match first? {
            Timer::Set { .. } => 0,
            Timer::Running { ends } => ends.min(clock.millis + STEP_MILLIS),
        };
        (now > clock.millis && now >= due).then_some(pb::Tick {
            from: clock.millis,
            to: now,
            covers: clock.serial,
        })
    }
}

impl<K, V> Default for Timers<K, V> {
    fn default() -> Self {
        Self { table: Table::default(), queue: imbl::OrdSet::new() }
    }
}

impl<K: Field + Ord, V: Field> Timers<K, V> {
    pub fn get(&self, key: &K) -> Option<&Timed<V>> {
        self.table.get(key)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.table.iter().map(|(key, timed)| (key, &timed.value))
    }

    pub fn first(&self) -> Option<Timer> {
        self.queue.get_min().map(|(timer, _)| *timer)
    }

    pub fn set(&mut self, key: K, value: V, lifetime_millis: u64, clock: &mut Clock) {
        clock.serial += 1;
        self.put(key, Timed { value, timer: Timer::Set { serial: clock.serial }, lifetime_millis });
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        let timed = self.table.remove(key)?;
        self.queue.remove(&(timed.timer, key.clone()));
        Some(timed.value)
    }

    /// Starts the timers that the tick covers, and removes and gives at most `limit` that have
    /// ended.
    pub fn tick(&mut self, tick: &pb::Tick, limit: usize) -> Vec<K> {
        let covered = Timer::Set { serial: tick.covers };
        while let Some((_, key)) = self.queue.get_min().filter(|first| first.0 <= covered).cloned()
        {
            let timed = self.table.get(&key).expect("the queue holds only rows").clone();
            let ends = tick.to + timed.lifetime_millis + MARGIN_MILLIS;
            self.put(key, Timed { timer: Timer::Running { ends }, ..timed });
        }
        let running = self.queue.iter().skip_while(|(timer, _)| matches!(timer, Timer::Set { .. }));
        let ended = running.take_while(|(timer, _)| *timer <= Timer::Running { ends: tick.to });
        let ended: Vec<K> = ended.take(limit).map(|(_, key)| key.clone()).collect();
        ended.iter().for_each(|key| drop(self.remove(key)));
        ended
    }

    fn put(&mut self, key: K, timed: Timed<V>) {
        let timer = timed.timer;
        if let Some(old) = self.table.insert(key.clone(), timed) {
            self.queue.remove(&(old.timer, key.clone()));
        }
        self.queue.insert((timer, key));
    }
}

impl<K: Field + Ord, V: Field> Rows for Timers<K, V> {
    fn hash(&self) -> Option<&LtHash> {
        self.table.hash()
    }

    fn bytes(&self) -> u64 {
        self.table.bytes()
    }

    fn encoded(&self) -> Box<dyn Iterator<Item = Vec<u8>> + '_> {
        self.table.encoded()
    }

    fn restore(&mut self, row: &[u8]) -> Result<(), postcard::Error> {
        postcard::from_bytes(row).map(|(key, timed)| self.put(key, timed))
    }
}
