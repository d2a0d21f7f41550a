//! `quorate backup`.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use quorate_access::Target;
use quorate_admin::state::Taking;
use quorate_crds::{Status, names};
use quorate_manager::{Seat, StateCopy, copies};
use tokio::time::{Instant, sleep};

use super::{BackupFile, POLL, Survey};
use crate::status::size;

const S3_DEADLINE: Duration = Duration::from_secs(1800);
const HINT_AFTER: Duration = Duration::from_secs(20);

/// Without a leader, a member's log may end in writes that were acknowledged and never applied.
pub(super) fn choose(seats: &[Seat], member: Option<&str>) -> Result<StateCopy> {
    let mut candidates = copies(seats).into_iter();
    let mut copy = match member {
        None => candidates.next().context("no member that answers holds a state")?,
        Some(member) => {
            let found = candidates.find(|copy| copy.holder == member);
            found
                .with_context(|| format!("{member} is no member that answers and holds a state"))?
        }
    };
    let has_leader = seats.iter().filter_map(|seat| seat.report.as_ref()).any(|it| it.can_decide());
    // A per-key member goes on counting for a moment on those that it has just heard.
    let is_stateless = |seat: &&Seat| seat.report.as_ref().is_some_and(|it| it.replica().is_none());
    let has_lost_quorum = 2 * seats.iter().filter(is_stateless).count() >= seats.len();
    if (!has_leader || has_lost_quorum) && copy.taking == Taking::Applied {
        copy.taking = Taking::Salvaged;
    }
    Ok(copy)
}

pub async fn to_file(target: &Target, path: &Path, member: Option<&str>) -> Result<()> {
    let copy = choose(&Survey::take(target).await?.seats, member)?;
    let file = BackupFile::save(target, &copy, path).await?;
    if !copy.is_sound() {
        eprintln!(
            "warning: no quorum vouches for the state of {}, so it may lack writes or be wrong",
            copy.holder
        );
    }
    let (bytes, checksum) = (size(file.verified.bytes), file.verified.checksum);
    crate::print(format!(
        "saved {} from {}: {bytes}, checksum {checksum}\n",
        path.display(),
        copy.holder
    ))
}

pub async fn to_s3(target: &Target) -> Result<()> {
    let (name, spec) = (target.name(), target.resource().await?["spec"].take());
    ensure!(spec["backup"].is_object(), "{name} has no spec.backup, so name a file to write");
    ensure!(spec["hibernated"] != true, "{name} is hibernated");
    let (request, began) = (Timestamp::now().to_string(), Instant::now());
    let earlier = target.status().await?.backup_request;
    let pending =
        target.resource().await?["metadata"]["annotations"][names::BACKUP_ANNOTATION].take();
    target.annotate(names::BACKUP_ANNOTATION, Some(&request)).await?;
    let mut hint = Some("still waiting for the operator; a backup to a file does without it");
    let status = loop {
        let status = target.status().await?;
        // A request that has replaced this one answers it too.
        if status.backup_request != earlier && status.backup_request.as_deref() != pending.as_str()
        {
            break status;
        }
        ensure!(began.elapsed() < S3_DEADLINE, "the operator has not answered; the request stands");
        if let Some(hint) = hint.take_if(|_| began.elapsed() > HINT_AFTER) {
            eprintln!("{hint}");
        }
        sleep(POLL).await;
    };
    if let Some(failure) =
        status.condition(Status::BACKED_UP).filter(|it| it.reason == "BackupFailed")
    {
        bail!("the backup failed: {}", failure.message);
    }
    let backup = status.backup.context("the status has no backup")?;
    crate::print(format!(
        "stored {}: {}, checksum {}\n",
        backup.url,
        size(backup.bytes as u64),
        backup.checksum
    ))
}
