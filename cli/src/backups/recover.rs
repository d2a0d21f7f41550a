//! `quorate recover`.

use std::fs::File;
use std::io::BufReader;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::Timestamp;
use quorate_access::Target;
use quorate_admin::{Verdict, backup};
use quorate_crds::{Status, names};
use quorate_manager::{AWAITING_BACKUP, Refounding, Seat, StateCopy, copies};
use quorate_replica::per_key::Registers;
use quorate_services::kv::Store;
use quorate_services::reservations::Reservations;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::founding::quota_of;
use super::taking::choose;
use super::{BackupFile, POLL, Survey, found_from};
use crate::arguments::Recover;
use crate::shell::confirm_by_name;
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
    if let Some(file) = &file {
        check_fit(file, &resource, quota_of(&status)?)?;
    }
    let backup = status.backup.filter(|_| resource["spec"]["backup"].is_object());
    let backup =
        options.from_backup.then(|| backup.context("it has no backup in S3")).transpose()?;
    let survivor = choose(&seats, options.member.as_deref());
    let source = match (&file, &backup, &survivor) {
        (Some(file), ..) => file.path.display().to_string(),
        (_, Some(backup), _) => backup.url.clone(),
        (.., Ok(survivor)) => {
            if options.member.is_none() {
                check_choice(survivor, &seats)?;
            }
            format!("the state of {}", survivor.holder)
        }
        (.., Err(error)) => {
            bail!("{error}; --from-backup or --from-file starts from a backup")
        }
    };
    crate::print(format!(
        "\nThis wipes every volume of {name}, and founds it again from {source}. Any write that is not in it is lost.\n"
    ))?;
    for seat in seats.iter().filter(|seat| seat.report.is_none()) {
        crate::print(format!(
            "Make sure that {} is off. With others that are only cut off, it would go on taking writes.\n",
            seat.name
        ))?;
    }
    confirm_by_name(name, options.yes)?;

    let (survivor, mut saved) = (survivor.ok(), None);
    if let Some(survivor) = &survivor {
        let time = Timestamp::now().strftime("%Y%m%dT%H%M%SZ");
        let path = options.save.unwrap_or(format!("{name}-{time}.backup").into());
        saved = Some(BackupFile::save(target, survivor, &path).await?);
        crate::print(format!("saved the state of {} in {}\n", survivor.holder, path.display()))?;
    }
    let file = file.or(saved).filter(|_| backup.is_none());
    let has_disk = |name: &String| seats.iter().any(|it| it.name == *name && it.is_seedbed());
    let mut holders = survivor.into_iter().chain(copies(&seats)).map(|copy| copy.holder);
    let request = Refounding {
        cluster_id,
        until: Timestamp::now().as_second() + REQUEST_SECONDS,
        applied_index: copies(&seats).iter().map(|copy| copy.applied_index).max().unwrap_or(0),
        survivor: holders.clone().find(has_disk).or(holders.next()),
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

fn check_need(name: &str, spec: &Value, status: &Status) -> Result<()> {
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

/// A member would refuse it too, but only after the volumes have been wiped.
fn check_fit(file: &BackupFile, resource: &Value, quota: u64) -> Result<()> {
    let from = BufReader::new(File::open(&file.path)?);
    let fit = if resource["spec"]["protocol"] == "PerKey" {
        backup::read::<Registers>(from, quota).map(drop)
    } else if resource["kind"] == "ReplicatedReservationService" {
        backup::read::<Reservations>(from, quota).map(drop)
    } else {
        backup::read::<Store>(from, quota).map(drop)
    };
    fit.map_err(|error| anyhow!("{} {error}", file.path.display()))
}

/// A member that cannot lie may be behind those that can. Only a person can weigh that.
fn check_choice(chosen: &StateCopy, seats: &[Seat]) -> Result<()> {
    let is_ahead = |it: &StateCopy| it.digest == Verdict::Agrees && it.revision > chosen.revision;
    match copies(seats).into_iter().find(is_ahead) {
        Some(StateCopy { holder, .. }) => bail!(
            "{holder} is ahead of {}, but nothing vouches for it; choose one with --member",
            chosen.holder
        ),
        None => Ok(()),
    }
}

/// Returns once the manager has made the successor. The request is withdrawn in any case.
async fn ask(target: &Target, request: &Refounding) -> Result<()> {
    target.annotate(names::RECOVER_ANNOTATION, Some(&serde_json::to_string(request)?)).await?;
    let began = Instant::now();
    let is_granted =
        async || target.administrator().await.is_ok_and(|it| it.1 != request.cluster_id);
    let failure = async || {
        let ready = target.status().await.ok()?.condition(Status::READY)?.clone();
        (ready.reason == "RestoreFailed").then_some(ready.message)
    };
    while !is_granted().await && failure().await.is_none() && began.elapsed() < ANSWER_DEADLINE {
        sleep(POLL).await;
    }
    let failure = failure().await;
    target.annotate(names::RECOVER_ANNOTATION, None).await?;
    ensure!(
        is_granted().await,
        "nothing was changed: {}",
        failure.as_deref().unwrap_or("the quorum is back, or no operator hears the members")
    );
    Ok(())
}
