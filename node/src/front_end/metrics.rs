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
            gauges
                .add_conduct(state.replicas.iter().map(|(name, (_, conduct))| (name, conduct)))?;
        }
        gauges.render(self.registry.gather())
    }
}
