//! A member's whole replicated state at one slot, and the snapshot format that carries it to disk
//! and to peers: a header frame, the state machine's chunks, and an empty frame.

use std::io::{Read, Write};

use quorate_protocols::{Ballot, Checkpoint, Membership, Sessions, Slot};
use quorate_services::{Digest, StateMachine};
use serde::{Deserialize, Serialize};

use crate::encode;
use crate::storage::StorageError;
use crate::storage::frames::{FrameReader, FrameWriter};

#[derive(Clone)]
pub struct Image<S> {
    pub checkpoint: Checkpoint,
    pub(crate) sessions: Sessions,
    pub machine: S,
}

#[derive(Serialize, Deserialize)]
pub struct ImageHeader {
    pub checkpoint: Checkpoint,
    sessions: Sessions,
    /// What the writer claims. [`Image::read`] recomputes it.
    pub digest: Digest,
}

pub(crate) fn digest_of(
    slot: Slot,
    membership: &Membership,
    sessions: &Sessions,
    machine: &impl StateMachine,
) -> Digest {
    let parts = encode(&(slot, membership, sessions, machine.digest()), Vec::with_capacity(1024));
    Digest(blake3::hash(&parts).into())
}

impl<S: StateMachine> Image<S> {
    /// The state that every founder starts from.
    pub fn genesis(membership: Membership) -> Self {
        let checkpoint = Checkpoint { slot: 0, membership, ballot: Ballot::default() };
        Self { checkpoint, sessions: Sessions::default(), machine: S::default() }
    }

    pub fn digest(&self) -> Digest {
        let Checkpoint { slot, membership, .. } = &self.checkpoint;
        digest_of(*slot, membership, &self.sessions, &self.machine)
    }

    pub fn write(&self, to: impl Write) -> Result<(), StorageError> {
        let mut frames = FrameWriter::new(to);
        let (checkpoint, sessions) = (self.checkpoint.clone(), self.sessions.clone());
        frames.write_record(&ImageHeader { checkpoint, sessions, digest: self.digest() })?;
        for chunk in self.machine.snapshot() {
            frames.write(&chunk.map_err(StorageError::Memory)?)?;
        }
        Ok(frames.finish()?)
    }

    /// `approve` sees the header before the rest is read.
    pub fn read<E: From<StorageError>>(
        from: impl Read,
        approve: impl FnOnce(&ImageHeader) -> Result<(), E>,
    ) -> Result<Self, E> {
        let mut frames = FrameReader::new(from, "the snapshot");
        let header: ImageHeader = frames.read_record()?;
        approve(&header)?;
        let mut failure = None;
        let machine =
            S::restore(frames.map_while(|frame| frame.map_err(|e| failure = Some(e)).ok()));
        if let Some(failure) = failure {
            return Err(failure.into());
        }
        let machine =
            machine.map_err(|damage| StorageError::Damaged(format!("the snapshot: {damage}")))?;
        let image = Self { checkpoint: header.checkpoint, sessions: header.sessions, machine };
        if image.digest() != header.digest {
            return Err(
                StorageError::Damaged("the snapshot does not match its digest".into()).into()
            );
        }
        Ok(image)
    }
}
