//! Long runs of `quorate chaos`, with every fault, on every kind and protocol.

use anyhow::{Context, Result};
use futures::future::join_all;
use quorate_e2e::bed::{Bed, KindBed, LocalBed, STORE_KIND, has_condition};
use quorate_e2e::chaos::{Chaos, MESH_CHECKS, PER_KEY_CHECKS, SERVICE_CHECKS, STORE_CHECKS};
use quorate_e2e::wait::until;
use quorate_e2e::{bft, mesh, service};
use serde_json::{Value, json};

type Subject = (&'static str, Value, &'static [&'static str]);

fn stores() -> [Subject; 3] {
    [
        (STORE_KIND, json!({"protocol": "MultiPaxos"}), STORE_CHECKS),
        (STORE_KIND, json!({"protocol": "RingBroadcast", "replicas": 5}), STORE_CHECKS),
        (STORE_KIND, json!({"protocol": "PerKey"}), PER_KEY_CHECKS),
    ]
}

/// The mesh has time to spare, since it shares two cores with all the rest.
fn other_kinds() -> [Subject; 3] {
    [
        (bft::KIND, json!({}), STORE_CHECKS),
        (service::KIND, json!({}), SERVICE_CHECKS),
        (mesh::KIND, json!({"replicas": 5, "tolerance": "2s"}), MESH_CHECKS),
    ]
}

async fn side_by_side<B: Bed>(
    open: impl AsyncFn() -> Result<B>,
    subjects: &[Subject],
) -> Result<()> {
    let (length, seed) = (format!("{}s", crate::length()?.as_secs()), crate::seed()?.to_string());
    let experiment = async |(kind, spec, checks): &Subject| {
        let scenario = async |bed: &B| {
            let mut spec = spec.clone();
            spec["faultInjection"] = true.into();
            let target = bed.apply_as(kind, spec.clone()).await?;
            until("Ready", async || {
                has_condition(&target, "Ready", true, "AllMembersHealthy").await
            })
            .await?;
            let outcome =
                Chaos::pass(bed, &["--duration", &length, "--seed", &seed], checks).await?.0;
            let faults = outcome["incidents"].as_array().map_or(0, Vec::len);
            eprintln!("{kind} {spec}: {faults} faults, {} requests", outcome["answered"]);
            Ok(())
        };
        open()
            .await?
            .run(scenario)
            .await
            .with_context(|| format!("{kind} {spec}, QUORATE_SEED={seed}"))
    };
    let failures =
        join_all(subjects.iter().map(experiment)).await.into_iter().filter_map(Result::err);
    let failures: Vec<_> = failures.map(|failure| format!("{failure:#}")).collect();
    anyhow::ensure!(failures.is_empty(), "{}", failures.join("\n\n"));
    Ok(())
}

/// One after another, since all at once would starve Kubernetes.
#[tokio::test]
async fn on_everything() -> Result<()> {
    side_by_side(KindBed::open, &stores()).await?;
    side_by_side(KindBed::open, &other_kinds()).await?;
    side_by_side(LocalBed::open, &[stores(), other_kinds()].concat()).await
}
