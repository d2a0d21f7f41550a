//! History that expires with time.

use std::time::Duration;

use quorate_services::StateMachine;
use quorate_services::kv::{Error, Store, Upkeep};

use crate::support::*;

/// Runs one second's upkeep, and tells whether it wrote anything.
fn tick(store: &mut Store, expiry: &mut Upkeep, second: i64) -> bool {
    let command = store.upkeep(expiry, Duration::from_secs(second as u64), Some(1)).pop();
    command.map(|command| store.apply(&command).unwrap().unwrap()).is_some()
}

#[test]
fn a_revision_expires_on_time_and_never_early() {
    for lifetime in [10, 3_600] {
        let (mut store, mut expiry) =
            (configured(1 << 30, Some(lifetime as u64)), Upkeep::default());
        for second in 0..3 * lifetime {
            // Makes revision `second + 2`.
            store.put("k", "v");
            tick(&mut store, &mut expiry, second);
            let current_a_lifetime_ago = second + 2 - lifetime;
            assert!(store.value_at("k", current_a_lifetime_ago.max(1)).is_ok());
            let overdue = current_a_lifetime_ago - 1 - lifetime / 1000;
            assert!(overdue < 1 || store.value_at("k", overdue) == Err(Error::Compacted));
        }
    }
}

#[test]
fn a_store_at_rest_writes_nothing() {
    let (mut store, mut expiry) = (configured(1 << 30, Some(10)), Upkeep::default());
    assert!(!(0..100).any(|second| tick(&mut store, &mut expiry, second)));
    store.put("k", "1");
    store.put("k", "2");
    let writes = (100..200).filter(|&second| tick(&mut store, &mut expiry, second));
    assert_eq!(writes.collect::<Vec<_>>(), [110]);

    let mut after_restart = Upkeep::default();
    assert!(!(0..100).any(|second| tick(&mut store, &mut after_restart, second)));
}

#[test]
fn history_stays_without_a_lifetime() {
    for mut store in [Store::default(), configured(1 << 30, None)] {
        let mut expiry = Upkeep::default();
        store.put("k", "1");
        store.put("k", "2");
        assert!(!(0..100).any(|day| tick(&mut store, &mut expiry, day * 86_400)));
    }
}

#[test]
fn an_expiry_that_was_overtaken_does_not_bring_history_back() {
    let mut store = configured(1 << 30, Some(0));
    store.put("k", "2");
    let late = store.upkeep(&mut Upkeep::default(), Duration::ZERO, Some(1)).remove(0);
    store.put("k", "3");
    store.compact(3).unwrap();
    store.apply(&late).unwrap().unwrap();
    assert_eq!(store.value_at("k", 2), Err(Error::Compacted));
}
