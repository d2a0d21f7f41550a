//! What the manager of a `BftCluster` believes, and whom.

use quorate_admin::pbft::{Equivocation, Mischief, Proposal};
use quorate_admin::voting::Conduct;
use quorate_admin::{
    Certified, Change, Duty, Incarnation, Member, Membership, Order, Phase, ReplicaReport, Report,
    Settings, Trust, Usage, Verdict,
};
use quorate_manager::{Observation, Process, Record, Seat, Step, plan_bft};
use quorate_protocols::Identity;

const SETTINGS: Settings =
    Settings { rules_version: 1, quota_bytes: 1, history_seconds: None, token_seconds: 0 };
const GATEWAY: usize = 4;

/// m0 to m3 are the replicas, and m4 is the gateway.
struct Scene(Observation);

fn identity(n: u64) -> Identity {
    Identity::new(Incarnation(n), &n.to_le_bytes())
}

fn founders() -> Membership {
    let member = |n| Member {
        name: format!("m{n}"),
        incarnation: Incarnation(n),
        voter: true,
        key: identity(n).signer.public_key(),
        ..Member::default()
    };
    let founders = Membership::founding((0..4).map(member).collect());
    founders.trusting(Trust::Byzantine).sealed_by(&identity(9).signer)
}

fn without(replica: u64) -> Membership {
    founders().after(&Change::Revoke(Incarnation(replica))).unwrap()
}

fn revocation(replica: u64) -> Option<(String, Step)> {
    Some(("m4".into(), Step::Order(Order::Rekey(without(replica)))))
}

impl Scene {
    fn healthy() -> Self {
        let seat = |n| Seat {
            name: format!("m{n}"),
            address: String::new(),
            process: Process::Running { since: 0 },
            site: Default::default(),
            is_surplus: false,
            outdated: false,
            token: 0,
            stale_token: false,
            duty: Some(if n < 4 { Duty::BftReplica } else { Duty::Gateway }),
            digest: Verdict::Agrees,
            report: Some(Report {
                name: format!("m{n}"),
                incarnation: Incarnation(n),
                phase: Phase::Running(ReplicaReport {
                    membership: founders(),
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
                }),
                public_key: "".into(),
                signing_key: Default::default(),
                certified: Some(Certified::default()),
                seed: None,
                faults: vec![],
            }),
        };
        let mut record = Record::default();
        record.founders = founders().members;
        let seats = (0..5).map(seat).collect();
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

    fn phase(&mut self, seat: usize) -> &mut Phase {
        &mut self.0.seats[seat].report.as_mut().unwrap().phase
    }

    fn state(&mut self, seat: usize) -> &mut ReplicaReport {
        let Phase::Running(state) = self.phase(seat) else { panic!("m{seat} does not run") };
        state
    }

    fn strike(&mut self, witness: usize, replica: u64) {
        let conduct = Conduct { strikes: 3, ..Default::default() };
        self.state(witness).witness.conduct.insert(Incarnation(replica), conduct);
    }

    fn step(&mut self) -> Option<(String, Step)> {
        let plan = plan_bft(&self.0);
        self.0.record = plan.record;
        plan.action.map(|action| (action.member, action.step))
    }
}

#[test]
fn nothing_that_one_replica_says_touches_another() {
    let mut scene = Scene::healthy();
    scene.strike(3, 1);
    let liar = scene.state(3);
    liar.silent = (0..3).map(Incarnation).collect();
    liar.witness.equivocations = vec![Mischief::frame(&identity(3), Incarnation(0))];
    liar.witness.silent_gateways = vec!["m4".into()];
    (liar.leader, liar.term) = (Some(Incarnation(3)), 99);
    liar.membership = without(1).sealed_by(&identity(9).signer);
    assert_eq!(scene.step(), None);
    let members = plan_bft(&scene.0).health.members;
    assert_eq!(
        members.iter().filter(|it| it.leader).map(|it| &it.name).collect::<Vec<_>>(),
        ["m0"]
    );

    for unreachable in [1, GATEWAY] {
        scene.0.seats[unreachable].report = None;
        assert_eq!(scene.step(), None);
    }
}

#[test]
fn a_primary_is_convicted_by_its_own_signatures_whoever_shows_them() {
    let mut scene = Scene::healthy();
    let sign = |request| identity(0).sign(Proposal { view: 0, slot: 1, request: [request; 32] });
    scene.state(3).witness.equivocations = vec![Equivocation([1, 1].map(sign))];
    assert_eq!(scene.step(), None);
    scene.state(3).witness.equivocations = vec![Equivocation([1, 2].map(sign))];
    assert_eq!(scene.step(), revocation(0));
}

#[test]
fn a_liar_is_revoked_only_while_a_quorum_is_sound_and_is_wiped_whatever_it_says() {
    let mut scene = Scene::healthy();
    scene.strike(GATEWAY, 2);
    scene.state(1).caught_up = false;
    assert_eq!(scene.step(), None);
    scene.state(1).caught_up = true;
    assert_eq!(scene.step(), revocation(2));

    for seat in [0, 1, 3, GATEWAY] {
        scene.state(seat).membership = without(2);
    }
    scene.0.seats[2].process = Process::Running { since: 999 };
    let report = scene.0.seats[2].report.take();
    assert_eq!(scene.step(), Some(("m2".into(), Step::Wipe)), "it has restarted, and hides");
    scene.0.seats[2].token += 1;
    assert_eq!(scene.step(), None);
    scene.0.seats[2].report = report;
    *scene.phase(2) = Phase::Blank { failed_donors: vec![] };
    assert_eq!(scene.step(), Some(("m2".into(), Step::Wipe)), "it poses as new, with its old keys");
}

#[test]
fn a_liar_that_poses_as_blank_holds_up_no_repair() {
    let mut scene = Scene::healthy();
    *scene.phase(3) = Phase::Blank { failed_donors: vec![] };
    scene.0.seats[0].report = None;
    (1..3).for_each(|seat| scene.state(seat).silent = vec![Incarnation(0)]);
    assert_eq!(scene.step(), Some(("m0".into(), Step::Restart)));
}

#[test]
fn a_crash_gets_a_restart() {
    let mut scene = Scene::healthy();
    scene.0.seats[0].report = None;
    (1..3).for_each(|seat| scene.state(seat).silent = vec![Incarnation(0)]);
    assert_eq!(scene.step(), Some(("m0".into(), Step::Restart)));
}

#[test]
fn a_gateway_starts_while_paused_from_a_membership_that_two_replicas_report() {
    let mut scene = Scene::healthy();
    scene.0.paused = true;
    *scene.phase(GATEWAY) = Phase::Blank { failed_donors: vec![Incarnation(1)] };
    scene.state(3).membership = without(1);
    let transfer = Order::Transfer { donor: Incarnation(2), membership: founders() };
    assert_eq!(scene.step(), Some(("m4".into(), Step::Order(transfer))));
    (0..2).for_each(|seat| scene.0.seats[seat].report = None);
    assert_eq!(scene.step(), None);
}
