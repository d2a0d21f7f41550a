//! Founding a cluster again, at a person's request.
//!
//! The successor has a new id and a new peer CA, so no old member can speak to it. Each seat is
//! restarted under that id, finds its disk foreign, and is wiped. From there on it is a restore.

use quorate_admin::Phase;
use serde::{Deserialize, Serialize};

use crate::steps::act;
use crate::{Action, Health, Observation, Plan, Process, Record, Refounding, Seat, Step};
use crate::{copies, first_seed};

/// A process that has run for so long and does not answer has the predecessor's token.
const UNREACHABLE_SECONDS: i64 = 30;

/// It is on record until the successor is ready.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recovery {
    /// The clusters whose disks may be wiped.
    pub(crate) predecessors: Vec<String>,
    /// Its disk is wiped only once another member has stored the copy.
    pub(crate) survivor: Option<String>,
    pub backup: Option<String>,
}

impl Refounding {
    pub fn is_due(&self, cluster_id: &str, now: i64, seats: &[Seat], health: &Health) -> bool {
        self.cluster_id == cluster_id
            && now < self.until
            && health.available.holds != Some(true)
            && copies(seats).iter().all(|copy| copy.applied_index <= self.applied_index)
    }
}

/// A step of a recovery comes before any other.
pub(crate) fn amend(observation: &Observation, mut plan: Plan) -> Plan {
    let Some(recovery) = &observation.record.recovery else { return plan };
    let mut record = observation.record.clone();
    let step = |seat| clear_seat(seat, recovery, observation, &mut record);
    if let Some(action) = observation.seats.iter().find_map(step) {
        return Plan { action: Some(action), record, ..plan };
    }
    plan.record.recovery.take_if(|_| plan.health.ready.holds == Some(true));
    plan
}

fn clear_seat(
    seat: &Seat,
    recovery: &Recovery,
    observation: &Observation,
    record: &mut Record,
) -> Option<Action> {
    let (name, now) = (&seat.name, observation.now);
    let is_old_disk = match seat.report.as_ref().map(|report| &report.phase) {
        Some(Phase::Foreign { cluster: Some(id), .. }) => recovery.predecessors.contains(id),
        Some(Phase::Damaged { .. }) => !record.holds(name),
        Some(_) => false,
        None => seat.site.is_stranded && !record.holds(name),
    };
    let is_last_copy = recovery.survivor.as_ref() == Some(name)
        && first_seed(&observation.seats).is_none()
        && observation.seats.iter().any(|other| other.is_seedbed() && other.name != *name);
    if is_old_disk && seat.has_disk() && !is_last_copy {
        let message = format!("wiping {name}, whose cluster has been founded again");
        return Some(act(name, Step::Wipe, "MemberWiped", message));
    }
    let is_of_old = match seat.process {
        Process::Absent => false,
        Process::Waiting => seat.outdated,
        Process::Running { since } => {
            seat.outdated || (record.seed.is_none() && now >= since + UNREACHABLE_SECONDS)
        }
    };
    (seat.report.is_none() && is_of_old && record.ask_to_restart(name, now)).then(|| {
        act(name, Step::Restart, "MemberRestarted", format!("restarting {name} in the new cluster"))
    })
}
