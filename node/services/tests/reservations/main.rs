//! The reservation service, through the state-machine contract.

mod limits;
mod random;
mod rules;
mod snapshots;
mod support;
