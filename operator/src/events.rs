//! Kubernetes Events.

use k8s_openapi::api::core::v1::ObjectReference;
use kube::Client;
use kube::runtime::events::{Event, EventType, Recorder};
use prometheus::IntCounter;
use quorate_crds::names;
use tracing::warn;

use crate::problem::call;
use crate::telemetry::Telemetry;

/// The API server refuses a longer note.
const NOTE_BYTES_MAX: usize = 1024;

pub struct Events {
    recorder: Recorder,
    writes: IntCounter,
}

impl Events {
    pub fn new(client: Client, telemetry: &Telemetry) -> Self {
        let recorder = Recorder::new(client, names::OPERATOR.into());
        Self { recorder, writes: telemetry.api_writes("Event") }
    }

    /// A failure is only logged, since no repair should wait for an Event.
    pub async fn publish(
        &self,
        about: &ObjectReference,
        type_: EventType,
        reason: &str,
        note: &str,
    ) {
        // The recorder merges Events that differ only in their note, and keeps the first. With the
        // note's hash in the action it merges true repeats alone.
        let action = format!("Reconcile-{}", &blake3::hash(note.as_bytes()).to_hex()[..8]);
        let note = Some(note[..note.floor_char_boundary(NOTE_BYTES_MAX)].into());
        let event = Event { type_, reason: reason.into(), note, action, secondary: None };
        self.writes.inc();
        if let Err(problem) = call(self.recorder.publish(&event, about)).await {
            warn!(reason, "could not record an Event: {problem}");
        }
    }
}
