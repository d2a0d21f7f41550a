//! Founding a cluster again, at a person's request.
//!
//! The successor has a new id and a new peer CA, so no old member can speak to it. Each seat is
//! restarted under that id, finds its disk foreign, and is wiped. From there on it is a restore.

use std::collections::BTreeMap;

use quorate_admin::Phase;
use serde::{Deserialize, Serialize};

use crate::steps::act;
use crate::{Action, Health, Observation, Plan, Process, Record, Refounding, Seat, Step};
use crate::{copies, first_seed};

/// A process that has run for so long and does not answer has the predecessor's token.
const UNREACHABLE_SECONDS: i64 = 30;
/// A seat that has not answered in so long has a disk that keeps it from starting.
const UNSTARTABLE_SECONDS: i64 = 300;

/// It is on record until the successor is ready.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recovery {
    /// The clusters whose disks may be wiped.
    pub(crate) predecessors: Vec<String>,
    /// Its disk is wiped only once another member has stored the copy.
    pub(crate) survivor: Option<String>,
    pub backup: Option<String>,
    /// By seat, when it is wiped unheard. `None` once it has answered from a new disk.
    pub(crate) deadlines: BTreeMap<String, Option<i64>>,
}

impl Refounding {
    /// A manager that cannot hear the survivor cannot tell that the quorum is lost.
    pub fn is_due(&self, cluster_id: &str, now: i64, seats: &[Seat], health: &Health) -> bool {
        let copies = copies(seats);
        self.cluster_id == cluster_id
            && now < self.until
            && health.available.holds != Some(true)
            && self.survivor.iter().all(|name| copies.iter().any(|copy| copy.holder == *name))
            && copies.iter().all(|copy| copy.applied_index <= self.applied_index)
    }
}

/// A step of a recovery comes before any other.
pub(crate) fn amend(observation: &Observation, mut plan: Plan) -> Plan {
    let Some(mut recovery) = observation.record.recovery.clone().filter(|_| !observation.paused)
    else {
        return plan;
    };
    for seat in &observation.seats {
        let first = Some(observation.now + UNSTARTABLE_SECONDS);
        let deadline = recovery.deadlines.entry(seat.name.clone()).or_insert(first);
        deadline.take_if(|_| seat.can_take_seed() || seat.seed().is_some());
    }
    let mut record = observation.record.clone();
    let step = |seat| clear_seat(seat, &mut recovery, observation, &mut record);
    if let Some(action) = observation.seats.iter().find_map(step) {
        plan = Plan { action: Some(action), record, ..plan };
    }
    let is_over = plan.health.ready.holds == Some(true);
    plan.record.recovery = Some(recovery).filter(|_| !is_over);
    plan
}

fn clear_seat(
    seat: &Seat,
    recovery: &mut Recovery,
    observation: &Observation,
    record: &mut Record,
) -> Option<Action> {
    let (name, now) = (&seat.name, observation.now);
    let deadline = recovery.deadlines.get_mut(name)?;
    let is_overdue = deadline.is_some_and(|at| now >= at);
    let is_old_disk = match seat.report.as_ref().map(|report| &report.phase) {
        Some(Phase::Foreign { cluster: Some(id), .. }) => recovery.predecessors.contains(id),
        Some(Phase::Damaged { .. }) => !record.holds(name),
        Some(_) => false,
        None => (seat.site.is_stranded || is_overdue) && !record.holds(name),
    };
    let is_last_copy = recovery.survivor.as_ref() == Some(name)
        && first_seed(&observation.seats).is_none()
        && observation.seats.iter().any(|other| other.is_seedbed() && other.name != *name);
    if is_old_disk && seat.has_disk() && !is_last_copy {
        *deadline = deadline.map(|_| now + UNSTARTABLE_SECONDS);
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
