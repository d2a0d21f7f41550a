//! The real data folder, and the threads that work on it, so that the work loop never waits for a
//! disk.

mod folder;
mod log_writer;
mod scrub;

use std::sync::Arc;

pub use folder::Folder;
pub use log_writer::{LogQueue, LogWriter};
use quorate_replica::Image;
use quorate_replica::storage::{Disk, save_snapshot};
use quorate_services::StateMachine;
pub use scrub::spawn_scrubs;
use tokio::task::spawn_blocking;
use tracing::{info, warn};

use crate::replicated::node::Node;

/// Saves `image`, has the log adopt it, and gives it back. `None` if this member has failed.
pub async fn store_snapshot<S: StateMachine>(
    node: &Arc<Node<S>>,
    image: Image<S>,
) -> Option<Image<S>> {
    let Some(folder) = node.folder.clone() else { return Some(image) };
    let target = folder.clone();
    let saving = spawn_blocking(move || (save_snapshot(&target, &image, fastrand::u64(..)), image));
    let (saved, image) = match saving.await.ok()? {
        (Ok(saved), image) => (saved, image),
        (Err(failure), _) => {
            node.fail(failure).await;
            return None;
        }
    };
    info!(slot = saved.slot, "saved a snapshot");
    let obsolete = node.log.adopt(saved).await?;
    node.metrics.snapshots.inc();
    spawn_blocking(move || {
        for name in obsolete {
            if let Err(error) = folder.remove(&name) {
                warn!("could not remove {name}: {error}");
            }
        }
    });
    Some(image)
}
