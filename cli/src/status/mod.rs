//! `quorate status`: the stored status, with what each member says at this moment.

mod table;

use anyhow::Result;
use futures::future::join_all;
use quorate_access::{AccessError, Member, Target};
use quorate_admin::Report;
use serde_json::{Value, json};

use crate::arguments::Format;

/// A member, and its answer.
struct Asked {
    member: Member,
    report: Result<Report, AccessError>,
}

pub async fn show(target: &Target, format: Format) -> Result<()> {
    let (resource, members) = target.overview().await?;
    let ask = async |member: Member| Asked { report: target.report(&member.name).await, member };
    let asked = join_all(members.into_iter().map(ask)).await;
    crate::print(match format {
        Format::Table => table::render(&resource, &asked)?,
        Format::Json => format!("{:#}\n", enrich(resource, &asked)),
    })
}

/// What is not known is left out.
fn enrich(mut resource: Value, asked: &[Asked]) -> Value {
    let listed = resource.pointer_mut("/status/members").and_then(Value::as_array_mut);
    for entry in listed.into_iter().flatten() {
        let Some(Asked { member, report }) =
            asked.iter().find(|it| entry["name"] == it.member.name)
        else {
            continue;
        };
        let replica = report.as_ref().ok().and_then(Report::replica);
        let extras = [
            ("appliedIndex", json!(replica.map(|replica| replica.applied_index))),
            ("endpoint", json!(member.endpoint)),
            ("pid", json!(member.pid)),
        ];
        for (field, value) in extras.into_iter().filter(|(_, value)| !value.is_null()) {
            entry[field] = value;
        }
    }
    resource
}
