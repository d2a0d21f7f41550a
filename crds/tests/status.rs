use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use quorate_admin::Incarnation;
use quorate_crds::{Cause, FailureDetectorMesh, PaxosStore, PaxosStoreSpec, Status, next_status};
use quorate_manager::{Condition, Health, MemberHealth, MemberState};

fn healthy(size: usize) -> Health {
    let holds = Condition { holds: Some(true), reason: "Fine", message: String::new() };
    let member = |ordinal| MemberHealth {
        name: format!("kv-store-{ordinal}"),
        incarnation: None,
        state: MemberState::Healthy,
        leader: ordinal == 0,
        site: Default::default(),
        suspicion: None,
        crashed: None,
    };
    let members = (0..size).map(member).collect();
    Health {
        available: holds.clone(),
        ready: holds.clone(),
        consistent: Some(holds),
        members,
        cuts: vec![],
    }
}

#[test]
fn a_transition_time_moves_only_with_its_status() {
    let (store, mut health) = (PaxosStore::new("kv", PaxosStoreSpec::default()), healthy(3));
    let long_ago = Time(jiff::Timestamp::UNIX_EPOCH);
    let mut first = next_status(&store, &health, None);
    first.conditions.iter_mut().for_each(|it| it.last_transition_time = long_ago.clone());
    assert_eq!(first.members[1].role, "store");
    assert_eq!(next_status(&store, &health, Some(&first)), first);

    health.ready.holds = Some(false);
    health.available.message = "reworded".into();
    let second = next_status(&store, &health, Some(&first));
    assert_ne!(second.condition(Status::READY).unwrap().last_transition_time, long_ago);
    assert_eq!(second.condition(Status::AVAILABLE).unwrap().last_transition_time, long_ago);
}

#[test]
fn a_cluster_of_another_size_is_not_ready() {
    let cluster = quorate_crds::BftCluster::new("kv", Default::default());
    let status = next_status(&cluster, &healthy(7), None);
    assert!(status.holds(Status::AVAILABLE) && !status.holds(Status::READY));
    assert_eq!(status.condition(Status::READY).unwrap().reason, "ReplicasDiffer");
}

#[test]
fn a_mesh_counts_each_failure_once_and_tells_of_each_change() {
    let (mesh, mut health) = (FailureDetectorMesh::new("kv", Default::default()), healthy(3));
    let mut status = Status::default();
    let mut step = |incarnation, suspicion, crashed: Option<u64>| {
        let member = &mut health.members[0];
        (member.incarnation, member.suspicion) = (Some(Incarnation(incarnation)), suspicion);
        member.crashed = crashed.map(Incarnation);
        let next = next_status(&mesh, &health, Some(&status));
        let reasons: Vec<_> = next.notices_since(&status).iter().map(|it| it.reason).collect();
        status = next;
        (reasons.concat(), status.history.first().map(|it| (it.failures, it.last_cause)))
    };
    assert_eq!(
        step(1, Some(Cause::Unknown), None),
        ("MemberSuspected".into(), Some((1, Cause::Unknown)))
    );
    assert_eq!(
        step(1, Some(Cause::NodeDown), None),
        ("MemberSuspected".into(), Some((1, Cause::NodeDown)))
    );
    assert_eq!(step(2, None, Some(1)), ("MemberRestored".into(), Some((1, Cause::NodeDown))));
    assert_eq!(step(3, None, Some(2)), ("MemberCrashed".into(), Some((2, Cause::Crashed))));
    assert_eq!(step(3, None, Some(2)), ("".into(), Some((2, Cause::Crashed))));
    assert_eq!(
        step(3, Some(Cause::NodeDrained), Some(2)),
        ("MemberDrained".into(), Some((2, Cause::NodeDrained)))
    );
    assert_eq!(step(4, None, Some(3)), ("MemberRestored".into(), Some((2, Cause::NodeDrained))));
    assert_eq!(step(4, None, Some(3)), ("".into(), Some((2, Cause::NodeDrained))));
}

#[test]
fn a_failed_leader_is_named_across_an_election_and_after_a_quick_restart() {
    let (store, mut health) = (PaxosStore::new("kv", PaxosStoreSpec::default()), healthy(3));
    let mut status = Status::default();
    let mut step = |leader: Option<usize>, process: Option<&str>| {
        (0..).zip(&mut health.members).for_each(|(at, it)| it.leader = leader == Some(at));
        let mut next = next_status(&store, &health, Some(&status));
        next.note_leader(|_| process.map(String::from));
        let notices = next.notices_since(&status);
        status = next;
        notices.into_iter().map(|it| it.message).collect::<String>()
    };
    assert_eq!(step(Some(0), Some("a")), "");
    assert_eq!(step(None, None), "");
    assert_eq!(step(Some(0), Some("a")), "");
    assert_eq!(step(Some(0), None), "");
    assert_eq!(step(Some(0), Some("b")), "kv-store-0 was restarted while it led, and leads again");
    assert_eq!(step(None, None), "");
    assert_eq!(step(Some(2), Some("c")), "kv-store-0 lost the lead to kv-store-2");
}
