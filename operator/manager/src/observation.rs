//! Everything that the manager knows.

use quorate_admin::{Report, Settings, Verdict};

use crate::Record;

#[derive(Clone, Debug)]
pub struct Observation {
    /// Seconds since the Unix epoch. Time paces repairs and never decides their safety.
    pub now: i64,
    pub paused: bool,
    pub settings: Settings,
    pub record: Record,
    pub seats: Vec<Seat>,
}

/// A place for one member: a pod's name, and whichever process and disk now fill it.
#[derive(Clone, Debug)]
pub struct Seat {
    pub name: String,
    /// `host:port` at which peers find it.
    pub address: String,
    pub process: Process,
    /// It was started from an earlier spec.
    pub outdated: bool,
    /// It holds a token that has been replaced, so it cannot be certified until it restarts.
    pub stale_token: bool,
    /// `None` when it could not be reached, which is evidence of nothing.
    pub report: Option<Report>,
    pub digest: Verdict,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Process {
    /// The platform is about to make one, or is ending the last.
    Absent,
    /// It exists but does not run: unscheduled, pulling its image, or between crashes.
    Waiting,
    /// Running since then, in seconds since the Unix epoch.
    Running { since: i64 },
}
