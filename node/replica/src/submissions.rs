//! This member's clients' commands, from arrival to reply: batched, stamped, and proposed again
//! until they are applied.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
use quorate_protocols::{Incarnation, Stamp};
use quorate_services::Settings;
use serde::{Deserialize, Serialize};

use crate::{REQUEST_TICKS, RETRY_TICKS, encode};

const WAITING_MAX: usize = 16_384;
const WAITING_BYTES_MAX: usize = 64 << 20;
const BATCH_BYTES_MAX: usize = 512 << 10;
/// Small batches cost more for each command, so few are in flight: the rest gather meanwhile.
const IN_FLIGHT_MAX: usize = 2;
const FULL_IN_FLIGHT_MAX: usize = 8;

/// The data in one slot. It is a stored format, encoded by position.
#[derive(Serialize, Deserialize)]
pub(crate) enum Entry<Command> {
    Batch(Stamp, Vec<Command>),
    Configure(Stamp, Settings),
}

pub(crate) struct Submissions<W> {
    origin: Incarnation,
    boot: u64,
    waiting: VecDeque<Waiting<W>>,
    waiting_bytes: usize,
    in_flight: BTreeMap<u64, Batch<W>>,
    next_serial: u64,
    retry_ticks: u64,
    retry_ticks_max: u64,
    request_ticks: u64,
}

struct Waiting<W> {
    command: Bytes,
    /// `None` for the member's own upkeep.
    waiter: Option<W>,
    deadline: u64,
}

struct Batch<W> {
    data: Bytes,
    waiters: Vec<Option<W>>,
    deadline: u64,
    retry_at: u64,
    retry_wait: u64,
}

impl<W> Submissions<W> {
    pub fn new(origin: Incarnation, boot: u64) -> Self {
        let (waiting, in_flight) = (VecDeque::new(), BTreeMap::new());
        Self {
            origin,
            boot,
            waiting,
            waiting_bytes: 0,
            in_flight,
            next_serial: 0,
            retry_ticks: RETRY_TICKS,
            retry_ticks_max: u64::MAX,
            request_ticks: REQUEST_TICKS,
        }
    }

    /// Sets the wait before a batch is first proposed again, and the one before it is given up.
    pub fn pace(&mut self, retry_ticks: u64, request_ticks: u64) {
        (self.retry_ticks, self.request_ticks) = (retry_ticks, request_ticks);
        // A request that needs several messages to arrive must not run out of attempts.
        self.retry_ticks_max = 2 * retry_ticks;
    }

    pub fn is_in_flight(&self, serial: u64) -> bool {
        self.in_flight.contains_key(&serial)
    }

    pub fn is_full(&self) -> bool {
        self.waiting.len() >= WAITING_MAX || self.waiting_bytes >= WAITING_BYTES_MAX
    }

    pub fn push(&mut self, command: Bytes, waiter: Option<W>, now: u64) {
        self.waiting_bytes += command.len();
        self.waiting.push_back(Waiting { command, waiter, deadline: now + self.request_ticks });
    }

    /// The batches to propose now, with their serials: those that are due again, then new ones.
    pub fn due(&mut self, now: u64) -> Vec<(u64, Bytes)> {
        while !self.waiting.is_empty() {
            let is_full = self.waiting_bytes >= BATCH_BYTES_MAX;
            if self.in_flight.len() >= if is_full { FULL_IN_FLIGHT_MAX } else { IN_FLIGHT_MAX } {
                break;
            }
            self.form_batch();
        }
        let due = self.in_flight.iter_mut().filter(|(_, batch)| batch.retry_at <= now);
        due.map(|(serial, batch)| {
            batch.retry_at = now + batch.retry_wait;
            batch.retry_wait = (2 * batch.retry_wait).min(self.retry_ticks_max);
            (*serial, batch.data.clone())
        })
        .collect()
    }

    pub fn retry_all(&mut self) {
        for batch in self.in_flight.values_mut() {
            (batch.retry_at, batch.retry_wait) = (0, self.retry_ticks);
        }
    }

    /// Who waits for each command of the batch with this stamp, if it is ours.
    pub fn complete(&mut self, stamp: Stamp) -> Vec<Option<W>> {
        if self.is_ours(stamp) { self.finish(stamp.serial) } else { Vec::new() }
    }

    pub fn finish(&mut self, serial: u64) -> Vec<Option<W>> {
        self.in_flight.remove(&serial).map(|batch| batch.waiters).unwrap_or_default()
    }

    pub fn expire(&mut self, now: u64) -> Vec<W> {
        let late = self.in_flight.extract_if(.., |_, batch| batch.deadline <= now);
        let mut expired: Vec<W> = late.flat_map(|(_, batch)| batch.waiters).flatten().collect();
        while let Some(waiting) = self.waiting.pop_front_if(|waiting| waiting.deadline <= now) {
            self.waiting_bytes -= waiting.command.len();
            expired.extend(waiting.waiter);
        }
        expired
    }

    pub fn origin(&self) -> Incarnation {
        self.origin
    }

    pub fn is_ours(&self, stamp: Stamp) -> bool {
        (stamp.origin, stamp.boot) == (self.origin, self.boot)
    }

    /// For an origin with no disk to count its boots on. Until its first batch, it counts on from
    /// the last boot in the log, with a random low half in case a predecessor has done the same.
    /// False if another process has since taken over.
    pub fn boot_after(&mut self, last_boot: u64, random: u32) -> bool {
        if self.next_serial == 0 {
            self.boot = (((last_boot >> 32) + 1) << 32) | u64::from(random);
        }
        self.boot >= last_boot
    }

    pub fn next_stamp(&mut self) -> Stamp {
        let serial = self.next_serial;
        self.next_serial += 1;
        let floor = self.in_flight.keys().next().copied().unwrap_or(serial);
        Stamp { origin: self.origin, boot: self.boot, serial, floor }
    }

    fn form_batch(&mut self) {
        let (mut commands, mut waiters, mut bytes, mut deadline) = (vec![], vec![], 0, 0);
        while bytes < BATCH_BYTES_MAX
            && let Some(waiting) = self.waiting.pop_front()
        {
            bytes += waiting.command.len();
            deadline = waiting.deadline;
            commands.push(waiting.command);
            waiters.push(waiting.waiter);
        }
        self.waiting_bytes -= bytes;
        let stamp = self.next_stamp();
        let buffer = Vec::with_capacity(bytes + 3 * commands.len() + 48);
        let data = encode(&Entry::Batch(stamp, commands), buffer).into();
        let batch = Batch { data, waiters, deadline, retry_at: 0, retry_wait: self.retry_ticks };
        self.in_flight.insert(stamp.serial, batch);
    }
}
