//! The reservation service at its worst. `tests/reservations.rs` takes its faults one at a time.

use anyhow::Result;
use quorate_admin::Fault;
use quorate_harness::faults::{Faults, Signal};
use serde_json::json;

use super::admission::expect_refusals;
use crate::bed::Bed;
use crate::service::{self, KIND, REPLICAS, Traffic, Upon};
use crate::store::Fate;

pub async fn bookings_outlive_a_liar_with_two_crashes_and_then_a_crash_of_all(
    bed: &impl Bed,
) -> Result<()> {
    let (service, roll) = service::found(bed).await?;
    let [liar, killed, ..] = REPLICAS;
    let traffic = Traffic::start(&service.target, Upon::FailTheTest).await?;
    let victims = [killed, &roll.leader];
    let kill = async { Ok(service.faults.signal(&victims, Signal::SIGKILL).await?) };
    tokio::try_join!(kill, service.inject(liar, Fault::Lie))?;
    let fates = [(liar, Fate::Rebuilt), (killed, Fate::Restarted), (&roll.leader, Fate::Restarted)];
    let roll = service.expect(&roll, &fates).await?;
    traffic.finish().await?;
    service::expect_equal_digests(&service).await?;

    let traffic = Traffic::start(&service.target, Upon::RepeatWithItsKey).await?;
    service.kill(&roll, &roll.names()).await?;
    traffic.finish().await?;
    service::expect_equal_digests(&service).await
}

pub async fn a_service_that_cannot_work_is_refused_by_field(bed: &impl Bed) -> Result<()> {
    let vehicle = |id, price| json!({"id": id, "plate": "P 1", "type": "SUV", "price": price});
    let specs = [
        ("spec.replicas", json!({"replicas": 2})),
        ("spec.sequencers", json!({"sequencers": 0})),
        ("spec.frontends", json!({"frontends": 17})),
        ("spec.offices", json!({"offices": []})),
        ("spec.offices", json!({"offices": ["MTL", "mtl"]})),
        ("spec.offices", json!({"offices": ["MTL", "MTL"]})),
        ("spec.budget", json!({"budget": -1})),
        ("spec.budget", json!({"budget": 10.005})),
        ("spec.pricing", json!({"pricing": "PerHour"})),
        ("spec.fleet", json!({"fleet": [vehicle("YUL1", 1.0)]})),
        ("spec.fleet", json!({"fleet": [vehicle("MTL1", 0.001)]})),
        ("spec.fleet", json!({"fleet": [vehicle("MTL1", 1.0), vehicle("MTL1", 2.0)]})),
        ("spec.clientCertificates", json!({"clientCertificates": [{"name": "root"}]})),
        (
            "spec.clientCertificates",
            json!({"clientCertificates": [{"name": "manager"}], "clientSecurity": "TLS"}),
        ),
    ];
    expect_refusals(bed, KIND, specs).await
}
