//! etcd's rules for keys and revisions, one at a time.

use quorate_services::StateMachine;
use quorate_services::kv::pb::compare::{CompareResult, CompareTarget, TargetUnion};
use quorate_services::kv::pb::range_request::SortTarget;
use quorate_services::kv::pb::response_op::Response as OpResponse;
use quorate_services::kv::{Command, Error, MAX_REQUEST_BYTES, Query, Store, pb};

use crate::support::*;

/// At revision 4, with `c` written first.
fn three_keys() -> Store {
    let mut store = Store::default();
    ["c", "a", "b"].into_iter().for_each(|key| store.put(key, "v"));
    store
}

fn listed(store: &Store, request: pb::RangeRequest) -> (String, i64, bool) {
    let response = store.range(request).unwrap();
    let keys = response.kvs.iter().map(|kv| kv.key.escape_ascii().to_string()).collect();
    (keys, response.count, response.more)
}

fn version_is(key: &str, version: i64) -> pb::Compare {
    let target_union = Some(TargetUnion::Version(version));
    pb::Compare { key: bytes(key), target_union, ..Default::default() }
}

#[test]
fn a_request_that_changes_something_adds_one_revision() {
    let mut store = Store::default();
    assert_eq!(store.revision(), 1);
    store.txn(txn(vec![], vec![put("a", "1").into(), put("b", "1").into()])).unwrap();
    assert_eq!(store.revision(), 2);
    store.delete("x", "z");
    assert_eq!(store.revision(), 2);
    store.delete("a", "z");
    assert_eq!(store.revision(), 3);
}

#[test]
fn a_read_of_the_past_carries_the_current_revision() {
    let past = three_keys().range(pb::RangeRequest { revision: 2, ..range("a", "z") }).unwrap();
    assert_eq!((past.header.unwrap().revision, past.count), (4, 1));
}

#[test]
fn range_end_selects_one_key_an_interval_or_the_rest() {
    let store = three_keys();
    for (key, end, keys) in [("b", "", "b"), ("a", "c", "ab"), ("b", "\0", "bc"), ("c", "a", "")] {
        assert_eq!(listed(&store, range(key, end)).0, keys);
    }
}

#[test]
fn count_comes_before_filters_and_limit() {
    let (store, all) = (three_keys(), pb::RangeRequest { limit: 2, ..range("a", "z") });
    assert_eq!(listed(&store, all.clone()), ("ab".into(), 3, true));
    let filtered = pb::RangeRequest { max_mod_revision: 3, ..all.clone() };
    assert_eq!(listed(&store, filtered), ("ac".into(), 3, false));
    assert_eq!(listed(&store, pb::RangeRequest { count_only: true, ..all }), ("".into(), 3, false));
}

#[test]
fn sorting_comes_after_filters_and_before_the_limit() {
    let store = three_keys();
    let by_age = pb::RangeRequest { sort_target: SortTarget::Create.into(), ..range("a", "z") };
    assert_eq!(listed(&store, by_age.clone()).0, "cab");
    let predecessor =
        pb::RangeRequest { sort_order: 2, max_create_revision: 3, limit: 1, ..by_age };
    assert_eq!(listed(&store, predecessor), ("a".into(), 3, true));
}

#[test]
fn operations_see_earlier_writes_but_compares_do_not() {
    let nested = txn(vec![version_is("a", 0)], vec![range("a", "").into()]);
    let response = Store::default().txn(txn(vec![], vec![put("a", "1").into(), nested.into()]));
    let Some(OpResponse::ResponseTxn(nested)) = &response.unwrap().responses[1].response else {
        panic!("not a Txn")
    };
    assert!(nested.succeeded);
    let read = &nested.responses[0].response;
    assert!(matches!(read, Some(OpResponse::ResponseRange(read)) if read.kvs[0].value == "1"));
}

#[test]
fn a_missing_key_has_zero_numbers_and_no_value() {
    let holds = |compare| Store::default().txn(txn(vec![compare], vec![])).unwrap().succeeded;
    assert!(holds(version_is("a", 0)));
    assert!(!holds(pb::Compare {
        target: CompareTarget::Value.into(),
        result: CompareResult::NotEqual.into(),
        target_union: Some(TargetUnion::Value(bytes("x"))),
        ..version_is("a", 0)
    }));
}

#[test]
fn a_compare_over_a_range_must_hold_for_each_key() {
    let mut store = three_keys();
    let request = txn(vec![pb::Compare { range_end: bytes("z"), ..version_is("a", 1) }], vec![]);
    assert!(store.txn(request.clone()).unwrap().succeeded);
    store.put("b", "again");
    assert!(!store.txn(request).unwrap().succeeded);
}

#[test]
fn one_branch_may_not_write_a_key_twice() {
    let mut store = Store::default();
    let a = || pb::RequestOp::from(put("a", "1"));
    for other in
        [a(), delete("a", "").into(), delete("0", "b").into(), txn(vec![], vec![a()]).into()]
    {
        assert_eq!(store.txn(txn(vec![], vec![a(), other])), Err(Error::DuplicateKey));
    }
    let either = pb::TxnRequest { compare: vec![], success: vec![a()], failure: vec![a()] };
    store.txn(txn(vec![], vec![either.into()])).unwrap();
}

#[test]
fn a_refused_txn_changes_nothing() {
    let mut store = three_keys();
    let digest = store.digest();
    let keep = |key| pb::RequestOp::from(pb::PutRequest { ignore_value: true, ..put(key, "") });
    let future = pb::RangeRequest { revision: 5, ..range("a", "") };
    let leased = pb::PutRequest { lease: 7, ..put("a", "") };
    for (operations, error) in [
        (vec![put("new", "1").into(), keep("missing")], Error::KeyNotFound),
        (vec![delete("a", "\0").into(), keep("b")], Error::KeyNotFound),
        (vec![put("new", "1").into(), future.into()], Error::FutureRevision),
        (vec![put("new", "1").into(), leased.into()], Error::LeaseNotFound),
    ] {
        assert_eq!(store.txn(txn(vec![], operations)), Err(error));
        assert_eq!(store.digest(), digest);
    }
}

#[test]
fn compaction_keeps_its_own_revision_and_is_not_repeated() {
    let mut store = Store::default();
    ["2", "3", "4"].into_iter().for_each(|value| store.put("k", value));
    store.compact(3).unwrap();
    assert_eq!(store.value_at("k", 3), Ok(Some(bytes("3"))));
    assert_eq!(store.value_at("k", 2), Err(Error::Compacted));
    assert_eq!(store.compact(3), Err(Error::Compacted));
    assert_eq!(store.compact(5), Err(Error::FutureRevision));
}

#[test]
fn requests_past_a_limit_are_refused() {
    let mut store = Store::default();
    let reads = |count| vec![pb::RequestOp::from(range("a", "")); count];
    store.txn(txn(vec![], reads(128))).unwrap();
    assert_eq!(store.txn(txn(vec![], reads(129))), Err(Error::TooManyOps));
    assert_eq!(
        store.txn(txn(vec![], vec![txn(vec![], reads(128)).into()])),
        Err(Error::TooManyOps)
    );
    let huge = put("a", &"x".repeat(MAX_REQUEST_BYTES));
    assert_eq!(store.run(Command::Put(huge)), Err(Error::RequestTooLarge));
    let writing = Query::Txn(txn(vec![], vec![put("a", "1").into()]));
    assert_eq!(store.read(&writing.into()), Ok(Err(Error::WriteInQuery)));
}

#[test]
fn bytes_that_are_no_command_are_refused() {
    for bytes in [&b""[..], b"\0", b"\xff\x0a\x01k", b"\x01\x0a\x05k"] {
        assert_eq!(Store::default().apply(bytes), Ok(Err(Error::Malformed)));
    }
}

/// Logs and snapshots outlive a build, and members of different builds compare digests.
#[test]
fn stored_formats_do_not_drift() {
    assert_eq!(Command::Put(put("k", "v")).encode(), &b"\x01\x0a\x01k\x12\x01v"[..]);
    let mut store = configured(1 << 20, Some(60));
    store.put("k", "v");
    store.delete("k", "");
    assert_eq!(store.usage().bytes, 300);
    assert_eq!(
        store.digest().to_string(),
        "fe803c885a0ed64e100e3073a55c4093ff73fd2801c9df2b2ceada7c577f1599"
    );
}
