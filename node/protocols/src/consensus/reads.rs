//! Read barriers by read index (Ongaro's thesis, section 6.4). No clock is trusted.
//!
//! A leader's chosen slots cover every acknowledged write once two things hold: it has chosen again
//! all that it recovered, and a quorum has confirmed its ballot since the request arrived.

use std::collections::VecDeque;

use super::{Consensus, Election, Message, Out, Role};
use crate::{Ballot, Event, Incarnation};

const WAITING_MAX: usize = 1024;

#[derive(Default)]
pub(super) struct Reads {
    /// The last round of heartbeats that was sent.
    round: u64,
    waiting: VecDeque<Request>,
}

struct Request {
    origin: Incarnation,
    id: u128,
    /// The first round to be sent after it arrived.
    round: u64,
}

impl Reads {
    pub fn start_round(&mut self) -> u64 {
        self.round += 1;
        self.round
    }
}

impl<E: Election> Consensus<E> {
    pub(super) fn on_read_request(&mut self, origin: Incarnation, id: u128) {
        if let Role::Proposer(proposer) = &mut self.role
            && proposer.reads.waiting.len() < WAITING_MAX
        {
            proposer.reads.waiting.push_back(Request {
                origin,
                id,
                round: proposer.reads.round + 1,
            });
        }
    }

    pub(super) fn on_confirm(&mut self, from: Incarnation, ballot: Ballot, round: u64) {
        if let Some(progress) = self.proposer_of(ballot).and_then(|p| p.progress.get_mut(&from)) {
            progress.confirmed_round = progress.confirmed_round.max(round);
            progress.quiet_ticks = 0;
        }
    }

    pub(super) fn serve_reads(&mut self, out: &mut Out<E>) {
        let Role::Proposer(proposer) = &self.role else { return };
        let Some(newest) = proposer.reads.waiting.back() else { return };
        if proposer.preparation.is_some() || self.chosen < proposer.recovered {
            return;
        }
        if newest.round > proposer.reads.round {
            self.send_heartbeats(out);
        }

        let Role::Proposer(proposer) = &mut self.role else { return };
        let confirmed =
            self.membership.reached_by_quorum(|id| proposer.progress[&id].confirmed_round);
        let (ballot, chosen) = (self.promised, self.chosen);
        while let Some(Request { origin, id, .. }) =
            proposer.reads.waiting.pop_front_if(|request| request.round <= confirmed)
        {
            if origin == self.me {
                out.emit(Event::ReadBarrier { id, slot: chosen });
            } else {
                out.send(origin, Message::ReadGrant { ballot, id, chosen });
            }
        }
    }
}
