//! Who hears whom, as a grid. Each row is that member's own word.

use maud::{Markup, html};
use quorate_admin::mesh::{LinkState, LinkView};

use crate::pages::Tone;
use crate::status::Asked;

/// A larger mesh is mostly empty cells, so each member's links are listed instead.
const COLUMNS_MAX: usize = 8;
const LOSS_PERCENT_OF_NOTE: u8 = 5;

pub fn render(asked: &[Asked]) -> Markup {
    let is_grid = asked.len() <= COLUMNS_MAX;
    html! {
        table.matrix {
            thead { tr {
                th { "hears →" }
                @if is_grid { @for it in asked { th { (it.member.name) } } }
            } }
            @for Asked { member, report } in asked {
                @let links = report.as_ref().map_or(&[][..], |it| it.links());
                tr {
                    th { (member.name) }
                    @if report.is_err() {
                        td.(Tone::Plain) colspan=(asked.len().min(COLUMNS_MAX)) { "no answer" }
                    } @else if is_grid {
                        @for from in asked {
                            @match links.iter().find(|link| link.from == from.member.name) {
                                Some(link) => (cell(link, "")),
                                None => td {},
                            }
                        }
                    } @else {
                        @for link in links { (cell(link, &format!("{}: ", link.from))) }
                    }
                }
            }
        }
    }
}

fn cell(link: &LinkView, label: &str) -> Markup {
    let (tone, text) = match (link.state, link.figures) {
        (LinkState::Silent, _) => (Tone::Bad, "silent".into()),
        (LinkState::Heard, None) => (Tone::Good, "heard".into()),
        (LinkState::Heard, Some(it)) => {
            let tone = if it.loss_percent < LOSS_PERCENT_OF_NOTE { Tone::Good } else { Tone::Wary };
            (tone, format!("{} ms · {}% lost", it.delay_ms, it.loss_percent))
        }
    };
    html! { td.(tone) { (label) (text) } }
}
