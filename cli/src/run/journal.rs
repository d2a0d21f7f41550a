//! A resource's Events in a local run: printed, and kept for the other commands to read.

use anyhow::Result;
use jiff::Timestamp;
use quorate_access::{Event, ResourceFolder};
use quorate_crds::Notice;
use tracing::info;

use super::files;

const EVENTS_KEPT: usize = 200;

pub struct Journal {
    folder: ResourceFolder,
    events: Vec<Event>,
}

impl Journal {
    /// Unreadable history is no reason not to run.
    pub fn open(folder: &ResourceFolder) -> Self {
        Self { folder: folder.clone(), events: folder.read_events().unwrap_or_default() }
    }

    pub fn record(&mut self, Notice { is_warning, reason, message }: Notice) -> Result<()> {
        info!("{}: {reason}: {message}", self.folder.name);
        self.events.push(Event {
            time: Timestamp::now(),
            reason: reason.into(),
            message,
            is_warning,
        });
        self.events.drain(..self.events.len().saturating_sub(EVENTS_KEPT));
        files::replace(&self.folder.events(), serde_json::to_vec_pretty(&self.events)?)
    }
}
