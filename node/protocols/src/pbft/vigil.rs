//! When to give up on a primary: it is gone, silent or convicted, nothing gets executed, or it keeps
//! requests waiting. These decide only who leads, never what is safe.

use super::{Out, Pbft, send_request};

const SILENCE_TICKS: u64 = 16;
const STALL_TICKS: u64 = 40;
/// All three waits double with each view in a row that executes nothing, up to so many times.
const DOUBLINGS_MAX: u32 = 6;
/// A request is late once it has waited for its pre-prepare this long, and four times as long as
/// the rest of the agreement takes, which the primary cannot slow.
const LATE_TICKS: u64 = 2;
/// Each tick with a late request adds this much to the grievance, and each other takes one away.
/// So a primary falls after a second of censoring, or by being late over a quarter of the time.
const GRIEVANCE_PER_TICK: u64 = 3;
/// A late request is passed on to the primary this often, in case it never got it.
const RELAY_TICKS: u64 = 4;
/// The weight of the past in the mean.
const SMOOTHING: f64 = 0.9;

#[derive(Default)]
pub(super) struct Vigil {
    /// When this view began, or the change to it.
    since: u64,
    /// When there last was progress, or no need of any.
    content_at: u64,
    executed_at: u64,
    grievance: u64,
    doublings: u32,
    /// The mean time from accepting a request to executing it.
    agreement_ticks: f64,
}

impl Vigil {
    /// Links take a moment to open.
    pub fn starting() -> Self {
        Self { since: STALL_TICKS, ..Self::default() }
    }

    pub fn restart(&mut self, now: u64) {
        (self.since, self.content_at, self.grievance) = (self.since.max(now), now, 0);
    }

    pub fn note_new_view(&mut self, now: u64) {
        self.restart(now);
        self.doublings = DOUBLINGS_MAX.min(self.doublings + 1);
    }

    pub fn forgive(&mut self) {
        self.doublings = 0;
    }

    /// `accepted_at` is given for a request from a gateway that it voted for in this view. The time
    /// spent behind earlier slots is left out, since the primary chooses those.
    pub fn note_execution(&mut self, accepted_at: Option<u64>, now: u64) {
        if let Some(accepted_at) = accepted_at {
            let ticks = (now - accepted_at.max(self.executed_at)) as f64;
            self.agreement_ticks = SMOOTHING * self.agreement_ticks + (1.0 - SMOOTHING) * ticks;
            self.forgive();
        }
        (self.content_at, self.executed_at) = (now, now);
    }

    fn agreements(&self, count: u8) -> u64 {
        (self.agreement_ticks * f64::from(count)) as u64
    }
}

impl Pbft {
    /// For the signs that need no waiting.
    pub(super) fn check_primary(&mut self, out: &mut Out) {
        let primary = self.primary();
        if self.peers.get(&primary).map_or(self.is_primary() && self.is_retiring, |it| it.is_gone)
            || self.convictions.contains_key(&primary)
            || self.wish_of(primary) > self.view
        {
            self.wish_for(self.view + 1, out);
        }
    }

    pub(super) fn watch_primary(&mut self, out: &mut Out) {
        let (now, is_late) = (self.ticks, self.is_kept_waiting());
        if is_late
            && now.is_multiple_of(RELAY_TICKS)
            && let Some(oldest) = self.unordered().next()
        {
            send_request(self.primary(), oldest.digest, &oldest.request, &mut out.messages);
        }
        let has_work = self.opening.is_none()
            || self.epoch.version < self.ledger.membership.version
            || self.pool.awaited().next().is_some()
            || self.accepted_votes().next().is_some();
        let heard_at = match self.is_primary() {
            true => now,
            false => self.peers.get(&self.primary()).map_or(0, |peer| peer.heard_at),
        };

        let vigil = &mut self.vigil;
        if !has_work {
            vigil.content_at = now;
            vigil.forgive();
        }
        vigil.grievance = if is_late {
            vigil.grievance + GRIEVANCE_PER_TICK
        } else {
            vigil.grievance.saturating_sub(1)
        };
        let patience = STALL_TICKS.max(vigil.agreements(8)) << vigil.doublings;
        if now >= heard_at.max(vigil.since) + (SILENCE_TICKS << vigil.doublings)
            || now >= vigil.content_at.max(vigil.since) + patience
            || vigil.grievance >= GRIEVANCE_PER_TICK * patience
        {
            self.wish_for(self.view + 1, out);
        }
    }

    /// Whether a request is late for its pre-prepare, or stuck behind one that no gateway waits for.
    /// A replica that is behind cannot tell.
    fn is_kept_waiting(&self) -> bool {
        let next = self.accepted_votes().next();
        let is_padded = next.is_some_and(|vote| !self.pool.is_awaited(vote.proposal.request));
        let oldest = if is_padded { self.pool.awaited().next() } else { self.unordered().next() };
        let grace = LATE_TICKS + self.vigil.agreements(4);
        oldest.is_some_and(|it| self.ticks >= it.since.max(self.vigil.since) + grace)
            && self.opening.is_some()
            && self.is_voter()
            && !self.is_primary()
            && self.standings.executed(&self.ledger.membership) <= Some(self.ledger.executed)
    }
}
