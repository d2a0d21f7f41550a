//! The injected faults that last for a time. Each expires by itself.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use quorate_admin::Fault;
use quorate_protocols::pbft::Mischief;

const DURATION_MAX: Duration = Duration::from_secs(24 * 3600);

#[derive(Default)]
pub struct Faults(Mutex<Vec<(Fault, Instant)>>);

impl Faults {
    /// A fault replaces an earlier one of its kind, and a cut an earlier cut of the same member.
    pub fn add(&self, fault: Fault, duration: Duration) -> anyhow::Result<()> {
        anyhow::ensure!(duration <= DURATION_MAX, "a fault lasts at most 24 hours");
        let mut active = self.active();
        active.retain(|(earlier, _)| match (earlier, &fault) {
            (Fault::Cut(a), Fault::Cut(b)) => a != b,
            (earlier, fault) => std::mem::discriminant(earlier) != std::mem::discriminant(fault),
        });
        active.push((fault, Instant::now() + duration));
        Ok(())
    }

    pub fn clear(&self) {
        self.active().clear();
    }

    pub fn describe(&self) -> Vec<String> {
        self.active().iter().map(|(fault, _)| fault.to_string()).collect()
    }

    pub fn is_frozen(&self) -> bool {
        self.active().iter().any(|(fault, _)| *fault == Fault::Freeze)
    }

    pub fn is_lying(&self) -> bool {
        self.mischief() == Some(Mischief::Lie)
    }

    /// The one that was injected last.
    pub fn mischief(&self) -> Option<Mischief> {
        self.active().iter().rev().find_map(|(fault, _)| match fault {
            Fault::Lie => Some(Mischief::Lie),
            Fault::Equivocate => Some(Mischief::Equivocate),
            _ => None,
        })
    }

    pub fn is_cut_from(&self, peer: &str) -> bool {
        self.active().iter().any(|(fault, _)| matches!(fault, Fault::Cut(cut) if cut == peer))
    }

    /// How long to hold a message to `peer`, or `None` to drop it.
    pub fn delay_to(&self, peer: &str) -> Option<Duration> {
        self.active().iter().try_fold(Duration::ZERO, |delay, (fault, _)| match fault {
            Fault::Mute => None,
            Fault::Cut(cut) if cut == peer => None,
            Fault::Loss(share) if fastrand::f64() < *share => None,
            Fault::Delay(more) => Some(delay + *more),
            _ => Some(delay),
        })
    }

    fn active(&self) -> MutexGuard<'_, Vec<(Fault, Instant)>> {
        let mut faults = self.0.lock().expect("a panic ends the process");
        faults.retain(|(_, until)| Instant::now() < *until);
        faults
    }
}
