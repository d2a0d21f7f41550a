//! Throughput and latency over time as SVG, with the faults and the manager's steps marked.

use maud::{Markup, html};
use quorate_chaos::{Outcome, Point};

use super::summary::{clock, short_time};

const WIDTH: f64 = 1040.0;
const HEIGHT: f64 = 230.0;
const LEFT: f64 = 56.0;
const RIGHT: f64 = WIDTH - 14.0;
const TOP: f64 = 26.0;
const BOTTOM: f64 = HEIGHT - 38.0;
/// Past this many, the faults' labels would overlap.
const LABELS_MAX: usize = 40;
const TICK_SECONDS: [f64; 12] =
    [1.0, 2.0, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 600.0, 1800.0, 3600.0, 10_800.0];

struct Chart<'a>(&'a Outcome);

pub fn throughput(outcome: &Outcome) -> Markup {
    let peak = outcome.samples.iter().map(|it| it.per_second).fold(4.0, f64::max);
    let unit = 10f64.powf((peak / 4.0).log10().floor());
    let mut steps = [1.0, 2.0, 5.0].into_iter().map(|it| it * unit);
    let step = steps.find(|step| peak / step <= 5.0).unwrap_or(10.0 * unit);
    let (chart, lines) = (Chart(outcome), (peak / step).ceil());
    let ticks = (0..=lines as u32).map(f64::from).map(|it| (it / lines, (it * step).to_string()));
    let line = chart.line(|it| Some(it.per_second / (lines * step)));
    let end = chart.x(outcome.samples.last().map_or(0.0, |it| it.at));
    let series = html! {
        @if !line.is_empty() {
            path.area d={ (line) "L" (end) "," (BOTTOM) "H" (LEFT) "Z" } {}
        }
        path.line d=(line) {}
        @for point in outcome.samples.iter().filter(|it| it.failed > 0) {
            circle.failure cx=(chart.x(point.at)) cy=(BOTTOM) r="3.5" {
                title { (point.failed) " failed at " (clock(point.at)) }
            }
        }
    };
    chart.frame("Requests answered a second", ticks, series)
}

/// On a logarithmic scale.
pub fn latency(outcome: &Outcome) -> Markup {
    let all = || outcome.samples.iter().flat_map(|it| [it.p50_ms, it.p99_ms]).flatten();
    let low = all().fold(1.0, f64::min).max(0.01).log10().floor();
    let high = all().fold(10.0, f64::max).log10().ceil();
    let share = |millis: f64| ((millis.log10() - low) / (high - low)).max(0.0);
    let decades = (low as i32..=high as i32).map(|power| 10f64.powi(power));
    let ticks = decades.map(|millis| (share(millis), short_time(millis / 1e3).replace(".0", "")));
    let chart = Chart(outcome);
    let series = html! {
        path.line.p99 d=(chart.line(|it| it.p99_ms.map(share))) {}
        path.line d=(chart.line(|it| it.p50_ms.map(share))) {}
    };
    chart.frame("Latency of the answered requests", ticks, series)
}

impl Chart<'_> {
    fn x(&self, at: f64) -> f64 {
        tenths(LEFT + (RIGHT - LEFT) * (at / self.0.seconds.max(1.0)).min(1.0))
    }

    /// It breaks where there is no value.
    fn line(&self, share: impl Fn(&Point) -> Option<f64>) -> String {
        let (mut path, mut command) = (String::new(), 'M');
        for point in &self.0.samples {
            path.extend(
                share(point).map(|share| format!("{command}{},{}", self.x(point.at), y(share))),
            );
            command = if share(point).is_some() { 'L' } else { 'M' };
        }
        path
    }

    /// Each tick is a share of the height, and its label.
    fn frame(
        &self,
        title: &str,
        ticks: impl Iterator<Item = (f64, String)>,
        series: Markup,
    ) -> Markup {
        let Outcome { seconds, incidents, events, .. } = self.0;
        let step = TICK_SECONDS.into_iter().find(|step| seconds / step <= 12.0).unwrap_or(*seconds);
        html! {
            svg.chart viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } role="img" aria-label=(title) {
                @for (share, label) in ticks {
                    line.grid x1=(LEFT) x2=(RIGHT) y1=(y(share)) y2=(y(share)) {}
                    text x=(LEFT - 8.0) y=(y(share) + 4.0) text-anchor="end" { (label) }
                }
                @for at in (0..=(seconds / step) as u32).map(|it| f64::from(it) * step) {
                    text x=(self.x(at)) y=(HEIGHT - 6.0) text-anchor="middle" { (clock(at)) }
                }
                @for (number, incident) in (1..).zip(incidents) {
                    @let (from, to) = (self.x(incident.at), self.x(incident.healed_at.unwrap_or(*seconds)));
                    g.fault {
                        title { (number) ": " (incident.what) }
                        rect x=(from) y=(TOP) width=(tenths(to - from)) height=(BOTTOM - TOP) {}
                        line x1=(from) x2=(from) y1=(TOP) y2=(BOTTOM) {}
                        @if incidents.len() <= LABELS_MAX {
                            circle cx=(from) cy=(TOP - 12.0) r="9" {}
                            text x=(from) y=(TOP - 8.0) text-anchor="middle" { (number) }
                        }
                    }
                }
                (series)
                @for event in events {
                    path.repair d={ "M" (self.x(event.at)) "," (BOTTOM + 5.0) "l5,6l-5,6l-5,-6z" } {
                        title { (event.message) }
                    }
                }
            }
        }
    }
}

fn y(share: f64) -> f64 {
    tenths(BOTTOM - (BOTTOM - TOP) * share)
}

fn tenths(length: f64) -> f64 {
    (length * 10.0).round() / 10.0
}
