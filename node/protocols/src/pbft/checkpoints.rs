//! Checkpoints. A quorum's signatures make one stable, which moves the watermarks, lets the log be
//! cut, and vouches for a snapshot to anybody.

use std::collections::{BTreeMap, VecDeque};

use super::{CHECKPOINT_SLOTS, Certificate, Claim, Message, Out, Pbft, Record};
use crate::{CHECKPOINTS_KEPT, Copies, Event, Incarnation, Membership, Signed, Slot, State};

/// A replica whose disk is this many checkpoints behind stops executing.
const UNSYNCED_MAX: usize = 3;

#[derive(Default)]
pub(super) struct Checkpoints {
    /// `None` at the founding, which needs no certificate.
    pub stable: Option<Certificate>,
    /// Reached here and not stable yet, oldest first.
    pending: VecDeque<Pending>,
    /// Stable elsewhere and not reached here yet.
    ahead: Option<Certificate>,
    /// The last few of each signer, all checked.
    claims: BTreeMap<Incarnation, VecDeque<Signed<Claim>>>,
    unsynced: Vec<Slot>,
}

struct Pending {
    slot: Slot,
    epoch: u64,
    state: Option<State>,
    signed: Option<Signed<Claim>>,
}

impl Checkpoints {
    pub fn stable_slot(&self) -> Slot {
        self.stable.as_ref().map_or(0, |certificate| certificate.claim.slot)
    }

    pub fn is_disk_keeping_up(&self) -> bool {
        self.unsynced.len() < UNSYNCED_MAX
    }

    pub fn note_synced(&mut self, slot: Slot) {
        self.unsynced.retain(|later| *later > slot);
    }

    pub fn note_state(&mut self, state: State) {
        if let Some(pending) = self.pending.iter_mut().find(|it| it.slot == state.slot) {
            pending.state = Some(state);
        }
    }

    pub fn own_claims(&self) -> impl Iterator<Item = &Signed<Claim>> {
        self.pending.iter().filter_map(|pending| pending.signed.as_ref())
    }

    pub fn is_pending(&self, slot: Slot) -> bool {
        self.pending.iter().any(|pending| pending.slot == slot)
    }

    pub fn move_to(&mut self, stable: Option<Certificate>) {
        self.stable = stable;
        let slot = self.stable_slot();
        self.pending.retain(|pending| pending.slot > slot);
        self.ahead.take_if(|ahead| ahead.claim.slot <= slot);
    }

    fn certify(&self, claim: Claim, membership: &Membership) -> Option<Certificate> {
        let alike =
            self.claims.values().filter_map(|all| all.iter().find(|it| it.statement == claim));
        let signatures: Vec<_> =
            alike.filter(|it| membership.is_voter(it.by)).map(|it| (it.by, it.signature)).collect();
        (signatures.len() >= membership.quorum()).then_some(Certificate { claim, signatures })
    }
}

impl Pbft {
    pub(super) fn begin_checkpoint_if_due(&mut self, out: &mut Out) -> bool {
        let (slot, epoch) = (self.ledger.executed, self.ledger.membership.version);
        if !slot.is_multiple_of(CHECKPOINT_SLOTS) {
            return false;
        }
        let pending = &mut self.checkpoints.pending;
        pending.drain(..(pending.len() + 1).saturating_sub(CHECKPOINTS_KEPT));
        pending.push_back(Pending { slot, epoch, state: None, signed: None });
        out.emit(Event::Checkpoint);
        if let Some(certificate) = self.checkpoints.ahead.take_if(|it| it.claim.slot == slot) {
            self.stabilize(certificate, out);
        }
        true
    }

    pub(super) fn await_sync(&mut self, out: &mut Out) {
        self.checkpoints.unsynced.push(self.ledger.executed);
        out.send_after_sync(self.me.incarnation, Message::Synced(self.ledger.executed));
    }

    /// A signature says that the signer can reach the state again after a crash.
    pub(super) fn sign_checkpoints(&mut self, out: &mut Out) {
        for pending in self.checkpoints.pending.iter_mut().filter(|it| it.signed.is_none()) {
            let Some(State { slot, digest, bytes }) = pending.state else { continue };
            let signed = self.me.sign(Claim { epoch: pending.epoch, slot, state: digest, bytes });
            for member in self.ledger.membership.incarnations() {
                out.send_after_sync(member, Message::Checkpoint(signed.clone()));
            }
            pending.signed = Some(signed);
        }
    }

    pub(super) fn on_claim(&mut self, from: Incarnation, signed: Signed<Claim>, out: &mut Out) {
        let claim = signed.statement;
        let known = self.checkpoints.claims.get(&from).is_some_and(|all| all.contains(&signed));
        if signed.by != from || claim.slot <= self.checkpoints.stable_slot() {
            return;
        }
        if !known {
            let is_own = from == self.me.incarnation;
            if !(is_own || self.afford(from, 1) && signed.is_by_voter_of(&self.ledger.membership)) {
                return;
            }
            let membership = &self.ledger.membership;
            self.checkpoints.claims.retain(|signer, _| membership.get(*signer).is_some());
            let theirs = self.checkpoints.claims.entry(from).or_default();
            theirs.truncate(CHECKPOINTS_KEPT - 1);
            theirs.push_front(signed);
        }
        let membership = self.membership_in(claim.epoch);
        if let Some(certificate) = membership.and_then(|it| self.checkpoints.certify(claim, it)) {
            self.adopt(certificate, out);
        }
    }

    pub(super) fn on_stable(&mut self, from: Incarnation, certificate: Certificate, out: &mut Out) {
        if self.has_use_for(&certificate)
            && self.afford(from, self.epoch.size)
            && self
                .membership_in(certificate.claim.epoch)
                .is_some_and(|it| certificate.is_valid_in(it))
        {
            self.adopt(certificate, out);
        }
    }

    fn membership_in(&self, epoch: u64) -> Option<&Membership> {
        [&self.ledger.membership, &self.epoch].into_iter().find(|it| it.version == epoch)
    }

    /// One that is ahead is not replaced, or a replica that is catching up would never reach any.
    fn has_use_for(&self, certificate: &Certificate) -> bool {
        let slot = certificate.claim.slot;
        self.checkpoints.is_pending(slot)
            || (slot > self.ledger.executed && self.checkpoints.ahead.is_none())
    }

    /// It must be valid.
    pub(super) fn adopt(&mut self, certificate: Certificate, out: &mut Out) {
        if self.checkpoints.is_pending(certificate.claim.slot) {
            self.stabilize(certificate, out);
        } else if self.has_use_for(&certificate) {
            self.checkpoints.ahead = Some(certificate);
        }
    }

    fn stabilize(&mut self, certificate: Certificate, out: &mut Out) {
        out.store(Record::Stable(certificate.clone()), Copies::One);
        self.move_watermarks(certificate, out);
    }

    /// An epoch begins only once its first checkpoint is stable. Until then, those who have yet to
    /// execute its predecessor's last request may need the old voters' help.
    pub(super) fn move_watermarks(&mut self, certificate: Certificate, out: &mut Out) {
        if certificate.claim.epoch == self.ledger.membership.version {
            self.begin_epoch();
        }
        out.emit(Event::Stable(certificate.clone()));
        self.checkpoints.move_to(Some(certificate));
        self.drop_stable_rounds();
    }
}
