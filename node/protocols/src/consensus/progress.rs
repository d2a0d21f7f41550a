//! What a leader knows of each member, and the flow control towards it.

use std::collections::VecDeque;

use crate::Slot;

/// The most that may be on its way to one member's disk.
const IN_FLIGHT_BYTES_MAX: usize = 8 << 20;

#[derive(Default)]
pub(super) struct Progress {
    pub sent: Slot,
    /// On its disk.
    pub acknowledged: Slot,
    /// The last slot and the size of each unacknowledged batch.
    in_flight: VecDeque<(Slot, usize)>,
    in_flight_bytes: usize,
    /// One lost batch makes a gap of every batch behind it. Only the first report is acted on.
    rewound_to: Option<Slot>,
    pub confirmed_round: u64,
    pub quiet_ticks: u32,
    /// Its clients wait for the slots up to here, so it should hear at once when they are chosen.
    pub awaited: Slot,
    pub told_chosen: Slot,
}

impl Progress {
    pub fn assumed_at(sent: Slot) -> Self {
        Self { sent, ..Self::default() }
    }

    pub fn has_room(&self) -> bool {
        self.in_flight_bytes < IN_FLIGHT_BYTES_MAX
    }

    pub fn note_sent(&mut self, slots: usize, bytes: usize) {
        self.sent += slots as Slot;
        self.in_flight.push_back((self.sent, bytes));
        self.in_flight_bytes += bytes;
    }

    pub fn note_acknowledged(&mut self, through: Slot) {
        self.acknowledged = self.acknowledged.max(through);
        self.sent = self.sent.max(through);
        while let Some((_, bytes)) = self.in_flight.pop_front_if(|(last, _)| *last <= through) {
            self.in_flight_bytes -= bytes;
        }
    }

    pub fn rewind(&mut self, through: Slot) {
        if through < self.sent && self.rewound_to.replace(through) != Some(through) {
            self.sent = through;
            self.acknowledged = self.acknowledged.min(through);
            self.in_flight.clear();
            self.in_flight_bytes = 0;
        }
    }

    /// The batches sent since the last rewind may have been lost too.
    pub fn allow_rewind(&mut self) {
        self.rewound_to = None;
    }
}
