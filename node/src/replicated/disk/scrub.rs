//! Background checks of the bytes that this member really holds, in memory and on disk.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::sleep;
use std::time::{Duration, Instant};

use quorate_replica::storage::{StorageError, verify};
use quorate_services::{ScrubDepth, StateMachine};
use tokio::runtime::Handle;
use tracing::warn;

use crate::fatal;
use crate::replicated::node::{Input, Node, Question};

/// Checksums are cheap and catch nearly all damage, so they are checked far more often.
const CHECKSUMS_PAUSE: Duration = Duration::from_secs(4);
const DIGEST_PAUSE: Duration = Duration::from_secs(300);
/// Each scrub rests this many times as long as it works: 1.6% of a core.
const REST_FACTOR: u32 = 60;
const WORK_SLICE: Duration = Duration::from_millis(2);
/// Work is timed by the clock, which also runs while other threads have the core.
const REST_MAX: Duration = Duration::from_millis(250);
/// A scrub's view keeps replaced values alive. Once this much has been written, it stops resting.
const PINNED_BYTES_MAX: u64 = 64 << 20;

pub fn spawn_scrubs<S: StateMachine>(node: &Arc<Node<S>>) {
    spawn_repeating(node, CHECKSUMS_PAUSE, |scrub| {
        scrub.memory(ScrubDepth::Checksums, "checksums")?;
        scrub.disk()
    });
    spawn_repeating(node, DIGEST_PAUSE, |scrub| scrub.memory(ScrubDepth::Digest, "digest"));
}

fn spawn_repeating<S: StateMachine>(
    node: &Arc<Node<S>>,
    pause: Duration,
    pass: fn(&Scrub<S>) -> Result<(), StorageError>,
) {
    let scrub = Scrub { node: node.clone(), runtime: Handle::current() };
    let repeat = move || {
        while !scrub.node.inputs.is_closed() {
            sleep(pause);
            if let Err(failure) = pass(&scrub) {
                return scrub.runtime.block_on(scrub.node.fail(failure));
            }
        }
    };
    std::thread::Builder::new().name("scrub".into()).spawn(repeat).unwrap_or_else(|e| fatal(e));
}

struct Scrub<S: StateMachine> {
    node: Arc<Node<S>>,
    runtime: Handle,
}

impl<S: StateMachine> Scrub<S> {
    fn memory(&self, depth: ScrubDepth, label: &str) -> Result<(), StorageError> {
        let Some(image) = self.runtime.block_on(self.node.ask(Question::Image)) else {
            return Ok(());
        };
        let (node, written) = (&self.node, self.node.applied_bytes.load(Relaxed));
        let mut pace = pacer(|| {
            node.is_fetching.load(Relaxed)
                || node.applied_bytes.load(Relaxed) > written + PINNED_BYTES_MAX
        });
        image.machine.scrub(depth, &mut pace).map_err(StorageError::Memory)?;
        node.metrics.scrubs.with_label_values(&[label]).inc();
        Ok(())
    }

    fn disk(&self) -> Result<(), StorageError> {
        let node = &self.node;
        let Some(folder) = &node.folder else { return Ok(()) };
        let check = || verify(folder, &node.owner, &mut pacer(|| false));
        // With one or two members there is no quorum to rebuild from, and memory has the only copy.
        let is_irreplaceable = || node.view().is_some_and(|view| view.membership.size <= 2);
        match check() {
            Err(StorageError::Damaged(detail)) if is_irreplaceable() => {
                warn!("{detail}; writing the state out again from memory");
                self.rewrite();
                check()?;
            }
            outcome => outcome?,
        }
        node.metrics.scrubs.with_label_values(&["disk"]).inc();
        Ok(())
    }

    /// Waits for two snapshots, since the first may have begun before the damage.
    fn rewrite(&self) {
        for _ in 0..2 {
            let before = self.node.metrics.snapshots.get();
            self.runtime.block_on(self.node.tell(Input::RequestSnapshot));
            while self.node.metrics.snapshots.get() == before && !self.node.inputs.is_closed() {
                sleep(REST_MAX);
            }
        }
    }
}

fn pacer(must_hurry: impl Fn() -> bool) -> impl FnMut() {
    let mut since = Instant::now();
    move || {
        let worked = since.elapsed();
        if worked >= WORK_SLICE && !must_hurry() {
            sleep(REST_MAX.min(worked * REST_FACTOR));
            since = Instant::now();
        }
    }
}
