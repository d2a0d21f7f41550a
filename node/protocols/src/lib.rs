//! Replication protocols as pure state machines.
