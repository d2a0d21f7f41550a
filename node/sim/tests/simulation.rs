use clap::ValueEnum;
use quorate_sim::{Bug, Failure, Protocol, Tally, Treason, simulate, simulate_all};

#[test]
fn multi_paxos_keeps_every_guarantee() {
    let total = storms_reach_every_path_and_break_nothing(Protocol::MultiPaxos);
    assert!(total.get("MemberLeaving") > 0 && total.get("MemberRetired") > 0);
}

#[test]
fn ring_broadcast_keeps_every_guarantee() {
    storms_reach_every_path_and_break_nothing(Protocol::RingBroadcast);
}

#[test]
fn per_key_paxos_keeps_every_guarantee() {
    assert!(
        storms_reach_every_path_and_break_nothing(Protocol::PerKey).get("tombstones buried") > 0
    );
}

#[test]
fn pbft_keeps_every_guarantee_against_every_treason() {
    let total = storms_reach_every_path_and_break_nothing(Protocol::Pbft);
    let paths = Treason::ALL.map(Treason::name).into_iter();
    for path in paths.chain(["traitors outlasted", "bad snapshots offered"]) {
        assert!(total.get(path) > 0, "no run had any {path}");
    }
}

fn storms_reach_every_path_and_break_nothing(protocol: Protocol) -> Tally {
    // Signatures make a run ten times as long.
    let seeds = if protocol == Protocol::Pbft { 60 } else { 250 };
    let (total, failures) = simulate_all(protocol, 0..seeds, None);
    assert_eq!(failures, []);
    let paths = [
        "power cuts",
        "disks lost",
        "damage found",
        "divergences repaired",
        "snapshots",
        "snapshots transferred",
        "nodes killed",
        "stale observations",
        "deaths after a save",
        "MemberUpdated",
        "MemberRestarted",
        "MemberWiped",
        "MemberPromoted",
    ];
    let of_a_log = ["leases expired", "events watched", "watches compacted"];
    for path in
        paths.into_iter().chain(of_a_log.into_iter().filter(|_| protocol != Protocol::PerKey))
    {
        assert!(total.get(path) > 0, "no run had any {path}");
    }
    total
}

#[test]
fn a_seed_replays_its_run() {
    let run = |seed| simulate(Protocol::RingBroadcast, seed, None);
    assert_eq!(run(7), run(7));
    assert_ne!(run(7), run(8));
}

#[test]
fn each_planted_bug_is_caught_by_a_safety_check() {
    let cases = Bug::value_variants()
        .iter()
        .flat_map(|bug| Protocol::value_variants().iter().map(|it| (*bug, *it)));
    for (bug, protocol) in cases.filter(|(bug, protocol)| bug.applies_to(*protocol)) {
        let is_unsafe = |failure: Failure| !matches!(failure, Failure::Recovery { .. });
        // Any start will do. These spare the search for the rarest.
        let first = match (bug, protocol) {
            (Bug::ForgetPromises, Protocol::MultiPaxos) => 231,
            (Bug::AcknowledgeBeforeSync, Protocol::Pbft) => 80,
            _ => 0,
        };
        let caught = (first..first + 500)
            .find(|&seed| simulate(protocol, seed, Some(bug)).is_err_and(is_unsafe));
        let seed = caught.unwrap_or_else(|| panic!("{bug:?} went unnoticed in {protocol:?}"));
        println!("seed {seed} catches {bug:?} in {protocol:?}");
        assert!(simulate(protocol, seed, None).is_ok(), "seed {seed} fails without {bug:?} too");
    }
}
