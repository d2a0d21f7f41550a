//! Reading the files back while they are in use, so that damage is found before a restart needs
//! them.

use super::disk::Cursor;
use super::frames::FrameReader;
use super::manifest::Manifest;
use super::segment::Segment;
use super::{Disk, Owner, StorageError, open_required};

/// Calls `pace` after each batch or chunk.
pub fn verify(disk: &impl Disk, owner: &Owner, pace: &mut dyn FnMut()) -> Result<(), StorageError> {
    if Owner::read(disk)?.as_ref() != Some(owner) {
        return Err(StorageError::Damaged("the identity file is missing or replaced".into()));
    }
    let manifest = Manifest::read_current(disk)?;
    let mut check = || {
        let closed = manifest.closed.iter().map(|extent| (extent.segment, Some(extent.bytes)));
        for (number, bytes) in closed.chain(manifest.open.map(|open| (open, None))) {
            let mut segment = Segment::open(disk, owner.incarnation, number)?;
            segment.read_durable(bytes.map_or_else(|| segment.read_mark(), Ok)?, |_| {
                pace();
                Ok(())
            })?;
        }
        if let Some(snapshot) = &manifest.snapshot {
            let file = open_required(disk, &snapshot.file)?;
            FrameReader::new(Cursor::at(&file, 0), &snapshot.file)
                .try_for_each(|f| f.map(|_| pace()))?;
        }
        Ok(())
    };
    match check() {
        // A newer snapshot has made some of those files obsolete.
        Err(StorageError::Damaged(_)) if Manifest::read(disk)? != manifest => Ok(()),
        outcome => outcome,
    }
}
