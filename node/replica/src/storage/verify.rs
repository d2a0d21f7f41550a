//! Reading the files back while they are in use, so that damage is found before a restart needs them.

use super::disk::Cursor;
use super::frames::FrameReader;
use super::manifest::{Manifest, read_mark};
use super::segment::Segment;
use super::{Disk, Owner, StorageError, open_required};

/// Calls `pace` after each batch or chunk.
pub fn verify(disk: &impl Disk, owner: &Owner, pace: &mut dyn FnMut()) -> Result<(), StorageError> {
    if Owner::read(disk)?.as_ref() != Some(owner) {
        return Err(StorageError::Damaged("the identity file is missing or replaced".into()));
    }
    // In this order, since the mark follows the manifest into a new segment.
    let mark = read_mark(disk)?;
    let manifest = Manifest::read(disk)?;
    let mut check = || {
        for extent in manifest.closed.iter().copied().chain(manifest.marked(mark)?) {
            Segment::open(disk, owner.incarnation, extent.segment)?.read_durable(
                extent.bytes,
                |_| {
                    pace();
                    Ok(())
                },
            )?;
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
