//! `quorate status`: the stored status, with what each member says at this moment.

mod matrix;
mod table;

use anyhow::Result;
use futures::{StreamExt, stream};
use quorate_access::{AccessError, Member, Target};
use quorate_admin::Report;
use serde_json::{Value, json};

use crate::arguments::Format;
pub use table::{size, verdict};

/// On Kubernetes each is a port-forward.
const QUESTIONS_AT_ONCE_MAX: usize = 32;

/// A member, and its answer.
pub struct Asked {
    pub member: Member,
    pub report: Result<Report, AccessError>,
}

/// With the resource.
pub async fn ask_all(target: &Target) -> Result<(Value, Vec<Asked>)> {
    let (resource, members) = target.overview().await?;
    let ask = async |member: Member| Asked { report: target.report(&member.name).await, member };
    Ok((resource, stream::iter(members).map(ask).buffered(QUESTIONS_AT_ONCE_MAX).collect().await))
}

pub async fn show(target: &Target, format: Format) -> Result<()> {
    let (resource, asked) = ask_all(target).await?;
    crate::print(match format {
        Format::Table => table::render(target.client_api(), &resource, &asked)?,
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
            ("links", json!(report.as_ref().ok().map(Report::links))),
            ("pid", json!(member.pid)),
        ];
        for (field, value) in extras.into_iter().filter(|(_, value)| !value.is_null()) {
            entry[field] = value;
        }
    }
    resource
}
