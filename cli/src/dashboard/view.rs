//! The page: a card for each resource, and one timeline.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use maud::{Markup, html};
use quorate_admin::Verdict;
use quorate_crds::{Condition, MemberState, Status};

use super::matrix;
use super::survey::{Sighting, Survey};
use crate::pages::{Tone, grouped, page, pill, timeline_entry};
use crate::status::{Overview, Row, verdict};

const EVENTS_SHOWN_MAX: usize = 100;
const DIGEST_DIGITS: usize = 8;

pub fn render(Survey { place, sightings }: &Survey) -> String {
    let masthead = html! { span { (place) } span #pulse .dot.good.end { "live" } };
    let all = sightings.as_deref().unwrap_or_default();
    let body = html! {
        main.dashboard {
            div {
                @match sightings {
                    Err(error) => (problem(error)),
                    Ok(all) if all.is_empty() => p.card.muted { "There is no resource in " (place) " yet." },
                    Ok(all) => @for sighting in all { (card(sighting)) },
                }
            }
            (timeline(all))
        }
        script src="live.js" {}
    };
    page(&format!("Quorate: {place}"), masthead, body)
}

fn problem(error: &anyhow::Error) -> Markup {
    html! { p.banner.(Tone::Bad) { (format!("{error:#}")) } }
}

fn card(Sighting { target, overview, .. }: &Sighting) -> Markup {
    html! {
        section.card data-resource=(target.name()) {
            header {
                h2 { (target.name()) }
                span.muted {
                    (target.kind())
                    @if let Some(protocol) = overview.as_ref().ok().map(|it| it.text("/spec/protocol")).filter(|it| !it.is_empty()) {
                        " · " (protocol)
                    }
                    @if let Some(namespace) = target.namespace() { " · " (namespace) }
                }
                @if let Ok(overview) = overview {
                    span.conditions.end { @for it in &overview.status.conditions { (condition(it)) } }
                }
            }
            @match overview {
                Ok(overview) => (details(overview)),
                Err(error) => (problem(error)),
            }
        }
    }
}

fn condition(condition: &Condition) -> Markup {
    let Condition { type_: name, message, .. } = condition;
    let (tone, text) = match &*condition.status {
        "True" => (Tone::Good, name.clone()),
        "False" if name == Status::AVAILABLE || name == Status::CONSISTENT => {
            (Tone::Bad, format!("Not {name}"))
        }
        "False" => (Tone::Wary, format!("Not {name}")),
        _ => (Tone::Plain, format!("{name}?")),
    };
    html! { span title=(message) { (pill(tone, text)) } }
}

fn details(overview: &Overview) -> Markup {
    let trouble = overview.status.condition(Status::READY).filter(|it| it.status != "True");
    let tone = if overview.status.holds(Status::AVAILABLE) { Tone::Wary } else { Tone::Bad };
    html! {
        @if let Some(usage) = overview.usage() { p.muted { (usage) } }
        @if let Some(ready) = trouble { p.banner.(tone) { (ready.message) } }
        table.members {
            tr {
                th { "Member" } th { "State" } th { "Now" }
                @if overview.is_mesh {
                    th.number { "Failures" } th.digest { "Node" }
                } @else {
                    th.number { "Applied" } th.number { "Lag" } th.digest { "Digest" }
                }
            }
            @for row in overview.rows() { (member(&row, overview.is_mesh)) }
        }
        @if overview.has_matrix() { (matrix::render(&overview.asked)) }
        @for note in overview.notes() { p.notes.muted.prose { (note) } }
    }
}

fn member(row: &Row, is_mesh: bool) -> Markup {
    let tone = row.stored.map_or(Tone::Plain, |stored| match stored.state {
        MemberState::Healthy => Tone::Good,
        MemberState::Joining => Tone::Busy,
        MemberState::Suspected => Tone::Wary,
        MemberState::Faulty => Tone::Bad,
    });
    let node = row.stored.and_then(|it| it.node.as_deref());
    let number =
        |number: Option<u64>| html! { td.number { (number.map(grouped).unwrap_or_default()) } };
    html! {
        tr data-member=(row.member.name) {
            td.name title=[node] { (row.member.name) }
            td.state { span.dot.(tone) { (row.state().unwrap_or("Unknown".into())) } }
            td.now.prose {
                @if row.is_leader { (pill(Tone::Busy, row.activity)) } @else { span.muted { (row.activity) } }
                @for fault in row.faults.unwrap_or_default() { " " (pill(Tone::Bad, fault)) }
            }
            @if is_mesh {
                td.number { (row.failures) } td.digest.muted { (node.unwrap_or_default()) }
            } @else {
                (number(row.applied)) (number(row.lag)) td.digest { (digest(row)) }
            }
        }
    }
}

fn digest(row: &Row) -> Markup {
    let tone = |it| match it {
        Verdict::Agrees => Tone::Good,
        Verdict::Differs | Verdict::Disputed => Tone::Bad,
        Verdict::Unknown => Tone::Plain,
    };
    html! {
        @if let Some((position, digest)) = row.digest {
            code title={ (digest) " at " (position) } { (digest.to_string()[..DIGEST_DIGITS]) } " "
        }
        @if let Some(it) = row.verdict { (pill(tone(it), verdict(it))) }
    }
}

/// Newest first, in this machine's time zone.
fn timeline(sightings: &[Sighting]) -> Markup {
    let mut events: Vec<_> = (sightings.iter())
        .flat_map(|it| it.events.iter().flatten().map(|event| (event, it.target.name())))
        .collect();
    events.sort();
    let zone = TimeZone::system();
    let today = Timestamp::now().to_zoned(zone.clone()).date();
    let when = |time: Timestamp| {
        let time = time.to_zoned(zone.clone());
        time.strftime(if time.date() == today { "%H:%M:%S" } else { "%b %-d, %H:%M" }).to_string()
    };
    html! {
        aside #timeline .card {
            h2 { "What the manager did, and why" }
            @if let Some(error) = sightings.iter().find_map(|it| it.events.as_ref().err()) {
                (problem(error))
            } @else if events.is_empty() {
                p.muted { "Nothing lately." }
            }
            ol.timeline {
                @for (it, name) in events.iter().rev().take(EVENTS_SHOWN_MAX) {
                    (timeline_entry(&format!("{name} · {}", when(it.time)), &it.reason, &it.message, it.is_warning))
                }
            }
        }
    }
}
