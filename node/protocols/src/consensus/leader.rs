//! Phase 2, and the rest of a leader's work.

use std::collections::{BTreeMap, VecDeque};

use super::progress::Progress;
use super::reads::Reads;
use super::recovery::Preparation;
use super::{Consensus, ELECTION_TICKS, Election, HEARTBEAT_TICKS, Heartbeat, Message, Out, Role};
use crate::{Ballot, Incarnation, Membership, Slot, Value};

/// Bounds the unchosen part of every log, and so the size of a promise.
const UNCHOSEN_BYTES_MAX: usize = 8 << 20;
const BACKLOG_BYTES_MAX: usize = 32 << 20;
const STEP_DOWN_TICKS: u32 = 2 * ELECTION_TICKS;
/// A leader whose own disk has been stuck for two seconds lets another member lead.
const DISK_STALL_TICKS: u32 = 80;
/// How long a hand-over waits for the writes in flight, and then for the successor to stand.
const HAND_OVER_TICKS: u32 = 4;

/// A candidate or a leader. Its ballot is the promised one, and it has proposed up to `matched`.
#[derive(Default)]
pub(super) struct Proposer {
    pub elected: bool,
    /// Phase 1 is under way.
    pub preparation: Option<Preparation>,
    /// Earlier ballots may have chosen the slots up to here.
    pub recovered: Slot,
    /// Every member, this one included.
    pub progress: BTreeMap<Incarnation, Progress>,
    pub reads: Reads,
    backlog: VecDeque<(Incarnation, Value)>,
    backlog_bytes: usize,
    unchosen_bytes: usize,
    ticks: u32,
    disk_stall_ticks: u32,
    resigning_since: Option<u32>,
    successors_asked: usize,
    nominee: Option<Incarnation>,
}

impl Proposer {
    pub fn track(&mut self, membership: &Membership, chosen: Slot) {
        self.progress.retain(|member, _| membership.get(*member).is_some());
        for member in membership.incarnations() {
            self.progress.entry(member).or_insert_with(|| Progress::assumed_at(chosen));
        }
    }

    fn everywhere(&self) -> Slot {
        self.progress.values().map(|progress| progress.acknowledged).min().unwrap_or(0)
    }
}

impl<E: Election> Consensus<E> {
    /// Drops the value unless this member is a proposer with room for it. Its origin asks again.
    pub(super) fn enqueue(&mut self, origin: Incarnation, value: Value) {
        if let Role::Proposer(proposer) = &mut self.role
            && proposer.backlog_bytes < BACKLOG_BYTES_MAX
        {
            proposer.backlog_bytes += value.size();
            proposer.backlog.push_back((origin, value));
        }
    }

    pub(super) fn propose_backlog(&mut self, out: &mut Out<E>) {
        let newest = self.log.get(self.matched).filter(|_| self.matched > self.chosen);
        let mut is_changing = newest.is_some_and(|entry| entry.value.changes(&self.membership));
        let Role::Proposer(proposer) = &mut self.role else { return };
        if proposer.preparation.is_some() || proposer.resigning_since.is_some() {
            return;
        }
        let (mut values, mut bytes) = (Vec::new(), proposer.unchosen_bytes);
        while !is_changing && bytes < UNCHOSEN_BYTES_MAX {
            let Some((origin, value)) = proposer.backlog.pop_front() else { break };
            proposer.backlog_bytes -= value.size();
            if let Value::Membership(next) = &value {
                if next.version != self.membership.version + 1 {
                    continue;
                }
                is_changing = true;
            }
            bytes += value.size();
            values.push(value);
            if let Some(progress) = proposer.progress.get_mut(&origin) {
                progress.awaited = self.matched + values.len() as Slot;
            }
        }
        self.propose_values(values, out);
    }

    /// The leader's own write runs beside the followers', and counts like any of theirs.
    pub(super) fn propose_values(&mut self, values: Vec<Value>, out: &mut Out<E>) {
        let Role::Proposer(proposer) = &mut self.role else { return };
        if !values.is_empty() {
            proposer.unchosen_bytes += values.iter().map(Value::size).sum::<usize>();
            self.accept(values, self.chosen, out);
            let (ballot, through) = (self.promised, self.matched);
            out.send_after_sync(self.me, Message::Accepted { ballot, through });
        }
    }

    pub(super) fn replicate(&mut self, out: &mut Out<E>) {
        let Role::Proposer(proposer) = &mut self.role else { return };
        if !proposer.elected {
            return;
        }
        let (ballot, chosen) = (self.promised, self.chosen);
        let last = if proposer.preparation.is_some() { chosen } else { self.matched };
        for (&member, progress) in proposer.progress.iter_mut().filter(|(id, _)| **id != self.me) {
            while (self.log.truncated()..last).contains(&progress.sent) && progress.has_room() {
                let first = progress.sent + 1;
                let values = self.log.batch(first, last);
                progress.note_sent(values.len(), values.iter().map(Value::size).sum());
                progress.told_chosen = chosen;
                out.send(member, Message::Accept { ballot, first, values, chosen });
            }
            let awaited = if E::ANNOUNCES_TO_ALL { progress.sent } else { progress.awaited };
            if progress.told_chosen < chosen.min(awaited) {
                progress.told_chosen = chosen;
                out.send(member, Message::Chosen { ballot, chosen });
            }
        }
    }

    pub(super) fn on_accepted(
        &mut self,
        from: Incarnation,
        ballot: Ballot,
        through: Slot,
        out: &mut Out<E>,
    ) {
        let Role::Proposer(proposer) = &mut self.role else { return };
        let is_current = ballot == self.promised && proposer.elected;
        let Some(progress) = proposer.progress.get_mut(&from).filter(|_| is_current) else {
            return;
        };
        // It may know of chosen slots that this ballot has yet to recover.
        let proposed = if proposer.preparation.is_some() { self.chosen } else { self.matched };
        progress.note_acknowledged(through.min(proposed));
        if from == self.me {
            proposer.disk_stall_ticks = 0;
        }

        let reached =
            self.membership.reached_by_quorum(|voter| proposer.progress[&voter].acknowledged);
        if reached <= self.chosen {
            return;
        }
        let newly_chosen =
            self.log.entries_from(self.chosen + 1).take((reached - self.chosen) as usize);
        proposer.unchosen_bytes -= newly_chosen.map(|entry| entry.value.size()).sum::<usize>();
        let (is_recovered, version) = (reached >= proposer.recovered, self.membership.version);
        self.choose_through(reached, out);
        if self.membership.version == version {
            self.caught_up |= is_recovered;
        } else {
            self.enter_membership(out);
        }
    }

    fn enter_membership(&mut self, out: &mut Out<E>) {
        // To the old members, so that one that was revoked finds out.
        self.send_heartbeats(out);
        if self.membership.is_voter(self.me) {
            self.prepare(out);
        } else {
            self.ask_successor(out);
            self.abandon_ballot();
        }
    }

    pub(super) fn on_gap(&mut self, from: Incarnation, ballot: Ballot, through: Slot) {
        if let Some(progress) = self.proposer_of(ballot).and_then(|p| p.progress.get_mut(&from)) {
            progress.rewind(through);
        }
    }

    pub(super) fn send_heartbeats(&mut self, out: &mut Out<E>) {
        let Role::Proposer(proposer) = &mut self.role else { return };
        let (ballot, chosen) = (self.promised, self.chosen);
        let (round, everywhere) = (proposer.reads.start_round(), proposer.everywhere());
        for (&member, progress) in &mut proposer.progress {
            if member == self.me {
                progress.confirmed_round = round;
                continue;
            }
            let (sent, acknowledged) = (progress.sent, progress.acknowledged);
            progress.told_chosen = chosen;
            let heartbeat = Heartbeat { ballot, round, chosen, sent, acknowledged, everywhere };
            out.send(member, Message::Heartbeat(heartbeat));
        }
    }

    pub(super) fn tick_proposer(&mut self, out: &mut Out<E>) {
        let Role::Proposer(proposer) = &mut self.role else { return };
        proposer.ticks = proposer.ticks.wrapping_add(1);
        let is_due = proposer.ticks.is_multiple_of(HEARTBEAT_TICKS);
        if proposer.elected {
            let unsynced = proposer.progress[&self.me].acknowledged < self.matched;
            proposer.disk_stall_ticks += u32::from(unsynced);
            for (&member, progress) in
                proposer.progress.iter_mut().filter(|(id, _)| **id != self.me)
            {
                progress.quiet_ticks = progress.quiet_ticks.saturating_add(1);
                progress.allow_rewind();
                if is_due && progress.sent < self.log.truncated() {
                    out.send(member, Message::Truncated { through: self.log.truncated() });
                }
            }
            let is_heard = |voter| proposer.progress[&voter].quiet_ticks < STEP_DOWN_TICKS;
            if !self.membership.is_quorum(is_heard) {
                return self.campaign(out);
            }
            self.log.trim(self.chosen, proposer.everywhere(), self.retention);
            if is_due {
                self.send_heartbeats(out);
            }
        }
        if is_due {
            self.ask_for_promises(out);
        }
    }

    /// Lets the writes in flight finish, then asks the most advanced voter to stand. The leader
    /// stays until it sees a higher ballot, and asks the next voter if it sees none.
    pub(super) fn try_hand_over(&mut self, out: &mut Out<E>) {
        let Role::Proposer(proposer) = &mut self.role else { return };
        // A nominee that has not stood in time is forgotten, so that writes go on.
        let has_waited = |since| proposer.ticks.wrapping_sub(since) >= HAND_OVER_TICKS;
        if proposer.successors_asked > 0 && proposer.resigning_since.is_some_and(has_waited) {
            proposer.nominee = None;
        }
        let is_stalled = proposer.disk_stall_ticks >= DISK_STALL_TICKS;
        let wants_out = self.leaving || is_stalled || proposer.nominee.is_some();
        if !proposer.elected || !wants_out || self.membership.voters().count() == 1 {
            (proposer.resigning_since, proposer.successors_asked) = (None, 0);
            return;
        }
        let waited =
            proposer.ticks.wrapping_sub(*proposer.resigning_since.get_or_insert(proposer.ticks));
        let has_all = |nominee| {
            proposer.progress.get(&nominee).is_some_and(|at| at.acknowledged == self.matched)
        };
        let is_drained = self.chosen == self.matched
            && proposer.successors_asked == 0
            && proposer.nominee.is_none_or(has_all);
        if is_drained || waited >= HAND_OVER_TICKS {
            proposer.resigning_since = Some(proposer.ticks);
            self.ask_successor(out);
        }
    }

    pub(super) fn on_nominate(&mut self, successor: Incarnation) {
        if let Role::Proposer(proposer) = &mut self.role
            && successor != self.me
            && self.membership.is_voter(successor)
            && proposer.progress[&successor].quiet_ticks <= ELECTION_TICKS / 2
        {
            proposer.nominee = Some(successor);
        }
    }

    fn ask_successor(&mut self, out: &mut Out<E>) {
        let Role::Proposer(proposer) = &mut self.role else { return };
        let mut voters: Vec<_> = self.membership.voters().filter(|id| *id != self.me).collect();
        voters.sort_by_key(|voter| {
            let progress = proposer.progress.get(voter);
            progress.map(|at| (at.quiet_ticks > ELECTION_TICKS / 2, Slot::MAX - at.acknowledged))
        });
        let next = voters.get(proposer.successors_asked % voters.len().max(1)).copied();
        if let Some(successor) = proposer.nominee.or(next) {
            proposer.successors_asked += 1;
            // A nominee that is behind would end this leadership, and could not win its own.
            let is_behind = |at: &Progress| at.acknowledged < self.chosen;
            let is_nominee = proposer.nominee.is_some();
            if !(is_nominee && proposer.progress.get(&successor).is_none_or(is_behind)) {
                out.send(
                    successor,
                    Message::HandOver { ballot: self.promised, chosen: self.chosen },
                );
            }
        }
    }
}
