//! Durations in a spec.

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub(crate) const NEVER: &str = "Never";

/// A duration or `Never`, kept as it was written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct TimeSpan {
    text: String,
    duration: Option<Duration>,
}

impl TimeSpan {
    /// `None` is `Never`.
    pub fn duration(&self) -> Option<Duration> {
        self.duration
    }
}

impl From<Duration> for TimeSpan {
    fn from(duration: Duration) -> Self {
        Self { text: humantime::format_duration(duration).to_string(), duration: Some(duration) }
    }
}

impl TryFrom<String> for TimeSpan {
    type Error = humantime::DurationError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let duration = (text != NEVER).then(|| humantime::parse_duration(&text)).transpose()?;
        Ok(Self { text, duration })
    }
}

impl From<TimeSpan> for String {
    fn from(span: TimeSpan) -> Self {
        span.text
    }
}
