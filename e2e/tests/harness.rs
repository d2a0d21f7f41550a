//! The harness against real etcd: it passes a sound store, and fails one that really goes wrong.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Result, ensure};
use quorate_e2e::etcd::{EtcdCluster, standing};
use quorate_harness::client::{ClientError, Endpoint};
use quorate_harness::history::{Call, Outcome, Problem, Reply};
use quorate_harness::load::{Load, LoadError, Request};
use quorate_harness::pause::PauseProbe;
use quorate_harness::workload::{Consistency, Discrepancy, Mix, Workload, WorkloadError};

fn addresses(cluster: &EtcdCluster) -> Vec<SocketAddr> {
    cluster.members.iter().map(|member| member.address).collect()
}

#[tokio::test]
async fn a_sound_store_passes_until_an_acknowledged_key_goes_missing() -> Result<()> {
    let etcd = EtcdCluster::start(3).await?;
    let workload = Workload::start(addresses(&etcd), Mix::ReadsAndWrites, 1).await?;
    let recording = workload.finish().await?;
    let swaps = |won| {
        recording.history.iter().any(|it| match (it.call, it.outcome) {
            (Call::CompareAndSwap { .. }, Outcome::Completed { reply, .. }) => {
                (reply == Reply::Written) == won
            }
            _ => false,
        })
    };
    assert!(swaps(true) && swaps(false), "the clients did not contend");

    let (member, key) = (addresses(&etcd)[0], recording.ledger.acknowledged().next().unwrap());
    member.connect().await?.delete(key.clone()).await?;
    match recording.ledger.verify(&member, Consistency::Linearizable).await {
        Err(WorkloadError::Ledger { discrepancy, .. }) => {
            assert_eq!(discrepancy, Discrepancy::Lost { count: 1, first: key.clone() });
        }
        other => panic!("{other:?}"),
    }
    etcd.stop().await
}

#[tokio::test]
async fn a_split_brain_fails() -> Result<()> {
    let halves = [EtcdCluster::start(1).await?, EtcdCluster::start(1).await?];
    let members = halves.iter().flat_map(addresses).collect();
    match Workload::start(members, Mix::ReadsAndWrites, 1).await?.finish().await.map(drop) {
        Err(WorkloadError::History(violation)) => {
            assert!(matches!(violation.problem, Problem::NotLinearizable(_)), "{violation}");
        }
        other => panic!("{other:?}"),
    }
    Ok(())
}

#[tokio::test]
async fn a_store_that_stops_answering_fails() -> Result<()> {
    let etcd = EtcdCluster::start(1).await?;
    let mut workload = Workload::start(addresses(&etcd), Mix::ReadsAndWrites, 1).await?;
    etcd.stop().await?;
    workload.patience = Duration::from_millis(500);
    let outcome = workload.finish().await.map(drop);
    assert!(matches!(outcome, Err(WorkloadError::TooFewSuccesses { .. })), "{outcome:?}");
    Ok(())
}

#[tokio::test]
async fn the_load_counts_only_what_the_store_did() -> Result<()> {
    let etcd = EtcdCluster::start(1).await?;
    let (members, brief) = (addresses(&etcd), Duration::from_millis(200));
    let load = Load { clients: 8, connections: 2, keys: 50, value_bytes: 256 };
    assert!(matches!(load.run(&members, Request::Get, brief).await, Err(LoadError::Missing(_))));
    assert_eq!(load.fill(&members).await?.operations(), 50);
    load.run(&members, Request::Get, brief).await?;
    let puts = load.run(&members, Request::Put, brief).await?.operations();

    let mut client = members[0].connect().await?;
    let revision = client.put("last".into(), "".into()).await?.header.unwrap().revision;
    // An empty store is at revision 1.
    assert_eq!(revision as u64, 1 + 50 + puts + 1);
    let refusal = client.put("".into(), "".into()).await.unwrap_err();
    assert!(matches!(&refusal, ClientError::Status { code, .. } if code == "3"), "{refusal}");
    etcd.stop().await
}

#[tokio::test]
async fn the_pause_probe_sees_an_election() -> Result<()> {
    let mut etcd = EtcdCluster::start(3).await?;
    let mut followers = Vec::new();
    for address in addresses(&etcd) {
        if !standing(address).await?.leads {
            followers.push(address);
        }
    }
    let probe = PauseProbe::start(&followers).await?;
    let leader = etcd.members.iter_mut().find(|member| !followers.contains(&member.address));
    leader.unwrap().process.kill().await?;
    // No follower stands for election before half of its one-second timeout, however fast it is.
    let pause = probe.finish().await?;
    ensure!(pause > Duration::from_millis(500), "{pause:?}");
    etcd.stop().await
}
