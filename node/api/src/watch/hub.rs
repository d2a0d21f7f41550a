//! Finds the watches that each change concerns, so that the others cost nothing.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use bytes::Bytes;
use quorate_services::kv::{Feed, Span, pb};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, MissedTickBehavior, interval};

use crate::{KvBackend, Unavailable};

/// Three election time-outs, as in etcd.
const LEADERLESS_AFTER: Duration = Duration::from_millis(1350);
const LEADER_POLL: Duration = Duration::from_millis(100);
/// For all watches together: about 250,000 with short keys.
const BYTES_MAX: usize = 128 << 20;
const BYTES_PER_WATCH: usize = 448;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Condition {
    Serving,
    /// For longer than an election takes.
    Leaderless,
    Stopped,
}

pub(crate) struct Hub {
    feeds: watch::Receiver<Option<Arc<Feed>>>,
    condition: watch::Sender<Condition>,
    board: Mutex<Board>,
}

/// A subscriber, and one of its watches.
type Address = (u64, i64);

#[derive(Default)]
pub(super) struct Board {
    /// Every change in it has been posted to the watches that it concerns.
    feed: Option<Arc<Feed>>,
    subscribers: HashMap<u64, Subscriber>,
    next_subscriber: u64,
    keys: HashMap<Bytes, HashSet<Address>>,
    ranges: HashMap<(Bytes, Bytes), HashSet<Address>>,
    bytes: usize,
}

struct Subscriber {
    /// For each watch with news, a position at or before the first of it.
    news: BTreeMap<i64, u64>,
    wake: Arc<Notify>,
}

impl Hub {
    pub fn start(backend: Arc<impl KvBackend>) -> Arc<Self> {
        let (feeds, condition) = (backend.subscribe(), watch::Sender::new(Condition::Serving));
        let hub = Arc::new(Self { feeds, condition, board: Mutex::default() });
        tokio::spawn(hub.clone().follow(backend));
        hub
    }

    pub fn feed(&self) -> Result<Arc<Feed>, Unavailable> {
        self.feeds.borrow().clone().ok_or(Unavailable::NotServing)
    }

    pub fn conditions(&self) -> watch::Receiver<Condition> {
        self.condition.subscribe()
    }

    /// Brought up to date, so it has every write that this member has acknowledged.
    pub(super) fn board(&self) -> MutexGuard<'_, Board> {
        let mut board = self.board.lock().expect("nothing panics under this lock");
        if let Ok(feed) = self.feed() {
            board.advance(feed);
        }
        board
    }

    async fn follow(self: Arc<Self>, backend: Arc<impl KvBackend>) {
        let (mut feeds, mut polls) = (self.feeds.clone(), interval(LEADER_POLL));
        polls.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut led_at, mut is_leaderless) = (Instant::now(), false);
        loop {
            tokio::select! {
                Ok(()) = feeds.changed() => drop(self.board()),
                _ = polls.tick() => {
                    if backend.origin().has_leader {
                        led_at = Instant::now();
                    }
                    is_leaderless = led_at.elapsed() >= LEADERLESS_AFTER;
                }
            }
            let now = match feeds.borrow().is_some() {
                false => Condition::Stopped,
                true if is_leaderless => Condition::Leaderless,
                true => Condition::Serving,
            };
            self.condition.send_if_modified(|condition| std::mem::replace(condition, now) != now);
        }
    }
}

impl Board {
    pub fn feed(&self) -> Result<Arc<Feed>, Unavailable> {
        self.feed.clone().ok_or(Unavailable::NotServing)
    }

    pub fn subscribe(&mut self, wake: Arc<Notify>) -> u64 {
        self.next_subscriber += 1;
        self.subscribers.insert(self.next_subscriber, Subscriber { news: BTreeMap::new(), wake });
        self.next_subscriber
    }

    pub fn unsubscribe(&mut self, subscriber: u64) {
        self.subscribers.remove(&subscriber);
    }

    pub fn take_news(&mut self, subscriber: u64) -> BTreeMap<i64, u64> {
        self.subscribers
            .get_mut(&subscriber)
            .map(|it| std::mem::take(&mut it.news))
            .unwrap_or_default()
    }

    pub fn add(
        &mut self,
        address: Address,
        watch: &pb::WatchCreateRequest,
    ) -> Result<(), Unavailable> {
        if self.bytes + size_of_watch(watch) > BYTES_MAX {
            return Err(Unavailable::Overloaded);
        }
        self.bytes += size_of_watch(watch);
        let (key, end) = (watch.key.clone(), watch.range_end.clone());
        match end.is_empty() {
            true => self.keys.entry(key).or_default().insert(address),
            false => self.ranges.entry((key, end)).or_default().insert(address),
        };
        Ok(())
    }

    pub fn remove(&mut self, address: Address, watch: &pb::WatchCreateRequest) {
        fn leave<K: Eq + std::hash::Hash>(
            all: &mut HashMap<K, HashSet<Address>>,
            key: K,
            address: Address,
        ) {
            if all.get_mut(&key).is_some_and(|them| them.remove(&address) && them.is_empty()) {
                all.remove(&key);
            }
        }
        self.bytes -= size_of_watch(watch);
        let (key, end) = (watch.key.clone(), watch.range_end.clone());
        match end.is_empty() {
            true => leave(&mut self.keys, key, address),
            false => leave(&mut self.ranges, (key, end), address),
        }
        if let Some(subscriber) = self.subscribers.get_mut(&address.0) {
            subscriber.news.remove(&address.1);
        }
    }

    fn advance(&mut self, feed: Arc<Feed>) {
        let Some(earlier) = self.feed.replace(feed.clone()) else { return };
        let Self { subscribers, keys, ranges, .. } = self;
        if earlier.rights_version() != feed.rights_version() {
            subscribers.values().for_each(|subscriber| subscriber.wake.notify_one());
        }
        let first = earlier.end();
        if first == feed.end() || (keys.is_empty() && ranges.is_empty()) {
            return;
        }
        let mut post = |addresses: &HashSet<Address>, position: u64| {
            for (subscriber, watch) in addresses {
                let Some(Subscriber { news, wake }) = subscribers.get_mut(subscriber) else {
                    continue;
                };
                if news.is_empty() {
                    wake.notify_one();
                }
                news.entry(*watch).or_insert(position);
            }
        };
        // After a snapshot there is no telling who has missed something.
        let Some(changed) = feed.keys_from(first) else {
            return keys
                .values()
                .chain(ranges.values())
                .for_each(|addresses| post(addresses, first));
        };
        let mut changed: Vec<(&[u8], u64)> = changed.zip(first..).collect();
        changed.sort_unstable();
        for same_key in changed.chunk_by(|a, b| a.0 == b.0) {
            let (key, position) = same_key[0];
            keys.get(key).into_iter().for_each(|addresses| post(addresses, position));
        }
        for ((start, end), addresses) in ranges.iter() {
            let lowest = changed.get(changed.partition_point(|(key, _)| *key < start));
            if lowest.is_some_and(|(key, _)| Span::new(start, end).contains(key)) {
                post(addresses, first);
            }
        }
    }
}

fn size_of_watch(watch: &pb::WatchCreateRequest) -> usize {
    BYTES_PER_WATCH + watch.key.len() + watch.range_end.len()
}
