//! The replica manager: observation in, next step out.
//!
//! [`plan`], [`plan_bft`], [`plan_service`] and [`plan_mesh`] are pure functions. They keep nothing between calls
//! but the [`Record`], which their caller stores before acting, and every step is safe to repeat. So
//! their host may die at any point.

mod bft;
mod copies;
mod diagnosis;
mod edge;
mod founding;
mod health;
mod mesh;
mod observation;
mod record;
mod recovery;
mod scaling;
mod service;
mod steps;
mod wishes;

pub use bft::plan_bft;
pub use copies::{StateCopy, copies, first_seed};
pub use health::{
    AWAITING_BACKUP, Cause, Condition, Health, MemberHealth, MemberState, whereabouts,
};
pub use mesh::plan_mesh;
pub use observation::{Container, Goal, Observation, Process, Seat, Site, judge_digests};
pub use record::{PROMPT_REBUILDS, Record};
pub use recovery::Recovery;
pub use service::plan_service;
pub use steps::{Action, Step};
pub use wishes::{
    Backup, BackupLedger, BackupPolicy, CertificateSecrets, Location, Refounding, Restore, Wishes,
};

use diagnosis::Cluster;
use steps::Next;

#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub health: Health,
    /// Must be stored, if it has changed, before the action is taken.
    pub record: Record,
    pub action: Option<Action>,
}

pub fn plan(observation: &Observation) -> Plan {
    let cluster = Cluster::diagnose(observation, observation.seats.iter(), None);
    let mut record = observation.record.clone();
    let next = steps::next(&cluster, &mut record);
    let health = health::assess(&cluster, &next);
    let action = match next {
        Next::Act(action) => Some(action),
        Next::Wait(_) | Next::Rest => None,
    };
    recovery::amend(observation, Plan { health, record, action })
}
