//! `quorate chaos` on each kind.

use anyhow::{Result, ensure};
use quorate_harness::client::Endpoint;
use serde_json::json;

use crate::bed::Bed;
use crate::bft;
use crate::chaos::{Chaos, MESH_CHECKS, PER_KEY_CHECKS, SERVICE_CHECKS, STORE_CHECKS};
use crate::mesh::Mesh;
use crate::service::{self, Desk, FRONT_ENDS};
use crate::store::{Fate, Store};

pub async fn an_experiment_on_a_store_passes_and_leaves_only_its_users_keys(
    bed: &impl Bed,
) -> Result<()> {
    let (store, roll) = Store::found(bed, json!({"faultInjection": true})).await?;
    // The second lies right beside the experiment's own.
    let keys = ["a", "quorate-chaos/mine"];
    for key in keys {
        bed.quorate(&format!("put kv {key} 1")).await?;
    }
    let steps = [
        "--fault",
        "kill leader",
        "--fault",
        "lose-volume store-1",
        "--fault",
        "diverge store-2",
        "--fault",
        "partition leader",
    ];
    let outcome = Chaos::pass(bed, &steps, STORE_CHECKS).await?;
    outcome.expect_event("kv-store-1 has lost its volume")?;
    let evidence = bed.evidence("kv-store-2").await?.to_string();
    ensure!(evidence.contains("quorate-chaos/"), "another key than its own diverged: {evidence}");
    ensure!(
        outcome.0["incidents"][0]["what"] == format!("kill {}", roll.leader),
        "{}",
        outcome.0["incidents"]
    );

    let left = store.endpoint(&roll.leader).connect().await?.list("", false).await?;
    ensure!(left.iter().map(|it| &it.key).eq(keys), "{left:?}");
    Ok(())
}

pub async fn an_experiment_on_a_per_key_store_passes(bed: &impl Bed) -> Result<()> {
    let (store, roll) =
        Store::found(bed, json!({"protocol": "PerKey", "faultInjection": true})).await?;
    bed.quorate("put kv 0 mine").await?;
    Chaos::pass(bed, &["--fault", "corrupt store-0", "--key-prefix", "a b?/"], PER_KEY_CHECKS)
        .await?;
    store.expect(&roll, &[("kv-store-0", Fate::Rebuilt)]).await?;
    store.expect_event("MemberRevoked", "a b?/").await?;
    let left = store.endpoint("kv-store-1").connect().await?.list("", false).await?;
    ensure!(left.iter().map(|it| &it.key).eq(["0"]), "{left:?}");
    Ok(())
}

pub async fn an_experiment_on_a_bft_cluster_passes(bed: &impl Bed) -> Result<()> {
    let (cluster, roll) = bft::found(bed, json!({})).await?;
    let outcome =
        Chaos::pass(bed, &["--fault", "lie replica-2 and kill gateway-1"], STORE_CHECKS).await?;
    outcome.expect_event("kv-replica-2 gave 3 wrong replies")?;
    let fates = [("kv-replica-2", Fate::Rebuilt), ("kv-gateway-1", Fate::Rebuilt)];
    cluster.expect(&roll, &fates).await.map(drop)
}

pub async fn an_experiment_on_a_service_passes_and_leaves_its_fleet_alone(
    bed: &impl Bed,
) -> Result<()> {
    let (service, roll) = service::found(bed).await?;
    let books = async || {
        let mut desk = Desk::at(&service.target, FRONT_ENDS[0]).await?;
        let bookings = desk.json(("GET", "managers/MTLM0001/bookings"), None, "".into()).await?;
        let bookings: serde_json::Value = serde_json::from_slice(bookings.body())?;
        anyhow::Ok((
            desk.soap("listAvailableVehicle MTLM0001").await?,
            bookings["bookings"].clone(),
        ))
    };
    bed.quorate("customer kv MTLU1111 reserve MTL1001 2031-06-01 2031-06-03").await?;
    let before = books().await?;
    Chaos::pass(bed, &["-f", "reservations-liar-and-crash.yaml"], SERVICE_CHECKS).await?;
    service
        .expect(&roll, &[("kv-replica-2", Fate::Rebuilt), ("kv-replica-1", Fate::Restarted)])
        .await?;
    ensure!(books().await? == before, "the books have changed");
    Ok(())
}

/// With time to spare, for a busy machine.
pub async fn an_experiment_on_a_mesh_passes(bed: &impl Bed) -> Result<()> {
    Mesh::found(bed, json!({"faultInjection": true, "tolerance": "3s"})).await?;
    let arguments = ["--fault", "kill", "--fault", "partition", "--detect-within", "2m"];
    let outcome = Chaos::pass(bed, &arguments, MESH_CHECKS).await?;
    ensure!(outcome.0["checks"][0]["examined"] == 4, "{}", outcome.0["checks"]);
    Ok(())
}
