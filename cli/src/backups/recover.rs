//! `quorate recover`.

use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use quorate_access::Target;
use quorate_crds::{Status, names};
use quorate_manager::{AWAITING_BACKUP, Refounding, Seat, copies};
use tokio::time::{Instant, sleep};

use super::taking::choose;
use super::{BackupFile, POLL, Survey, found_from};
use crate::arguments::Recover;
use crate::status::verdict;
use crate::table::table;

const ANSWER_DEADLINE: Duration = Duration::from_secs(60);
/// In case the request is never withdrawn. It allows for clocks that differ.
const REQUEST_SECONDS: i64 = 900;

pub async fn recover(target: &Target, options: Recover) -> Result<()> {
    let name = target.name();
    let cluster_id = target.administrator().await?.1;
    let Survey { resource, status, seats } = Survey::take(target).await?;
    crate::print(describe(&seats, &status))?;
    check_need(name, &resource["spec"], &status)?;

    let file = options.from_file.as_deref().map(BackupFile::open).transpose()?;
    let backup = status.backup.filter(|_| resource["spec"]["backup"].is_object());
    let backup =
        options.from_backup.then(|| backup.context("it has no backup in S3")).transpose()?;
    let survivor = choose(&seats, options.member.as_deref());
    let source = match (&file, &backup, &survivor) {
        (Some(file), ..) => file.path.display().to_string(),
        (_, Some(backup), _) => backup.url.clone(),
        (.., Ok(survivor)) => format!("the state of {}", survivor.holder),
        (.., Err(error)) => {
            anyhow::bail!("{error}; --from-backup or --from-file starts from a backup")
        }
    };
    crate::print(format!(
        "\nThis wipes every volume of {name}, and founds it again from {source}. Any write that is not in it is lost.\n"
    ))?;
    confirm(name, options.yes)?;

    let (survivor, mut saved) = (survivor.ok(), None);
    if let Some(survivor) = &survivor {
        let time = Timestamp::now().strftime("%Y%m%dT%H%M%SZ");
        let path = options.save.unwrap_or(format!("{name}-{time}.backup").into());
        saved = Some(BackupFile::save(target, survivor, &path).await?);
        crate::print(format!("saved the state of {} in {}\n", survivor.holder, path.display()))?;
    }
    let file = file.or(saved).filter(|_| backup.is_none());
    let request = Refounding {
        cluster_id,
        until: Timestamp::now().as_second() + REQUEST_SECONDS,
        applied_index: copies(&seats).iter().map(|copy| copy.applied_index).max().unwrap_or(0),
        survivor: survivor.map(|survivor| survivor.holder),
        backup: backup.map(|backup| backup.name),
    };
    ask(target, &request).await?;
    found_from(target, file.as_ref()).await.with_context(|| match &file {
        Some(file) => format!(
            "{name} is not founded yet; `quorate restore {name} {}` goes on",
            file.path.display()
        ),
        None => format!("{name} is not founded yet, and the operator goes on trying"),
    })?;
    crate::print(format!("{name} serves again\n"))
}

fn describe(seats: &[Seat], status: &Status) -> String {
    let copies = copies(seats);
    let row = |seat: &Seat| match copies.iter().find(|copy| copy.holder == seat.name) {
        Some(copy) => [
            seat.name.clone(),
            copy.applied_index.to_string(),
            copy.revision.to_string(),
            verdict(copy.digest).into(),
        ],
        None => {
            [&*seat.name, if seat.report.is_some() { "no state" } else { "no answer" }, "-", "-"]
                .map(String::from)
        }
    };
    let holders = seats
        .iter()
        .filter(|it| it.is_seedbed() || copies.iter().any(|copy| copy.holder == it.name));
    let backup = status.backup.as_ref().map_or("There is no backup in S3.".into(), |backup| {
        let age = Timestamp::now().duration_since(backup.time.0).as_secs().max(0) as u64;
        format!(
            "The last backup is {} old: {}",
            humantime::format_duration(Duration::from_secs(age)),
            backup.url
        )
    });
    format!(
        "{}\n\n{backup}\n",
        table(["MEMBER", "APPLIED", "REVISION", "DIGEST"], holders.map(row))
    )
}

fn check_need(name: &str, spec: &serde_json::Value, status: &Status) -> Result<()> {
    ensure!(
        !status.holds(Status::AVAILABLE),
        "{name} has a quorum, so there is nothing to recover"
    );
    for field in ["paused", "hibernated"] {
        ensure!(spec[field] != true, "set spec.{field} to false first");
    }
    let is_waiting =
        status.condition(Status::AVAILABLE).is_some_and(|it| it.reason == AWAITING_BACKUP);
    ensure!(!is_waiting, "{name} is waiting for a backup already; `quorate restore` brings one");
    Ok(())
}

fn confirm(name: &str, is_confirmed: bool) -> Result<()> {
    if is_confirmed {
        return Ok(());
    }
    ensure!(io::stdin().is_terminal(), "nothing was changed; --yes goes ahead");
    crate::print(format!("Type {name} to go ahead:\n"))?;
    let answer = io::stdin().lines().next().transpose()?;
    ensure!(answer.is_some_and(|it| it.trim() == name), "nothing was changed");
    Ok(())
}

/// Returns once the manager has made the successor. The request is withdrawn in any case.
async fn ask(target: &Target, request: &Refounding) -> Result<()> {
    target.annotate(names::RECOVER_ANNOTATION, Some(&serde_json::to_string(request)?)).await?;
    let began = Instant::now();
    let is_granted =
        async || target.administrator().await.is_ok_and(|it| it.1 != request.cluster_id);
    while !is_granted().await && began.elapsed() < ANSWER_DEADLINE {
        sleep(POLL).await;
    }
    target.annotate(names::RECOVER_ANNOTATION, None).await?;
    ensure!(
        is_granted().await,
        "the request was not granted: the quorum is back, or the operator does not run"
    );
    Ok(())
}
