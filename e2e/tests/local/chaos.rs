//! Experiments that must not pass, or need a password to.

use anyhow::{Result, ensure};
use nix::sys::signal::kill;
use quorate_admin::Fault;
use quorate_e2e::bed::{Bed, LocalBed, expect_refused};
use quorate_e2e::chaos::{Chaos, Outcome};
use quorate_e2e::etcd::Etcdctl;
use quorate_e2e::mesh::Mesh;
use quorate_e2e::service;
use quorate_e2e::store::{Fate, Roll, Store};
use quorate_e2e::tools::quorate;
use quorate_e2e::wait::until;
use quorate_harness::client::Endpoint;
use quorate_harness::faults::{Faults, Signal};
use serde_json::json;

/// Puts every volume back as it was a little earlier, as a careless restore of disk images would.
/// The members cannot tell, so they really lose writes.
async fn observe_a_rollback(
    store: &Store<'_, LocalBed>,
    roll: &Roll,
    witness: &str,
) -> Result<Outcome> {
    let chaos = Chaos::start(store.bed, &["--observe-only", "--duration", "1h"])?;
    let names = roll.names();
    let progress = async || {
        let applied = async || {
            anyhow::Ok(
                store.target.report(witness).await?.replica().map_or(0, |it| it.applied_index),
            )
        };
        let goal = until("a report", applied).await? + 300;
        until("more writes", async || {
            ensure!(applied().await? > goal, "there are too few");
            Ok(())
        })
        .await
    };
    let while_frozen = async |script: &str, then| {
        store.faults.signal(&names, Signal::SIGSTOP).await?;
        for name in names.iter().filter(|name| store.target.role_of(name).has_disk) {
            store.faults.in_volume(name, script).await?;
        }
        anyhow::Ok(store.faults.signal(&names, then).await?)
    };
    progress().await?;
    while_frozen(r#"cp -a . "$PWD.image""#, Signal::SIGCONT).await?;
    progress().await?;
    while_frozen(r#"rm -r ./*; cp -a "$PWD.image/." ."#, Signal::SIGKILL).await?;
    // Unless it has seen enough already.
    let pid = chaos.pid()?;
    let interrupt = async {
        progress().await?;
        kill(pid, Signal::SIGINT)?;
        std::future::pending().await
    };
    tokio::select! {
        outcome = chaos.finish("Failed") => outcome,
        failure = interrupt => failure,
    }
}

#[tokio::test]
async fn a_store_that_loses_writes_fails() -> Result<()> {
    let scenario = async |bed: &LocalBed| {
        let (store, roll) = Store::found(bed, json!({"replicas": 1})).await?;
        let outcome = observe_a_rollback(&store, &roll, &roll.leader).await?;
        let failed = outcome.checks("Failed");
        ensure!(
            failed.contains(&"No lost writes") && failed.contains(&"Watch order"),
            "{}",
            outcome.0["checks"]
        );
        Ok(())
    };
    LocalBed::open().await?.run(scenario).await
}

#[tokio::test]
async fn a_service_that_loses_bookings_fails() -> Result<()> {
    let scenario = async |bed: &LocalBed| {
        let (service, roll) = service::found(bed).await?;
        let outcome = observe_a_rollback(&service, &roll, service::REPLICAS[0]).await?;
        ensure!(outcome.checks("Failed") == ["Bookings and budgets"], "{}", outcome.0["checks"]);
        Ok(())
    };
    LocalBed::open().await?.run(scenario).await
}

#[tokio::test]
async fn a_mesh_that_is_slower_than_it_should_be_fails() -> Result<()> {
    let scenario = async |bed: &LocalBed| {
        Mesh::found(bed, json!({"faultInjection": true, "tolerance": "3s"})).await?;
        let arguments = ["--fault", "mute", "--detect-within", "1s"];
        let outcome = Chaos::start(bed, &arguments)?.finish("Failed").await?;
        ensure!(outcome.checks("Failed") == ["Detection time"], "{}", outcome.0["checks"]);
        Ok(())
    };
    LocalBed::open().await?.run(scenario).await
}

/// Paused, so that the manager does not end the fault with a restart.
#[tokio::test]
async fn an_interrupted_experiment_leaves_no_fault_and_no_key() -> Result<()> {
    let scenario = async |bed: &LocalBed| {
        let (store, roll) =
            Store::found(bed, json!({"faultInjection": true, "paused": true})).await?;
        let faults = async || anyhow::Ok(store.target.report("kv-store-1").await?.faults);
        for signal in [Signal::SIGINT, Signal::SIGTERM] {
            store.ready().await?;
            let chaos = Chaos::start(bed, &["--fault", "partition store-1", "--hold", "10m"])?;
            until("the fault", async || {
                ensure!(faults().await?.len() == 2, "it is not in force");
                Ok(())
            })
            .await?;
            kill(chaos.pid()?, signal)?;
            chaos.finish("Interrupted").await?;
            ensure!(faults().await?.is_empty(), "a fault is left");
            let left = store.endpoint(&roll.leader).connect().await?.list("", false).await?;
            ensure!(left.is_empty(), "{} keys are left", left.len());
        }
        Ok(())
    };
    LocalBed::open().await?.run(scenario).await
}

#[tokio::test]
async fn an_experiment_stops_at_trouble_that_it_did_not_plan() -> Result<()> {
    let scenario = async |bed: &LocalBed| {
        let (store, roll) = Store::found(bed, json!({"faultInjection": true})).await?;
        let steps = ["--fault", "delay=1ms store-0", "--fault", "kill store-0", "--hold", "10m"];
        let mut chaos = Chaos::start(bed, &steps)?;
        chaos.wait_for("delay=1ms kv-store-0").await?;
        store.inject("kv-store-2", Fault::Corrupt).await?;
        let outcome = chaos.finish("Stopped").await?;
        ensure!(outcome.0["reason"].to_string().contains("kv-store-2"), "{}", outcome.0["reason"]);
        ensure!(store.target.report("kv-store-0").await?.faults.is_empty(), "a fault is left");
        store.expect(&roll, &[("kv-store-2", Fate::Rebuilt)]).await.map(drop)
    };
    LocalBed::open().await?.run(scenario).await
}

/// The status says `Ready` throughout, since the manager is stopped.
#[tokio::test]
async fn an_experiment_does_not_strike_on_top_of_a_fault_that_the_status_lacks() -> Result<()> {
    let scenario = async |bed: &LocalBed| {
        let (service, _) = service::found(bed).await?;
        bed.signal_manager(Signal::SIGSTOP).await?;
        service.faults.kill(&service::REPLICAS[..1]).await?;
        let outcome =
            Chaos::start(bed, &["--fault", "lose-volume tolerated"])?.finish("Stopped").await;
        bed.signal_manager(Signal::SIGCONT).await?;
        let Outcome(outcome) = outcome?;
        ensure!(outcome["reason"].to_string().contains("kv-replica-0 is not ready"), "{outcome}");
        ensure!(outcome["incidents"] == json!([]), "{outcome}");
        Ok(())
    };
    LocalBed::open().await?.run(scenario).await
}

#[tokio::test]
async fn an_experiment_needs_no_rights_beyond_its_own_prefix() -> Result<()> {
    let scenario = async |bed: &LocalBed| {
        let (store, _) = Store::found(bed, json!({})).await?;
        let etcdctl = Etcdctl::with(&store.target.client_credentials().await?)?;
        for command in [
            "user add root:secret",
            "user add player:word",
            "role add team",
            "role grant-permission team readwrite team/ --prefix",
            "user grant-role player team",
            "auth enable",
        ] {
            etcdctl.run(&bed.client_port(&store.target).await?, command).await?;
        }
        expect_refused(bed.quorate("chaos kv --yes").await, "QUORATE_USER")?;
        let mut player = quorate()?;
        player.env("QUORATE_USER", "player:word");
        let arguments = ["--yes", "--fault", "kill", "--key-prefix", "team/"];
        Chaos::start_with(player, bed, &arguments)?.finish("Passed").await.map(drop)
    };
    LocalBed::open().await?.run(scenario).await
}
