//! Rights, where they go beyond what the comparison with etcd shows.

use quorate_services::StateMachine;
use quorate_services::kv::pb::PermissionType::{self, Read, Readwrite, Write};
use quorate_services::kv::{Caller, Command, Error, Query, Question, Store, pb};

use crate::support::*;

/// The user `u` has one role for each grant.
fn guarded(grants: &[(PermissionType, &str, &str)]) -> Store {
    let mut store = Store::default();
    let mut run = |command| drop(store.run(command).unwrap());
    let give = |user: &str, role: &str| {
        Command::UserGrantRole(pb::UserGrantRoleRequest { user: user.into(), role: role.into() })
    };
    for name in ["root", "u"] {
        run(Command::UserAdd(pb::UserAddRequest { name: name.into(), ..Default::default() }));
    }
    run(give("root", "root"));
    for (role, &(kind, key, end)) in grants.iter().enumerate() {
        let name = role.to_string();
        let perm =
            Some(pb::Permission { perm_type: kind.into(), key: bytes(key), range_end: bytes(end) });
        run(Command::RoleAdd(pb::Name { name: name.clone() }));
        run(give("u", &name));
        run(Command::RoleGrantPermission(pb::RoleGrantPermissionRequest { name, perm }));
    }
    run(Command::AuthEnable(pb::Empty {}));
    store.restored()
}

fn run_as(store: &mut Store, user: &str, command: Command) -> Result<(), Error> {
    store.apply(&command.encode_for(&Caller::Named(user.into()))).unwrap().map(drop)
}

fn ask(store: &Store, caller: Caller, query: Query) -> Result<(), Error> {
    store.read(&Question { caller, query }).unwrap().map(drop)
}

#[test]
fn the_grants_of_several_roles_cover_a_range_only_without_a_gap() {
    let store = guarded(&[
        (Read, "c", "e"),
        (Readwrite, "a", "c"),
        (Read, "e", ""),
        (Write, "f", "x"),
        (Read, "x", "\0"),
    ]);
    let may_read =
        |(key, end)| ask(&store, Caller::Named("u".into()), Query::Range(range(key, end))).is_ok();
    assert!([("a", "e"), ("b", "e\0"), ("e", ""), ("y", "\0")].into_iter().all(may_read));
    assert!(
        ![("a", "f"), ("e\0", ""), ("f", ""), ("\0", "b"), ("a", "\0")].into_iter().any(may_read)
    );
}

#[test]
fn no_request_reveals_or_removes_a_key_that_its_caller_has_no_right_to() {
    let mut store = guarded(&[(Write, "drop-box", "")]);
    let lease = Command::LeaseGrant(pb::LeaseGrantRequest { ttl: 60, id: 1 });
    assert_eq!(store.run(lease.clone()), Err(Error::UserEmpty));
    run_as(&mut store, "root", lease).unwrap();
    run_as(&mut store, "root", Command::Put(pb::PutRequest { lease: 1, ..put("secret", "v") }))
        .unwrap();

    let peek = pb::PutRequest { prev_kv: true, ..put("drop-box", "v") };
    let join = pb::PutRequest { lease: 1, ..put("drop-box", "v") };
    let nested = txn(vec![], vec![txn(vec![], vec![range("secret", "").into()]).into()]);
    for command in [
        Command::Txn(txn(vec![], vec![peek.into()])),
        Command::Txn(txn(vec![], vec![join.into()])),
        Command::Txn(nested),
        Command::LeaseRevoke(pb::LeaseId { id: 1 }),
        Command::Compact(pb::CompactionRequest { revision: 1, physical: false }),
        Command::Alarm(pb::AlarmRequest { action: 1, member_id: 0, alarm: 1 }),
    ] {
        assert_eq!(
            run_as(&mut store, "u", command.clone()),
            Err(Error::PermissionDenied),
            "{command:?}"
        );
    }
    let keys = Query::TimeToLive(pb::LeaseTimeToLiveRequest { id: 1, keys: true });
    for query in [keys, Query::Snapshot, Query::HashKeys(0)] {
        assert_eq!(ask(&store, Caller::Named("u".into()), query), Err(Error::PermissionDenied));
    }
    run_as(&mut store, "u", Command::Put(put("drop-box", "v"))).unwrap();
}

#[test]
fn a_changed_password_ends_its_tokens_and_any_login_that_is_under_way() {
    let mut store = guarded(&[]);
    let login =
        pb::Login { name: "u".into(), password_hash: "".into(), token_hash: vec![7; 32].into() };
    store.run(Command::Login(login.clone())).unwrap();
    assert_eq!(ask(&store.restored(), Caller::Token([7; 32]), Query::Leases), Ok(()));

    let change = pb::UserChangePasswordRequest {
        name: "u".into(),
        hashed_password: "new".into(),
        ..Default::default()
    };
    run_as(&mut store, "root", Command::UserChangePassword(change)).unwrap();
    assert_eq!(store.run(Command::Login(login)), Err(Error::AuthFailed));
    assert_eq!(ask(&store, Caller::Token([7; 32]), Query::Leases), Err(Error::InvalidToken));
}
