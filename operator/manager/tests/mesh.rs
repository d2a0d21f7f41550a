//! What the manager of a mesh does, and refuses to do.

use quorate_admin::mesh::{Cut, MemberView, State};
use quorate_admin::{Certified, Incarnation, MeshReport, Phase, Report, Verdict};
use quorate_manager::{Cause, Container, Observation, Process, Record, Seat, Site, plan_mesh};

const STARTED: i64 = 1000;
const FIRST: Incarnation = Incarnation(STARTED as u64 * 1000);

/// Members m0, m1, ...
struct Scene(Observation<String>);

impl Scene {
    fn healthy(size: usize) -> Self {
        let mesh = MeshReport { roster: Some("r".into()), is_serving: true, ..Default::default() };
        let seat = |n| Seat {
            name: format!("m{n}"),
            address: "".into(),
            process: Process::Running { since: STARTED },
            site: Site { container: Some(Container::Ready), ..Site::default() },
            is_surplus: false,
            outdated: false,
            token: 0,
            stale_token: false,
            duty: None,
            digest: Verdict::Unknown,
            report: Some(Report {
                name: format!("m{n}"),
                incarnation: FIRST,
                phase: Phase::Watching(mesh.clone()),
                public_key: "".into(),
                signing_key: Default::default(),
                certified: Some(Certified::default()),
                seed: None,
                faults: vec![],
            }),
        };
        let seats = (0..size).map(seat).collect();
        Self(Observation {
            now: 2000,
            paused: false,
            restores: false,
            unwanted: None,
            settings: "r".into(),
            record: Record::default(),
            seats,
        })
    }

    /// m0 does not answer, and all the others accuse it.
    fn with_m0_silent() -> Self {
        let mut scene = Self::healthy(3);
        scene.0.seats[0].report = None;
        (1..3).for_each(|seat| scene.accuse_m0(seat));
        scene
    }

    fn mesh(&mut self, seat: usize) -> &mut MeshReport {
        match &mut self.0.seats[seat].report.as_mut().unwrap().phase {
            Phase::Watching(mesh) => mesh,
            other => panic!("{other:?}"),
        }
    }

    fn accuse_m0(&mut self, seat: usize) {
        let (name, state, incarnation) = ("m0".into(), State::Suspected, Some(FIRST));
        let view = MemberView {
            name,
            state,
            incarnation,
            crashed: None,
            failures: 1,
            pod: None,
            node: None,
        };
        self.mesh(seat).members.push(view);
    }

    /// Stores the record, and gives m0's cause and the action.
    fn step(&mut self) -> (Option<Cause>, String) {
        let plan = plan_mesh(&self.0);
        self.0.record = plan.record;
        let action =
            plan.action.map_or("nothing".into(), |it| format!("{} {}", it.reason, it.member));
        (plan.health.members[0].suspicion, action)
    }
}

#[test]
fn it_takes_a_majority_of_peers_and_the_kubelet_to_replace_a_hung_member() {
    let mut scene = Scene::healthy(3);
    scene.0.seats[0].report = None;
    scene.0.seats[0].site.container = Some(Container::Unready);
    scene.accuse_m0(1);
    assert_eq!(scene.step(), (None, "nothing".into()));
    scene.accuse_m0(2);
    scene.0.paused = true;
    assert_eq!(scene.step(), (Some(Cause::Hung), "nothing".into()));
    scene.0.paused = false;
    assert_eq!([scene.step().1, scene.step().1], ["MemberRestarted m0", "nothing"]);
}

#[test]
fn a_member_that_is_cut_off_or_on_a_lost_node_is_reported_and_left_alone() {
    let mut scene = Scene::with_m0_silent();
    assert_eq!(scene.step(), (Some(Cause::Unknown), "nothing".into()), "the kubelet reaches it");
    scene.0.seats[0].site.container = Some(Container::Starting);
    assert_eq!(scene.step(), (Some(Cause::Unknown), "nothing".into()), "it may await its roster");
    scene.0.seats[0].site.container = Some(Container::Unready);
    scene.0.seats[0].site.is_node_down = true;
    assert_eq!(scene.step(), (Some(Cause::NodeDown), "nothing".into()));
    scene.0.seats[0].site.is_node_cordoned = true;
    assert_eq!(scene.step(), (Some(Cause::NodeDrained), "nothing".into()));
    (scene.0.seats[0].site.is_node_down, scene.0.seats[0].process) = (false, Process::Waiting);
    assert_eq!(scene.step(), (Some(Cause::NodeDrained), "nothing".into()), "the node is back");
    scene.0.seats[0].report = Scene::healthy(1).0.seats.remove(0).report;
    assert_eq!(scene.step(), (Some(Cause::Network), "nothing".into()));
}

#[test]
fn an_accusation_does_not_pass_to_the_next_incarnation() {
    let mut scene = Scene::with_m0_silent();
    scene.0.seats[0].site.container = Some(Container::Unready);
    scene.0.seats[0].process = Process::Running { since: STARTED + 60 };
    assert_eq!(scene.step(), (Some(Cause::Crashed), "nothing".into()));
    scene.0.seats[0].site.container = Some(Container::Exited);
    scene.0.seats[0].process = Process::Waiting;
    assert_eq!(scene.step(), (Some(Cause::Crashed), "MemberRestarted m0".into()));
}

#[test]
fn an_update_goes_one_at_a_time_and_past_a_lost_node() {
    let mut scene = Scene::with_m0_silent();
    scene.0.seats.iter_mut().for_each(|seat| seat.outdated = true);
    assert_eq!(scene.step().1, "nothing");
    scene.0.seats[0].site.is_node_down = true;
    assert_eq!(scene.step().1, "MemberUpdated m1");
    (scene.0.seats[1].outdated, scene.0.seats[1].report) = (false, None);
    assert_eq!(scene.step().1, "nothing");
}

#[test]
fn a_cut_counts_once_most_members_know_of_it() {
    let mut scene = Scene::healthy(3);
    let cut = Cut { from: "m0".into(), to: "m1".into(), one_way: true };
    scene.mesh(1).cuts.push(cut.clone());
    assert_eq!(plan_mesh(&scene.0).health.ready.holds, Some(true));
    scene.mesh(2).cuts.push(cut.clone());
    let plan = plan_mesh(&scene.0);
    assert_eq!(
        (plan.health.ready.reason, plan.health.cuts, plan.action),
        ("LinksCut", vec![cut], None)
    );
}
