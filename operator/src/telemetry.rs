//! The operator's own probes and metrics.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use kube::ResourceExt;
use kube::runtime::reflector::Store;
use prometheus::core::{Collector, Desc};
use prometheus::proto::MetricFamily;
use prometheus::{
    HistogramTimer, HistogramVec, IntCounter, IntCounterVec, IntGaugeVec, Opts, Registry,
    TextEncoder, histogram_opts,
};
use quorate_crds::Kind;
use tokio::net::TcpListener;

use crate::controller::Guarded;

pub struct Telemetry {
    registry: Registry,
    is_ready: AtomicBool,
    passes: HistogramVec,
    failures: IntCounterVec,
    actions: IntCounterVec,
    api_writes: IntCounterVec,
}

impl Telemetry {
    pub fn new() -> Result<Self> {
        let registry = Registry::new_custom(Some("quorate_operator".into()), None)?;
        let counter = |name, help, labels| {
            let counter = IntCounterVec::new(Opts::new(name, help), labels)?;
            registry.register(Box::new(counter.clone())).map(|()| counter)
        };
        let passes = histogram_opts!("pass_seconds", "The time of one pass over one resource");
        let passes = HistogramVec::new(passes, &["kind"])?;
        registry.register(Box::new(passes.clone()))?;
        Ok(Self {
            is_ready: AtomicBool::new(false),
            passes,
            failures: counter("failures_total", "Passes that met a problem", &["kind", "reason"])?,
            actions: counter("actions_total", "Steps of the replica manager", &["kind", "reason"])?,
            api_writes: counter("api_writes_total", "Writes to the API server", &["object"])?,
            registry,
        })
    }

    pub fn set_ready(&self) {
        self.is_ready.store(true, Ordering::Relaxed);
    }

    pub fn time_pass(&self, kind: &str) -> HistogramTimer {
        self.passes.with_label_values(&[kind]).start_timer()
    }

    pub fn count_failure(&self, kind: &str, reason: &str) {
        self.failures.with_label_values(&[kind, reason]).inc();
    }

    pub fn count_action(&self, kind: &str, reason: &str) {
        self.actions.with_label_values(&[kind, reason]).inc();
    }

    pub fn api_writes(&self, object: &str) -> IntCounter {
        self.api_writes.with_label_values(&[object])
    }

    pub fn publish_conditions<K: Kind>(&self, resources: Store<Guarded<K>>) -> Result<()> {
        let help = "1 while a resource's condition is True, and otherwise 0";
        let options = Opts::new("condition", help).const_label("kind", K::kind(&()));
        let gauges = IntGaugeVec::new(options, &["namespace", "name", "condition"])?;
        let options =
            Opts::new("last_backup_timestamp_seconds", "When the last backup in S3 was taken");
        let backups =
            IntGaugeVec::new(options.const_label("kind", K::kind(&())), &["namespace", "name"])?;
        Ok(self.registry.register(Box::new(Conditions { resources, gauges, backups }))?)
    }

    pub async fn serve(self: Arc<Self>, port: u16) -> Result<()> {
        let readiness = async |State(this): State<Arc<Self>>| {
            if this.is_ready.load(Ordering::Relaxed) {
                StatusCode::OK
            } else {
                StatusCode::SERVICE_UNAVAILABLE
            }
        };
        let metrics = async |State(this): State<Arc<Self>>| {
            let text = TextEncoder.encode_to_string(&this.registry.gather());
            text.map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
        };
        let router = Router::new()
            .route("/livez", get(async || StatusCode::OK))
            .route("/readyz", get(readiness))
            .route("/metrics", get(metrics))
            .with_state(self);
        // The first serves both families. The second is for a kernel without IPv6.
        let addresses: [SocketAddr; 2] =
            [(Ipv6Addr::UNSPECIFIED, port).into(), (Ipv4Addr::UNSPECIFIED, port).into()];
        let listener = TcpListener::bind(&addresses[..]).await;
        let listener = listener.with_context(|| format!("listening on port {port}"))?;
        Ok(axum::serve(listener, router).await?)
    }
}

/// Read from the cache at each scrape, so that a deleted resource leaves no series behind.
struct Conditions<K: Kind> {
    resources: Store<Guarded<K>>,
    gauges: IntGaugeVec,
    backups: IntGaugeVec,
}

impl<K: Kind> Collector for Conditions<K> {
    fn desc(&self) -> Vec<&Desc> {
        [self.gauges.desc(), self.backups.desc()].concat()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        self.gauges.reset();
        self.backups.reset();
        for resource in self.resources.state() {
            // One that hibernates has none, so that it sets off no alert.
            let awake = resource.0.as_ref().ok().filter(|it| !it.common().hibernated);
            let Some(status) = awake.and_then(K::status) else { continue };
            let (namespace, name) = (resource.namespace().unwrap_or_default(), resource.name_any());
            if let Some(backup) = &status.backup {
                self.backups.with_label_values(&[&namespace, &name]).set(backup.time.0.as_second());
            }
            for condition in &status.conditions {
                let gauge = self.gauges.with_label_values(&[&namespace, &name, &condition.type_]);
                gauge.set(status.holds(&condition.type_).into());
            }
        }
        [self.gauges.collect(), self.backups.collect()].concat()
    }
}
