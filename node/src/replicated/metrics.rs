//! What a replicated member exports to Prometheus. `docs/healing.md` lists it.

use prometheus::{Histogram, IntCounter, IntCounterVec, Opts, Registry, Result};
use quorate_admin::{Phase, Report};

use crate::metrics::{Gauges, Requests, register, registry, seconds};

pub struct Metrics {
    pub registry: Registry,
    pub requests: Requests,
    pub sync_seconds: Histogram,
    pub log_bytes: IntCounter,
    pub leader_changes: IntCounter,
    pub snapshots: IntCounter,
    pub scrubs: IntCounterVec,
}

impl Metrics {
    pub fn new() -> Result<Self> {
        let registry = registry()?;
        let counter = |name, help| register(&registry, IntCounter::new(name, help));
        let counters = |name, help, label| {
            register(&registry, IntCounterVec::new(Opts::new(name, help), &[label]))
        };
        let syncs = seconds("log_sync_seconds", "Time to write and sync one group of records")?;
        Ok(Self {
            requests: Requests::new(&registry)?,
            sync_seconds: register(&registry, Histogram::with_opts(syncs))?,
            log_bytes: counter("log_bytes_total", "Bytes of records written to the log")?,
            leader_changes: counter("leader_changes_total", "Times that a leader was found")?,
            snapshots: counter("snapshots_total", "Snapshots written to disk")?,
            scrubs: counters("scrubs_total", "Scrubs that found nothing wrong", "of")?,
            registry,
        })
    }

    /// The gauges come from the report, and are left out when it does not have them.
    pub fn render(&self, report: Option<&Report>) -> Result<Vec<u8>> {
        let gauges = Gauges::of(report)?;
        let gauge = |name, help, value| gauges.add(name, help, value);
        if let Some(report) = report {
            let is_damaged = matches!(report.phase, Phase::Damaged { .. });
            gauge("damaged", "1 if this member has found damage", is_damaged.into())?;
            gauge("is_leader", "1 if this member leads", report.is_leader().into())?;
        }
        if let Some(state) = report.and_then(Report::replica) {
            gauge(
                "has_leader",
                "1 if this member knows a leader, or in a per-key store a quorum",
                state.has_quorum().into(),
            )?;
            gauge("term", "The round of the highest ballot promised", state.term)?;
            gauge("applied_index", "The last slot applied", state.applied_index)?;
            gauge("silent_peers", "Members that the detector suspects", state.silent.len() as u64)?;
            gauge("keys", "Keys in the store", state.usage.keys)?;
            gauge("revision", "The store's revision", state.usage.revision)?;
            gauge("used_bytes", "What counts against the quota", state.usage.bytes)?;
            gauge(
                "live_bytes",
                "The part of that which no compaction can free",
                state.usage.live_bytes,
            )?;
            let conduct = state.witness.conduct.iter();
            gauges.add_conduct(
                conduct.filter_map(|(id, it)| Some((&state.membership.get(*id)?.name, it))),
            )?;
            if let Some(settings) = state.settings {
                gauge("quota_bytes", "The most that the store may hold", settings.quota_bytes)?;
            }
        }
        gauges.render([self.registry.gather(), prometheus::gather()].concat())
    }
}
