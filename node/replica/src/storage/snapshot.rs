//! Writing a snapshot file. It counts for nothing until the log adopts it.

use quorate_protocols::Slot;
use quorate_services::StateMachine;
use serde::{Deserialize, Serialize};

use super::disk::Cursor;
use super::manifest::SNAPSHOT_PREFIX;
use super::{Disk, StorageError};
use crate::Image;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SavedSnapshot {
    pub file: String,
    pub slot: Slot,
}

/// `tag` must differ from that of every other snapshot on the disk, so that none is overwritten.
pub fn save_snapshot<S: StateMachine>(
    disk: &impl Disk,
    image: &Image<S>,
    tag: u64,
) -> Result<SavedSnapshot, StorageError> {
    let slot = image.checkpoint.slot;
    let name = format!("{SNAPSHOT_PREFIX}{slot:010}-{tag:016x}");
    image.write(Cursor::at(&disk.create(&name)?, 0))?;
    disk.sync_folder()?;
    Ok(SavedSnapshot { file: name, slot })
}
