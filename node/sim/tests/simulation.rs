use clap::ValueEnum;
use quorate_sim::{Bug, Failure, simulate, simulate_all};

#[test]
fn every_guarantee_holds_through_storms_that_reach_every_path() {
    let (total, failures) = simulate_all(0..250, None);
    assert_eq!(failures, []);
    let paths = [
        "power cuts",
        "disks lost",
        "damage found",
        "divergences repaired",
        "leases expired",
        "events watched",
        "watches compacted",
        "snapshots",
        "snapshots transferred",
        "MemberRestarted",
        "MemberWiped",
        "MemberPromoted",
    ];
    for path in paths {
        assert!(total.get(path) > 0, "no run had any {path}");
    }
}

#[test]
fn a_seed_replays_its_run() {
    assert_eq!(simulate(7, None), simulate(7, None));
    assert_ne!(simulate(7, None), simulate(8, None));
}

#[test]
fn each_planted_bug_is_caught_by_a_safety_check() {
    for &bug in Bug::value_variants() {
        let is_unsafe = |failure: Failure| !matches!(failure, Failure::Recovery { .. });
        let caught = (0..500).find(|&seed| simulate(seed, Some(bug)).is_err_and(is_unsafe));
        let seed = caught.unwrap_or_else(|| panic!("{bug:?} went unnoticed"));
        assert!(simulate(seed, None).is_ok(), "seed {seed} fails without {bug:?} too");
    }
}
