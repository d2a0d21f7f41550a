//! A restored state that waits on a blank member's disk until the cluster is founded.

use std::io;

use quorate_admin::state::Seed;
use quorate_protocols::Membership;
use quorate_services::StateMachine;

use super::disk::Cursor;
use super::frames::{read_file, replace_file};
use super::{Disk, StorageError, open_required};
use crate::Image;

const STATE_FILE: &str = "seed";
/// Written last. The state counts for nothing without it.
const LABEL_FILE: &str = "seed-label";

pub fn save<S: StateMachine>(
    disk: &impl Disk,
    seed: &Seed,
    machine: S,
) -> Result<(), StorageError> {
    let mut image = Image::genesis(Membership::founding(Vec::new()));
    image.machine = machine;
    image.write(Cursor::at(&disk.create(STATE_FILE)?, 0))?;
    Ok(replace_file(disk, LABEL_FILE, seed)?)
}

pub fn label(disk: &impl Disk) -> Result<Option<Seed>, StorageError> {
    read_file(disk, LABEL_FILE)
}

pub fn load<S: StateMachine>(disk: &impl Disk) -> Result<S, StorageError> {
    let file = open_required(disk, STATE_FILE)?;
    Image::read(Cursor::at(&file, 0), |_| Ok(None)).map(|image| image.machine)
}

pub fn remove(disk: &impl Disk) -> io::Result<()> {
    let is_ours = |name: &&String| [LABEL_FILE, STATE_FILE].contains(&name.as_str());
    disk.list()?.iter().filter(is_ours).try_for_each(|name| disk.remove(name))
}
