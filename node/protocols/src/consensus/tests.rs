//! Scripted scenarios. The simulator covers the random ones.

use std::collections::VecDeque;

use bytes::Bytes;

use super::*;
use crate::paxos::{Canvass, Paxos};
use crate::{Change, Member};

const RETENTION: Retention = Retention { bytes_min: 1 << 20, bytes_max: 1 << 20 };

/// Members 0, 1, ... with instant disks and an orderly network.
pub struct Cluster<E: Election = Canvass> {
    pub members: Vec<Consensus<E>>,
    pub events: Vec<Vec<Event>>,
    records: Vec<Vec<Record>>,
    in_flight: VecDeque<(usize, usize, Message<E::Message>)>,
    /// Which messages are lost.
    pub drops: fn(usize, usize, &Message<E::Message>) -> bool,
}

pub fn id(index: usize) -> Incarnation {
    Incarnation(index as u64 + 1)
}

pub fn data(text: &'static str) -> Value {
    Value::Data(Bytes::from(text))
}

fn genesis(size: usize) -> Checkpoint {
    let member =
        |n| Member { name: format!("m{n}"), incarnation: id(n), voter: true, ..Member::default() };
    let membership = Membership::founding((0..size).map(member).collect());
    Checkpoint::new(0, membership)
}

pub fn isolates_0<M>(from: usize, to: usize, _: &Message<M>) -> bool {
    (from == 0) != (to == 0)
}

impl Cluster {
    fn led_by_0(size: usize) -> Self {
        let mut cluster = Self::of(size);
        cluster.on(0, Paxos::tick);
        assert_eq!(cluster.leaders(), vec![Some(0); size]);
        cluster
    }
}

impl<E: Election> Cluster<E> {
    pub fn of(size: usize) -> Self {
        Self {
            members: (0..size)
                .map(|n| Consensus::start(&Identity::new(id(n), &[]), genesis(size), RETENTION))
                .collect(),
            events: vec![vec![]; size],
            records: vec![vec![]; size],
            in_flight: VecDeque::new(),
            drops: |_, _, _| false,
        }
    }

    /// Gives one member an input, and delivers everything that follows from it.
    pub fn on(&mut self, member: usize, input: impl FnOnce(&mut Consensus<E>, &mut Out<E>)) {
        self.step(member, input);
        while let Some((from, to, message)) = self.in_flight.pop_front() {
            if to < self.members.len() && !(self.drops)(from, to, &message) {
                self.step(to, |paxos, out| paxos.receive(id(from), message, out));
            }
        }
    }

    fn step(&mut self, member: usize, input: impl FnOnce(&mut Consensus<E>, &mut Out<E>)) {
        let mut out = Out::default();
        input(&mut self.members[member], &mut out);
        self.members[member].flush(&mut out);
        self.events[member].extend(out.events);
        self.records[member].extend(out.records.into_iter().map(|(record, _)| record));
        let sent = out.messages.into_iter().chain(out.messages_after_sync);
        self.in_flight.extend(sent.map(|(to, message)| (member, to.0 as usize - 1, message)));
    }

    pub fn propose(&mut self, member: usize, value: Value) {
        self.on(member, |paxos, out| paxos.propose(value, out));
    }

    pub fn tick(&mut self, members: &[usize], ticks: u32) {
        for _ in 0..ticks {
            members.iter().for_each(|&member| self.on(member, Consensus::tick));
        }
    }

    fn restart(&mut self, member: usize) {
        let mut paxos = Consensus::start(
            &Identity::new(id(member), &[]),
            genesis(self.members.len()),
            RETENTION,
        );
        let mut out = Out::default();
        self.records[member]
            .iter()
            .for_each(|record| paxos.replay(record.clone(), &mut out).unwrap());
        (self.members[member], self.events[member]) = (paxos, out.events);
    }

    pub fn leaders(&self) -> Vec<Option<u64>> {
        self.members.iter().map(|paxos| paxos.status().leader.map(|leader| leader.0 - 1)).collect()
    }

    pub fn committed(&self, member: usize) -> Vec<Value> {
        let value = |event: &Event| match event {
            Event::Committed(_, value) => Some(value.clone()),
            _ => None,
        };
        self.events[member].iter().filter_map(value).collect()
    }

    pub fn barriers(&self, member: usize) -> Vec<Slot> {
        let slot = |event: &Event| match event {
            Event::ReadBarrier { slot, .. } => Some(*slot),
            _ => None,
        };
        self.events[member].iter().filter_map(slot).collect()
    }

    fn after(&self, change: Change) -> Value {
        Value::Membership(self.members[0].membership.after(&change).unwrap())
    }
}

#[test]
fn any_size_commits_what_any_member_proposes() {
    for size in 1..=6 {
        let mut cluster = Cluster::led_by_0(size);
        cluster.propose(size - 1, data("x"));
        assert_eq!(cluster.committed(size - 1), [data("x")], "at size {size}");
    }
}

#[test]
fn phase_one_runs_once_for_a_leader() {
    let mut cluster = Cluster::led_by_0(3);
    cluster.drops = |_, _, message| {
        assert!(!matches!(message, Message::Prepare { .. }));
        false
    };
    cluster.propose(0, data("x"));
    cluster.tick(&[0, 1, 2], 100);
    cluster.propose(0, data("y"));
    assert_eq!(cluster.committed(0), [data("x"), data("y")]);
}

#[test]
fn a_new_leader_that_missed_a_write_reads_it() {
    let mut cluster = Cluster::led_by_0(3);
    cluster.drops = |_, to, _| to == 2;
    cluster.propose(0, data("acknowledged"));
    assert_eq!((cluster.committed(0).len(), cluster.committed(1).len()), (1, 0));

    cluster.drops = |from, to, message| {
        isolates_0(from, to, message) || matches!(message, Message::Accepted { .. })
    };
    cluster.on(1, |paxos, out| paxos.link_closed(id(0), out));
    cluster.on(2, |paxos, out| paxos.link_closed(id(0), out));
    cluster.on(2, |paxos, out| paxos.request_read_barrier(1, out));
    assert_eq!(cluster.leaders()[2], Some(2));
    assert_eq!(cluster.barriers(2), [], "the recovered write is not chosen again yet");

    cluster.drops = isolates_0;
    cluster.on(2, |paxos, out| paxos.propose(data("next"), out));
    assert_eq!(cluster.committed(2), [data("acknowledged"), data("next")]);
    assert!(cluster.barriers(2)[0] >= 1);
}

#[test]
fn a_deposed_leader_neither_reads_nor_commits_and_steps_down() {
    let mut cluster = Cluster::led_by_0(3);
    cluster.drops = isolates_0;
    cluster.tick(&[1, 2], ELECTION_TICKS);
    cluster.propose(1, data("new"));
    assert_eq!(cluster.committed(1), [data("new")]);

    cluster.on(0, |paxos, out| paxos.request_read_barrier(1, out));
    cluster.propose(0, data("old"));
    assert_eq!(cluster.leaders()[0], Some(0));
    cluster.tick(&[0], 2 * ELECTION_TICKS);
    assert_eq!(
        (cluster.leaders()[0], cluster.barriers(0), cluster.committed(0)),
        (None, vec![], vec![])
    );
}

#[test]
fn neither_a_short_stall_nor_a_member_that_was_cut_off_causes_an_election() {
    let mut cluster = Cluster::led_by_0(3);
    let term = cluster.members[0].status().term;
    cluster.tick(&[1, 2], 350 / crate::TICK.as_millis() as u32);
    cluster.drops = |from, to, _| [(0, 2), (2, 0)].contains(&(from, to));
    cluster.tick(&[0, 1, 2], 10 * ELECTION_TICKS);
    cluster.drops = |_, _, _| false;
    cluster.tick(&[0, 1, 2], HEARTBEAT_TICKS);
    assert_eq!(cluster.leaders(), [Some(0); 3]);
    assert_eq!(cluster.members[2].status().term, term);
}

#[test]
fn a_hand_over_needs_no_time_out() {
    let mut cluster = Cluster::led_by_0(3);
    cluster.propose(0, data("x"));
    cluster.on(0, Paxos::hand_over);
    assert_eq!(cluster.leaders(), [Some(1); 3]);
}

#[test]
fn a_nominee_takes_over_and_one_that_does_not_answer_holds_up_no_writes() {
    let mut cluster = Cluster::led_by_0(3);
    cluster.on(1, |paxos, out| paxos.nominate(id(2), out));
    assert_eq!(cluster.leaders(), [Some(2); 3]);

    cluster.drops = |_, to, _| to == 0;
    cluster.on(2, |paxos, out| paxos.nominate(id(0), out));
    cluster.propose(2, data("x"));
    cluster.tick(&[1, 2], 6);
    assert_eq!((cluster.leaders()[2], cluster.committed(2)), (Some(2), vec![data("x")]));

    cluster.drops = |_, to, message| to == 0 && matches!(message, Message::Accept { .. });
    cluster.tick(&[0, 1, 2], HEARTBEAT_TICKS);
    let term = cluster.members[2].status().term;
    cluster.on(2, |paxos, out| paxos.nominate(id(0), out));
    cluster.tick(&[0, 1, 2], 20);
    assert_eq!(cluster.members[2].status().term, term, "one that is behind is not asked");
}

#[test]
fn a_leader_whose_disk_is_stuck_hands_over() {
    let mut cluster = Cluster::led_by_0(3);
    cluster.drops = |from, to, _| (from, to) == (0, 0);
    cluster.propose(0, data("x"));
    assert_eq!(cluster.committed(0), [data("x")], "the other two are a quorum");
    cluster.tick(&[0, 1, 2], 100);
    assert_eq!(cluster.leaders(), [Some(1); 3]);
}

#[test]
fn nothing_is_proposed_past_an_unchosen_membership() {
    let mut cluster = Cluster::led_by_0(3);
    let change = cluster.after(Change::Revoke(id(2)));
    cluster.drops = |_, _, message| matches!(message, Message::Accepted { .. });
    cluster.propose(0, change.clone());
    cluster.propose(0, data("x"));
    assert_eq!(cluster.members[0].log.last(), 1);

    cluster.drops = |_, _, _| false;
    cluster.tick(&[0], HEARTBEAT_TICKS);
    assert_eq!(cluster.committed(0), [change, data("x")]);
}

#[test]
fn a_revoked_member_and_a_learner_count_for_nothing() {
    let mut cluster = Cluster::led_by_0(3);
    cluster.propose(0, cluster.after(Change::Revoke(id(2))));
    let admit = Change::Admit {
        name: "m2".into(),
        incarnation: id(2),
        address: "".into(),
        key: Default::default(),
    };
    for (learner_admitted, value) in [(false, "x"), (true, "y")] {
        if learner_admitted {
            cluster.propose(0, cluster.after(admit.clone()));
        }
        cluster.drops = |_, to, _| to == 1;
        cluster.propose(0, data(value));
        assert!(!cluster.committed(0).contains(&data(value)));
        cluster.drops = |_, _, _| false;
        cluster.tick(&[0], HEARTBEAT_TICKS);
        assert!(cluster.committed(0).contains(&data(value)));
    }
}

#[test]
fn a_leader_that_revokes_itself_hands_over() {
    let mut cluster = Cluster::led_by_0(3);
    cluster.propose(0, cluster.after(Change::Revoke(id(0))));
    assert_eq!(cluster.leaders()[1..], [Some(1); 2]);
}

#[test]
fn a_change_planned_on_an_old_membership_is_dropped() {
    let mut cluster = Cluster::led_by_0(5);
    let (first, stale) =
        (cluster.after(Change::Revoke(id(4))), cluster.after(Change::Revoke(id(3))));
    cluster.propose(0, first.clone());
    cluster.propose(0, stale);
    assert_eq!(cluster.committed(0), [first]);
}

#[test]
fn a_recovered_change_that_was_overtaken_changes_nothing() {
    let mut cluster = Cluster::led_by_0(5);
    let (stale, fresh) =
        (cluster.after(Change::Revoke(id(3))), cluster.after(Change::Revoke(id(4))));
    cluster.drops = isolates_0;
    cluster.propose(0, data("lost"));
    cluster.propose(0, stale);
    cluster.tick(&[1, 2, 3, 4], ELECTION_TICKS);
    cluster.propose(1, fresh.clone());

    // Member 0 learns the first slot, and still holds its own second one when it leads again.
    cluster.drops = |_, _, _| false;
    cluster.tick(&[1, 2, 3], 2 * HEARTBEAT_TICKS);
    cluster.on(0, |paxos, out| paxos.stand_above(paxos.promised, out));
    cluster.propose(0, data("x"));
    assert_eq!(cluster.committed(0), [fresh.clone(), Value::Nothing, data("x")]);
    assert_eq!(Value::Membership(cluster.members[0].membership.clone()), fresh);
}

#[test]
fn a_restart_keeps_the_promise_and_the_membership() {
    let mut cluster = Cluster::led_by_0(3);
    cluster.propose(0, cluster.after(Change::Revoke(id(2))));
    let before = cluster.members[1].checkpoint();
    cluster.restart(1);
    assert_eq!(before.membership.version, 2);
    assert_eq!(cluster.members[1].checkpoint(), before);
}

#[test]
fn a_member_behind_the_truncated_log_asks_for_a_snapshot() {
    let mut cluster = Cluster::led_by_0(3);
    cluster.drops = |_, to, _| to == 2;
    cluster.propose(0, Value::Data(vec![0; 2 * RETENTION.bytes_max].into()));
    cluster.drops = |_, _, _| false;
    cluster.tick(&[0], 2 * HEARTBEAT_TICKS);
    assert!(cluster.events[2].contains(&Event::SnapshotNeeded { donor: id(0) }));

    let checkpoint = cluster.members[0].checkpoint();
    cluster.on(2, |paxos, out| paxos.install(checkpoint, out));
    cluster.tick(&[0], HEARTBEAT_TICKS);
    cluster.propose(2, data("x"));
    assert_eq!(cluster.events[2].last(), Some(&Event::Committed(2, data("x"))));
}
