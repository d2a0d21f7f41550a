//! Fault injection: what a replica that is told to misbehave makes of its honest messages.

use super::{Claim, Equivocation, Hash, Message, NULL, Proposal, Vote};
use crate::{Identity, Incarnation, Membership, Signed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mischief {
    /// Wrong outcomes, votes, checkpoints and answers to reads.
    Lie,
    /// As primary, it gives each backup in turn another request for the slot.
    Equivocate,
}

fn falsify(hash: &mut Hash) {
    hash[0] ^= 1;
}

impl Mischief {
    pub fn alter(
        self,
        me: &Identity,
        membership: &Membership,
        to: Incarnation,
        message: &mut Message,
    ) {
        let backups: Vec<_> =
            membership.voters().filter(|voter| *voter != me.incarnation).collect();
        let is_dupe = |slot| backups[slot as usize % backups.len()] == to;
        match (self, message) {
            (Self::Lie, Message::Executed(outcomes)) => {
                for outcome in outcomes {
                    falsify(if outcome.slot % 2 == 0 {
                        &mut outcome.request
                    } else {
                        &mut outcome.state
                    });
                }
            }
            (Self::Lie, Message::Prepare(Vote { proposal, .. }) | Message::Commit(proposal)) => {
                falsify(&mut proposal.request)
            }
            (Self::Lie, Message::ReadAt { state, .. }) => falsify(state),
            (Self::Lie, Message::Checkpoint(signed)) => {
                *signed = me.sign(Claim { state: NULL, ..signed.statement })
            }
            (Self::Equivocate, Message::PrePrepare(vote)) if is_dupe(vote.proposal.slot) => {
                let other = me.sign(Proposal { request: NULL, ..vote.proposal });
                *vote = Vote { proposal: other.statement, signature: Some(other.signature) };
            }
            _ => {}
        }
    }

    /// The best that a liar can do to frame another.
    pub fn frame(me: &Identity, victim: Incarnation) -> Equivocation {
        let forge =
            |request| Signed { by: victim, ..me.sign(Proposal { view: 0, slot: 1, request }) };
        Equivocation([NULL, [1; 32]].map(forge))
    }
}
