//! What the manager does, and refuses to do, in each situation. The simulator runs whole repairs.

use quorate_admin::state::Seed;
use quorate_admin::{
    Certified, Change, Genesis, Incarnation, Medium, Member, Membership, Order, Phase,
    ReplicaReport, Report, Settings, Usage, Verdict,
};
use quorate_manager::{MemberState, Observation, Process, Record, Refounding, Seat, Step, plan};

const SETTINGS: Settings =
    Settings { rules_version: 1, quota_bytes: 1, history_seconds: None, token_seconds: 300 };

/// Members m0, m1, ... with incarnations 0, 1, ..., led by m0.
struct Scene(Observation);

impl Scene {
    fn healthy(size: u64) -> Self {
        let member = |n| Member {
            name: format!("m{n}"),
            incarnation: Incarnation(n),
            voter: true,
            ..Member::default()
        };
        let mut record = Record::default();
        record.founders = (0..size).map(member).collect();
        let state = ReplicaReport {
            membership: Membership::founding(record.founders.clone()),
            leader: Some(Incarnation(0)),
            term: 1,
            applied_index: 1,
            caught_up: true,
            hears_quorum: false,
            digests: vec![],
            silent: vec![],
            links: vec![],
            rules_version_max: 1,
            settings: Some(SETTINGS),
            usage: Usage::default(),
            sequencer: None,
            deliveries: None,
            witness: Default::default(),
        };
        let seat = |founder: &Member| Seat {
            name: founder.name.clone(),
            address: "".into(),
            process: Process::Running { since: 0 },
            site: Default::default(),
            is_surplus: false,
            outdated: false,
            token: 0,
            stale_token: false,
            duty: None,
            digest: Verdict::Agrees,
            report: Some(Report {
                name: founder.name.clone(),
                incarnation: founder.incarnation,
                phase: Phase::Running(state.clone()),
                public_key: "".into(),
                signing_key: Default::default(),
                certified: Some(Certified::default()),
                seed: None,
                faults: vec![],
            }),
        };
        let seats = record.founders.iter().map(seat).collect();
        Self(Observation {
            now: 1000,
            paused: false,
            restores: false,
            unwanted: None,
            settings: SETTINGS,
            record,
            seats,
        })
    }

    fn report(&mut self, seat: usize) -> &mut Report {
        self.0.seats[seat].report.as_mut().unwrap()
    }

    fn states(&mut self) -> impl Iterator<Item = &mut ReplicaReport> {
        let reports = self.0.seats.iter_mut().filter_map(|seat| seat.report.as_mut());
        reports.filter_map(|report| match &mut report.phase {
            Phase::Running(state) => Some(state),
            _ => None,
        })
    }

    fn stop(&mut self, seat: usize, phase: Phase) {
        self.report(seat).phase = phase;
        self.0.seats[seat].digest = Verdict::Unknown;
    }

    fn lose_disk(&mut self, seat: usize) {
        self.stop(seat, Phase::Blank { failed_donors: vec![] });
        self.report(seat).incarnation.0 += 100;
    }

    fn commit(&mut self, change: &Change) {
        self.states().for_each(|state| state.membership = state.membership.after(change).unwrap());
    }

    /// Stores the record, and gives the action as `reason member`.
    fn step(&mut self) -> String {
        let plan = plan(&self.0);
        self.0.record = plan.record;
        let Some(action) = plan.action else { return "nothing".into() };
        if let Step::Order(Order::ChangeMembership { change, .. }) = &action.step {
            self.commit(change);
        }
        format!("{} {}", action.reason, action.member)
    }

    fn ready(&self) -> &'static str {
        plan(&self.0).health.ready.reason
    }

    fn donor(&self) -> u64 {
        match plan(&self.0).action.unwrap().step {
            Step::Order(Order::Transfer { donor, .. }) => donor.0,
            other => panic!("{other:?}"),
        }
    }
}

fn damaged(medium: Medium) -> Phase {
    Phase::Damaged { medium, detail: "bad".into() }
}

#[test]
fn a_healthy_cluster_is_left_alone() {
    let scene = Scene::healthy(3);
    let plan = plan(&scene.0);
    assert_eq!(
        (plan.action, &plan.record, plan.health.ready.holds),
        (None, &scene.0.record, Some(true))
    );
}

#[test]
fn founding_waits_for_every_member_and_goes_on_record_first() {
    let mut scene = Scene::healthy(3);
    scene.0.record = Record::default();
    (0..3).for_each(|seat| scene.lose_disk(seat));
    let last = scene.0.seats[2].report.take();
    assert_eq!((scene.step(), scene.0.record.founders.len()), ("nothing".into(), 0));
    scene.0.seats[2].report = last;
    assert_eq!((scene.step(), scene.0.record.founders.len()), ("MemberFounded m0".into(), 3));
}

#[test]
fn a_foreign_disk_is_reported_and_never_touched() {
    let mut scene = Scene::healthy(3);
    scene.stop(1, Phase::Foreign { detail: "another cluster".into(), cluster: None });
    assert_eq!(scene.step(), "nothing");
    assert_eq!(plan(&scene.0).health.members[1].state, MemberState::Faulty);
}

#[test]
fn a_member_is_replaced_on_request_once_and_only_if_the_others_can_spare_it() {
    let asked = |size, seat| {
        let mut scene = Scene::healthy(size);
        scene.0.unwanted = Some(Incarnation(seat));
        scene
    };
    let mut scene = asked(3, 2);
    assert_eq!([scene.step(), scene.step()], ["MemberRevoked m0", "MemberWiped m2"]);
    scene.lose_disk(2);
    assert_eq!([scene.step(), scene.step()], ["MemberAdmitted m0", "TransferStarted m2"]);

    assert_eq!([asked(1, 0).step(), asked(2, 1).step(), asked(3, 7).step()], ["nothing"; 3]);
    let mut another_is_down = asked(5, 2);
    another_is_down.stop(3, Phase::Loading);
    let mut updating = Scene::healthy(3);
    updating.0.seats[1].outdated = true;
    assert_eq!(updating.step(), "MemberUpdated m1");
    updating.0.unwanted = Some(Incarnation(2));
    assert_eq!(updating.step(), "MemberUpdated m1");
    let mut paused = asked(3, 2);
    paused.0.paused = true;
    let mut foreign = asked(3, 2);
    foreign.stop(2, Phase::Foreign { detail: "another cluster".into(), cluster: None });
    assert_eq!([another_is_down.step(), paused.step(), foreign.step()], ["nothing"; 3]);
}

#[test]
fn a_founder_is_not_listed_in_place_of_a_successor_that_does_not_answer() {
    let mut scene = Scene::healthy(3);
    scene.0.seats.iter_mut().for_each(|seat| seat.report = None);
    assert!(plan(&scene.0).health.members.iter().all(|member| member.incarnation.is_none()));
}

#[test]
fn a_lost_quorum_destroys_and_founds_nothing() {
    for lost in [2, 3] {
        let mut scene = Scene::healthy(3);
        (0..lost).for_each(|seat| scene.lose_disk(seat));
        scene.states().for_each(|state| state.leader = None);
        assert_eq!((scene.step(), scene.ready()), ("nothing".into(), "QuorumLost"));
    }
}

#[test]
fn a_damaged_member_is_revoked_before_it_is_wiped_and_vouched_for_before_it_votes() {
    let mut scene = Scene::healthy(3);
    scene.stop(2, damaged(Medium::Disk));
    assert_eq!([scene.step(), scene.step()], ["MemberRevoked m0", "MemberWiped m2"]);
    scene.lose_disk(2);
    assert_eq!([scene.step(), scene.step()], ["MemberAdmitted m0", "TransferStarted m2"]);

    assert_eq!(scene.donor(), 1, "a follower is the first choice");
    scene.stop(2, Phase::Blank { failed_donors: vec![Incarnation(1)] });
    assert_eq!(scene.donor(), 0);

    let running = scene.report(1).phase.clone();
    scene.report(2).phase = running;
    assert_eq!(scene.step(), "nothing");
    scene.0.seats[2].digest = Verdict::Agrees;
    assert_eq!((scene.step(), scene.ready()), ("MemberPromoted m0".into(), "AllMembersHealthy"));
}

#[test]
fn nothing_is_revoked_without_a_healthy_quorum_that_agrees() {
    let mut scene = Scene::healthy(3);
    scene.lose_disk(2);
    scene.0.seats[1].digest = Verdict::Disputed;
    assert_eq!(scene.step(), "nothing");
    assert_eq!(plan(&scene.0).health.consistent.unwrap().reason, "NoAgreedDigest");
}

#[test]
fn a_second_voter_is_not_revoked_before_the_first_is_promoted() {
    let mut scene = Scene::healthy(5);
    scene.stop(3, damaged(Medium::Disk));
    scene.stop(4, damaged(Medium::Disk));
    assert_eq!([scene.step(), scene.step()], ["MemberRevoked m0", "MemberWiped m3"]);
    scene.0.seats[3].report = None;
    assert_eq!(scene.step(), "nothing");
}

#[test]
fn only_a_majority_of_peers_gets_a_member_restarted_and_not_twice_in_a_row() {
    let mut scene = Scene::healthy(3);
    scene.0.seats[2].report = None;
    assert_eq!(scene.step(), "nothing", "the manager's own failure to reach it");
    scene.states().next().unwrap().silent = vec![Incarnation(2)];
    assert_eq!(scene.step(), "nothing", "one accusation");
    scene.states().for_each(|state| state.silent = vec![Incarnation(2)]);
    assert_eq!([scene.step(), scene.step()], ["MemberRestarted m2", "nothing"]);

    scene.0.now += 60;
    scene.0.seats[2].process = Process::Running { since: scene.0.now - 1 };
    assert_eq!(scene.step(), "nothing", "it has only just started");
}

#[test]
fn bad_memory_with_no_quorum_to_rebuild_from_is_reloaded_from_disk() {
    let mut scene = Scene::healthy(1);
    scene.stop(0, damaged(Medium::Memory));
    assert_eq!(scene.step(), "MemberRestarted m0");

    let mut scene = Scene::healthy(3);
    scene.stop(1, damaged(Medium::Memory));
    scene.0.seats[2].report = None;
    scene.states().for_each(|state| state.leader = None);
    assert_eq!(scene.step(), "MemberRestarted m1", "the third member is down");
}

#[test]
fn the_rules_move_on_only_when_every_member_knows_the_new_ones() {
    let mut scene = Scene::healthy(3);
    scene.0.settings.rules_version = 2;
    scene.states().take(2).for_each(|state| state.rules_version_max = 2);
    assert_eq!(scene.step(), "nothing");
    scene.states().for_each(|state| state.rules_version_max = 2);
    let last = scene.0.seats[2].report.take();
    assert_eq!(scene.step(), "nothing", "one has not said");
    scene.0.seats[2].report = last;
    assert_eq!(
        plan(&scene.0).action.unwrap().step,
        Step::Order(Order::Configure(scene.0.settings))
    );
}

#[test]
fn settings_that_do_not_take_hold_block_no_repair() {
    let mut scene = Scene::healthy(3);
    scene.0.settings.quota_bytes += 1;
    assert_eq!(scene.step(), "Configured m0");
    scene.lose_disk(2);
    assert_eq!([scene.step(), scene.step()], ["MemberRevoked m0", "MemberAdmitted m0"]);
}

#[test]
fn repeated_rebuilds_back_off_then_halt_until_a_person_pauses() {
    let mut scene = Scene::healthy(3);
    let mut rebuilds = 0;
    while scene.ready() != "RebuildHalted" {
        scene.lose_disk(2);
        if scene.ready() == "RebuildBackOff" {
            assert!(rebuilds >= 2);
            assert_eq!(scene.step(), "nothing");
            scene.0.now += 120;
        }
        if scene.step() == "MemberRevoked m0" {
            assert_eq!(scene.step(), "MemberAdmitted m0");
            let learner = scene.report(2).incarnation;
            scene.commit(&Change::Promote(learner));
            scene.report(2).phase = scene.report(1).phase.clone();
            rebuilds += 1;
        }
    }
    scene.0.now += 86_400;
    assert_eq!((rebuilds, scene.step()), (5, "nothing".into()));
    scene.0.paused = true;
    assert_eq!((scene.step(), scene.ready()), ("nothing".into(), "Paused"));
    scene.0.paused = false;
    assert_eq!(scene.step(), "MemberRevoked m0");
}

#[test]
fn an_update_takes_the_leader_last_and_waits_for_every_member() {
    let mut scene = Scene::healthy(3);
    scene.0.seats.iter_mut().for_each(|seat| seat.outdated = true);
    assert_eq!(scene.step(), "MemberUpdated m1");
    scene.states().for_each(|state| state.leader = Some(Incarnation(1)));
    assert_eq!(scene.step(), "MemberUpdated m1", "it may be about to go");
    scene.states().for_each(|state| state.leader = Some(Incarnation(0)));
    let renewed =
        |seat: &mut Seat| (seat.outdated, seat.process) = (false, Process::Running { since: 1 });
    renewed(&mut scene.0.seats[1]);
    let restarting = scene.0.seats[1].report.take();
    assert_eq!(scene.step(), "nothing");
    scene.0.seats[1].report = restarting;
    assert_eq!(scene.step(), "MemberUpdated m2");
    renewed(&mut scene.0.seats[2]);
    assert_eq!(scene.step(), "MemberUpdated m0");
}

#[test]
fn the_last_member_is_drained_and_retired_only_while_those_that_stay_are_healthy() {
    let mut scene = Scene::healthy(5);
    scene.0.seats[3..].iter_mut().for_each(|seat| seat.is_surplus = true);
    let report = scene.0.seats[1].report.take();
    assert_eq!((scene.step(), scene.ready()), ("nothing".into(), "Scaling"));
    scene.0.seats[1].report = report;

    // One that is to go anyway holds nothing up.
    scene.0.seats[3].report = None;
    assert_eq!(scene.step(), "MemberLeaving m4");
    scene.stop(4, Phase::Stopping);
    scene.0.seats[4].is_surplus = false;
    assert_eq!(scene.step(), "MemberRetired m0", "though the spec wants it back");
    assert!(scene.0.record.holds("m4"));
    assert_eq!(scene.step(), "nothing");
    assert!(!scene.0.record.holds("m4") && scene.0.record.holds("m3"));
    assert_eq!(scene.step(), "MemberWiped m4");
}

#[test]
fn new_seats_are_filled_in_order_and_one_at_a_time() {
    let mut scene = Scene::healthy(3);
    scene.0.seats.extend(Scene::healthy(5).0.seats.drain(3..));
    (3..5).for_each(|seat| scene.lose_disk(seat));
    let report = scene.0.seats[3].report.take();
    assert_eq!(scene.step(), "nothing");
    scene.0.seats[3].report = report;
    assert_eq!([scene.step(), scene.step()], ["MemberAdmitted m0", "TransferStarted m3"]);
    scene.stop(3, Phase::Receiving);
    assert_eq!(scene.step(), "nothing");
    assert!(scene.0.record.holds("m3") && !scene.0.record.holds("m4"));
}

#[test]
fn a_newcomer_that_a_late_order_has_drained_is_restarted() {
    let mut scene = Scene::healthy(3);
    scene.0.seats.extend(Scene::healthy(4).0.seats.pop());
    scene.lose_disk(3);
    assert_eq!(scene.step(), "MemberAdmitted m0");
    scene.stop(3, Phase::Stopping);
    assert_eq!(scene.step(), "MemberRestarted m3");
}

fn seed(revision: u64) -> Option<Seed> {
    Some(Seed {
        source: "a backup".into(),
        revision,
        genesis: Genesis { digest: [1; 32], bytes: 1 },
    })
}

#[test]
fn a_restore_founds_nothing_until_every_member_holds_the_same_backup() {
    let mut scene = Scene::healthy(3);
    (scene.0.record, scene.0.restores) = (Record::default(), true);
    (0..3).for_each(|seat| scene.lose_disk(seat));
    assert_eq!((scene.step(), scene.ready()), ("nothing".into(), "AwaitingBackup"));
    scene.report(0).seed = seed(1);
    scene.report(2).seed = seed(2);
    assert_eq!(scene.step(), "MemberWiped m2");
    scene.report(2).seed = seed(1);
    assert_eq!(scene.step(), "nothing");
    scene.report(1).seed = seed(1);
    assert_eq!((scene.step(), &scene.0.record.seed), ("MemberFounded m0".into(), &seed(1)));
}

#[test]
fn a_cluster_that_has_data_is_never_restored_over() {
    let mut scene = Scene::healthy(3);
    scene.0.restores = true;
    assert_eq!((scene.step(), scene.ready()), ("nothing".into(), "NotRestored"));
}

fn refounding() -> Refounding {
    Refounding {
        cluster_id: "old".into(),
        until: 2000,
        applied_index: 1,
        survivor: Some("m0".into()),
        backup: None,
    }
}

#[test]
fn a_request_to_recover_lapses_with_any_sign_that_it_would_lose_more() {
    let is_due = |scene: &Scene, id, now| {
        refounding().is_due(id, now, &scene.0.seats, &plan(&scene.0).health)
    };
    let mut scene = Scene::healthy(3);
    assert!(!is_due(&scene, "old", 1000), "it serves");
    (1..3).for_each(|seat| scene.lose_disk(seat));
    assert!(
        is_due(&scene, "old", 1000) && !is_due(&scene, "new", 1000) && !is_due(&scene, "old", 2000)
    );
    scene.states().for_each(|state| state.applied_index += 1);
    assert!(!is_due(&scene, "old", 1000), "it has taken a write since the copy");
    scene.0.seats[0].report = None;
    assert!(!is_due(&scene, "old", 1000), "it may be serving unheard");
}

#[test]
fn a_recovery_wipes_only_its_predecessors_disks_and_the_survivors_last() {
    let foreign = |id: &str| Phase::Foreign { detail: String::new(), cluster: Some(id.into()) };
    let mut scene = Scene::healthy(3);
    scene.0.record = scene.0.record.refounded(&refounding());
    (0..).zip(["old", "old", "another"]).for_each(|(seat, id)| scene.stop(seat, foreign(id)));
    assert_eq!(Vec::from_iter(scene.0.record.vacant_seats()), ["m1", "m2"]);
    scene.0.paused = true;
    assert_eq!(scene.step(), "nothing");
    scene.0.paused = false;
    assert_eq!(scene.step(), "MemberWiped m1");
    scene.lose_disk(1);
    assert_eq!(scene.step(), "nothing");
    scene.report(1).seed = seed(1);
    assert_eq!(scene.step(), "MemberWiped m0");
    scene.lose_disk(0);
    assert_eq!(scene.step(), "nothing");
}

#[test]
fn a_recovery_gives_up_an_old_disk_that_never_starts_but_not_a_new_one() {
    let mut scene = Scene::healthy(3);
    scene.0.record = scene.0.record.refounded(&refounding());
    (0..2).for_each(|seat| scene.lose_disk(seat));
    let silence = |seat: &mut Seat| (seat.report, seat.process) = (None, Process::Waiting);
    silence(&mut scene.0.seats[2]);
    assert_eq!(scene.step(), "nothing");
    silence(&mut scene.0.seats[1]);
    scene.0.now += 300;
    assert_eq!([scene.step(), scene.step()], ["MemberWiped m2", "nothing"]);
}

#[test]
fn a_member_on_a_dead_node_is_wiped_only_once_its_peers_have_revoked_it() {
    let mut scene = Scene::healthy(3);
    let seat = &mut scene.0.seats[2];
    (seat.report, seat.process, seat.site.is_stranded) = (None, Process::Absent, true);
    assert_eq!(scene.step(), "nothing", "its peers still hear it");
    scene.states().for_each(|state| state.silent = vec![Incarnation(2)]);
    assert_eq!([scene.step(), scene.step()], ["MemberRevoked m0", "MemberWiped m2"]);
}
