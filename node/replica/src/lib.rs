//! One member without its I/O: the driver, the log and snapshots.
