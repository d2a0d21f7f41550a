//! Workloads, faults and history checkers, for the simulator, the tests, the benchmark and
//! `quorate chaos`.

pub mod bookings;
pub mod client;
pub mod faults;
pub mod history;
pub mod http;
pub mod load;
pub mod member;
pub mod meter;
pub mod pause;
pub mod plain;
pub mod workload;
