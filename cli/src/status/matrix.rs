//! Who hears whom, drawn for a person.

use std::collections::BTreeMap;

use quorate_admin::mesh::{LinkState, LinkView};

use super::Asked;
use super::table::UNKNOWN;
use crate::table::table;

/// A larger mesh is mostly empty cells, so each member's links are listed instead.
const COLUMNS_MAX: usize = 8;

/// Each row is that member's own word.
pub fn render(asked: &[Asked]) -> String {
    let numbers: BTreeMap<&str, usize> =
        asked.iter().enumerate().map(|(number, it)| (&*it.member.name, number)).collect();
    let rows = asked.iter().enumerate().map(|(number, Asked { member, report })| {
        let label = format!("[{number}] {}", member.name);
        let Ok(report) = report else { return vec![label, "no answer".into()] };
        let links =
            report.links().iter().filter_map(|link| Some((*numbers.get(&*link.from)?, link)));
        let links: BTreeMap<usize, &LinkView> = links.collect();
        let cells: Vec<String> = if asked.len() <= COLUMNS_MAX {
            (0..asked.len())
                .map(|from| links.get(&from).map_or(UNKNOWN.into(), |it| cell(it)))
                .collect()
        } else {
            links.iter().map(|(from, link)| format!("[{from}] {}", cell(link))).collect()
        };
        [vec![label], cells].concat()
    });
    let columns = if asked.len() <= COLUMNS_MAX { asked.len() } else { 0 };
    let header = ["HEARS".into()].into_iter().chain((0..columns).map(|from| format!("[{from}]")));
    format!("{}\nEach cell is delay in ms / loss / time-out in ms.", table(header, rows))
}

fn cell(link: &LinkView) -> String {
    match (link.state, link.figures) {
        (LinkState::Silent, _) => "SILENT".into(),
        (LinkState::Heard, Some(it)) => {
            format!("{}/{}%/{}", it.delay_ms, it.loss_percent, it.timeout_ms)
        }
        (LinkState::Heard, None) => "heard".into(),
    }
}
