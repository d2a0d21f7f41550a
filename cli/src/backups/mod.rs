//! `quorate backup`, `restore` and `recover`.

mod file;
mod founding;
mod recover;
mod taking;

use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use quorate_access::Target;
use quorate_crds::Status;
use quorate_manager::{Seat, judge_digests};
use serde_json::Value;

pub use file::BackupFile;
pub use founding::{await_blank, found_from, restore};
pub use recover::recover;
pub use taking::{to_file, to_s3};

use crate::status::Inquiry;

const POLL: Duration = Duration::from_millis(200);

/// A resource at one moment, with what its members say.
struct Survey {
    resource: Value,
    status: Status,
    seats: Vec<Seat>,
}

impl Survey {
    async fn take(target: &Target) -> Result<Self> {
        let (resource, asked) = Inquiry::new(target.clone()).ask_all().await?;
        let seats = asked
            .into_iter()
            .map(|it| Seat::heard(&it.member.name, it.member.duty, it.report.ok()));
        let mut seats: Vec<Seat> = seats.collect();
        judge_digests(&mut seats);
        Ok(Self { status: quorate_access::status_of(&resource)?, resource, seats })
    }
}

/// On standard error, if that is a terminal. `amounts` is a template for how far it has got.
pub fn progress_bar(doing: impl Into<String>, total: u64, amounts: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(&format!("{{msg}} {{wide_bar}} {amounts} {{eta}}"));
    ProgressBar::new(total)
        .with_style(style.expect("the template is well formed"))
        .with_message(doing.into())
}

fn bar_of_bytes(doing: String, total: u64) -> ProgressBar {
    progress_bar(doing, total, "{bytes}/{total_bytes}")
}
