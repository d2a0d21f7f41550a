//! Backups in S3-compatible storage, and their schedule.

mod bucket;
mod schedule;

pub use bucket::{Bucket, Stored};
pub use schedule::Schedule;
