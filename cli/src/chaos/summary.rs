//! A plan and an outcome as text.

use std::path::Path;

use humantime::format_duration;
use quorate_access::Target;
use quorate_chaos::{Offence, Outcome, Plan, Scheduled, Verdict};
use serde_json::{Value, json};

use crate::table::table;

pub fn heading(target: &Target, plan: &Plan) -> String {
    let place = target.namespace().map_or(String::new(), |it| format!(" in namespace {it}"));
    let extent = match (plan.schedule.len(), plan.duration.map(format_duration)) {
        (0, Some(duration)) => format!("observing for {duration}"),
        (_, Some(duration)) => format!("faults for {duration}, seed {}", plan.seed),
        (steps, None) => format!("{steps} step(s), seed {}", plan.seed),
    };
    format!("{} {}{place}: {extent}", target.kind(), target.name())
}

pub fn schedule(target: &Target, plan: &Plan) -> String {
    if plan.schedule.is_empty() {
        return heading(target, plan) + "\n";
    }
    let row =
        |it: &Scheduled| [clock(it.at.as_secs_f64()), it.step.to_string(), victims(it).join(", ")];
    format!(
        "{}\n\n{}\n\nEach step waits until the last has healed, and follows the lead if that moves.\n",
        heading(target, plan),
        table(["FROM", "STEP", "STRIKES NOW"], plan.schedule.iter().map(row))
    )
}

pub fn schedule_as_json(plan: &Plan) -> Value {
    let step = |it: &Scheduled| json!({"at": it.at.as_secs(), "step": it.step.to_string(), "members": victims(it)});
    json!({"seed": plan.seed, "schedule": Vec::from_iter(plan.schedule.iter().map(step))})
}

fn victims(scheduled: &Scheduled) -> Vec<&str> {
    scheduled.hits.iter().map(|hit| &*hit.member).collect()
}

pub fn outcome(outcome: &Outcome, report: Option<&Path>) -> String {
    let checks = outcome
        .checks
        .iter()
        .map(|it| [it.name.into(), format!("{:?}", it.result), it.detail.clone()]);
    let offence = |it: &Offence| {
        let mark = if it.is_culprit { "<- unexplained" } else { "" };
        [offence_cells(it).to_vec(), vec![mark.into()]].concat()
    };
    let offences = outcome.checks.iter().flat_map(|it| &it.operations).map(offence);
    let healing = outcome
        .longest_heal_seconds
        .map(|it| format!(" The slowest healing took {}.", short_time(it)));
    let figures = format!(
        "{} requests were answered, and {} failed. The longest pause was {}.{}",
        outcome.answered,
        outcome.failed,
        short_time(outcome.longest_pause_ms / 1e3),
        healing.unwrap_or_default()
    );
    let litter = outcome.left_behind.iter().map(|it| format!("Left behind: {it}"));
    let report = report.map(|path| format!("The report is in {}", path.display()));
    let closing = [figures].into_iter().chain(litter).chain(report).chain([verdict(outcome)]);
    let sections = [
        table(["CHECK", "RESULT", "DETAIL"], checks),
        table(["CLIENT", "SENT", "ANSWERED", "CALL", "REPLY", ""], offences),
        Vec::from_iter(closing).join("\n"),
    ];
    sections.into_iter().filter(|it| !it.is_empty()).map(|it| format!("\n{it}\n")).collect()
}

pub fn verdict(outcome: &Outcome) -> String {
    let reason = outcome.reason.as_deref().unwrap_or_default();
    match outcome.verdict {
        Verdict::Passed => "Passed: everything that was checked held.".into(),
        Verdict::Failed => format!("Failed: {reason}"),
        Verdict::Stopped => format!("Stopped early: {reason}"),
        Verdict::Interrupted => "Interrupted: the checks cover what came before.".into(),
    }
}

/// Its client, when it was sent and answered, the call and the reply.
pub fn offence_cells(offence: &Offence) -> [String; 5] {
    let time = |seconds: f64| format!("{seconds:.4} s");
    [
        offence.client.to_string(),
        time(offence.invoked),
        offence.completed.map_or("never".into(), time),
        offence.call.clone(),
        offence.reply.clone().unwrap_or("unknown".into()),
    ]
}

/// Minutes and seconds since the start.
pub fn clock(seconds: f64) -> String {
    format!("{}:{:02}", seconds as u64 / 60, seconds as u64 % 60)
}

pub fn short_time(seconds: f64) -> String {
    match seconds {
        ..0.01 => format!("{:.1} ms", seconds * 1e3),
        ..1.0 => format!("{:.0} ms", seconds * 1e3),
        _ => format!("{seconds:.1} s"),
    }
}
