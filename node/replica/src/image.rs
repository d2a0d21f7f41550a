//! A member's whole replicated state at one slot, and the snapshot format that carries it to disk
//! and to peers: a header frame, the state machine's chunks, and an empty frame.

use std::io::{Read, Write};

use quorate_protocols::{Checkpoint, Genesis, Membership, Sessions, Slot};
use quorate_services::{Damage, Digest, StateMachine};
use serde::{Deserialize, Serialize};

use crate::encode;
use crate::storage::StorageError;
use crate::storage::frames::{FrameReader, FrameWriter};

const SLACK_BYTES: u64 = 1 << 20;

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

impl ImageHeader {
    /// Under PBFT: the size of the state, if a quorum has certified it. The donor names the signers,
    /// but only with the operator's seal, and cannot go back to keys that `known` has replaced.
    pub fn certified_bytes<S: StateMachine>(&self, known: &Membership) -> Option<u64> {
        let Checkpoint { slot, membership, certificate, .. } = &self.checkpoint;
        if membership.version < known.version || !membership.is_sealed_like(known) {
            return None;
        }
        let Some(certificate) = certificate else {
            let Genesis { digest, bytes } = membership.genesis.unwrap_or(genesis_of(&S::default()));
            let founding = digest_of(0, membership, &Sessions::default(), Digest(digest));
            return (membership.version == 1 && self.digest == founding).then_some(bytes);
        };
        let claim = certificate.claim;
        ((claim.slot, claim.state) == (*slot, self.digest.0) && certificate.is_valid_in(membership))
            .then_some(claim.bytes)
    }
}

pub fn genesis_of(machine: &impl StateMachine) -> Genesis {
    Genesis { digest: machine.digest().0, bytes: machine.usage().bytes }
}

pub(crate) fn digest_of(
    slot: Slot,
    membership: &Membership,
    sessions: &Sessions,
    machine: Digest,
) -> Digest {
    let parts = encode(&(slot, membership, sessions, machine), Vec::with_capacity(1024));
    Digest(blake3::hash(&parts).into())
}

impl<S: StateMachine> Image<S> {
    /// The state that every founder starts from, unless it has a seed.
    pub fn genesis(membership: Membership) -> Self {
        let checkpoint = Checkpoint::new(0, membership);
        Self { checkpoint, sessions: Sessions::default(), machine: S::default() }
    }

    pub fn digest(&self) -> Digest {
        let Checkpoint { slot, membership, .. } = &self.checkpoint;
        digest_of(*slot, membership, &self.sessions, self.machine.digest())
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

    /// `approve` sees the header before the rest is read, and may give the size of the state. A
    /// donor that sends far more than that is lying.
    pub fn read<E: From<StorageError>>(
        from: impl Read,
        approve: impl FnOnce(&ImageHeader) -> Result<Option<u64>, E>,
    ) -> Result<Self, E> {
        let mut frames = FrameReader::new(from, "the snapshot");
        let header: ImageHeader = frames.read_record()?;
        let bytes_max = approve(&header)?.map_or(u64::MAX, |bytes| bytes + SLACK_BYTES);
        let mut room = bytes_max.saturating_mul(2);
        let frames = frames.map(|frame| {
            let frame = frame?;
            let too_long = || StorageError::Damaged(Damage::too_large().0);
            room = room.checked_sub(frame.len() as u64).ok_or_else(too_long)?;
            Ok::<_, StorageError>(frame)
        });
        let mut failure = None;
        let machine = S::restore_within(
            frames.map_while(|frame| frame.map_err(|e| failure = Some(e)).ok()),
            bytes_max,
        );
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
