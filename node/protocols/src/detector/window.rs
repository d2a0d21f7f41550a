//! Which recent serials have been seen. It refuses replays, and its gaps are the loss.

const SPAN_MAX: u64 = u64::BITS as u64;

#[derive(Default)]
pub(super) struct Window {
    newest: u64,
    /// Bit `n` stands for the serial `newest - n`.
    seen: u64,
}

impl Window {
    /// Whether the serial is the newest so far. `None` if it has been seen, or is too old to tell.
    pub fn admit(&mut self, serial: u64) -> Option<bool> {
        let ahead = serial.wrapping_sub(self.newest);
        if self.seen == 0 || ahead.cast_signed() > 0 {
            self.seen = if ahead < SPAN_MAX { self.seen << ahead | 1 } else { 1 };
            self.newest = serial;
            return Some(true);
        }
        let behind = ahead.wrapping_neg();
        let bit = (behind < SPAN_MAX).then(|| 1 << behind).filter(|bit| self.seen & bit == 0)?;
        self.seen |= bit;
        Some(false)
    }

    pub fn loss(&self) -> f32 {
        let span = u64::BITS - self.seen.leading_zeros();
        (span - self.seen.count_ones()) as f32 / span.max(1) as f32
    }
}
