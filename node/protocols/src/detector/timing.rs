use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A peer that announces a longer period is held to this one.
pub const PERIOD_MAX: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Timing {
    /// Between two heartbeats to one peer.
    pub period: Duration,
    /// How long a heartbeat waits for its answer before it is sent again.
    pub ack_timeout: Duration,
    pub retries: u8,
    /// How late a heartbeat may be. It must leave room for the retries.
    pub tolerance: Duration,
}

impl Timing {
    /// Seven heartbeats in a row must be lost for a suspicion.
    pub const DEFAULT: Self = Self {
        period: Duration::from_millis(500),
        ack_timeout: Duration::from_millis(100),
        retries: 5,
        tolerance: Duration::from_millis(700),
    };

    /// How long a peer with the same timing may be silent on a steady network.
    pub fn timeout(&self) -> Duration {
        self.period + self.tolerance
    }
}
