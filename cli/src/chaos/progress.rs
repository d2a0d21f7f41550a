//! An experiment as it goes, on standard error: a line for each thing that happens and, on a
//! terminal, a bar with the present figures.

use std::io::{self, Write};

use indicatif::{ProgressBar, ProgressStyle};
use quorate_access::Target;
use quorate_chaos::{News, Plan};

use super::summary::{clock, heading, short_time};

pub struct Progress(ProgressBar);

impl Progress {
    pub fn start(target: &Target, plan: &Plan) -> Self {
        let style = ProgressStyle::with_template("{prefix} {bar:20} {wide_msg}");
        let bar = ProgressBar::new(plan.length().as_secs());
        let progress = Self(bar.with_style(style.expect("the template is well formed")));
        progress.line(&heading(target, plan));
        progress
    }

    pub fn show(&self, news: News) {
        let (at, label, text) = match news {
            News::Pulse { at, latest, doing } => {
                let latest = latest.map_or(String::new(), |it| {
                    let p99 = it
                        .p99_ms
                        .map_or(String::new(), |it| format!(", p99 {}", short_time(it / 1e3)));
                    format!("{} requests/s{p99}: ", it.per_second)
                });
                self.0.set_position(at as u64);
                self.0.set_prefix(clock(at));
                return self.0.set_message(format!("{latest}{doing}"));
            }
            News::Began(incident) => (incident.at, "fault", incident.what.clone()),
            News::Healed(incident) => {
                let took = short_time(incident.heal_seconds().unwrap_or_default());
                let pause = short_time(incident.longest_pause_ms / 1e3);
                (
                    incident.healed_at.unwrap_or_default(),
                    "healed",
                    format!("in {took}; the longest pause was {pause}"),
                )
            }
            News::Event(entry) => (entry.at, "manager", entry.message.clone()),
            News::Note { at, text } => (at, "", text.into()),
        };
        self.line(&format!("{}  {label:8}{text}", clock(at)));
    }

    /// The experiment must clear up even if nobody reads.
    fn line(&self, text: &str) {
        let _ = self.0.suspend(|| writeln!(io::stderr(), "{text}"));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
