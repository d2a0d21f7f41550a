//! Sizes at which the index is several levels deep and chains of versions are long.

use std::collections::BTreeSet;

use quorate_services::kv::{Query, Store, pb};
use quorate_services::{ScrubDepth, StateMachine};

use crate::support::*;

fn check_pages(store: &Store, revision: i64, expected: &BTreeSet<String>) {
    let mut left: Vec<_> = expected.iter().rev().collect();
    let mut from = String::from("\0");
    loop {
        let page = store.range(pb::RangeRequest { limit: 700, revision, ..range(&from, "\0") });
        let page = page.unwrap();
        assert_eq!((page.count as usize, page.more), (left.len(), left.len() > 700));
        for kv in &page.kvs {
            let key = left.pop().unwrap();
            assert_eq!(kv.key, key);
            from = format!("{key}\0");
        }
        if !page.more {
            return assert!(left.is_empty());
        }
    }
}

#[test]
fn pages_and_counts_stay_exact_as_the_index_grows_and_shrinks() {
    let mut rng = fastrand::Rng::with_seed(1);
    let key = |n: u32| format!("/registry/{}/a-long-shared-part/{n:06}", n / 20_000);
    let (mut store, mut keys) = (configured(1 << 30, None), BTreeSet::new());
    for round in 0..8 {
        let (pinned_revision, pinned_keys) = (store.revision(), keys.clone());
        store.compact(pinned_revision).unwrap();
        for _ in 0..[60_000, 500][round % 2] {
            let key = key(rng.u32(..100_000));
            store.put(&key, "v");
            keys.insert(key);
        }
        for _ in 0..[5, 150][round % 2] {
            let start = rng.u32(..100_000);
            let (start, end) = (key(start), key(start + rng.u32(..4_000)));
            store.delete(&start, &end);
            keys.extract_if(start..end, |_| true).for_each(drop);
        }
        check_pages(&store, 0, &keys);
        check_pages(&store, pinned_revision, &pinned_keys);
        store.scrub(ScrubDepth::Digest, &mut || ()).unwrap();
    }
    check_pages(&store.restored(), 0, &keys);

    store.delete("\0", "\0");
    store.put("last", "v");
    store.compact(store.revision()).unwrap();
    while let Some(command) =
        store.upkeep(&mut Default::default(), Default::default(), Some(1)).pop()
    {
        store.apply(&command).unwrap().unwrap();
    }
    let mut fresh = Store::default();
    fresh.put("last", "v");
    assert_eq!(store.usage().bytes, fresh.usage().bytes);
    check_pages(&store, 0, &BTreeSet::from(["last".into()]));
}

#[test]
fn every_revision_of_a_much_written_key_can_be_read() {
    let mut store = Store::default();
    let value = |revision: i64| (revision % 7 != 0).then(|| bytes(&revision.to_string()));
    for revision in 2..50_000 {
        match value(revision) {
            Some(_) => store.put("k", &revision.to_string()),
            None => store.delete("k", ""),
        }
    }
    store.compact(20_000).unwrap();
    for store in [store.restored(), store] {
        for revision in 20_000..50_000 {
            assert_eq!(store.value_at("k", revision), Ok(value(revision)));
        }
    }
}

#[test]
fn only_queries_that_may_run_long_are_heavy() {
    let heavy = |request| Store::is_heavy(&Query::Range(request).into());
    let page = pb::RangeRequest { limit: 100, ..range("a", "z") };
    assert!(!heavy(pb::RangeRequest { revision: 5, ..range("a", "") }));
    assert!(!heavy(pb::RangeRequest { count_only: true, ..range("a", "z") }));
    assert!(!heavy(page.clone()));
    assert!(heavy(range("a", "z")));
    assert!(heavy(pb::RangeRequest { limit: i64::MAX, ..page.clone() }));
    assert!(heavy(pb::RangeRequest { revision: 5, ..page.clone() }));
    assert!(heavy(pb::RangeRequest { min_mod_revision: 5, ..page.clone() }));
    assert!(heavy(pb::RangeRequest { sort_order: 1, sort_target: 3, ..page.clone() }));
    assert!(!Store::is_heavy(&Query::Txn(txn(vec![], vec![page.clone().into()])).into()));
    assert!(Store::is_heavy(&Query::Txn(txn(vec![], vec![page.into(); 3])).into()));
}
