//! The status for a terminal.

use quorate_crds::Status;
use serde_json::Value;

use super::overview::{Row, verdict};
use super::{Overview, matrix};
use crate::table::table;

pub const UNKNOWN: &str = "-";

pub fn render(overview: &Overview) -> String {
    let usage = overview.usage().map_or(String::new(), |usage| format!(": {usage}"));
    let sections = [
        format!("{} {}{usage}", overview.text("/kind"), overview.text("/metadata/name")),
        conditions(&overview.status),
        if overview.is_mesh { detectors(overview) } else { members(overview) },
        if overview.has_matrix() { matrix::render(&overview.asked) } else { String::new() },
        overview.notes().join("\n"),
    ];
    let sections: Vec<String> = sections.into_iter().filter(|it| !it.is_empty()).collect();
    sections.join("\n\n") + "\n"
}

/// A line for each resource.
pub fn render_list(resources: &[(Value, Status)], with_namespaces: bool) -> String {
    let row = |(resource, status): &(Value, Status)| {
        let text = |pointer| resource.pointer(pointer).and_then(Value::as_str);
        let ready = status.condition(Status::READY);
        let cells = [
            text("/metadata/namespace"),
            text("/metadata/name"),
            text("/kind"),
            ready.map(|it| &*it.status),
            ready.map(|it| &*it.reason),
            status.healthy.as_deref(),
            status.members.iter().find(|it| it.leader).map(|it| &*it.name),
        ];
        cells
            .map(|cell| cell.unwrap_or(UNKNOWN).to_owned())
            .into_iter()
            .skip((!with_namespaces).into())
    };
    let header = ["NAMESPACE", "NAME", "KIND", "READY", "REASON", "HEALTHY", "LEADER"];
    table(&header[(!with_namespaces).into()..], resources.iter().map(row)) + "\n"
}

fn conditions(status: &Status) -> String {
    let rows = status.conditions.iter().map(|it| [&it.type_, &it.status, &it.reason, &it.message]);
    table(["CONDITION", "STATUS", "REASON", "MESSAGE"], rows)
}

fn members(overview: &Overview) -> String {
    let cells = |row: Row| {
        [
            Some(row.member.name.clone()),
            row.state(),
            Some(row.activity.into()),
            row.applied.map(|applied| applied.to_string()),
            row.verdict.map(|it| verdict(it).into()),
            row.faults.map(faults),
            row.member.endpoint.clone(),
        ]
        .map(|cell| cell.unwrap_or(UNKNOWN.into()))
    };
    let header = ["MEMBER", "STATE", "NOW", "APPLIED", "DIGEST", "FAULTS", "ENDPOINT"];
    table(header, overview.rows().into_iter().map(cells))
}

fn detectors(overview: &Overview) -> String {
    let cells = |row: Row| {
        [
            Some(row.member.name.clone()),
            row.state(),
            Some(row.activity.into()),
            row.stored.and_then(|it| it.pod.clone().or(it.node.clone())),
            Some(row.failures.to_string()),
            row.faults.map(faults),
            row.member.endpoint.clone(),
        ]
        .map(|cell| cell.unwrap_or(UNKNOWN.into()))
    };
    let has_pods = overview.status.members.iter().any(|it| it.pod.is_some());
    let place = if has_pods { "POD" } else { "NODE" };
    let header = ["MEMBER", "STATE", "NOW", place, "FAILURES", "FAULTS", "ENDPOINT"];
    table(header, overview.rows().into_iter().map(cells))
}

fn faults(faults: &[String]) -> String {
    if faults.is_empty() { "none".into() } else { faults.join(",") }
}
