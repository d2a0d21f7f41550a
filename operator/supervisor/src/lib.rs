//! Runs the replica manager against a platform.
