//! The log's recovery rules, case by case.

use quorate_protocols::{Incarnation, Member};
use quorate_replica::Image;
use quorate_replica::storage::{
    Append, Disk, Log, LogTask, Owner, StorageError, save_snapshot, verify,
};
use quorate_services::kv::Store;
use quorate_sim::SimDisk;

const ME: Incarnation = Incarnation(7);
const SEGMENT: &str = "log-0000000001";
const HEAD: usize = 4096;
const HEADER: usize = 16;

fn owner(cluster: &str) -> Owner {
    Owner { cluster: cluster.into(), name: "m0".into(), incarnation: ME, key: "".into() }
}

fn append(records: &str) -> LogTask {
    LogTask::Append(Append { number: 1, records: records.into(), second_copies: vec![] })
}

/// A disk whose log has synced "one", "two" and "end", one at a time.
fn written() -> (SimDisk, Log<SimDisk>) {
    let disk = SimDisk::default();
    owner("c").claim(&disk).unwrap();
    let mut log = Log::open(disk.clone(), ME).unwrap();
    ["one", "two", "end"].into_iter().for_each(|records| drop(log.run([append(records)]).unwrap()));
    (disk, log)
}

fn reopen(disk: &SimDisk) -> Result<String, StorageError> {
    owner("c").claim(disk)?;
    let mut text = String::new();
    Log::open(disk.clone(), ME)?.replay(|records| {
        text.push_str(str::from_utf8(records).unwrap());
        Ok(())
    })?;
    Ok(text)
}

fn is_damage<T>(outcome: Result<T, StorageError>) -> bool {
    matches!(outcome, Err(StorageError::Damaged(_)))
}

#[test]
fn a_power_cut_at_any_point_loses_only_the_unsynced_batch() {
    let mut rng = fastrand::Rng::with_seed(1);
    let (long, mut outcomes) = ("x".repeat(300), std::collections::BTreeSet::new());
    for round in 0..200 {
        let (disk, mut log) = written();
        disk.fail_after(round % 2);
        assert!(log.run([append(&long)]).is_err());
        disk.cut_power(&mut rng);
        outcomes.insert(reopen(&disk).unwrap());
    }
    assert_eq!(Vec::from_iter(outcomes), ["onetwoend".to_owned(), format!("onetwoend{long}")]);
}

#[test]
fn any_changed_or_missing_byte_of_a_synced_batch_is_damage() {
    for place in HEAD..HEAD + 3 * (HEADER + 3) {
        for harm in ["flip", "cut", "zero"] {
            let (disk, _log) = written();
            disk.rot(SEGMENT, |bytes| match harm {
                "flip" => bytes[place] ^= 1,
                "cut" => bytes.truncate(place),
                _ => bytes[place..].fill(0),
            });
            assert!(is_damage(verify(&disk, &owner("c"), &mut || {})), "running, at {place}");
            assert!(is_damage(reopen(&disk)), "at {place}");
        }
    }
}

#[test]
fn after_a_power_cut_too_a_log_that_lacks_more_than_its_last_batch_is_damage() {
    let mut rng = fastrand::Rng::with_seed(1);
    for place in [0, 1, 100, 3000].into_iter().chain(HEAD..HEAD + 2 * (HEADER + 3)) {
        let (disk, _log) = written();
        disk.cut_power(&mut rng);
        disk.rot(SEGMENT, |bytes| bytes.truncate(place));
        assert!(is_damage(reopen(&disk)), "at {place}");
    }
    let (disk, _log) = written();
    disk.rot(SEGMENT, |bytes| bytes.fill(0));
    assert!(is_damage(reopen(&disk)));
}

#[test]
fn a_manifest_that_has_gone_back_is_damage() {
    let (disk, mut log) = written();
    let old = std::cell::RefCell::new(vec![]);
    disk.rot("manifest", |bytes| old.borrow_mut().clone_from(bytes));
    log.run([LogTask::StartOver { after: 0 }, append("later")]).unwrap();
    disk.rot("manifest", |bytes| bytes.clone_from(&old.borrow()));
    assert!(is_damage(reopen(&disk)));
}

#[test]
fn a_promise_survives_the_loss_of_the_final_batch() {
    let (disk, mut log) = written();
    log.run([LogTask::Append(Append {
        number: 2,
        records: "P".into(),
        second_copies: "P".into(),
    })])
    .unwrap();
    // The newer mark, and the batch that it covers.
    disk.rot(SEGMENT, |bytes| {
        [0, HEAD + 5 * HEADER + 10].into_iter().for_each(|at| bytes[at] ^= 1)
    });
    assert_eq!(reopen(&disk).unwrap(), "onetwoendP");
}

#[test]
fn a_missing_file_is_damage_and_never_a_blank_disk() {
    for name in [SEGMENT, "manifest", "identity"] {
        let (disk, _log) = written();
        disk.remove(name).unwrap();
        assert!(is_damage(reopen(&disk)), "without {name}");
    }
}

#[test]
fn an_unfinished_snapshot_is_removed_before_anything_is_written() {
    let (disk, _log) = written();
    disk.create("snapshot-unfinished").unwrap();
    let files = disk.list().unwrap().len();
    // Two syncs and one removal succeed, and then the disk is full.
    disk.fail_after(3);
    assert!(Log::open(disk.clone(), ME).is_err());
    assert_eq!(disk.list().unwrap().len(), files - 1);
    disk.crash_process();
    assert_eq!(reopen(&disk).unwrap(), "onetwoend");
}

#[test]
fn another_clusters_disk_is_left_untouched() {
    let (disk, _log) = written();
    disk.fail_after(0);
    assert!(matches!(owner("other").claim(&disk), Err(StorageError::Foreign { .. })));
}

#[test]
fn a_snapshot_frees_the_log_before_it_and_is_checked_itself() {
    let (disk, mut log) = written();
    let founder = Member { name: "m0".into(), incarnation: ME, voter: true, ..Member::default() };
    let saved = save_snapshot(
        &disk,
        &Image::<Store>::genesis(quorate_protocols::Membership::founding(vec![founder])),
        1,
    )
    .unwrap();
    let tasks =
        [LogTask::StartOver { after: 0 }, append("restated"), LogTask::Adopt(saved.clone())];
    assert_eq!(log.run(tasks).unwrap().obsolete, [[SEGMENT]]);
    assert_eq!(reopen(&disk).unwrap(), "restated");

    assert!(verify(&disk, &owner("c"), &mut || {}).is_ok());
    disk.rot(&saved.file, |bytes| bytes.truncate(bytes.len() - 8));
    assert!(is_damage(verify(&disk, &owner("c"), &mut || {})));
}
