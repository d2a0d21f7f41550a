use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use quorate_crds::{PaxosStore, PaxosStoreSpec, Status, next_status};
use quorate_manager::{Condition, Health, MemberHealth, MemberState};

fn healthy(size: usize) -> Health {
    let holds = Condition { holds: Some(true), reason: "Fine", message: String::new() };
    let member = |ordinal| MemberHealth {
        name: format!("kv-store-{ordinal}"),
        incarnation: None,
        state: MemberState::Healthy,
        leader: ordinal == 0,
    };
    let members = (0..size).map(member).collect();
    Health { available: holds.clone(), ready: holds.clone(), consistent: holds, members }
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
    let store = PaxosStore::new("kv", PaxosStoreSpec::default());
    let status = next_status(&store, &healthy(5), None);
    assert!(status.holds(Status::AVAILABLE) && !status.holds(Status::READY));
    assert_eq!(status.condition(Status::READY).unwrap().reason, "ReplicasDiffer");
}
