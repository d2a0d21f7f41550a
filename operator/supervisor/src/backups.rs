//! Backups to S3, by schedule and on request. Each flows from a member through this process.

use anyhow::{Context, Result, ensure};
use futures::FutureExt;
use quorate_archive::{Schedule, Stored};
use quorate_manager::{Backup, BackupLedger, BackupPolicy, Condition, Health, Seat, copies};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_util::task::AbortOnDropHandle;
use tracing::{info, warn};

use crate::Platform;
use crate::members::Members;

const RETRY_SECONDS: i64 = 60;
/// A scheduled backup that is so late counts as missing.
const OVERDUE_SECONDS: i64 = 3600;
const FAILURE_BYTES_MAX: usize = 600;
/// Each holds two parts of 5 MiB, and many resources have the same schedule.
static TURNS: Semaphore = Semaphore::const_new(2);

/// With why older ones could not be deleted, if they could not.
type Success = (Backup, Result<()>);

#[derive(Default)]
pub(crate) struct Backups {
    /// With the request that it answers.
    running: Option<(Option<String>, AbortOnDropHandle<Result<Success>>)>,
    /// That of the last attempt. A corrected one is tried at once.
    policy: Option<BackupPolicy>,
}

impl Backups {
    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    /// Notes a backup that has ended, or starts one that is due. Gives the `BackedUp` condition.
    pub async fn tend(
        &mut self,
        members: &Members<'_, impl Platform>,
        seats: &[Seat],
        health: &Health,
        ledger: &mut BackupLedger,
        now: i64,
    ) -> Option<Condition> {
        let wishes = &members.desired.wishes;
        let Some(policy) = &wishes.backups else {
            *self = Self::default();
            return None;
        };
        if let Some((request, task)) = &mut self.running
            && let Some(outcome) = task.now_or_never()
        {
            note(ledger, request.take(), outcome.map_err(anyhow::Error::from).flatten(), now);
            self.running = None;
        }
        let due = due_at(policy, ledger, now);
        let request =
            wishes.backup_request.clone().filter(|it| Some(it) != ledger.request.as_ref());
        let is_serving = health.available.holds == Some(true);
        let is_time = match &ledger.failure {
            Some((at, _)) => now >= at + RETRY_SECONDS || self.policy.as_ref() != Some(policy),
            None => due.as_ref().is_ok_and(|due| due.is_some_and(|at| at <= now)),
        };
        if self.running.is_none()
            && (request.is_some() || (is_time && is_serving && is_sound(seats)))
            && let Ok(turn) = TURNS.try_acquire()
        {
            self.policy = Some(policy.clone());
            match start(members, seats, is_serving, policy, now, turn).await {
                Ok(task) => self.running = Some((request, task)),
                Err(error) => note(ledger, request, Err(error), now),
            }
        }
        Some(condition(ledger, due, now))
    }
}

/// A stale or disputed state must not push good backups out.
fn is_sound(seats: &[Seat]) -> bool {
    copies(seats).first().is_some_and(|copy| copy.is_sound())
}

/// The first in a new place is due at once, which shows whether it can be written to.
fn due_at(policy: &BackupPolicy, ledger: &BackupLedger, now: i64) -> Result<Option<i64>> {
    let Some(schedule) = &policy.schedule else { return Ok(None) };
    let schedule: Schedule = schedule.parse()?;
    let last = ledger.last.as_ref().filter(|it| it.url == policy.location.url() + &it.name);
    Ok(last.map_or(Some(now), |last| schedule.next_after(last.time)))
}

async fn start(
    members: &Members<'_, impl Platform>,
    seats: &[Seat],
    is_serving: bool,
    policy: &BackupPolicy,
    time: i64,
    turn: SemaphorePermit<'static>,
) -> Result<AbortOnDropHandle<Result<Success>>> {
    ensure!(
        is_serving && is_sound(seats),
        "no quorum vouches for the state; back it up to a file instead"
    );
    let copy = copies(seats).remove(0);
    let bucket = members.bucket(&policy.location).await?;
    let client = members.client(&copy.via).await?;
    let (resource, cluster_id) =
        (members.desired.wishes.name.clone(), members.identity.cluster_id.clone());
    let keep = policy.keep;
    Ok(AbortOnDropHandle::new(tokio::spawn(async move {
        let (_turn, owner) = (turn, (&*resource, &*cluster_id));
        let download =
            client.backup(copy.taking).await.with_context(|| format!("asking {}", copy.via))?;
        let Stored { name, verified } = bucket.store(owner, time, download).await?;
        let (url, checksum) = (bucket.url_of(&name), verified.checksum.to_string());
        let pruned = bucket
            .prune(owner, keep)
            .await
            .context("it is stored, but older ones could not be deleted");
        Ok((Backup { name, url, time, bytes: verified.bytes, checksum }, pruned))
    })))
}

fn note(ledger: &mut BackupLedger, request: Option<String>, outcome: Result<Success>, now: i64) {
    ledger.request = request.or(ledger.request.take());
    ledger.failure = None;
    match outcome {
        Ok((backup, pruned)) => {
            info!(bytes = backup.bytes, "backed up to {}", backup.url);
            ledger.last = Some(backup);
            // No failure, or each retry would add another backup.
            pruned.unwrap_or_else(|error| warn!("{error:#}"));
        }
        Err(error) => {
            let message = summary(&error);
            warn!("the backup failed: {message}");
            ledger.failure = Some((now, message));
        }
    }
}

/// For the status. The storage library's errors repeat their causes.
pub(crate) fn summary(error: &anyhow::Error) -> String {
    let mut text =
        error.chain().map(ToString::to_string).fold(String::new(), |text, cause| match text {
            _ if text.is_empty() => cause,
            _ if text.contains(&cause) => text,
            _ => format!("{text}: {cause}"),
        });
    text.truncate(text.floor_char_boundary(FAILURE_BYTES_MAX));
    text
}

fn condition(ledger: &BackupLedger, due: Result<Option<i64>>, now: i64) -> Condition {
    match (due, &ledger.failure, &ledger.last) {
        (Err(error), ..) => {
            Condition::fails("BadSchedule", format!("spec.backup.schedule: {error:#}"))
        }
        (_, Some((_, message)), _) => Condition::fails("BackupFailed", message),
        (Ok(Some(due)), ..) if now > due + OVERDUE_SECONDS => {
            Condition::fails("BackupOverdue", "a scheduled backup is more than an hour late")
        }
        (.., Some(last)) => Condition {
            holds: Some(true),
            reason: "BackupStored",
            message: format!("the last is {}", last.url),
        },
        _ => {
            Condition { holds: None, reason: "NoBackupYet", message: "none has been taken".into() }
        }
    }
}

#[cfg(test)]
mod tests {
    use quorate_manager::Location;

    use super::*;

    #[test]
    fn a_backup_is_due_by_the_last_in_the_same_place_and_missing_an_hour_later() {
        const DAY: i64 = 86_400;
        let policy = |bucket: &str, schedule: &str| BackupPolicy {
            location: Location {
                endpoint: None,
                region: String::new(),
                bucket: bucket.into(),
                prefix: "/p/".into(),
                credentials_secret: String::new(),
            },
            schedule: Some(schedule.into()),
            keep: 1,
        };
        let (name, url) = ("kv/1".into(), "s3://b/p/kv/1".into());
        let last = Some(Backup { name, url, time: 5, bytes: 1, checksum: String::new() });
        let ledger = BackupLedger { last, ..BackupLedger::default() };
        assert_eq!(due_at(&policy("b", "@daily"), &ledger, 9).unwrap(), Some(DAY));
        assert_eq!(due_at(&policy("other", "@daily"), &ledger, 9).unwrap(), Some(9));

        let reason = |schedule, now| {
            condition(&ledger, due_at(&policy("b", schedule), &ledger, now), now).reason
        };
        assert_eq!(reason("@daily", DAY + 60), "BackupStored");
        assert_eq!(reason("@daily", DAY + 3601), "BackupOverdue");
        assert_eq!(reason("0 25 * * *", 9), "BadSchedule");
    }
}
