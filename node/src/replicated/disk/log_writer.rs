//! The thread that owns the log. Whatever queues up during one sync shares the next.

use std::collections::VecDeque;
use std::sync::{Arc, mpsc};

use quorate_replica::storage::{Log, LogTask, SavedSnapshot};
use quorate_services::StateMachine;
use tokio::sync::oneshot;

use super::Folder;
use crate::fatal;
use crate::replicated::node::{Input, Node};

type Adopted = oneshot::Sender<Vec<String>>;

/// The queue needs no limit of its own: the protocol limits what may wait for a disk.
pub struct LogWriter(mpsc::Sender<(Vec<LogTask>, Option<Adopted>)>);
pub struct LogQueue(mpsc::Receiver<(Vec<LogTask>, Option<Adopted>)>);

impl LogWriter {
    pub fn new() -> (Self, LogQueue) {
        let (writer, queue) = mpsc::channel();
        (Self(writer), LogQueue(queue))
    }

    /// Nothing comes between these tasks.
    pub fn enqueue(&self, tasks: Vec<LogTask>) {
        let _ = self.0.send((tasks, None));
    }

    /// Gives the files that the snapshot has made obsolete.
    pub async fn adopt(&self, snapshot: SavedSnapshot) -> Option<Vec<String>> {
        let (adopted, obsolete) = oneshot::channel();
        self.0.send((vec![LogTask::Adopt(snapshot)], Some(adopted))).ok()?;
        obsolete.await.ok()
    }
}

impl LogQueue {
    pub fn spawn_writer<S: StateMachine>(self, mut log: Log<Folder>, node: Arc<Node<S>>) {
        let write = move || {
            let (mut tasks, mut adopters) = (Vec::new(), VecDeque::new());
            while let Ok(first) = self.0.recv() {
                for (more, adopter) in std::iter::once(first).chain(self.0.try_iter()) {
                    tasks.extend(more);
                    adopters.extend(adopter);
                }
                let timer = node.metrics.sync_seconds.start_timer();
                let done = log
                    .run(tasks.drain(..))
                    .unwrap_or_else(|error| fatal(format_args!("writing the log failed: {error}")));
                timer.observe_duration();
                node.metrics.log_bytes.inc_by(done.bytes);
                if let Some(number) = done.synced {
                    let _ = node.inputs.blocking_send(Input::Synced(number));
                }
                for (obsolete, adopter) in done.obsolete.into_iter().zip(adopters.drain(..)) {
                    let _ = adopter.send(obsolete);
                }
            }
        };
        std::thread::Builder::new().name("log".into()).spawn(write).unwrap_or_else(|e| fatal(e));
    }
}
