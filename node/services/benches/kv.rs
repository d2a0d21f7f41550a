//! What the store's operations cost, on one thread. Linux only, since it reads `/proc`.

use std::hint::black_box;
use std::time::{Duration, Instant};

use bytes::Bytes;
use quorate_services::kv::{Command, Query, Response, Store, pb};
use quorate_services::{RULES_VERSION, ScrubDepth, Settings, StateMachine};

/// The node's allocator, whose rounding the quota estimates.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const BATCH: u32 = 64;

fn key(n: u32) -> Bytes {
    format!("/bench/{n:09}").into()
}

fn store(quota_bytes: u64) -> Store {
    let mut store = Store::default();
    store.configure(Settings {
        rules_version: RULES_VERSION,
        quota_bytes,
        history_seconds: None,
        token_seconds: 300,
    });
    store
}

/// Times the median batch, so that other processes disturb the figure little.
fn puts(name: &str, store: &mut Store, count: u32, value: usize, mut next: impl FnMut() -> u32) {
    let value = Bytes::from(vec![7; value]);
    let mut put =
        || pb::PutRequest { key: key(next()), value: value.clone(), ..Default::default() };
    let mut times: Vec<Duration> = Vec::new();
    for _ in 0..count / BATCH {
        let batch: Vec<_> = (0..BATCH).map(|_| Command::Put(put()).encode()).collect();
        let start = Instant::now();
        batch.iter().for_each(|command| drop(store.apply(command).unwrap().unwrap()));
        black_box(store.digest());
        times.push(start.elapsed() / BATCH);
    }
    times.sort();
    let (counted, resident) = (store.usage().bytes >> 20, resident_mib());
    println!(
        "{name}: {:?} a put; {counted} MiB counted, {resident} resident",
        times[times.len() / 2]
    );
}

fn resident_mib() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let kib = status.split("VmRSS:").nth(1).and_then(|rest| rest.split_whitespace().next());
    kib.unwrap().parse::<u64>().unwrap() >> 10
}

fn time(name: &str, work: impl FnOnce()) {
    let start = Instant::now();
    work();
    println!("{name}: {:.1?}", start.elapsed());
}

fn overwrites() {
    let (mut store, mut rng) = (store(256 << 20), fastrand::Rng::with_seed(1));
    puts("100,000 keys", &mut store, 400_000, 256, || rng.u32(..100_000));
    time("scrub of checksums", || store.scrub(ScrubDepth::Checksums, &mut || ()).unwrap());
    time("scrub of the digest", || store.scrub(ScrubDepth::Digest, &mut || ()).unwrap());
    time("snapshot", || store.snapshot().for_each(|chunk| drop(chunk.unwrap())));
    puts("the same, at the quota", &mut store, 1_500_000, 256, || rng.u32(..100_000));
    puts("one key, at the quota", &mut store, 1_500_000, 256, || 0);
    let revision = store.usage().revision as i64;
    let compact = Command::Compact(pb::CompactionRequest { revision, physical: false }).encode();
    time("compaction", || drop(store.apply(&compact).unwrap().unwrap()));
}

fn many_keys() {
    let (mut store, mut n) = (store(1 << 30), 0);
    puts("1,000,000 small keys", &mut store, 1_000_000, 8, || {
        n += 1;
        n
    });
    time("paging through them by 500", || {
        for first in (1..n).step_by(500) {
            let (key, range_end) = (key(first), Bytes::from_static(b"\0"));
            let page = pb::RangeRequest { key, range_end, limit: 500, ..Default::default() };
            assert!(matches!(store.read(&Query::Range(page).into()), Ok(Ok(Response::Range(_)))));
        }
    });
    time("snapshot and restore", || {
        Store::restore(store.snapshot().map(Result::unwrap)).unwrap();
    });
}

/// One scenario a run, so that the resident size is its own.
fn main() {
    if std::env::args().any(|argument| argument == "many-keys") {
        many_keys()
    } else {
        overwrites()
    }
}
