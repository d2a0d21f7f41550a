//! The key-value store, through the state-machine contract.

mod damage;
mod expiry;
mod model;
mod quota;
mod random;
mod rules;
mod scale;
mod support;
