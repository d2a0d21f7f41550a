//! Multi-Paxos: [`Consensus`], where whoever first finds that a quorum has lost its leader stands.
//! Of two that stand at once, the higher ballot wins.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::consensus::{Consensus, Election, HEARTBEAT_TICKS, Message, Out};
use crate::{Ballot, Incarnation, Slot};

pub type Paxos = Consensus<Canvass>;

/// A pre-vote. It changes nothing at the members that are asked.
#[derive(Default)]
pub struct Canvass {
    attempt: u64,
    ticks: u32,
    /// Each supporter's promise, so that the ballot can start above them all.
    supporters: BTreeMap<Incarnation, Ballot>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CanvassMessage {
    /// Would you follow a new leader?
    Ask {
        attempt: u64,
        chosen: Slot,
    },
    Support {
        attempt: u64,
        promised: Ballot,
    },
}

impl Election for Canvass {
    type Message = CanvassMessage;
    const ANNOUNCES_TO_ALL: bool = false;

    fn begin(paxos: &mut Paxos, out: &mut Out<Self>) {
        let attempt = paxos.election.attempt + 1;
        paxos.election = Self { attempt, ..Self::default() };
        paxos.ask_for_support(out);
        paxos.on_support(paxos.me, attempt, paxos.promised, out);
    }

    fn receive(paxos: &mut Paxos, from: Incarnation, message: CanvassMessage, out: &mut Out<Self>) {
        match message {
            CanvassMessage::Ask { .. } if paxos.is_loyal_against(from) => {}
            CanvassMessage::Ask { chosen, .. } if chosen < paxos.chosen => {
                paxos.teach(from, chosen + 1, out)
            }
            CanvassMessage::Ask { attempt, .. } => {
                let support = CanvassMessage::Support { attempt, promised: paxos.promised };
                out.send(from, Message::Election(support));
            }
            CanvassMessage::Support { attempt, promised } => {
                paxos.on_support(from, attempt, promised, out)
            }
        }
    }

    fn tick(paxos: &mut Paxos, out: &mut Out<Self>) {
        paxos.election.ticks = paxos.election.ticks.wrapping_add(1);
        if paxos.is_campaigning() && paxos.election.ticks.is_multiple_of(HEARTBEAT_TICKS) {
            paxos.ask_for_support(out);
        }
    }
}

impl Paxos {
    fn ask_for_support(&self, out: &mut Out<Canvass>) {
        for voter in self.membership.voters().filter(|voter| *voter != self.me) {
            let ask = CanvassMessage::Ask { attempt: self.election.attempt, chosen: self.chosen };
            out.send(voter, Message::Election(ask));
        }
    }

    fn on_support(
        &mut self,
        from: Incarnation,
        attempt: u64,
        promised: Ballot,
        out: &mut Out<Canvass>,
    ) {
        if !self.is_campaigning() || self.election.attempt != attempt {
            return;
        }
        let supporters = &mut self.election.supporters;
        supporters.insert(from, promised);
        if self.membership.is_quorum(|voter| supporters.contains_key(&voter)) {
            let highest = supporters.values().copied().fold(self.promised, Ballot::max);
            self.stand_above(highest, out);
        }
    }
}
