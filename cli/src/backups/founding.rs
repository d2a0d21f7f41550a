//! `quorate restore`: bringing a backup file to each founder.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures::TryStreamExt;
use futures::future::try_join_all;
use quorate_access::Target;
use quorate_admin::AdminError;
use quorate_admin::state::{Seed, Sowing};
use quorate_crds::Status;
use quorate_manager::{AWAITING_BACKUP, Seat, first_seed};
use quorate_supervisor::sowing;
use tokio::time::{Instant, sleep};
use tokio_util::io::ReaderStream;

use super::{BackupFile, POLL, Survey, bar_of_bytes};

/// For pods to be scheduled and volumes to be made, counted from the last progress.
const PATIENCE: Duration = Duration::from_secs(600);
const PART_BYTES: usize = 256 << 10;

pub async fn restore(target: &Target, path: &Path) -> Result<()> {
    let file = BackupFile::open(path)?;
    await_blank(target).await?;
    found_from(target, Some(&file)).await?;
    crate::print(format!("{} is restored from {}\n", target.name(), path.display()))
}

/// Waits until the resource asks for a backup, and gives its quota. Fails if it never will.
pub async fn await_blank(target: &Target) -> Result<u64> {
    let (name, began) = (target.name(), Instant::now());
    loop {
        let status = target.status().await?;
        let may_restore = target.resource().await?["spec"]["restoreFrom"].is_object();
        match status.condition(Status::AVAILABLE).map(|it| &*it.reason) {
            Some(AWAITING_BACKUP) => return quota_of(&status),
            None | Some("Founding" | "NoLeader") if may_restore => check_patience(began, &status)?,
            Some("Hibernated") => bail!("{name} is hibernated"),
            _ => bail!(
                "{name} is not waiting for a backup. Use a new resource whose spec says \
                 `restoreFrom: {{}}`, or after a lost quorum `quorate recover`"
            ),
        }
        sleep(POLL).await;
    }
}

/// Returns once the resource serves, with what a member made of the file. Without a file, the
/// operator brings the backup.
pub async fn found_from(target: &Target, file: Option<&BackupFile>) -> Result<Option<Seed>> {
    let (mut progressed, mut seed) = (Instant::now(), None);
    loop {
        let Survey { status, seats, .. } = Survey::take(target).await?;
        seed = first_seed(&seats).cloned().or(seed);
        if status.holds(Status::AVAILABLE) {
            let source = status.restored_from.unwrap_or("nothing".into());
            ensure!(
                file.is_none_or(|it| it.label() == source),
                "it has been founded from {source} instead"
            );
            return Ok(seed);
        }
        let blank: Vec<&Seat> = seats.iter().filter(|seat| seat.can_take_seed()).collect();
        let is_waiting =
            status.condition(Status::AVAILABLE).is_some_and(|it| it.reason == AWAITING_BACKUP);
        match (file, status.condition(Status::READY)) {
            (Some(file), _) if is_waiting && !blank.is_empty() => {
                let sowing = sowing(file.label(), first_seed(&seats), quota_of(&status)?)?;
                if let Some(held) = sow(target, &blank, file, &sowing).await? {
                    (progressed, seed) = (Instant::now(), Some(held));
                }
            }
            (None, Some(ready)) if ready.reason == "RestoreFailed" => bail!("{}", ready.message),
            _ => {}
        }
        check_patience(progressed, &status)?;
        sleep(POLL).await;
    }
}

/// A member that cannot be reached is left for the next round.
async fn sow(
    target: &Target,
    seats: &[&Seat],
    file: &BackupFile,
    sowing: &Sowing,
) -> Result<Option<Seed>> {
    let bar = bar_of_bytes("loading the members".into(), file.verified.bytes * seats.len() as u64);
    let uploads = seats.iter().map(async |seat| {
        let parts =
            ReaderStream::with_capacity(tokio::fs::File::open(&file.path).await?, PART_BYTES);
        let Ok(mut admin) = target.admin(&seat.name).await else { return Ok(None) };
        let bar = bar.clone();
        match admin.sow(sowing, parts.inspect_ok(move |part| bar.inc(part.len() as u64))).await {
            Ok(()) => Ok(admin.report().await.ok().and_then(|report| report.seed)),
            Err(AdminError::Refused(why)) => {
                bail!("{} refused {}: {why}", seat.name, file.path.display())
            }
            Err(_) => Ok(None),
        }
    });
    Ok(try_join_all(uploads).await?.into_iter().flatten().next())
}

pub(super) fn quota_of(status: &Status) -> Result<u64> {
    status.quota_bytes.and_then(|bytes| bytes.try_into().ok()).context("the status has no quota")
}

fn check_patience(since: Instant, status: &Status) -> Result<()> {
    let state = status.condition(Status::READY).map_or("there is no status", |it| &it.message);
    ensure!(since.elapsed() < PATIENCE, "gave up waiting: {state}");
    Ok(())
}
