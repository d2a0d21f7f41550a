//! Workloads, faults and history checkers, for the simulator, the tests and the benchmark.

pub mod client;
pub mod faults;
pub mod history;
pub mod load;
pub mod member;
pub mod pause;
pub mod plain;
pub mod workload;
