//! What the metrics of all roles share.

use prometheus::core::Collector;
use prometheus::proto::MetricFamily;
use prometheus::{
    Encoder, GaugeVec, Histogram, HistogramOpts, HistogramVec, IntCounterVec, Opts, Registry,
    Result, TextEncoder, exponential_buckets,
};
use quorate_admin::Report;
use quorate_api::Unavailable;
use quorate_protocols::voting::Conduct;

pub fn registry() -> Result<Registry> {
    Registry::new_custom(Some("quorate".into()), None)
}

pub fn register<C: Collector + Clone + 'static>(
    registry: &Registry,
    metric: Result<C>,
) -> Result<C> {
    let metric = metric?;
    registry.register(Box::new(metric.clone()))?;
    Ok(metric)
}

pub fn seconds(name: &str, help: &str) -> Result<HistogramOpts> {
    Ok(HistogramOpts::new(name, help).buckets(exponential_buckets(0.000_125, 2.0, 17)?))
}

/// Of a role that serves clients.
pub struct Requests {
    pub write_seconds: Histogram,
    pub read_seconds: Histogram,
    failures: IntCounterVec,
}

impl Requests {
    pub fn new(registry: &Registry) -> Result<Self> {
        let times = seconds("request_seconds", "Time to answer a client's request")?;
        let times = register(registry, HistogramVec::new(times, &["kind"]))?;
        let failures = Opts::new("request_failures_total", "Requests that got no reply");
        Ok(Self {
            write_seconds: times.with_label_values(&["write"]),
            read_seconds: times.with_label_values(&["read"]),
            failures: register(registry, IntCounterVec::new(failures, &["cause"]))?,
        })
    }

    pub async fn measure<T>(
        &self,
        seconds: &Histogram,
        request: impl Future<Output = std::result::Result<T, Unavailable>>,
    ) -> std::result::Result<T, Unavailable> {
        let started = std::time::Instant::now();
        let outcome = request.await;
        match &outcome {
            Ok(_) => seconds.observe(started.elapsed().as_secs_f64()),
            Err(cause) => self.failures.with_label_values(&[format!("{cause:?}")]).inc(),
        }
        outcome
    }
}

/// Gauges that are made afresh for each scrape, so that none outlives what it is about.
pub struct Gauges(Registry);

impl Gauges {
    /// Begins with what every role reports.
    pub fn of(report: Option<&Report>) -> Result<Self> {
        let gauges = Self(registry()?);
        if let Some(certified) = report.and_then(|report| report.certified.as_ref()) {
            let help = "When the first of this member's certificates expires";
            let expires = certified.expires.min(certified.supplied.expires.unwrap_or(i64::MAX));
            gauges.add("certificate_expiry_timestamp_seconds", help, expires as u64)?;
        }
        let delay =
            gauges.family("link_delay_seconds", "How late a peer's heartbeats are", &["peer"])?;
        let loss = gauges.family("link_loss_ratio", "The share of them that is lost", &["peer"])?;
        let timeout =
            gauges.family("link_timeout_seconds", "How long it may be silent", &["peer"])?;
        for link in report.map_or(&[][..], Report::links) {
            let (Some(figures), peer) = (link.figures, [&link.from]) else { continue };
            delay.with_label_values(&peer).set(f64::from(figures.delay_ms) / 1e3);
            loss.with_label_values(&peer).set(f64::from(figures.loss_percent) / 1e2);
            timeout.with_label_values(&peer).set(f64::from(figures.timeout_ms) / 1e3);
        }
        Ok(gauges)
    }

    pub fn add(&self, name: &str, help: &str, value: u64) -> Result<()> {
        self.family(name, help, &[])?.with_label_values::<&str>(&[]).set(value as f64);
        Ok(())
    }

    pub fn family(&self, name: &str, help: &str, labels: &[&str]) -> Result<GaugeVec> {
        register(&self.0, GaugeVec::new(Opts::new(name, help), labels))
    }

    /// What a voter has seen of each replica, by name.
    pub fn add_conduct<'a>(
        &self,
        replicas: impl Iterator<Item = (&'a String, &'a Conduct)>,
    ) -> Result<()> {
        let strikes = self.family("replica_strikes", "Wrong replies in a row", &["replica"])?;
        let silences =
            self.family("replica_silences", "Batches in a row with no reply", &["replica"])?;
        for (name, conduct) in replicas {
            strikes.with_label_values(&[name]).set(conduct.strikes.into());
            silences.with_label_values(&[name]).set(conduct.silences as f64);
        }
        Ok(())
    }

    /// With the `others`, in Prometheus' text format.
    pub fn render(self, others: Vec<MetricFamily>) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        TextEncoder::new().encode(&[others, self.0.gather()].concat(), &mut text)?;
        Ok(text)
    }
}
