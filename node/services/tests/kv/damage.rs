//! Checksums, digests and snapshots.

use std::collections::BTreeSet;

use quorate_services::kv::{Command, Query, Store, pb};
use quorate_services::{ScrubDepth, StateMachine};

use crate::support::*;

fn small_store() -> Store {
    let mut store = configured(1 << 20, Some(60));
    for (key, value) in [("a", "1"), ("b", "2"), ("c", "3"), ("a", "4")] {
        store.put(key, value);
    }
    store.delete("c", "");
    store.compact(4).unwrap();
    store.run(Command::LeaseGrant(pb::LeaseGrantRequest { ttl: 9, id: 1 })).unwrap();
    store.run(Command::RoleAdd(pb::Name { name: "role".into() })).unwrap();
    store
}

#[test]
fn every_use_of_a_corrupt_value_finds_it() {
    let healthy = small_store();
    let mut store = healthy.clone();
    assert!(store.corrupt() && store.corrupt());
    assert_eq!(store.digest(), healthy.digest());

    let damage = store.read(&Query::Range(range("a", "")).into()).unwrap_err();
    assert_eq!(damage.0, "key \"a\" at revision 5 does not match its checksum");
    assert!(store.read(&Query::Range(range("a", "z")).into()).is_err());
    assert!(store.snapshot().any(|chunk| chunk.is_err()));
    assert!(store.scrub(ScrubDepth::Checksums, &mut || ()).is_err());
    for command in [
        Command::Put(put("a", "new")),
        Command::DeleteRange(delete("a", "")),
        Command::Txn(txn(vec![pb::Compare { key: bytes("a"), ..Default::default() }], vec![])),
        Command::Compact(pb::CompactionRequest { revision: 6, physical: false }),
    ] {
        assert_eq!(store.clone().apply(&command.encode()), Err(damage.clone()));
    }

    assert_eq!(store.value_at("b", 0), Ok(Some(bytes("2"))));
    assert_eq!(healthy.value_at("a", 0), Ok(Some(bytes("4"))));
    healthy.scrub(ScrubDepth::Digest, &mut || ()).unwrap();
}

#[test]
fn a_scrub_finds_an_empty_value_that_is_older_than_all_history() {
    let mut store = Store::default();
    store.put("a", "");
    store.put("b", "");
    store.compact(3).unwrap();
    assert!(store.corrupt());
    assert!(store.scrub(ScrubDepth::Checksums, &mut || ()).is_err());
}

#[test]
fn only_the_digest_gives_away_a_member_that_diverged() {
    let healthy = small_store();
    let mut store = healthy.clone();
    assert!(store.diverge());
    assert_ne!(store.digest(), healthy.digest());
    store.scrub(ScrubDepth::Digest, &mut || ()).unwrap();
    assert_eq!(store.restored().value_at("a", 0), Ok(Some(bytes("5"))));
    assert_eq!(healthy.value_at("a", 0), Ok(Some(bytes("4"))));
}

#[test]
fn faults_need_a_live_value() {
    let mut store = small_store();
    store.delete("a", "z");
    assert!(!store.corrupt() && !store.diverge());
}

#[test]
fn the_digest_covers_history_compaction_and_settings() {
    let written = |mut store: Store, first: &str| {
        store.put("k", first);
        store.put("k", "last");
        store
    };
    let mut compacted = written(Store::default(), "1");
    compacted.compact(1).unwrap();
    let stores = [
        compacted,
        written(Store::default(), "1"),
        written(Store::default(), "2"),
        written(configured(1 << 20, None), "1"),
        written(configured(1 << 21, None), "1"),
        written(configured(1 << 20, Some(0)), "1"),
    ];
    let digests = BTreeSet::from_iter(stores.iter().map(|store| store.restored().digest()));
    assert_eq!(digests.len(), stores.len());
}

#[test]
fn a_snapshot_with_any_byte_changed_or_cut_off_is_refused() {
    let chunks: Vec<_> = small_store().snapshot().map(Result::unwrap).collect();
    for chunk in 0..chunks.len() {
        for byte in 0..chunks[chunk].len() {
            let (mut changed, mut cut) = (chunks.clone(), chunks.clone());
            changed[chunk][byte] ^= 0x81;
            cut[chunk].truncate(byte);
            assert!(Store::restore(changed.into_iter()).is_err(), "byte {byte} of chunk {chunk}");
            assert!(Store::restore(cut.into_iter()).is_err(), "byte {byte} of chunk {chunk}");
        }
    }
}

#[test]
fn a_snapshot_with_chunks_lost_repeated_or_swapped_is_refused() {
    let mut store = Store::default();
    (0..3).for_each(|_| store.put("k", &"v".repeat(1_200_000)));
    let chunks: Vec<_> = store.snapshot().map(Result::unwrap).collect();
    let restore = |order: &[usize]| Store::restore(order.iter().map(|&at| chunks[at].clone()));
    assert!(restore(&[0, 1, 2, 3]).is_ok());
    for order in [&[][..], &[0, 1, 2], &[0, 1, 3], &[0, 1, 2, 3, 3], &[0, 2, 1, 3], &[1, 2, 3]] {
        assert!(restore(order).is_err(), "{order:?}");
    }
}

#[test]
fn a_long_scrub_pauses() {
    let mut store = Store::default();
    (0..30).for_each(|_| store.put("k", &"v".repeat(1 << 20)));
    for depth in [ScrubDepth::Checksums, ScrubDepth::Digest] {
        let mut pauses = 0;
        store.scrub(depth, &mut || pauses += 1).unwrap();
        assert!(pauses >= 3);
    }
}
