//! Chaos experiments: a schedule of faults under a checked workload.
//!
//! An [`Experiment`] is what a person asks for. [`Plan::new`] fits it to one resource and refuses what
//! is unsafe, [`conduct`] carries it out, and the [`Outcome`] is all that a report needs.

mod casting;
mod chronicle;
mod conductor;
mod experiment;
mod injection;
mod lookout;
mod outcome;
mod plan;
mod step;
mod workloads;

pub use casting::Hit;
pub use chronicle::News;
pub use conductor::{Options, conduct};
pub use experiment::{API_VERSION, Experiment, KIND};
pub use outcome::{Check, Entry, Finding, Incident, Offence, Outcome, Point, Verdict};
pub use plan::{Plan, Scheduled};
pub use step::Step;
