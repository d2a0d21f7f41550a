//! Which revisions are old enough to forget.

use std::collections::VecDeque;
use std::time::Duration;

/// History expires at most this fraction of its lifetime late.
const SAMPLES_PER_LIFETIME: u32 = 1024;
/// Reached only if the lifetime is raised again and again.
const MAX_SAMPLES: usize = 2 * SAMPLES_PER_LIFETIME as usize;

/// One member's record of when it saw which revision. It sees a revision only after it was made,
/// so a restart or a new leader can delay expiry but never hasten it.
#[derive(Default)]
pub(super) struct Expiry {
    samples: VecDeque<(Duration, i64)>,
    expired: i64,
}

impl Expiry {
    /// The newest revision that was already there `lifetime` ago, or 0 if none is known.
    pub(super) fn observe(&mut self, now: Duration, revision: i64, lifetime: Duration) -> i64 {
        let is_news = self.samples.back().is_none_or(|&(at, seen)| {
            seen < revision && now.saturating_sub(at) >= lifetime / SAMPLES_PER_LIFETIME
        });
        if is_news && self.samples.len() < MAX_SAMPLES {
            self.samples.push_back((now, revision));
        }
        while let Some((_, seen)) =
            self.samples.pop_front_if(|(at, _)| now.saturating_sub(*at) >= lifetime)
        {
            self.expired = seen;
        }
        self.expired
    }
}
