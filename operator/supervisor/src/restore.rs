//! Bringing a backup from S3 to each founder.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use futures::FutureExt;
use quorate_admin::state::{Seed, Sowing};
use quorate_manager::{
    AWAITING_BACKUP, Condition, Health, Location, Refounding, Restore, Seat, first_seed,
};
use time::OffsetDateTime;
use tokio_util::task::AbortOnDropHandle;
use tracing::warn;

use crate::Platform;
use crate::backups::summary;
use crate::members::{Members, ORDER_DEADLINE, within};

const RETRY_WAIT: Duration = Duration::from_secs(30);

type Source = (Location, String);

#[derive(Default)]
pub(crate) struct Restoring {
    running: Option<(Source, AbortOnDropHandle<Result<()>>)>,
    /// Another source is tried at once.
    failure: Option<(Source, Instant, String)>,
}

/// How to give a founder the backup `source`, when another already `held` one.
///
/// The revision is the time in microseconds. No cluster writes so fast, so it is above all that any
/// earlier one has given out, even one that was restored from the same backup.
pub fn sowing(source: String, held: Option<&Seed>, quota_bytes: u64) -> Result<Sowing> {
    if let Some(held) = held.filter(|held| held.source != source) {
        bail!(
            "a member already holds {}. To start from another backup, delete the members' volumes",
            held.source
        );
    }
    let now = (OffsetDateTime::now_utc().unix_timestamp_nanos() / 1000) as u64;
    Ok(Sowing { source, revision: held.map_or(now, |held| held.revision), quota_bytes })
}

impl Restoring {
    pub async fn tend(
        &mut self,
        members: &Members<'_, impl Platform>,
        seats: &[Seat],
        health: &mut Health,
    ) {
        if health.available.reason != AWAITING_BACKUP {
            self.failure = None;
            self.running.take_if(|(_, task)| task.is_finished());
            return;
        }
        let Some(source) = source(members) else {
            health.ready.message += ". `quorate restore` or `quorate import` brings one";
            return;
        };
        self.running.take_if(|(of, _)| *of != source);
        self.failure.take_if(|(of, ..)| *of != source);
        let is_time = self.failure.as_ref().is_none_or(|(_, at, _)| at.elapsed() > RETRY_WAIT);
        // These reports may be older than what a task has just done, so the next starts a pass later.
        let outcome = match &mut self.running {
            Some((_, task)) => {
                task.now_or_never().map(|it| it.map_err(anyhow::Error::from).flatten())
            }
            None if is_time && seats.iter().any(Seat::can_take_seed) => {
                match start(members, seats, &source).await {
                    Ok(task) => {
                        self.running = Some((source.clone(), task));
                        None
                    }
                    Err(error) => Some(Err(error)),
                }
            }
            None => None,
        };
        if let Some(outcome) = outcome {
            self.running = None;
            let failure = outcome.err().map(|error| summary(&error));
            self.failure = failure
                .inspect(|it| warn!("the restore failed: {it}"))
                .map(|it| (source, Instant::now(), it));
        }
        if let Some((.., message)) = &self.failure {
            health.ready = Condition::fails("RestoreFailed", message);
        }
    }
}

/// A recovery never goes back to the backup that the resource was first restored from.
fn source(members: &Members<'_, impl Platform>) -> Option<Source> {
    let wishes = &members.desired.wishes;
    match (&members.identity.record.recovery, wishes.restore.clone()) {
        (Some(recovery), _) => Some((wishes.backups.clone()?.location, recovery.backup.clone()?)),
        (None, Some(Restore::Stored { location, backup })) => Some((location, backup)),
        (None, _) => None,
    }
}

/// Nothing is wiped for the sake of a backup that cannot be had.
pub(crate) async fn check_source(
    members: &Members<'_, impl Platform>,
    request: &Refounding,
) -> Result<(), Condition> {
    let Some(name) = &request.backup else { return Ok(()) };
    let check = within(ORDER_DEADLINE, async {
        let policy = members.desired.wishes.backups.as_ref().context("there is no spec.backup")?;
        members.bucket(&policy.location).await?.fetch(name).await.map(drop)
    });
    check.await.map_err(|error| Condition::fails("RestoreFailed", summary(&error)))
}

async fn start(
    members: &Members<'_, impl Platform>,
    seats: &[Seat],
    (location, wanted): &Source,
) -> Result<AbortOnDropHandle<Result<()>>> {
    let bucket = members.bucket(location).await?;
    let quota =
        members.desired.goal.clone().settings_mut().context("it stores nothing")?.quota_bytes;
    // One at a time, since a connection that waits for its turn would be closed as idle.
    let seat = seats.iter().find(|seat| seat.can_take_seed()).context("no member is blank")?;
    let mut client = members.client(&seat.name).await?;
    let (held, wanted) = (first_seed(seats).cloned(), wanted.clone());
    Ok(AbortOnDropHandle::new(tokio::spawn(async move {
        // A newer one may have been stored since the first founder got its own.
        let begun = held.as_ref().and_then(|held| held.source.strip_prefix(&bucket.url_of("")));
        let name = match begun.filter(|name| name.starts_with(wanted.trim_matches('/'))) {
            Some(name) => name.to_owned(),
            None => bucket.resolve(&wanted).await?,
        };
        let sowing = sowing(bucket.url_of(&name), held.as_ref(), quota)?;
        Ok(client.sow(&sowing, bucket.fetch(&name).await?).await?)
    })))
}
