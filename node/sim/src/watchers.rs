//! Watchers that move from member to member and resume as etcd's clients do. What they get must be
//! the committed history, with nothing missing, repeated or out of order.

use std::time::Duration;

use quorate_protocols::Slot;
use quorate_replica::Participant;
use quorate_services::StateMachine;
use quorate_services::kv::{Feed, Interruption, pb};

use crate::Bug;
use crate::checks::Failure;
use crate::subjects::Simulated;
use crate::world::World;

/// The longest pause of each. The slow one falls behind compaction.
const PAUSES_MILLIS: [u64; 2] = [200, 6000];

#[derive(Default)]
pub struct Watchers {
    /// Every change, from the first member to apply it.
    history: Vec<pb::Event>,
    /// For each watcher, the revision that it resumes from and its place in the history.
    cursors: [(i64, usize); 2],
}

impl Watchers {
    pub fn have_caught_up(&self) -> bool {
        self.cursors.iter().all(|(_, place)| *place == self.history.len())
    }
}

fn everything(start_revision: i64) -> pb::WatchCreateRequest {
    let (key, range_end) = ("\0".into(), "\0".into());
    pb::WatchCreateRequest { key, range_end, start_revision, prev_kv: true, ..Default::default() }
}

fn revision_of(event: &pb::Event) -> i64 {
    event.kv.as_ref().map_or(0, |kv| kv.mod_revision)
}

impl<P: Simulated> World<P> {
    /// The history has a change for each position, so its length is the position to read from.
    pub fn record_changes(&mut self, seat: usize, applied_before: Slot) {
        let replica = self.machines[seat].replica().filter(|it| it.applied() > applied_before);
        let Some(feed) = replica.and_then(|replica| P::store(replica)).map(StateMachine::feed)
        else {
            return;
        };
        while let Ok(page) = feed.read(&everything(0), self.watchers.history.len() as u64)
            && !page.events.is_empty()
        {
            for event in page.events {
                if event.r#type() == pb::EventType::Delete {
                    self.note_deletion(&event.kv.clone().unwrap_or_default().key);
                }
                self.watchers.history.push(event);
            }
        }
    }

    pub fn start_watchers(&mut self) {
        self.watchers.cursors.fill((1, 0));
        (0..PAUSES_MILLIS.len()).for_each(|watcher| self.step_watcher(watcher));
    }

    fn step_watcher(&mut self, watcher: usize) {
        let seat = self.client_seat();
        let is_sound = self.checks.diverged.is_none();
        if let Some(store) =
            self.machines[seat].replica().filter(|_| is_sound).and_then(|it| P::store(it))
        {
            let feed = store.feed();
            self.resume(watcher, &feed);
        }
        let pause: Duration = self.millis(1..=PAUSES_MILLIS[watcher]);
        self.after(pause, move |world| world.step_watcher(watcher));
    }

    fn resume(&mut self, watcher: usize, feed: &Feed) {
        let Watchers { history, cursors } = &mut self.watchers;
        let (from, place) = &mut cursors[watcher];
        match feed.position_of(*from).and_then(|position| feed.read(&everything(*from), position)) {
            Ok(page) => {
                let due =
                    history[*place..].iter().take_while(|it| revision_of(it) <= page.revision);
                if !due.eq(&page.events) {
                    let got =
                        format!("{:?} from revision {from} to {}", page.events, page.revision);
                    self.checks.failure.get_or_insert(Failure::Watch(got));
                }
                self.checks.tally.note("events watched", page.events.len() as u64);
                *place += page.events.len();
                if page.revision >= *from || self.bug == Some(Bug::WatchGoesBack) {
                    *from = page.revision + 1;
                }
            }
            Err(Interruption::Compacted(revision)) => {
                self.checks.tally.note("watches compacted", 1);
                (*from, *place) =
                    (revision, history.partition_point(|it| revision_of(it) < revision));
            }
            Err(Interruption::Damaged(_)) => {}
        }
    }
}
