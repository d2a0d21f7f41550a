//! What the manager of a reservation service does about replicas that may lie.

use quorate_admin::voting::Conduct;
use quorate_admin::{
    Certified, Change, Directive, Duty, FrontEndReport, Incarnation, Member, Membership, Order,
    Phase, ReplicaReport, Report, SequencerReport, Settings, Trust, Usage, Verdict,
};
use quorate_manager::{Observation, Process, Record, Seat, Step, plan_service};

const SETTINGS: Settings =
    Settings { rules_version: 1, quota_bytes: 1, history_seconds: None, token_seconds: 0 };
const TERMS: &[u8] = b"terms";
const FRONT_END: usize = 5;

/// m0 is the sequencer, m1 to m4 are the replicas, and m5 is the front end.
struct Scene(Observation);

fn member(n: u64) -> Member {
    Member { name: format!("m{n}"), incarnation: Incarnation(n), voter: true, ..Member::default() }
}

impl Scene {
    fn healthy() -> Self {
        let replicas = Membership::founding((1..5).map(member).collect()).trusting(Trust::AnyTwo);
        let running = |membership, sequencer| {
            Phase::Running(ReplicaReport {
                membership,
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
                sequencer,
                deliveries: None,
                witness: Default::default(),
            })
        };
        let sequencer = SequencerReport {
            replicas: Some(replicas.clone()),
            configuration: Some(
                Directive::Configure { settings: SETTINGS, terms: TERMS.into() }.digest(),
            ),
            ..Default::default()
        };
        let front_end = FrontEndReport { is_in_touch: true, ..Default::default() };
        let seat = |n| {
            let (duty, phase) = match n {
                0 => (
                    Duty::Sequencer,
                    running(Membership::founding(vec![member(0)]), Some(sequencer.clone())),
                ),
                1..5 => (Duty::Replica, running(replicas.clone(), None)),
                _ => (Duty::FrontEnd, Phase::Fronting(front_end.clone())),
            };
            let Member { name, incarnation, address, .. } = member(n);
            Seat {
                name: name.clone(),
                address,
                process: Process::Running { since: 0 },
                site: Default::default(),
                is_surplus: false,
                outdated: false,
                token: 0,
                stale_token: false,
                duty: Some(duty),
                digest: Verdict::Agrees,
                report: Some(Report {
                    name,
                    incarnation,
                    phase,
                    public_key: "".into(),
                    signing_key: Default::default(),
                    certified: Some(Certified::default()),
                    seed: None,
                    faults: vec![],
                }),
            }
        };
        let mut record = Record::default();
        record.founders = (0..5).map(member).collect();
        let seats = (0..6).map(seat).collect();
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

    fn strike(&mut self, replica: u64, strikes: u32) {
        let Phase::Fronting(report) = self.phase(FRONT_END) else { unreachable!() };
        let conduct = Conduct { strikes, ..Default::default() };
        report.replicas.insert(format!("m{replica}"), (Incarnation(replica), conduct));
    }

    fn silence(&mut self, replica: usize, accusers: &[usize]) {
        self.0.seats[replica].report = None;
        self.0.seats[replica].digest = Verdict::Unknown;
        accusers.iter().for_each(|it| self.state(*it).silent.push(Incarnation(replica as u64)));
    }

    fn step(&self) -> Option<(String, Step)> {
        plan_service(&self.0, TERMS).action.map(|action| (action.member, action.step))
    }

    fn ready(&self) -> &'static str {
        plan_service(&self.0, TERMS).health.ready.reason
    }
}

fn revocation(replica: u64) -> Option<(String, Step)> {
    let version = Membership::founding(vec![member(1)]).version;
    let change = Change::Revoke(Incarnation(replica));
    Some(("m0".into(), Step::Order(Order::Direct(Directive::ChangeMembership { version, change }))))
}

#[test]
fn the_third_strike_has_the_sequencers_revoke_the_liar() {
    let mut scene = Scene::healthy();
    scene.strike(2, 2);
    assert_eq!((scene.step(), scene.ready()), (None, "AllMembersHealthy"));
    scene.strike(2, 3);
    assert_eq!(scene.step(), revocation(2));
}

#[test]
fn nothing_is_destroyed_without_two_sound_replicas() {
    let mut scene = Scene::healthy();
    scene.strike(1, 3);
    [2, 3].into_iter().for_each(|seat| scene.silence(seat, &[]));
    assert_eq!((scene.step(), scene.ready()), (None, "TooFewReplicas"));
}

#[test]
fn one_replica_can_neither_accuse_another_nor_vote_it_out() {
    let mut scene = Scene::healthy();
    scene.silence(2, &[1]);
    let forged = scene.state(1).membership.after(&Change::Revoke(Incarnation(3))).unwrap();
    scene.state(1).membership = forged;
    assert_eq!(scene.step(), None);
}

#[test]
fn a_confirmed_crash_is_rebuilt_only_while_all_the_others_are_sound() {
    let mut scene = Scene::healthy();
    scene.silence(2, &[1, 3]);
    assert_eq!(scene.step(), revocation(2));
    scene.state(4).caught_up = false;
    assert_eq!(scene.step(), Some(("m2".into(), Step::Restart)));
}
