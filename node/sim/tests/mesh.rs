//! Whole meshes on default settings. All times are simulated.

use std::collections::BTreeSet;
use std::time::Duration;

use quorate_protocols::detector::Timing;
use quorate_protocols::mesh::{
    Change, Cut, DISCOVERED_MAX, Dropped, LinkState, MemberId, Mesh, OBSERVERS, Seal, State,
};
use quorate_sim::mesh::{MeshWorld, SEAL, name};

const NOBODY: std::ops::Range<usize> = 0..0;

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// Each of these seats has announced exactly these changes, and no other seat any.
#[track_caller]
fn assert_announced(world: &mut MeshWorld, seats: impl Iterator<Item = usize>, changes: &[Change]) {
    let expected: Vec<_> =
        seats.flat_map(|seat| changes.iter().map(move |it| (seat, it.clone()))).collect();
    assert_eq!(world.take_changes(), expected);
}

#[track_caller]
fn assert_no_alarm(world: &mut MeshWorld) {
    let mut changes = world.take_changes();
    changes.retain(|(_, it)| !matches!(it, Change::Joined { .. } | Change::Left { .. }));
    assert_eq!(changes, []);
}

fn observers_of(world: &MeshWorld, seat: usize) -> Vec<usize> {
    world.mesh(seat).own_links().iter().map(|link| link.from[1..].parse().unwrap()).collect()
}

#[test]
fn an_hour_of_loss_and_jitter_fails_no_member_and_cuts_no_link() {
    for size in [2, 3, 20] {
        let mut world = MeshWorld::settled(size, 1);
        (world.loss_percent, world.duplicate_percent) = (10, 1);
        world.latency = ms(1)..=ms(60);
        world.run(seconds(3600));
        assert_eq!(world.take_changes(), []);

        let links: Vec<_> = (0..size).flat_map(|seat| world.mesh(seat).own_links()).collect();
        let losses = links.iter().map(|link| usize::from(link.figures.unwrap().loss_percent));
        let loss = losses.sum::<usize>() / links.len();
        assert!((3..=20).contains(&loss), "the members measured {loss}% loss");
    }
}

#[test]
fn a_thousand_members_send_no_more_each_than_fifty_and_all_learn_of_a_crash() {
    let bytes_each = [50, 1000].map(|size| {
        let mut world = MeshWorld::settled(size, 2);
        let sent = |world: &MeshWorld| world.seats.iter().map(|seat| seat.sent_bytes).sum::<u64>();
        let before = sent(&world);
        world.run(seconds(10));
        let bytes_each = (sent(&world) - before) as f64 / 10.0 / size as f64;

        world.loss_percent = 10;
        world.kill(0);
        world.run(seconds(3));
        assert_announced(&mut world, 1..size, &[Change::Suspected { name: name(0) }]);
        bytes_each
    });
    assert!((0.8..=1.2).contains(&(bytes_each[1] / bytes_each[0])), "{bytes_each:?}");
}

#[test]
fn a_small_mesh_is_all_to_all_and_any_member_has_the_whole_matrix() {
    let size = OBSERVERS + 1;
    let links = MeshWorld::settled(size, 3).mesh(0).links();
    assert_eq!(links.len(), size * (size - 1));
    assert!(links.iter().all(|link| link.state == LinkState::Heard && link.figures.is_some()));
}

#[test]
fn a_frozen_member_is_suspected_and_accuses_nobody_when_it_wakes() {
    for size in [2, 3, 30] {
        let mut world = MeshWorld::settled(size, 4);
        world.freeze(0);
        world.run(seconds(30));
        assert_announced(&mut world, 1..size, &[Change::Suspected { name: name(0) }]);
        world.thaw(0);
        world.run(seconds(10));
        world.seats[0].changes.retain(|(_, change)| {
            !matches!(change, Change::Suspected { name } | Change::Restored { name } if name == "m0")
        });
        assert_announced(&mut world, 1..size, &[Change::Restored { name: name(0) }]);
    }
}

#[test]
fn a_stall_of_the_whole_machine_is_nobodys_failure() {
    let mut world = MeshWorld::settled(10, 5);
    (0..10).for_each(|seat| world.freeze(seat));
    world.run(seconds(20));
    for seat in 0..10 {
        world.thaw(seat);
        world.run(ms(30));
    }
    world.run(seconds(10));
    assert_eq!(world.take_changes(), []);
}

#[test]
fn one_observers_suspicion_is_a_bad_link() {
    for size in [3, 30] {
        let mut world = MeshWorld::settled(size, 6);
        let deaf = observers_of(&world, 0)[0];
        let cut =
            |from, to, one_way| Change::LinkCut(Cut { from: name(from), to: name(to), one_way });
        world.cuts.insert((0, deaf));
        world.run(seconds(20));
        assert_announced(&mut world, 0..size, &[cut(0, deaf, true)]);
        let unanswered = world.mesh(0).own_links().remove(0);
        assert_eq!(
            (unanswered.from, unanswered.figures.unwrap().round_trip_ms),
            (name(deaf), None)
        );

        world.cuts.insert((deaf, 0));
        world.run(seconds(20));
        assert_announced(&mut world, 0..size, &[cut(deaf, 0, false), cut(0, deaf, false)]);

        world.cuts.clear();
        world.run(seconds(5));
        let changes = world.take_changes();
        assert!(changes.iter().all(|(_, change)| matches!(change, Change::LinkRestored { .. })));
        assert_eq!(changes.len(), 2 * size);
    }
}

#[test]
fn it_takes_a_majority_of_its_observers_to_fail_a_member() {
    let mut world = MeshWorld::settled(30, 7);
    let observers = observers_of(&world, 0);
    let (half, rest) = observers.split_at(observers.len() / 2);
    world.cuts.extend(half.iter().map(|observer| (0, *observer)));
    world.run(seconds(20));
    assert!(world.agree(0..30, NOBODY));
    assert_eq!(world.mesh(9).cuts().len(), half.len());

    world.cuts.insert((0, rest[0]));
    world.run(seconds(3));
    assert!(world.agree(0..30, 0..1));
    assert_eq!(world.mesh(9).cuts(), []);
}

#[test]
fn a_restart_between_two_heartbeats_is_seen_by_all_whatever_the_clock_says() {
    let mut world = MeshWorld::settled(30, 8);
    for clock in [None, Some(1)] {
        let before = world.mesh(0).incarnation();
        world.relocate(0);
        match clock {
            Some(millis) => world.start_with_clock(0, millis),
            None => world.start(0),
        }
        (0..30).for_each(|seat| world.enrol(seat));
        world.run(seconds(10));
        world.seats[0].changes.retain(|(_, change)| !matches!(change, Change::Joined { .. }));
        world.seats[0].changes.retain(|(_, change)| *change != Change::Restarted { name: name(0) });
        assert_announced(&mut world, 1..30, &[Change::Restarted { name: name(0) }]);
        assert!(world.agree(0..30, NOBODY));
        assert_eq!(world.mesh(5).member(MemberId::of("m0")).unwrap().crashed, Some(before));
    }
    assert_eq!(world.mesh(5).member(MemberId::of("m0")).unwrap().failures, 2);
}

#[test]
fn a_member_that_restarts_in_place_is_heard_before_it_has_a_roster() {
    let mut world = MeshWorld::settled(10, 9);
    world.start(0);
    world.run(seconds(30));
    assert_announced(&mut world, 1..10, &[Change::Restarted { name: name(0) }]);
}

#[test]
fn a_member_that_stops_on_purpose_has_not_failed() {
    let mut world = MeshWorld::settled(30, 10);
    world.loss_percent = 10;
    world.stop(0);
    world.run(seconds(60));
    world.seats[0].changes.clear();
    assert_announced(&mut world, 1..30, &[Change::Left { name: name(0) }]);

    world.relocate(0);
    world.start(0);
    world.enrol(0);
    world.run(seconds(10));
    assert_no_alarm(&mut world);
    assert!(world.agree(0..30, NOBODY));
}

#[test]
fn a_successor_that_is_never_heard_has_failed_even_if_its_predecessor_left() {
    let mut world = MeshWorld::settled(10, 17);
    world.stop(0);
    world.run(seconds(10));
    world.take_changes();
    world.start(0);
    world.freeze(0);
    (1..10).for_each(|seat| world.enrol(seat));
    world.run(seconds(3));
    assert_eq!(world.take_changes(), []);
    world.run(seconds(10));
    assert_announced(&mut world, 1..10, &[Change::Suspected { name: name(0) }]);
    world.thaw(0);
    world.run(seconds(5));
    assert_announced(&mut world, 1..10, &[Change::Restored { name: name(0) }]);
}

#[test]
fn a_name_that_returns_to_the_roster_has_no_past() {
    for ending in [Some(MeshWorld::stop as fn(&mut MeshWorld, usize)), Some(MeshWorld::kill), None]
    {
        let mut world = MeshWorld::settled(30, 18);
        let mut whole = world.roster.clone();
        world.resize(29);
        (0..29).for_each(|seat| world.enrol(seat));
        if let Some(end) = ending {
            end(&mut world, 29);
            (whole.members[29].address, whole.members[29].started) = (None, None);
        }
        world.run(seconds(20));
        world.roster = whole;
        (0..29).for_each(|seat| world.enrol(seat));
        world.run(seconds(20));
        if ending.is_some() {
            world.start(29);
            world.relocate(29);
            (0..30).for_each(|seat| world.enrol(seat));
            world.run(seconds(20));
        }
        assert_no_alarm(&mut world);
        assert!(world.agree(0..30, NOBODY));
    }
}

#[test]
fn a_member_that_never_sends_is_suspected_unless_it_has_never_run() {
    let mut world = MeshWorld::settled(3, 11);
    world.resize(5);
    [3, 4].into_iter().for_each(|seat| world.kill(seat));
    world.roster.members[4].address = None;
    (0..3).for_each(|seat| world.enrol(seat));
    world.run(seconds(20));
    assert_announced(&mut world, 0..3, &[Change::Suspected { name: name(3) }]);
}

#[test]
fn changes_of_size_and_timing_cause_no_suspicion_however_slowly_they_arrive() {
    let slow =
        Timing { period: seconds(5), ack_timeout: ms(500), retries: 8, tolerance: seconds(5) };
    let quick = Timing { period: ms(100), ack_timeout: ms(20), retries: 9, tolerance: ms(200) };
    let normal = Timing::DEFAULT;
    for seed in 0..5 {
        let mut world = MeshWorld::settled(3, seed);
        world.loss_percent = 2;
        for (size, timing) in [(40, normal), (40, slow), (9, normal), (12, quick), (2, normal)] {
            let was = world.roster.members.len();
            world.resize(size);
            world.roster.timing = timing;
            let mut order: Vec<usize> = (0..was.max(size)).collect();
            world.rng.shuffle(&mut order);
            for seat in order {
                if seat < size {
                    world.enrol(seat)
                } else {
                    world.stop(seat)
                }
                world.run(ms(400));
            }
            world.run(seconds(15));
            assert_no_alarm(&mut world);
            assert!(world.agree(0..size, NOBODY), "seed {seed}, size {size}");
        }
    }
}

#[test]
fn the_survivors_of_a_mass_failure_are_told_from_the_dead() {
    for (size, dead) in [(3, 2), (60, 20), (60, 45)] {
        let mut world = MeshWorld::settled(size, 12);
        (0..dead).for_each(|seat| world.kill(seat));
        world.run(seconds(30));
        assert!(world.agree(dead..size, 0..dead), "{dead} of {size}");
        world.take_changes();
        world.run(seconds(30));
        assert_eq!(world.take_changes(), []);
    }
}

#[test]
fn a_partition_that_heals_turns_nobody_against_its_own_side() {
    let mut world = MeshWorld::settled(40, 13);
    let across = |a| (20..40).flat_map(move |b| [(a, b), (b, a)]);
    world.cuts.extend((0..20).flat_map(across));
    world.run(seconds(30));
    assert!(world.agree(0..20, 20..40) && world.agree(20..40, 0..20));
    world.take_changes();
    world.cuts.clear();
    world.run(seconds(10));
    let changes = world.take_changes();
    assert!(changes.iter().all(|(_, it)| matches!(it, Change::Restored { .. })), "{changes:?}");
    assert!(world.agree(0..40, NOBODY));
}

#[test]
fn any_storm_ends_in_agreement_and_a_lasting_fault_in_silence() {
    for seed in 0..40 {
        let size = [2, 3, 4, 5, 8, 13, 25][seed as usize % 7];
        let mut world = MeshWorld::settled(size, seed);
        (world.loss_percent, world.duplicate_percent, world.latency) = (20, 10, ms(0)..=ms(300));
        for _ in 0..60 {
            let (seat, other) = (world.rng.usize(..size), world.rng.usize(..size));
            match world.rng.u8(..7) {
                0 => world.kill(seat),
                1 => world.freeze(seat),
                2 => world.thaw(seat),
                3 if world.running().any(|it| it == seat) => world.stop(seat),
                4 => {
                    world.kill(seat);
                    world.start(seat);
                    world.enrol(seat);
                }
                _ => drop(world.cuts.insert((seat, other))),
            }
            let pause = ms(world.rng.u64(1..2000));
            world.run(pause);
        }
        (world.loss_percent, world.latency) = (0, ms(0)..=ms(2));
        for seat in 0..size {
            world.thaw(seat);
            if world.seats[seat].mesh.is_none() {
                world.start(seat);
                world.enrol(seat);
            }
        }
        world.run(seconds(90));
        world.take_changes();
        world.run(seconds(30));
        assert_eq!(world.take_changes(), [], "seed {seed}, with cuts {:?}", world.cuts);

        world.cuts.clear();
        world.run(seconds(10));
        assert!(world.agree(0..size, NOBODY), "seed {seed}");
        assert!((0..size).all(|seat| world.mesh(seat).cuts().is_empty()), "seed {seed}");
    }
}

#[test]
fn autodiscovery_lists_a_bounded_number_of_strangers_and_is_off_by_default() {
    for (is_on, listed) in [(false, 3), (true, 3 + DISCOVERED_MAX)] {
        let mut world = MeshWorld::settled(3, 14);
        world.roster.autodiscovery = is_on;
        (0..3).for_each(|seat| world.enrol(seat));
        world.resize(100);
        (3..100).for_each(|seat| world.enrol(seat));
        world.run(seconds(20));
        assert_no_alarm(&mut world);
        let members = world.mesh(0).members();
        assert_eq!(members.len(), listed);

        let last: usize = members[listed - 1].name[1..].parse().unwrap();
        world.kill(last);
        world.run(seconds(5));
        let state = world.mesh(0).member(MemberId::of(&name(last))).map(|member| member.state);
        assert_ne!(state, Some(State::Alive));
    }
}

fn recorded_from_0_to_1(world: &mut MeshWorld) -> Vec<Vec<u8>> {
    world.wiretap = Some(Vec::new());
    world.run(seconds(30));
    let recorded = world.wiretap.take().unwrap().into_iter();
    recorded.filter(|(from, to, _)| (*from, *to) == (0, 1)).map(|(.., bytes)| bytes).collect()
}

#[test]
fn a_recording_keeps_no_dead_member_alive_even_for_a_receiver_that_has_restarted() {
    for (restarts, reason) in [(false, Dropped::Replayed), (true, Dropped::Stale)] {
        let mut world = MeshWorld::settled(2, 15);
        let recording = recorded_from_0_to_1(&mut world);
        world.kill(0);
        world.run(ms(10));
        if restarts {
            world.start(1);
            world.enrol(1);
        }
        for bytes in &recording {
            world.deliver(0, 1, bytes);
            world.run(ms(100));
        }
        assert!(world.agree(1..2, 0..1));
        assert_eq!(world.seats[1].dropped, [(reason, recording.len() as u64)].into());
    }
}

#[test]
fn altered_cut_misdirected_and_foreign_datagrams_are_dropped() {
    let mut world = MeshWorld::settled(3, 16);
    let genuine = recorded_from_0_to_1(&mut world).into_iter().max_by_key(Vec::len).unwrap();
    let source = "192.0.2.1:1".parse().unwrap();
    let outcome = |name, seal, bytes: &[u8]| Mesh::new(name, 1, seal).receive(source, bytes, ms(0));
    assert_ne!(outcome("m1", SEAL, &genuine), Err(Dropped::Unauthenticated));
    assert_eq!(outcome("m2", SEAL, &genuine), Err(Dropped::Unauthenticated));
    for other in [Seal { cluster: 8, ..SEAL }, Seal { key: [1; 32], ..SEAL }] {
        assert_eq!(outcome("m1", other, &genuine), Err(Dropped::Unauthenticated));
    }

    let flipped = (0..8 * genuine.len()).map(|bit| {
        let mut bytes = genuine.clone();
        bytes[bit / 8] ^= 1 << (bit % 8);
        bytes
    });
    let cut = (0..genuine.len()).map(|length| genuine[..length].to_vec());
    let bad: Vec<_> = flipped.chain(cut).chain([vec![1; 9000]]).collect();
    bad.iter().for_each(|bytes| world.deliver(0, 1, bytes));
    let dropped = &world.seats[1].dropped;
    let reasons = BTreeSet::from([&Dropped::Malformed, &Dropped::Unauthenticated]);
    assert_eq!((dropped.keys().collect(), dropped.values().sum()), (reasons, bad.len() as u64));
}
