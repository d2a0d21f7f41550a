//! Workloads, faults and history checkers.

pub mod history;
