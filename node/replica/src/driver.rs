//! Hosts any protocol: turns its effects into bytes, and holds back every message that promises
//! durability until the log says that it is true.

use std::collections::VecDeque;

use quorate_protocols::{Copies, Effects, Incarnation, Protocol};

use crate::snapshot_schedule::SnapshotSchedule;
use crate::storage::{Append, LogTask};
use crate::{Envelope, encode};

/// Ten seconds.
const HUNG_DISK_TICKS: u64 = 400;

pub(crate) struct Driver<P: Protocol> {
    me: Incarnation,
    pub protocol: P,
    pub effects: Effects<P>,
    pub snapshots: SnapshotSchedule,
    /// Appends are numbered from 1.
    appended: u64,
    synced: u64,
    /// For how long an append has waited with no sync ending.
    stalled_ticks: u64,
    /// Each waits for the append of that number.
    held: VecDeque<(u64, Incarnation, P::Message)>,
}

impl<P: Protocol> Driver<P> {
    pub fn new(me: Incarnation, protocol: P) -> Self {
        let effects = Effects::default();
        Self {
            me,
            protocol,
            effects,
            snapshots: SnapshotSchedule::default(),
            appended: 0,
            synced: 0,
            stalled_ticks: 0,
            held: VecDeque::new(),
        }
    }

    pub fn run<T>(&mut self, call: impl FnOnce(&mut P, &mut Effects<P>) -> T) -> T {
        call(&mut self.protocol, &mut self.effects)
    }

    pub fn tick(&mut self) {
        self.stalled_ticks += u64::from(self.appended > self.synced);
        self.run(P::tick);
    }

    pub fn is_disk_hung(&self) -> bool {
        self.stalled_ticks >= HUNG_DISK_TICKS
    }

    pub fn synced(&mut self, number: u64) {
        self.stalled_ticks = 0;
        self.synced = self.synced.max(number);
        self.release();
    }

    /// Moves the records and messages out. Messages to this member itself are delivered, which can
    /// leave further effects.
    pub fn collect(&mut self, log: &mut Vec<LogTask>, messages: &mut Vec<(Incarnation, Vec<u8>)>) {
        let mut append = Append { number: self.appended + 1, ..Append::default() };
        for (record, copies) in self.effects.records.drain(..) {
            append.records = encode(&record, append.records);
            if copies == Copies::Two {
                append.second_copies = encode(&record, append.second_copies);
            }
        }
        if !append.records.is_empty() {
            self.snapshots.note_logged(append.records.len() as u64);
            self.appended += 1;
            log.push(LogTask::Append(append));
        }
        for (to, message) in self.effects.messages_after_sync.drain(..) {
            // Peers repeat their requests for as long as a sync takes.
            let waiting = (self.appended, to, message);
            let mut with_it = self.held.iter().rev().take_while(|held| held.0 == self.appended);
            if !with_it.any(|held| *held == waiting) {
                self.held.push_back(waiting);
            }
        }
        self.release();
        let ready = self.effects.messages.drain(..);
        messages.extend(
            ready.map(|(to, message)| (to, encode(&Envelope::Message(message), Vec::new()))),
        );
    }

    pub fn is_settled(&self) -> bool {
        let Effects { records, messages, messages_after_sync, events } = &self.effects;
        records.is_empty()
            && messages.is_empty()
            && messages_after_sync.is_empty()
            && events.is_empty()
    }

    fn release(&mut self) {
        while let Some((_, to, message)) = self.held.pop_front_if(|held| held.0 <= self.synced) {
            if to == self.me {
                self.protocol.receive(to, message, &mut self.effects);
            } else {
                self.effects.send(to, message);
            }
        }
    }
}
