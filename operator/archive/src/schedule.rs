//! When backups are due.

use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use chrono::DateTime;
use croner::Cron;

/// A cron expression, in UTC. Times are in seconds since the Unix epoch.
pub struct Schedule(Cron);

impl FromStr for Schedule {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let schedule = text.parse().map(Self).with_context(|| format!("reading {text:?}"))?;
        ensure!(schedule.next_after(0).is_some(), "{text:?} names no day that there is");
        Ok(schedule)
    }
}

impl Schedule {
    pub fn next_after(&self, time: i64) -> Option<i64> {
        let next = self.0.find_next_occurrence(&DateTime::from_timestamp(time, 0)?, false);
        Some(next.ok()?.timestamp())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_reads_as_a_cron_job_does() {
        const HOUR: i64 = 3600;
        let next = |text: &str, time| text.parse::<Schedule>().ok()?.next_after(time);
        assert_eq!(next("0 3 * * *", 3 * HOUR - 1), Some(3 * HOUR));
        assert_eq!(next("0 3 * * *", 3 * HOUR), Some(27 * HOUR));
        assert_eq!(next("@hourly", 1), Some(HOUR));
        // The epoch was a Thursday.
        assert_eq!(next("0 0 * * 0", 0), Some(72 * HOUR));
        assert_eq!([next("0 0 30 2 *", 0), next("61 * * * *", 0)], [None, None]);
    }
}
