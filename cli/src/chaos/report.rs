//! An outcome as one HTML file, which loads nothing and runs no script.

use maud::{Markup, html};
use quorate_chaos::{Check, Finding, Outcome, Verdict};

use super::chart;
use super::summary::{clock, offence_cells, short_time, verdict};
use crate::pages::{Tone, grouped, page, pill, timeline_entry};

pub fn render(outcome: &Outcome) -> String {
    let title = format!("{:?}: chaos on {}", outcome.verdict, outcome.name);
    let started = outcome.started.strftime("%Y-%m-%d %H:%M:%S UTC");
    let masthead = html! { span { "Chaos report" } span.end { (started) } };
    let body = html! {
        main.report {
            (heading(outcome))
            (figures(outcome))
            (checks(outcome))
            @for check in outcome.checks.iter().filter(|it| !it.operations.is_empty()) {
                (offences(check))
            }
            (charts(outcome))
            @if !outcome.incidents.is_empty() { (incidents(outcome)) }
            @if !outcome.events.is_empty() { (events(outcome)) }
        }
    };
    page(&title, masthead, body)
}

fn heading(outcome: &Outcome) -> Markup {
    let tone = match outcome.verdict {
        Verdict::Passed => Tone::Good,
        Verdict::Failed => Tone::Bad,
        Verdict::Stopped | Verdict::Interrupted => Tone::Wary,
    };
    html! {
        section {
            h1 { (outcome.experiment.as_deref().unwrap_or("Chaos")) " on " (outcome.name) }
            p.muted {
                (outcome.kind)
                @if let Some(namespace) = &outcome.namespace { " in namespace " (namespace) }
                " · " (short_time(outcome.seconds)) " · seed " (outcome.seed)
            }
            @if let Some(description) = &outcome.description { p #description { (description) } }
            p #verdict .banner .(tone) { (verdict(outcome)) }
            @for litter in &outcome.left_behind { p.banner.(Tone::Wary) { "Left behind: " (litter) } }
        }
    }
}

fn figures(outcome: &Outcome) -> Markup {
    let healed = outcome.incidents.iter().filter(|it| it.healed_at.is_some()).count();
    let tiles = [
        (
            "Longest pause",
            short_time(outcome.longest_pause_ms / 1e3),
            format!("at {}", clock(outcome.longest_pause_at)),
        ),
        (
            "Time to heal",
            outcome.longest_heal_seconds.map_or("–".into(), short_time),
            "at worst, from fault to Ready".into(),
        ),
        ("Faults healed", healed.to_string(), format!("of {}", outcome.incidents.len())),
        (
            "Requests answered",
            grouped(outcome.answered),
            format!("{} failed", grouped(outcome.failed)),
        ),
    ];
    html! {
        section.tiles {
            @for (label, figure, remark) in tiles {
                div.card { div.label { (label) } div.figure { (figure) } div.muted { (remark) } }
            }
        }
    }
}

fn checks(outcome: &Outcome) -> Markup {
    let tone = |check: &Check| match check.result {
        Finding::Passed => Tone::Good,
        Finding::Failed => Tone::Bad,
        Finding::Unproven => Tone::Wary,
        Finding::Skipped => Tone::Plain,
    };
    html! {
        section #checks .card {
            h2 { "Checks" }
            table {
                @for check in &outcome.checks {
                    tr {
                        td.name { (check.name) }
                        td { (pill(tone(check), format!("{:?}", check.result))) }
                        td.prose { (check.detail) }
                    }
                }
            }
        }
    }
}

fn offences(check: &Check) -> Markup {
    html! {
        section #offences .card {
            h2 { "The operations that break " (check.name.to_lowercase()) }
            p.muted.prose {
                "All are on " code { (check.operations[0].key) }
                ". No order of the others explains the one that is marked."
            }
            table {
                tr { @for title in ["Client", "Sent", "Answered", "Call", "Reply"] { th { (title) } } }
                @for offence in &check.operations {
                    tr.culprit[offence.is_culprit] { @for cell in offence_cells(offence) { td.mono { (cell) } } }
                }
            }
        }
    }
}

fn charts(outcome: &Outcome) -> Markup {
    let legend = |keys: &[(&str, &str)]| {
        let keys =
            keys.iter().chain(&[("fault", "fault, until healed"), ("repair", "the manager")]);
        html! { span.legend.end { @for (class, label) in keys { span { i.(class) {} (label) } } } }
    };
    html! {
        section #charts .card {
            header { h2 { "Requests a second" } (legend(&[("failure", "failed requests")])) }
            (chart::throughput(outcome))
            header { h2 { "Latency" } (legend(&[("p50", "median"), ("p99", "99th percentile")])) }
            (chart::latency(outcome))
        }
    }
}

fn incidents(outcome: &Outcome) -> Markup {
    html! {
        section #faults .card {
            h2 { "Faults" }
            table {
                tr { th {} th { "At" } th { "What" } th.number { "Longest pause" } th.number { "Healed in" } }
                @for (number, incident) in (1..).zip(&outcome.incidents) {
                    tr {
                        td { span.badge { (number) } }
                        td.mono { (clock(incident.at)) }
                        td.prose {
                            (incident.what)
                            @if let Some(step) = &incident.step { span.muted { " · " (step) } }
                        }
                        td.number { (short_time(incident.longest_pause_ms / 1e3)) }
                        td.number { (incident.heal_seconds().map_or("not seen".into(), short_time)) }
                    }
                }
            }
        }
    }
}

fn events(outcome: &Outcome) -> Markup {
    html! {
        section #timeline .card {
            h2 { "What the manager did, and why" }
            ol.timeline {
                @for it in &outcome.events {
                    (timeline_entry(&clock(it.at), &it.reason, &it.message, it.is_warning))
                }
            }
        }
    }
}
