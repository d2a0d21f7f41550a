//! The status for a person.

use anyhow::Result;
use quorate_admin::mesh::LinkState;
use quorate_admin::voting::Conduct;
use quorate_admin::{Duty, Member, Phase, Report, Verdict, compare_digests, membership_for};
use quorate_crds::{ClientApi, Status};
use serde_json::Value;

use super::{Asked, matrix};
use crate::table::table;

pub const UNKNOWN: &str = "-";

pub fn render(api: ClientApi, resource: &Value, asked: &[Asked]) -> Result<String> {
    let status: Option<Status> = serde_json::from_value(resource["status"].clone())?;
    let status = status.unwrap_or_default();
    let reports: Vec<&Report> = asked.iter().filter_map(|it| it.report.as_ref().ok()).collect();
    let text = |pointer| resource.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
    let is_mesh = api == ClientApi::Mesh;
    let has_silence =
        reports.iter().flat_map(|it| it.links()).any(|it| it.state == LinkState::Silent);
    let sections = [
        format!("{} {}{}", text("/kind"), text("/metadata/name"), usage(asked)),
        conditions(&status),
        if is_mesh { detectors(&status, asked) } else { members(&status, asked, &reports) },
        if is_mesh || has_silence { matrix::render(asked) } else { String::new() },
        notes(resource, &status, asked).join("\n"),
    ];
    let sections: Vec<String> = sections.into_iter().filter(|it| !it.is_empty()).collect();
    Ok(sections.join("\n\n") + "\n")
}

/// From the member that is furthest ahead. A gateway has the same state as replicas, and is trusted.
fn usage(asked: &[Asked]) -> String {
    let holders = asked
        .iter()
        .filter(|it| !matches!(it.member.duty, Some(Duty::Sequencer | Duty::BftReplica)));
    let replicas = holders.filter_map(|it| it.report.as_ref().ok()?.replica());
    let Some(replica) = replicas.max_by_key(|replica| replica.applied_index) else {
        return String::new();
    };
    let (usage, used) = (replica.usage, size(replica.usage.bytes));
    let against_quota = replica.settings.map_or(String::new(), |settings| {
        let percent = usage.bytes * 100 / settings.quota_bytes.max(1);
        format!(" of {} ({percent}%)", size(settings.quota_bytes))
    });
    let (thing, position) =
        if replica.deliveries.is_some() { ("vehicle", "sequence") } else { ("key", "revision") };
    let plural = if usage.keys == 1 { "" } else { "s" };
    format!(
        ": {} {thing}{plural} at {position} {}, using {used}{against_quota}",
        usage.keys, usage.revision
    )
}

fn conditions(status: &Status) -> String {
    let rows = status.conditions.iter().map(|it| [&it.type_, &it.status, &it.reason, &it.message]);
    table(["CONDITION", "STATUS", "REASON", "MESSAGE"], rows)
}

/// Only STATE is the manager's word. The other columns are the members' own.
fn members(status: &Status, asked: &[Asked], reports: &[&Report]) -> String {
    let row = |Asked { member, report }: &Asked| {
        let stored = status.members.iter().find(|it| it.name == member.name);
        let report = report.as_ref().ok();
        let by_duty = asked.iter().map(|it| (it.member.duty, it.report.as_ref().ok()));
        let membership = membership_for(member.duty, by_duty);
        let running = report.filter(|report| report.replica().is_some());

        [
            Some(member.name.clone()),
            stored.map(|stored| format!("{:?}", stored.state)),
            Some(report.map_or("no answer", |it| activity(member.duty, it)).into()),
            running.and_then(Report::replica).map(|replica| replica.applied_index.to_string()),
            running.map(|report| verdict(compare_digests(report, reports, membership)).into()),
            report.map(faults),
            member.endpoint.clone(),
        ]
        .map(|cell| cell.unwrap_or(UNKNOWN.into()))
    };
    let header = ["MEMBER", "STATE", "NOW", "APPLIED", "DIGEST", "FAULTS", "ENDPOINT"];
    table(header, asked.iter().map(row))
}

fn detectors(status: &Status, asked: &[Asked]) -> String {
    let row = |Asked { member, report }: &Asked| {
        let stored = status.members.iter().find(|it| it.name == member.name);
        let history = status.history.iter().find(|it| it.member == member.name);
        let cause = stored.and_then(|it| it.cause).map_or(String::new(), |it| format!(" ({it:?})"));
        [
            Some(member.name.clone()),
            stored.map(|stored| format!("{:?}{cause}", stored.state)),
            Some(report.as_ref().map_or("no answer", |it| activity(None, it)).into()),
            stored.and_then(|it| it.pod.clone().or(it.node.clone())),
            Some(history.map_or(0, |history| history.failures).to_string()),
            report.as_ref().ok().map(faults),
            member.endpoint.clone(),
        ]
        .map(|cell| cell.unwrap_or(UNKNOWN.into()))
    };
    let place = if status.members.iter().any(|it| it.pod.is_some()) { "POD" } else { "NODE" };
    table(
        ["MEMBER", "STATE", "NOW", place, "FAILURES", "FAULTS", "ENDPOINT"],
        asked.iter().map(row),
    )
}

fn faults(report: &Report) -> String {
    if report.faults.is_empty() { "none".into() } else { report.faults.join(",") }
}

fn activity(duty: Option<Duty>, report: &Report) -> &'static str {
    let (leader, follower) =
        if duty == Some(Duty::BftReplica) { ("primary", "backup") } else { ("leader", "follower") };
    match &report.phase {
        Phase::Running(copy) if duty == Some(Duty::Gateway) => {
            if copy.leader.is_some() {
                "serving"
            } else {
                "out of touch"
            }
        }
        Phase::Running(_) if report.is_leader() => leader,
        Phase::Running(replica) if !replica.membership.is_voter(report.incarnation) => "learner",
        Phase::Running(replica) if replica.hears_quorum => "peer",
        Phase::Running(replica) if replica.leader.is_none() => "leaderless",
        Phase::Running(replica) if replica.deliveries.is_some() => "executing",
        Phase::Running(_) => follower,
        Phase::Fronting(front_end) if front_end.is_in_touch => "serving",
        Phase::Fronting(_) => "out of touch",
        Phase::Watching(mesh) if mesh.is_serving => "watching",
        Phase::Watching(_) => "starting",
        Phase::Loading => "loading",
        Phase::Blank { .. } => "blank",
        Phase::Receiving => "receiving",
        Phase::Stopping => "stopping",
        Phase::Damaged { .. } => "damaged",
        Phase::Foreign { .. } => "foreign disk",
    }
}

pub fn verdict(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Agrees => "agrees",
        Verdict::Differs => "differs",
        Verdict::Disputed => "disputed",
        Verdict::Unknown => "unknown",
    }
}

fn troubles(Asked { member, report }: &Asked) -> Vec<String> {
    let strikes = |replica: &str, conduct: &Conduct| {
        (conduct.strikes > 0).then(|| format!("{replica} has {} strike(s)", conduct.strikes))
    };
    let troubles = match report.as_ref().map(|it| &it.phase) {
        Ok(Phase::Damaged { detail, .. } | Phase::Foreign { detail, .. }) => vec![detail.clone()],
        Ok(Phase::Fronting(front_end)) => {
            front_end.replicas.iter().filter_map(|(name, (_, it))| strikes(name, it)).collect()
        }
        Ok(Phase::Running(copy)) if member.duty == Some(Duty::Gateway) => {
            let of = |it: &Member| strikes(&it.name, copy.witness.conduct.get(&it.incarnation)?);
            copy.membership.members.iter().filter_map(of).collect()
        }
        Ok(_) => vec![],
        Err(error) => vec![error.to_string()],
    };
    troubles.iter().map(|trouble| format!("{}: {trouble}", member.name)).collect()
}

fn notes(resource: &Value, status: &Status, asked: &[Asked]) -> Vec<String> {
    let mut notes: Vec<String> = asked.iter().flat_map(troubles).collect();
    let doubt = if status.conditions.is_empty() {
        Some("There is no status yet.")
    } else if status.observed_generation != resource["metadata"]["generation"].as_i64() {
        Some("The conditions describe an earlier spec.")
    } else if status.holds(Status::READY) && !notes.is_empty() {
        Some("The conditions do not show this yet.")
    } else {
        None
    };
    notes.extend(doubt.map(|doubt| format!("{doubt} If that lasts, check on the operator.")));
    notes
}

pub fn size(bytes: u64) -> String {
    let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
    match units.into_iter().find(|(shift, _)| bytes >> shift > 0) {
        Some((shift, unit)) => format!("{:.1} {unit}", bytes as f64 / f64::from(1u32 << shift)),
        None => format!("{bytes} B"),
    }
}
