//! Everything that the manager knows.

use quorate_admin::detector::Timing;
use quorate_admin::{
    Duty, Incarnation, Membership, Report, Settings, Verdict, compare_digests, membership_for,
};

use crate::Record;

/// What a spec asks of its members.
#[derive(Clone, Debug, PartialEq)]
pub enum Goal {
    Replicate(Settings),
    /// With replicas that may lie, behind gateways.
    Guard(Settings),
    /// With the command that gives the replicas their terms.
    Sequence(Settings, Vec<u8>),
    Watch {
        timing: Timing,
        autodiscovery: bool,
    },
}

impl Goal {
    pub fn settings_mut(&mut self) -> Option<&mut Settings> {
        match self {
            Self::Replicate(settings) | Self::Guard(settings) | Self::Sequence(settings, _) => {
                Some(settings)
            }
            Self::Watch { .. } => None,
        }
    }
}

/// `S` is what the members should have: a store's settings, or the digest of a mesh's roster.
#[derive(Clone, Debug)]
pub struct Observation<S = Settings> {
    /// Seconds since the Unix epoch. Time paces repairs and never decides their safety.
    pub now: i64,
    pub paused: bool,
    /// The spec says that it is to be founded from a backup.
    pub restores: bool,
    /// The incarnation that a person wants rebuilt.
    pub unwanted: Option<Incarnation>,
    pub settings: S,
    pub record: Record,
    pub seats: Vec<Seat>,
}

/// A place for one member: a pod's name, and whichever process and disk now fill it.
#[derive(Clone, Debug)]
pub struct Seat {
    pub name: String,
    /// In a resource that has several roles.
    pub duty: Option<Duty>,
    /// `host:port` at which peers find it.
    pub address: String,
    pub process: Process,
    pub site: Site,
    /// The spec no longer asks for it. It stays for as long as the record holds it.
    pub is_surplus: bool,
    /// It was started from an earlier spec.
    pub outdated: bool,
    /// Differs once its token has been replaced.
    pub token: u32,
    /// It holds a token that has been replaced, so it cannot be certified until it restarts.
    pub stale_token: bool,
    /// `None` when it could not be reached, which is evidence of nothing.
    pub report: Option<Report>,
    pub digest: Verdict,
}

impl Seat {
    /// With nothing known of it but its report.
    pub fn heard(name: &str, duty: Option<Duty>, report: Option<Report>) -> Self {
        Self {
            name: name.into(),
            duty,
            address: String::new(),
            process: Process::Running { since: 0 },
            site: Site::default(),
            is_surplus: false,
            outdated: false,
            token: 0,
            stale_token: false,
            report,
            digest: Verdict::Unknown,
        }
    }

    pub(crate) fn has_disk(&self) -> bool {
        self.is_seedbed() || self.duty == Some(Duty::Sequencer)
    }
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

/// What Kubernetes knows of a seat. Local processes have the default.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Site {
    pub pod: Option<String>,
    pub node: Option<String>,
    pub is_node_down: bool,
    pub is_node_cordoned: bool,
    /// Its pod or its volume is tied to a node that has been down for longer than the spec allows.
    pub is_stranded: bool,
    pub container: Option<Container>,
}

/// As the kubelet sees it, from the same node, so that the network has no part in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Container {
    /// It has not been ready since it was last started, if it has been started at all.
    Starting,
    Exited,
    /// It was ready, and no longer answers the probe.
    Unready,
    Ready,
}

pub(crate) fn membership_among(seats: &[Seat], duty: Option<Duty>) -> Option<&Membership> {
    membership_for(duty, seats.iter().map(|seat| (seat.duty, seat.report.as_ref())))
}

/// Fills in each seat's `digest`, for members whose digests are at positions in a log.
pub fn judge_digests(seats: &mut [Seat]) {
    let all: Vec<&Report> = seats.iter().filter_map(|seat| seat.report.as_ref()).collect();
    let verdict = |seat: &Seat| match seat.report.as_ref().filter(|it| it.replica().is_some()) {
        Some(report) => compare_digests(report, &all, membership_among(seats, seat.duty)),
        None => Verdict::Unknown,
    };
    let verdicts: Vec<Verdict> = seats.iter().map(verdict).collect();
    seats.iter_mut().zip(verdicts).for_each(|(seat, verdict)| seat.digest = verdict);
}
