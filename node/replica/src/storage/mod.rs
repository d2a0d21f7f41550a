//! What a member keeps on its disk. `docs/storage.md` describes the files and their recovery.

mod disk;
pub(crate) mod frames;
mod log;
mod manifest;
mod owner;
mod segment;
mod snapshot;
mod verify;

use std::io;

pub use disk::{Disk, DiskFile};
pub use log::{Append, Log, LogDone, LogTask};
pub use owner::Owner;
use quorate_services::Damage;
pub use snapshot::{SavedSnapshot, save_snapshot};
pub use verify::verify;

#[derive(Debug, thiserror::Error)]
pub enum StorageError {
    /// What was acknowledged cannot be read back. The member must be rebuilt.
    #[error("{0}")]
    Damaged(String),
    /// The disk is sound but not ours to touch.
    #[error("{0}")]
    Foreign(String),
    /// The state in memory failed its checksums on the way to or from the disk.
    #[error(transparent)]
    Memory(Damage),
    /// After a failed write or sync nothing is known about the disk, so the process must end.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Opens a file that must exist.
fn open_required<D: Disk>(disk: &D, name: &str) -> Result<D::File, StorageError> {
    disk.open(name)?.ok_or_else(|| StorageError::Damaged(format!("{name} is missing")))
}
