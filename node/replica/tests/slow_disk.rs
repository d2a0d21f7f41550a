//! A follower whose syncs do not end.

use quorate_protocols::paxos::Paxos;
use quorate_protocols::{Incarnation, Member, Membership, TICK};
use quorate_replica::storage::LogTask;
use quorate_replica::{Image, Limits, Replica};
use quorate_services::kv::Store;

const SLOW: usize = 2;

struct Trio {
    replicas: Vec<Replica<Paxos, Store, ()>>,
    is_hung: bool,
    unsynced: Option<u64>,
}

impl Trio {
    /// Member 0 leads, and the slow member's disk hangs on its first write.
    fn with_hung_disk() -> Self {
        let founder = |n| Member {
            name: format!("m{n}"),
            incarnation: Incarnation(n),
            voter: true,
            ..Member::default()
        };
        let genesis = || Image::genesis(Membership::founding((0..3).map(founder).collect()));
        let start = |n| {
            Replica::start(
                &quorate_protocols::Identity::new(Incarnation(n), &[]),
                1,
                genesis(),
                Limits::default(),
            )
        };
        let mut trio =
            Self { replicas: (0..3).map(start).collect(), is_hung: false, unsynced: None };
        trio.replicas[0].tick();
        trio.settle();
        trio.is_hung = true;
        trio.replicas[0].submit("write".into(), ());
        trio
    }

    fn settle(&mut self) {
        let mut is_busy = true;
        while std::mem::take(&mut is_busy) {
            for from in 0..3 {
                self.replicas[from].flush().unwrap();
                let outbox = std::mem::take(&mut self.replicas[from].outbox);
                is_busy |= !outbox.messages.is_empty() || !outbox.log.is_empty();
                for (to, message) in outbox.messages {
                    self.replicas[to.0 as usize].receive(Incarnation(from as u64), &message);
                }
                for task in outbox.log {
                    let LogTask::Append(append) = task else { continue };
                    if from == SLOW && self.is_hung {
                        self.unsynced = Some(append.number);
                    } else {
                        self.replicas[from].synced(append.number);
                    }
                }
            }
        }
    }

    fn run_for(&mut self, seconds: u128) {
        for _ in 0..seconds * 1000 / TICK.as_millis() {
            self.replicas.iter_mut().for_each(Replica::tick);
            self.settle();
        }
    }

    fn finish_sync(&mut self) {
        self.is_hung = false;
        self.replicas[SLOW].synced(self.unsynced.take().unwrap());
        self.replicas[SLOW].flush().unwrap();
    }

    /// Whether the slow member is ready, and how many of its peers accuse it.
    fn standing(&self) -> (bool, usize) {
        let accusers = self.replicas.iter().filter(|it| it.report().silent == [Incarnation(2)]);
        (self.replicas[SLOW].status().caught_up, accusers.count())
    }
}

#[test]
fn it_holds_back_each_answer_once_however_often_it_is_asked() {
    let mut trio = Trio::with_hung_disk();
    trio.run_for(5);
    trio.finish_sync();
    assert_eq!(trio.replicas[SLOW].outbox.messages.len(), 1);
}

#[test]
fn it_becomes_unready_and_silent_until_the_disk_answers() {
    let mut trio = Trio::with_hung_disk();
    trio.run_for(9);
    assert_eq!(trio.standing(), (true, 0));
    trio.run_for(5);
    assert_eq!(trio.standing(), (false, 2));
    trio.finish_sync();
    trio.run_for(1);
    assert_eq!(trio.standing(), (true, 0));
}
