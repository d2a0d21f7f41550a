//! What a front end exports. `docs/reservations.md` lists it.

use prometheus::{Registry, Result};
use quorate_admin::Report;

use crate::metrics::{Gauges, Requests, registry};

pub struct Metrics {
    pub registry: Registry,
    pub requests: Requests,
}

impl Metrics {
    pub fn new() -> Result<Self> {
        let registry = registry()?;
        Ok(Self { requests: Requests::new(&registry)?, registry })
    }

    pub fn render(&self, report: Option<&Report>) -> Result<Vec<u8>> {
        let gauges = Gauges::of(report)?;
        if let Some(state) = report.and_then(Report::front_end) {
            gauges.add(
                "in_touch",
                "1 if a request could be answered now",
                state.is_in_touch.into(),
            )?;
            let patience = gauges.family(
                "patience_seconds",
                "The wait before a request is sent again",
                &[],
            )?;
            patience.with_label_values::<&str>(&[]).set(state.patience_ms as f64 / 1e3);
            let strikes =
                gauges.family("replica_strikes", "Wrong replies in a row", &["replica"])?;
            let silences = gauges.family(
                "replica_silences",
                "Batches in a row with no reply",
                &["replica"],
            )?;
            for (name, (_, conduct)) in &state.replicas {
                strikes.with_label_values(&[name]).set(conduct.strikes.into());
                silences.with_label_values(&[name]).set(conduct.silences as f64);
            }
        }
        gauges.render(self.registry.gather())
    }
}
