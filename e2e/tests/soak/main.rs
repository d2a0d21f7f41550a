//! Slow scenarios, and long runs of random faults. `make soak` sets the cluster up.
//!
//! `QUORATE_SOAK` is the length of each random run, and `QUORATE_SEED` repeats its choice of
//! faults.

mod experiments;
mod random;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use quorate_crds::{Cause, Status};
use quorate_e2e::bed::{Bed, KindBed, LocalBed, STORE_KIND, expect_event};
use quorate_e2e::bft;
use quorate_e2e::mesh::Mesh;
use quorate_e2e::mishap::Mishap;
use quorate_e2e::nodes::Node;
use quorate_e2e::service::{self, Desk, FRONT_ENDS, REPLICAS, Traffic, Upon};
use quorate_e2e::store::{Fate, Roll, Store, finish_unharmed};
use quorate_e2e::subject::Subject;
use quorate_e2e::suites::{Server, Suite};
use quorate_e2e::wait::until;
use quorate_harness::faults::Faults;
use quorate_harness::load::{Load, Request};
use quorate_harness::workload::Mix;
use serde_json::json;

quorate_e2e::test_further_scenarios!(KindBed::open, KindBed::open_alone);

const LENGTH_DEFAULT: &str = "10m";

fn length() -> Result<Duration> {
    let length = std::env::var("QUORATE_SOAK").unwrap_or(LENGTH_DEFAULT.into());
    humantime::parse_duration(&length).context("QUORATE_SOAK")
}

fn seed() -> Result<u64> {
    let given = std::env::var("QUORATE_SEED");
    given.map_or(Ok(fastrand::u64(..1_000_000)), |seed| seed.parse().context("QUORATE_SEED"))
}

/// There is enough data for snapshots and log truncation, and more keeps coming.
#[tokio::test]
async fn a_large_busy_store_is_rebuilt_and_recovers_from_its_snapshots() -> Result<()> {
    let scenario = async |bed: &LocalBed| {
        let (store, roll) = Store::found(bed, json!({"historyRetention": "1s"})).await?;
        let workload = store.workload(Mix::ReadsAndWrites).await?;
        let load = Load { clients: 16, connections: 2, keys: 20_000, value_bytes: 4096 };
        let (leader, victim) = ([store.endpoint(&roll.leader)], roll.followers()[0]);
        until("a snapshot", async || {
            load.fill(&leader).await?;
            Ok(store.faults.in_volume(victim, "ls snapshot-*").await?)
        })
        .await?;
        let busy = load.run(&leader, Request::Put, Duration::from_secs(10));
        let (written, roll) = tokio::join!(busy, Mishap::LostVolume.befall(&store, &roll, victim));
        let (_, roll) = (written?, roll?);

        store.kill(&roll, &roll.names()).await?;
        workload.finish().await?;
        load.run(&[store.endpoint(victim)], Request::Get, Duration::from_secs(1)).await?;
        Ok(())
    };
    LocalBed::open().await?.run(scenario).await
}

/// There are enough requests for snapshots and for trimming the sequencers' history.
#[tokio::test]
async fn a_large_busy_service_is_rebuilt_and_recovers_from_its_snapshots() -> Result<()> {
    const VEHICLES: usize = 150_000;
    let scenario = async |bed: &LocalBed| {
        let (service, roll) = service::found(bed).await?;
        let traffic = Traffic::start(&service.target, Upon::RepeatWithItsKey).await?;
        let stock = async || service::stock(service::desks(&service, 256).await?, VEHICLES).await;
        until("snapshots", async || {
            stock().await?;
            service.faults.in_volume(&roll.leader, "ls snapshot-*").await?;
            Ok(service.faults.in_volume(REPLICAS[0], "ls snapshot-*").await?)
        })
        .await?;
        let repairs = async {
            let roll = Mishap::LostVolume.befall(&service, &roll, REPLICAS[1]).await?;
            Mishap::LostVolume.befall(&service, &roll, &roll.leader).await
        };
        let ((), roll) = tokio::try_join!(stock(), repairs)?;
        let report = service.target.report(&roll.leader).await?;
        let history = report.replica().and_then(|it| it.sequencer.as_ref());
        ensure!(history.is_some_and(|it| it.trimmed > 0), "{history:?}");

        service.kill(&roll, &roll.names()).await?;
        traffic.finish().await?;
        let mut desk = Desk::at(&service.target, FRONT_ENDS[0]).await?;
        let listing = desk.soap("listAvailableVehicle BNFM0001").await?;
        ensure!(listing.matches(" SUV ").count() == VEHICLES, "vehicles are missing");
        service::expect_equal_digests(&service).await
    };
    LocalBed::open().await?.run(scenario).await
}

#[tokio::test]
async fn rebuilds_of_one_member_back_off_and_then_halt() -> Result<()> {
    let scenario = async |bed: &LocalBed| {
        let (store, mut roll) = Store::found(bed, json!({})).await?;
        let workload = store.workload(Mix::ReadsAndWrites).await?;
        let victim = roll.followers()[0].to_owned();
        let is_held_back = async |reason| store.has_condition(Status::READY, false, reason).await;
        for rebuild in 1..=5 {
            store.faults.lose_volumes(&[&victim]).await?;
            if rebuild > 2 {
                until("a back-off", async || is_held_back("RebuildBackOff").await).await?;
            }
            roll = store.expect(&roll, &[(&victim, Fate::Rebuilt)]).await?;
        }
        store.faults.lose_volumes(&[&victim]).await?;
        let status = until("a halt", async || is_held_back("RebuildHalted").await).await?;
        ensure!(status.holds(Status::AVAILABLE), "{status:?}");

        // As the condition's message advises.
        bed.apply(json!({"paused": true})).await?;
        until("the pause", async || is_held_back("Paused").await).await?;
        bed.apply(json!({"paused": false})).await?;
        store.expect(&roll, &[(&victim, Fate::Rebuilt)]).await?;
        workload.finish().await?;
        Ok(())
    };
    LocalBed::open().await?.run(scenario).await
}

#[tokio::test]
async fn a_mesh_reports_a_stopped_node_before_kubernetes_and_remembers_it() -> Result<()> {
    let scenario = async |bed: &KindBed| {
        let (mesh, _) = Mesh::found(bed, json!({"placement": "EveryNode"})).await?;
        let node = Node::spare(bed).await?;
        let before = mesh.member(&node.name).await?;
        node.kill().await?;
        let reported = async {
            mesh.suspected(&node.name, Cause::Unknown).await?;
            mesh.suspected(&node.name, Cause::NodeDown).await?;
            let words =
                format!("on node {} is not heard by its peers: its node is down", node.name);
            expect_event(bed, "MemberSuspected", &words).await?;
            ensure!(!bed.events().await?.contains("MemberRestarted"), "it was replaced");
            Ok(())
        }
        .await;
        node.start().await?;
        reported?;
        mesh.renewed(&before).await?;

        let back = mesh.member(&node.name).await?;
        mesh.faults.terminate(back.pod.as_deref().context("it has no pod")?).await?;
        let history = mesh.renewed(&back).await?.history;
        let kept: Vec<_> =
            history.iter().map(|it| (&it.member, it.failures, it.last_cause)).collect();
        ensure!(kept == [(&node.name, 1, Cause::NodeDown)], "{history:?}");
        Ok(())
    };
    KindBed::open_alone().await?.run(scenario).await
}

#[tokio::test]
async fn a_drain_is_no_failure_of_a_mesh() -> Result<()> {
    let scenario = async |bed: &KindBed| {
        let (mesh, status) = Mesh::found(bed, json!({"replicas": 5})).await?;
        let node = Node::spare(bed).await?.name;
        let (moved, staying): (Vec<_>, Vec<_>) =
            status.members.iter().partition(|it| it.node.as_ref() == Some(&node));
        let events = mesh.follow(&staying[0].name, None).await?;
        let drained = bed.kubectl(&format!("drain {node} --ignore-daemonsets --timeout 2m")).await;
        let status = mesh.renewed(moved.first().context("the node has no member")?).await;
        bed.kubectl(&format!("uncordon {node}")).await?;
        drained?;
        ensure!(status?.history.is_empty() && events.alarms().is_empty(), "{:?}", events.alarms());
        Ok(())
    };
    KindBed::open_alone().await?.run(scenario).await
}

/// At their default sizes, but for the grace.
async fn on_a_spare_node(
    kind: &str,
    ordeal: impl AsyncFnOnce(&Store<'_, KindBed>, &Roll, &Node<'_>, Vec<&str>) -> Result<()>,
) -> Result<()> {
    let scenario = async |bed: &KindBed| {
        let mut spec = if kind == service::KIND { service::spec() } else { json!({}) };
        spec["deadNodeGrace"] = "10s".into();
        let (store, roll) = Store::found_as(bed, kind, spec).await?;
        let (node, status) = (Node::spare(bed).await?, store.is_ready().await?);
        let tenants = status.members.iter().filter(|it| it.node.as_ref() == Some(&node.name));
        let tenants: Vec<&str> = tenants.map(|member| &*member.name).collect();
        ensure!(!tenants.is_empty(), "{} has no member", node.name);
        ordeal(&store, &roll, &node, tenants).await
    };
    KindBed::open_alone().await?.run(scenario).await
}

/// Runs `disturbance` under the kind's checked load.
async fn under_load(
    store: &Store<'_, KindBed>,
    upon: Upon,
    disturbance: impl Future<Output = Result<Roll>>,
) -> Result<()> {
    if store.target.kind() == service::KIND {
        let traffic = Traffic::start(&store.target, upon).await?;
        disturbance.await?;
        return traffic.finish().await;
    }
    let workload = store.roaming_workload().await?;
    disturbance.await?;
    match upon {
        Upon::FailTheTest => finish_unharmed(workload).await.map(drop),
        Upon::RepeatWithItsKey => Ok(workload.finish().await.map(drop)?),
    }
}

/// Kind's volumes cannot move, so their members wait for the node.
#[tokio::test]
async fn a_drain_fails_no_request() -> Result<()> {
    for kind in [STORE_KIND, bft::KIND, service::KIND] {
        on_a_spare_node(kind, async |store, roll, node, tenants| {
            let (bed, name) = (store.bed, &node.name);
            let drain = async {
                let drained =
                    bed.kubectl(&format!("drain {name} --ignore-daemonsets --timeout 2m")).await;
                bed.kubectl(&format!("uncordon {name}")).await?;
                let fates: Vec<_> =
                    tenants.iter().map(|it| (*it, roll.fate_if_restarted(it))).collect();
                drained.and(store.expect(roll, &fates).await)
            };
            under_load(store, Upon::FailTheTest, drain).await
        })
        .await?;
    }
    Ok(())
}

#[tokio::test]
async fn the_members_on_a_dead_node_are_replaced() -> Result<()> {
    for kind in [STORE_KIND, bft::KIND, service::KIND] {
        on_a_spare_node(kind, async |store, roll, node, tenants| {
            let outage = async {
                node.kill().await?;
                let replaced = async {
                    store
                        .expect_event("MemberRevoked", "is tied to a node that has been down")
                        .await?;
                    let fates: Vec<_> = tenants.iter().map(|it| (*it, Fate::Rebuilt)).collect();
                    store.expect(roll, &fates).await
                }
                .await;
                node.start().await?;
                // Whatever the node still holds of the old members changes nothing.
                store.expect(&replaced?, &[]).await
            };
            under_load(store, Upon::RepeatWithItsKey, outage).await
        })
        .await?;
    }
    Ok(())
}

#[tokio::test]
async fn the_rust_clients_suite_passes_as_on_etcd() -> Result<()> {
    Suite::ETCD_CLIENT.check(Server::Quorate(Subject::PaxosStore)).await?;
    Suite::ETCD_CLIENT.check(Server::Quorate(Subject::BftWithLiar)).await
}

#[tokio::test]
async fn the_suite_of_aetcd_passes_with_a_liar() -> Result<()> {
    Suite::AETCD.check(Server::Quorate(Subject::BftWithLiar)).await
}

/// The numbers that the other tests expect are really etcd's.
#[tokio::test]
async fn etcd_passes_what_the_suites_are_said_to() -> Result<()> {
    for suite in [Suite::ETCD3GW, Suite::AETCD, Suite::ETCD_CLIENT] {
        suite.check(Server::Etcd).await?;
    }
    Ok(())
}
