//! What the manager has told people about a resource.

use jiff::Timestamp;
use k8s_openapi::api::core::v1 as kubernetes;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Event {
    /// By the manager's clock. Kubernetes merges repeats, and this is then the last.
    pub time: Timestamp,
    pub reason: String,
    pub message: String,
    pub is_warning: bool,
}

impl Event {
    pub(crate) fn from_kubernetes(event: kubernetes::Event) -> Option<Self> {
        let repeated = event.series.and_then(|series| series.last_observed_time);
        let precise = repeated.or(event.event_time).map(|time| time.0);
        Some(Self {
            time: precise.or(event.last_timestamp.map(|time| time.0))?,
            reason: event.reason?,
            message: event.message?,
            is_warning: event.type_.is_some_and(|it| it == "Warning"),
        })
    }
}
