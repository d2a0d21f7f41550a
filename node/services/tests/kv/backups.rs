//! The backup format, and what a restore changes.

use quorate_services::StateMachine;
use quorate_services::backup::{self, BackupError};
use quorate_services::kv::{Command, Error, Interruption, Store, pb};
use quorate_services::reservations::Reservations;

use crate::support::{StoreExt, configured, put};

const QUOTA: u64 = 1 << 20;

fn used() -> Store {
    let mut store = configured(QUOTA, None);
    store.run(Command::LeaseGrant(pb::LeaseGrantRequest { id: 7, ttl: 60 })).unwrap();
    store.run(Command::Put(pb::PutRequest { lease: 7, ..put("held", "1") })).unwrap();
    (0..20).for_each(|n| store.put("a", &n.to_string()));
    store
}

fn file_of(machine: &impl StateMachine) -> Vec<u8> {
    let mut file = Vec::new();
    let append = |part: bytes::Bytes, _| {
        file.extend(part);
        true
    };
    backup::write(machine, append).map(|()| file).unwrap()
}

fn read(file: &[u8], quota: u64) -> Result<Store, BackupError> {
    backup::read(file, quota)
}

#[test]
fn every_cut_and_every_changed_byte_is_refused() {
    let file = file_of(&used());
    assert_eq!(read(&file, QUOTA).unwrap().digest(), used().digest());
    for at in 0..file.len() {
        let cut = read(&file[..at], QUOTA).err();
        assert!(matches!(cut, Some(BackupError::CutShort | BackupError::Altered)), "{at}: {cut:?}");
        let mut changed = file.clone();
        changed[at] ^= 0x40;
        let changed = read(&changed, QUOTA).err();
        assert!(
            matches!(changed, Some(BackupError::Altered | BackupError::Unrecognised)),
            "{at}: {changed:?}"
        );
    }
}

#[test]
fn another_service_and_too_much_data_are_named() {
    assert!(matches!(read(&file_of(&Reservations::default()), QUOTA), Err(BackupError::OtherKind)));
    assert!(matches!(read(b"SQLite format 3", QUOTA), Err(BackupError::Unrecognised)));
    let (file, usage) = (file_of(&used()), used().usage());
    assert!(matches!(read(&file, usage.live_bytes * 3 / 4), Err(BackupError::TooLarge(_))));
    let mut full = Store::default();
    full.put("a", &"x".repeat(10_000));
    assert!(read(&file_of(&full), full.usage().live_bytes - 100).is_ok(), "a full one is refused");
    assert!(read(&file, usage.bytes - 1).is_ok(), "history is no reason to refuse it");
}

#[test]
fn a_restored_store_goes_on_above_every_revision_and_keeps_no_history() {
    for (floor, resumed) in [(0, 24), (5000, 5000)] {
        let mut store = used();
        store.resume_at(floor);
        let mut store = store.restored();
        assert_eq!(store.revision(), resumed);
        assert_eq!(store.feed().position_of(23), Err(Interruption::Compacted(resumed)));
        assert_eq!(store.value_at("a", 22), Err(Error::Compacted));
        assert_eq!(store.value_at("a", resumed), Ok(Some("19".into())));
        store.run(Command::LeaseRevoke(pb::LeaseId { id: 7 })).unwrap();
        assert_eq!((store.revision(), store.value_at("held", 0)), (resumed + 1, Ok(None)));
    }
}

#[test]
fn imported_keys_keep_their_versions_and_go_on_from_them() {
    let mut store = Store::importing(90);
    let found = pb::KeyValue {
        key: "a".into(),
        value: "1".into(),
        create_revision: 5,
        mod_revision: 80,
        version: 9,
        lease: 0,
    };
    assert!(store.adopt(&found) && !store.adopt(&pb::KeyValue { lease: 1, ..found.clone() }));
    let mut store = store.restored();
    store.put("a", "2");
    let at = |revision| {
        store.range(pb::RangeRequest { key: "a".into(), revision, ..Default::default() })
    };
    assert_eq!(at(90).unwrap().kvs, std::slice::from_ref(&found));
    assert_eq!(
        at(91).unwrap().kvs,
        [pb::KeyValue { value: "2".into(), mod_revision: 91, version: 10, ..found }]
    );
}

#[test]
fn a_comparison_names_the_key_that_differs_and_not_those_written_since() {
    let (mut sound, mut suspect) = (used(), used());
    suspect.diverge();
    sound.put("later", "1");
    let differences = sound.differences(&suspect);
    assert!(
        differences.len() == 1 && differences[0].starts_with("at revision 22, key "),
        "{differences:?}"
    );
    assert_eq!(sound.differences(&used()), [""; 0]);
}
