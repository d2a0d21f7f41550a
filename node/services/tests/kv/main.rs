//! The key-value store, through the state-machine contract.

mod auth;
mod backups;
mod damage;
mod expiry;
mod leases;
mod model;
mod quota;
mod random;
mod rules;
mod scale;
mod support;
