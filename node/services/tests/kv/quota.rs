//! What happens as the store fills.

use std::time::Duration;

use quorate_services::StateMachine;
use quorate_services::kv::{Command, Error, Store, Upkeep};

use crate::support::*;

const QUOTA: u64 = 200_000;

/// Puts new keys until one is refused.
fn fill(store: &mut Store, value: &str) {
    let mut replies = (0..).map(|n| store.run(Command::Put(put(&format!("k{n:05}"), value))));
    assert_eq!(replies.find_map(Result::err), Some(Error::NoSpace));
}

#[test]
fn history_gives_way_oldest_first() {
    let mut store = configured(QUOTA, None);
    for n in 0..10_000 {
        store.put(&format!("k{}", n % 10), &"v".repeat(200));
        assert!(store.usage().bytes <= QUOTA);
    }
    assert!(store.usage().bytes > QUOTA * 99 / 100, "more was compacted than had to be");
    assert_eq!(store.value_at("k0", store.revision() - 1000), Err(Error::Compacted));
    assert!(store.value_at("k0", store.revision() - 400).unwrap().is_some());
}

#[test]
fn a_large_put_makes_all_the_room_it_needs() {
    let mut store = configured(QUOTA, None);
    (0..5_000).for_each(|_| store.put("small", "v"));
    store.put("large", &"v".repeat(150_000));
    assert!(store.usage().bytes <= QUOTA);
}

#[test]
fn a_full_store_refuses_only_growth_and_recovers_when_keys_go() {
    let (mut store, value) = (configured(QUOTA, None), "v".repeat(200));
    fill(&mut store, &value);
    assert!((QUOTA * 99 / 100..=QUOTA).contains(&store.usage().bytes));
    let digest = store.digest();
    let growing = txn(vec![], vec![delete("absent", "").into(), put("new", &value).into()]);
    assert_eq!(store.txn(growing.clone()), Err(Error::NoSpace));
    assert_eq!(store.digest(), digest);

    assert_eq!(store.value_at("k00000", 0), Ok(Some(bytes(&value))));
    store.put("k00000", "smaller");
    store.txn(txn(vec![], vec![delete("k00001", "").into()])).unwrap();
    store.compact(store.revision()).unwrap();
    store.txn(growing).unwrap();

    store.delete("k", "l");
    fill(&mut store, &value);
    assert!(store.usage().keys > 500 && store.usage().bytes <= QUOTA);
}

#[test]
fn a_lowered_quota_is_reached_through_upkeep() {
    let mut store = configured(QUOTA, None);
    (0..5_000).for_each(|_| store.put("k", "v"));
    store.configure(configured(QUOTA / 10, None).settings().unwrap());
    while let Some(command) = store.upkeep(&mut Upkeep::default(), Duration::ZERO, Some(1)).pop() {
        store.apply(&command).unwrap().unwrap();
    }
    assert!(store.usage().bytes <= QUOTA / 10);
}

#[test]
fn an_unconfigured_store_holds_64_mib() {
    let mut store = Store::default();
    fill(&mut store, &"v".repeat(1 << 20));
    assert_eq!((store.usage().keys, store.settings()), (63, None));
}

#[test]
fn a_member_restored_during_a_sweep_decides_as_the_others_do() {
    let mut store = configured(8 << 20, None);
    (0..60_000).for_each(|n| store.put(&format!("old{}", n % 100), "v"));
    let before = store.usage().bytes;
    store.compact(store.revision()).unwrap();
    assert!((before / 2..before).contains(&store.usage().bytes), "the sweep is not gradual");

    let mut restored = store.restored();
    for n in 0..1_000 {
        let command = Command::Put(put(&format!("new{n}"), &"v".repeat(10_000)));
        assert_eq!(restored.run(command.clone()), store.run(command));
        assert_eq!((restored.digest(), restored.usage()), (store.digest(), store.usage()));
    }
    assert!(store.usage().keys < 1_100, "the quota was never reached");
}
