//! What a member keeps on its disk. `docs/storage.md` describes the files and their recovery.

mod disk;
pub(crate) mod frames;
mod log;
mod manifest;
mod owner;
pub mod seed;
mod segment;
mod snapshot;
mod verify;

use std::io;

pub use disk::{Disk, DiskFile};
pub use log::{Append, Log, LogDone, LogTask};
pub use owner::Owner;
use quorate_admin::{Medium, Phase};
use quorate_services::Damage;
pub use snapshot::{SavedSnapshot, save_snapshot};
pub use verify::verify;

#[derive(Debug, thiserror::Error)]
pub enum StorageError {
    /// What was acknowledged cannot be read back. The member must be rebuilt.
    #[error("{0}")]
    Damaged(String),
    /// The disk is sound but not ours to touch.
    #[error("{detail}")]
    Foreign { detail: String, cluster: Option<String> },
    /// The state in memory failed its checksums on the way to or from the disk.
    #[error(transparent)]
    Memory(Damage),
    /// After a failed write or sync nothing is known about the disk, so the process must end.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl StorageError {
    /// What the member should report. A failure that a rebuild would not cure, such as a full disk,
    /// is given back, and the process must end.
    pub fn into_phase(self) -> io::Result<Phase> {
        const EIO: i32 = 5;
        let (medium, detail) = match self {
            Self::Foreign { detail, cluster } => return Ok(Phase::Foreign { detail, cluster }),
            Self::Damaged(detail) => (Medium::Disk, detail),
            Self::Memory(damage) => (Medium::Memory, damage.0),
            Self::Io(error) if error.raw_os_error() == Some(EIO) => {
                (Medium::Disk, error.to_string())
            }
            Self::Io(error) => return Err(error),
        };
        Ok(Phase::Damaged { medium, detail })
    }
}

/// Opens a file that must exist.
fn open_required<D: Disk>(disk: &D, name: &str) -> Result<D::File, StorageError> {
    disk.open(name)?.ok_or_else(|| StorageError::Damaged(format!("{name} is missing")))
}
