//! `quorate status`: the stored status, with what each member says at this moment.

mod inquiry;
mod matrix;
mod overview;
mod table;

use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::Result;
use quorate_access::{Finder, Location, status_of};
use quorate_admin::Report;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::arguments::{Format, Status};
pub use inquiry::{Asked, Inquiry};
pub use overview::{Overview, Row, size, verdict};

const WATCH_PERIOD: Duration = Duration::from_secs(1);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

pub async fn show(options: Status, location: Location) -> Result<()> {
    let Some(name) = &options.name else {
        let finder = location.finder(options.all_namespaces).await?;
        return keep_showing(&options, async || list(&finder, &options).await).await;
    };
    let target = location.open(name).await?;
    let mut inquiry = if options.watch { Inquiry::live(target) } else { Inquiry::new(target) };
    let render = async || {
        let overview = Overview::take(&mut inquiry).await?;
        Ok(match options.output {
            Format::Table => table::render(&overview),
            Format::Json => format!("{:#}\n", enrich(overview.resource, &overview.asked)),
        })
    };
    keep_showing(&options, render).await
}

/// A watch that has begun outlasts errors, since they are among the things that people watch for.
async fn keep_showing(
    options: &Status,
    mut render: impl AsyncFnMut() -> Result<String>,
) -> Result<()> {
    let is_table = options.watch && matches!(options.output, Format::Table);
    let (before, after) = match (is_table, io::stdout().is_terminal()) {
        (true, true) => (CLEAR_SCREEN, ""),
        (true, false) => ("", "\n"),
        (false, _) => ("", ""),
    };
    let (mut shown, mut latest) = (None, Ok(render().await?));
    loop {
        if shown.as_ref() != Some(&latest) {
            match shown.insert(latest) {
                Ok(text) => crate::print(format!("{before}{text}{after}"))?,
                Err(why) => crate::complain(&anyhow::anyhow!("{why}")),
            }
        }
        if !options.watch {
            return Ok(());
        }
        sleep(WATCH_PERIOD).await;
        latest = render().await.map_err(|error| format!("{error:#}"));
    }
}

async fn list(finder: &Finder, options: &Status) -> Result<String> {
    let mut resources = Vec::new();
    for (_, resource) in finder.find().await? {
        resources.push((resource.clone(), status_of(&resource)?));
    }
    Ok(match options.output {
        Format::Table if resources.is_empty() => {
            format!("No resources found in {}.\n", finder.place())
        }
        Format::Table => table::render_list(&resources, options.all_namespaces),
        Format::Json => {
            let items: Vec<Value> = resources.into_iter().map(|(resource, _)| resource).collect();
            format!("{:#}\n", json!({"apiVersion": "v1", "kind": "List", "items": items}))
        }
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
