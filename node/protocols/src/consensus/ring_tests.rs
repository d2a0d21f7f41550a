//! Ring broadcast's five demonstrations, and its elections.

use super::tests::{data, id, isolates_0};
use super::{ELECTION_TICKS, Message};
use crate::broadcast::{Ring, RingMessage};
use crate::{Event, Ordering, Protocol};

type Cluster = super::tests::Cluster<Ring>;

const NEW_COORDINATOR_TICKS: u32 = 2 * ELECTION_TICKS;

/// The highest member wins among equals, so it hands over to 0.
fn coordinated_by_0(size: usize) -> Cluster {
    let mut cluster = Cluster::of(size);
    cluster.tick(&[0], 1);
    assert_eq!(cluster.leaders(), vec![Some(size as u64 - 1); size]);
    cluster.on(0, |member, out| member.nominate(id(0), out));
    assert_eq!(cluster.leaders(), vec![Some(0); size]);
    cluster
}

#[test]
fn normal_operation_applies_every_write_everywhere_in_one_order() {
    let mut cluster = coordinated_by_0(5);
    for (member, text) in [(3, "a"), (0, "b"), (1, "c")] {
        cluster.propose(member, data(text));
    }
    for member in 0..5 {
        assert_eq!(cluster.committed(member), ["a", "b", "c"].map(data), "with no heartbeat");
    }
}

#[test]
fn a_crashed_coordinator_is_succeeded_and_writes_resume() {
    let mut cluster = coordinated_by_0(5);
    cluster.propose(1, data("before"));
    let epoch = cluster.members[1].status().term;
    cluster.drops = isolates_0;
    cluster.tick(&[1, 2, 3, 4], ELECTION_TICKS);
    assert_eq!(cluster.leaders()[1..], [Some(4); 4]);
    assert_eq!(cluster.members[1].status().term, epoch + 1, "four laps make one winner");
    cluster.propose(2, data("after"));
    assert_eq!(cluster.committed(3), ["before", "after"].map(data));
}

#[test]
fn uniform_agreement_completes_an_update_that_only_the_dead_coordinator_applied() {
    let mut cluster = coordinated_by_0(5);
    cluster.drops = |from, to, message| {
        from == 0 && to != 0 && (to > 2 || !matches!(message, Message::Accept { .. }))
    };
    cluster.propose(0, data("acknowledged"));
    assert_eq!((cluster.committed(0).len(), cluster.committed(2).len()), (1, 0));
    cluster.drops = isolates_0;
    cluster.tick(&[4, 3, 2, 1], NEW_COORDINATOR_TICKS);
    assert_eq!(cluster.leaders()[1..], [Some(2); 4], "it ranks by what was acknowledged");
    (1..5).for_each(|member| assert_eq!(cluster.committed(member), [data("acknowledged")]));
}

/// The layer above holds the write, and `node/replica/tests/sequenced.rs` follows one through.
#[test]
fn a_write_during_an_election_is_called_for_again_after_synchronisation() {
    let mut cluster = coordinated_by_0(3);
    cluster.drops = isolates_0;
    cluster.on(1, |member, out| member.link_closed(id(0), out));
    assert_eq!(cluster.leaders()[1], None);
    cluster.events[1].clear();
    cluster.on(2, |member, out| member.link_closed(id(0), out));
    assert_eq!(cluster.events[1], [Event::NewLeader]);
    cluster.propose(1, data("buffered"));
    assert_eq!(cluster.committed(2), [data("buffered")]);
}

#[test]
fn three_of_seven_may_crash_and_the_ring_skips_them_but_four_may_not() {
    let mut cluster = coordinated_by_0(7);
    cluster.drops = |from, to, _| [from, to].iter().any(|member| [0, 2, 5].contains(member));
    cluster.tick(&[1, 3, 4, 6], NEW_COORDINATOR_TICKS);
    cluster.propose(1, data("four"));
    assert_eq!(cluster.committed(4), [data("four")]);
    cluster.on(2, |member, out| member.request_read_barrier(1, out));
    assert_eq!(cluster.barriers(2), []);

    cluster.drops = |from, to, _| [from, to].iter().any(|member| [0, 2, 5, 6].contains(member));
    let epoch = cluster.members[1].status().term;
    cluster.tick(&[1, 3, 4], 20 * ELECTION_TICKS);
    assert_eq!((cluster.leaders()[1], cluster.members[1].status().term), (None, epoch));
}

#[test]
fn the_election_starts_again_if_its_winner_dies() {
    let mut cluster = coordinated_by_0(5);
    cluster.drops = |from, to, message| {
        isolates_0(from, to, message)
            || (from == 4
                && !matches!(
                    message,
                    Message::Election(RingMessage::Election(_) | RingMessage::ElectionAck { .. })
                ))
    };
    cluster.tick(&[1, 2, 3, 4], ELECTION_TICKS);
    assert!(cluster.members[4].status().term > cluster.members[1].status().term, "it had won");
    cluster.drops = |from, to, _| [from, to].iter().any(|member| [0, 4].contains(member));
    cluster.tick(&[1, 2, 3], 2 * NEW_COORDINATOR_TICKS);
    assert_eq!(cluster.leaders()[1..4], [Some(3); 3]);
}

#[test]
fn a_coordinator_that_sends_heartbeats_but_no_update_or_no_write_ok_is_replaced() {
    type Drops = fn(usize, usize, &Message<RingMessage>) -> bool;
    let faults: [Drops; 2] = [
        |_, to, message| to == 0 && matches!(message, Message::Forward(_)),
        |_, to, message| to == 0 && matches!(message, Message::Accepted { .. }),
    ];
    for drops in faults {
        let mut cluster = coordinated_by_0(3);
        cluster.drops = drops;
        cluster.tick(&[0, 1, 2], 200);
        assert_eq!(cluster.leaders(), [Some(0); 3], "nobody is waiting for anything");
        [1, 2].into_iter().for_each(|member| cluster.propose(member, data("stuck")));
        cluster.tick(&[0, 1, 2], 100);
        assert_eq!(cluster.leaders(), [Some(2); 3]);
    }
}

#[test]
fn one_member_that_loses_touch_deposes_nobody() {
    let mut cluster = coordinated_by_0(3);
    let epoch = cluster.members[0].status().term;
    cluster.drops = |from, to, _| (from, to) == (0, 2);
    cluster.tick(&[0, 1, 2], 20 * ELECTION_TICKS);
    assert_eq!((cluster.leaders()[1], cluster.members[2].status().term), (Some(0), epoch));
}

#[test]
fn a_dead_member_is_skipped_even_after_many_failed_laps() {
    let mut cluster = coordinated_by_0(3);
    cluster.drops = |_, _, _| true;
    cluster.tick(&[0, 2], 200);
    assert_eq!([cluster.leaders()[0], cluster.leaders()[2]], [None; 2]);
    cluster.drops = |from, to, _| from == 1 || to == 1;
    cluster.tick(&[0, 2], 4 * NEW_COORDINATOR_TICKS);
    assert_eq!([cluster.leaders()[0], cluster.leaders()[2]], [Some(2); 2]);
}
