//! What a person needs to find out why a member went wrong, kept before its disk is wiped.

use std::time::Duration;

use anyhow::Context;
use quorate_admin::{Report, Verdict};
use quorate_manager::{Action, Seat, copies};
use serde::Serialize;
use tracing::warn;

use crate::Platform;
use crate::members::{Members, ORDER_DEADLINE, within};

/// The rebuild waits for it.
const COMPARISON_DEADLINE: Duration = Duration::from_secs(20);

#[derive(Serialize)]
pub(crate) struct Evidence {
    member: String,
    node: Option<String>,
    time: String,
    finding: String,
    differences: Vec<String>,
    /// Every member's, with its recent digests.
    reports: Vec<Report>,
}

impl Evidence {
    pub fn of(action: &Action, seats: &[Seat]) -> Option<Self> {
        let seat = seats.iter().find(|seat| Some(&seat.name) == action.suspect.as_ref())?;
        let reports = seats.iter().filter_map(|seat| seat.report.clone());
        Some(Self {
            member: seat.name.clone(),
            node: seat.site.node.clone(),
            time: time::OffsetDateTime::now_utc().to_string(),
            finding: action.message.clone(),
            differences: Vec::new(),
            reports: reports.map(|report| Report { certified: None, ..report }).collect(),
        })
    }

    /// No repair waits for evidence that cannot be kept.
    pub async fn keep(&self, members: &Members<'_, impl Platform>) {
        let keeping = async {
            let instance = members.instance(&self.member)?;
            members.platform.keep_evidence(instance, &serde_json::to_string(self)?).await
        };
        if let Err(error) = within(ORDER_DEADLINE, keeping).await {
            warn!(member = self.member, "could not keep the evidence: {error:#}");
        }
    }

    /// Has a sound member compare its keys with the suspect's. A liar's state would prove nothing.
    pub async fn add_differences(mut self, members: &Members<'_, impl Platform>, seats: &[Seat]) {
        let is_it = |it: &&Seat| {
            it.name == self.member && it.duty.is_none() && it.digest == Verdict::Differs
        };
        let suspect = seats.iter().find(is_it).and_then(|seat| seat.report.as_ref()?.replica());
        let Some(suspect) = suspect.and_then(|it| it.membership.named(&self.member)) else {
            return;
        };
        let comparing = async {
            let sound = copies(seats).into_iter().find(|copy| copy.is_sound());
            let mut client = members.client(&sound.context("no member is sound")?.via).await?;
            Ok(client.compare_with(suspect).await?)
        };
        let outcome = within(COMPARISON_DEADLINE, comparing).await;
        self.differences = outcome.unwrap_or_else(|error| vec![format!("not compared: {error:#}")]);
        self.keep(members).await;
    }
}
