//! Workloads, faults and history checkers.
