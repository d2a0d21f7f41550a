//! What a member of a mesh exports. `docs/mesh.md` lists it.

use prometheus::{IntCounter, IntCounterVec, Opts, Registry, Result};
use quorate_admin::Report;
use quorate_protocols::mesh::{Dropped, State};

use crate::metrics::{Gauges, register, registry};

pub struct Metrics {
    registry: Registry,
    dropped: IntCounterVec,
    pub sent_bytes: IntCounter,
}

impl Metrics {
    pub fn new() -> Result<Self> {
        let registry = registry()?;
        let dropped = Opts::new("mesh_datagrams_dropped_total", "Datagrams that were refused");
        let dropped = register(&registry, IntCounterVec::new(dropped, &["reason"]))?;
        for reason in Dropped::ALL {
            dropped.with_label_values(&[label(reason)]).reset();
        }
        let sent = IntCounter::new("mesh_sent_bytes_total", "Bytes of datagrams, without headers");
        Ok(Self { dropped, sent_bytes: register(&registry, sent)?, registry })
    }

    pub fn count_dropped(&self, reason: Dropped) {
        self.dropped.with_label_values(&[label(reason)]).inc();
    }

    /// Only trouble gets a series of its own, or their number would be the square of the mesh's size.
    pub fn render(&self, report: Option<&Report>, listed: Option<usize>) -> Result<Vec<u8>> {
        let gauges = Gauges::of(report)?;
        if let (Some(mesh), Some(listed)) = (report.and_then(Report::mesh), listed) {
            gauges.add("mesh_members", "Members on the list", listed as u64)?;
            let help = "1 for each member that is suspected";
            let suspected =
                gauges.family("mesh_suspected", help, &["member", "member_pod", "member_node"])?;
            for member in mesh.members.iter().filter(|member| member.state == State::Suspected) {
                let [pod, node] =
                    [&member.pod, &member.node].map(|it| it.as_deref().unwrap_or_default());
                suspected.with_label_values(&[&member.name, pod, node]).set(1.0);
            }
            let help = "1 for each link on which a live member is not heard";
            let cuts = gauges.family("mesh_link_cut", help, &["from", "to", "one_way"])?;
            for cut in &mesh.cuts {
                cuts.with_label_values(&[&cut.from, &cut.to, &cut.one_way.to_string()]).set(1.0);
            }
        }
        gauges.render(self.registry.gather())
    }
}

fn label(reason: Dropped) -> String {
    format!("{reason:?}").to_lowercase()
}
