//! The states that a replica under PBFT keeps, so that its snapshots have a certificate.

use std::collections::VecDeque;

use quorate_protocols::CHECKPOINTS_KEPT;
use quorate_protocols::pbft::Certificate;
use quorate_services::StateMachine;

use crate::Image;

pub(crate) struct Checkpoints<S> {
    pub stable: Image<S>,
    pending: VecDeque<Image<S>>,
}

impl<S: StateMachine> Checkpoints<S> {
    pub fn starting_at(stable: Image<S>) -> Self {
        Self { stable, pending: VecDeque::new() }
    }

    pub fn keep(&mut self, image: Image<S>) {
        self.pending.truncate(CHECKPOINTS_KEPT - 1);
        self.pending.push_front(image);
    }

    /// False if the certificate is for another state than this replica's.
    pub fn certify(&mut self, certificate: Certificate) -> bool {
        let claim = certificate.claim;
        while let Some(image) = self.pending.pop_back_if(|it| it.checkpoint.slot <= claim.slot) {
            self.stable = image;
        }
        self.stable.checkpoint.certificate = Some(certificate);
        self.stable.digest().0 == claim.state
    }
}
