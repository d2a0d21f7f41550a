//! Ring broadcast: [`Consensus`] under a coordinator that a token on a ring elects.
//! `docs/ring-broadcast.md` maps its terms to the messages.
//!
//! The token only chooses. Its winner is in office once a majority has durably promised its epoch
//! and it has synchronised their logs, so no lap, however stale, can lose an update.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::consensus::{Consensus, Election, HEARTBEAT_TICKS, Message, Out};
use crate::{Ballot, Incarnation, Slot, majority};

/// How long a member has to acknowledge the token before it is skipped.
const HOP_TICKS: u32 = 3;
/// Each lap that fails doubles that, so that one succeeds on a slow network too.
const HOP_DOUBLINGS_MAX: u32 = 3;
/// How long a coordinator that sends heartbeats may sit on an update. Longer than a slow sync.
const STALL_TICKS: u32 = 60;

pub type RingBroadcast = Consensus<Ring>;

#[derive(Default)]
pub struct Ring {
    attempt: u64,
    /// Since a coordinator was last heard.
    laps: u32,
    next_lap_in: Option<u32>,
    /// By initiator and attempt: the age of each token that may yet be repeated, and each token whose
    /// next holder has not answered. A later attempt must not displace an earlier one, which may be
    /// about to skip a dead member.
    seen: BTreeMap<(Incarnation, u64), u32>,
    passing: BTreeMap<(Incarnation, u64), Hop>,
    /// No UPDATE has come since a write was forwarded.
    update: Wait,
    /// No WRITEOK has come since an UPDATE.
    write_ok: Wait,
}

struct Hop {
    token: Token,
    to: Incarnation,
    ticks: u32,
}

/// Counts the ticks for which a position in the log stands still.
#[derive(Default)]
struct Wait(Option<((Ballot, Slot), u32)>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RingMessage {
    Election(Token),
    ElectionAck {
        initiator: Incarnation,
        attempt: u64,
    },
    /// To the winner, with the highest epoch that any supporter has promised.
    Elected {
        highest: Ballot,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Token {
    initiator: Incarnation,
    attempt: u64,
    hop_ticks: u32,
    membership_version: u64,
    chosen: Slot,
    /// Who is yet to get it. The next is last.
    route: Vec<Incarnation>,
    /// The coordinator under suspicion, which is asked only if a majority needs it.
    suspect: Incarnation,
    majority: usize,
    supporters: Vec<Supporter>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Supporter {
    id: Incarnation,
    promised: Ballot,
    /// The epoch and number of the last update that it has acknowledged, and then the last that it
    /// has applied. `None` if it may not coordinate.
    rank: Option<(Ballot, Slot, Slot)>,
}

impl Election for Ring {
    type Message = RingMessage;
    const ANNOUNCES_TO_ALL: bool = true;

    fn begin(member: &mut RingBroadcast, out: &mut Out<Self>) {
        let (me, suspect, ring) = (member.me, member.promised.proposer, &mut member.election);
        let hop_ticks = HOP_TICKS << ring.laps.min(HOP_DOUBLINGS_MAX);
        (ring.attempt, ring.laps, ring.next_lap_in) =
            (ring.attempt + 1, ring.laps.saturating_add(1), None);
        let mut route: Vec<_> = member.membership.voters().collect();
        let majority = majority(route.len());
        let mine = route.iter().position(|voter| *voter == me).expect("only a voter campaigns");
        route.rotate_left(mine + 1);
        route.sort_by_key(|voter| (*voter == me, *voter == suspect));
        route.reverse();
        let token = Token {
            initiator: me,
            attempt: ring.attempt,
            hop_ticks,
            membership_version: member.membership.version,
            chosen: member.chosen,
            route,
            suspect,
            majority,
            supporters: vec![member.as_supporter()],
        };
        member.pass(token, out);
    }

    fn receive(
        member: &mut RingBroadcast,
        from: Incarnation,
        message: RingMessage,
        out: &mut Out<Self>,
    ) {
        match message {
            RingMessage::Election(token) => member.on_token(from, token, out),
            RingMessage::ElectionAck { initiator, attempt } => {
                member
                    .election
                    .passing
                    .retain(|lap, hop| (*lap, hop.to) != ((initiator, attempt), from));
            }
            RingMessage::Elected { highest } => member.on_elected(from, highest, out),
        }
    }

    fn tick(member: &mut RingBroadcast, out: &mut Out<Self>) {
        member.election.seen.retain(|_, age| {
            *age += 1;
            *age <= HOP_TICKS << HOP_DOUBLINGS_MAX
        });
        for (lap @ (initiator, _), mut hop) in std::mem::take(&mut member.election.passing) {
            hop.ticks += 1;
            if hop.ticks < hop.token.hop_ticks {
                out.send(hop.to, Message::Election(RingMessage::Election(hop.token.clone())));
                member.election.passing.insert(lap, hop);
            } else if hop.to != initiator {
                member.pass(hop.token, out);
            }
        }
        let (has_coordinator, is_campaigning) =
            (member.leader().is_some(), member.is_campaigning());
        let is_follower = member.leader() != Some(member.me);
        let (received, committed) =
            ((member.promised, member.matched), (member.promised, member.chosen));
        let ring = &mut member.election;
        if has_coordinator {
            ring.laps = 0;
        }
        if is_follower && member.matched > member.chosen {
            ring.write_ok.start(committed);
        }
        let is_stalled = ring.update.tick(received) | ring.write_ok.tick(committed);
        ring.next_lap_in =
            ring.next_lap_in.filter(|_| is_campaigning).map(|ticks| ticks.saturating_sub(1));
        if (is_stalled && is_follower && has_coordinator) || ring.next_lap_in == Some(0) {
            member.campaign(out);
        }
    }

    fn note_forwarded(member: &mut RingBroadcast) {
        member.election.update.start((member.promised, member.matched));
    }
}

impl RingBroadcast {
    fn as_supporter(&self) -> Supporter {
        let last = self.log.last();
        let epoch = self.log.get(last).map_or(self.promised, |entry| entry.ballot);
        let rank = self.may_lead().then_some((epoch, last, self.chosen));
        Supporter { id: self.me, promised: self.promised, rank }
    }

    /// Whether it has a coordinator that it suspects of nothing.
    fn is_content(&self, challenger: Incarnation) -> bool {
        let Ring { update, write_ok, .. } = &self.election;
        self.is_loyal_against(challenger) && !update.is_overdue() && !write_ok.is_overdue()
    }

    fn on_token(&mut self, from: Incarnation, mut token: Token, out: &mut Out<Ring>) {
        let Token { initiator, attempt, .. } = token;
        out.send(from, Message::Election(RingMessage::ElectionAck { initiator, attempt }));
        if self.election.seen.insert((initiator, attempt), 0).is_some() {
            return;
        }
        if initiator == self.me {
            return self.finish_lap(&token, out);
        }
        if !self.is_content(initiator) {
            token.supporters.push(self.as_supporter());
            // Its ring is out of date, and may never again hold a majority.
            if token.membership_version < self.membership.version && token.chosen < self.chosen {
                self.teach(initiator, token.chosen + 1, out);
            }
        }
        self.pass(token, out);
    }

    fn pass(&mut self, mut token: Token, out: &mut Out<Ring>) {
        if token.supporters.len() >= token.majority && token.suspect != token.initiator {
            token.route.retain(|member| *member != token.suspect);
        }
        match token.route.pop() {
            Some(to) if to == self.me => self.finish_lap(&token, out),
            Some(to) => {
                out.send(to, Message::Election(RingMessage::Election(token.clone())));
                self.election
                    .passing
                    .insert((token.initiator, token.attempt), Hop { token, to, ticks: 0 });
            }
            None => {}
        }
    }

    /// If the winner dies, nobody hears from a coordinator, and the election starts again.
    fn finish_lap(&mut self, token: &Token, out: &mut Out<Ring>) {
        if !self.is_campaigning() {
            return;
        }
        let supports = |voter| token.supporters.iter().any(|it| it.id == voter);
        let winner = token.supporters.iter().max_by_key(|it| (it.rank, it.id));
        let Some(winner) = winner.filter(|_| self.membership.is_quorum(supports)) else {
            self.election.next_lap_in = Some(HEARTBEAT_TICKS);
            return;
        };
        let highest =
            token.supporters.iter().map(|it| it.promised).fold(self.promised, Ballot::max);
        if winner.id == self.me {
            self.stand_above(highest, out);
        } else {
            out.send(winner.id, Message::Election(RingMessage::Elected { highest }));
        }
    }

    /// Laps that run side by side name the same winner, which stands once.
    fn on_elected(&mut self, from: Incarnation, highest: Ballot, out: &mut Out<Ring>) {
        if self.promised <= highest && !self.is_content(from) {
            self.stand_above(highest, out);
        }
    }
}

impl Wait {
    fn start(&mut self, position: (Ballot, Slot)) {
        self.0.get_or_insert((position, 0));
    }

    /// True at the moment that it becomes overdue. It stays so for as long again, so that others
    /// who find the same can count on this member.
    fn tick(&mut self, now_at: (Ballot, Slot)) -> bool {
        self.0.take_if(|(position, ticks)| *position != now_at || *ticks >= 2 * STALL_TICKS);
        self.0.as_mut().is_some_and(|(_, ticks)| {
            *ticks += 1;
            *ticks == STALL_TICKS
        })
    }

    fn is_overdue(&self) -> bool {
        self.0.is_some_and(|(_, ticks)| ticks >= STALL_TICKS)
    }
}
