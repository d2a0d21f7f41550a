//! A local store as a stand-in for etcd: beside the real one, and under its real clients.

mod administration;
mod apiserver;
mod etcdctl;
mod faults;
#[path = "../../../node/api/tests/api/grpc_client.rs"]
mod grpc_client;
#[path = "../../../node/services/tests/kv/random.rs"]
mod random;
mod replies;
mod watches;

use std::net::SocketAddr;

use anyhow::Result;
use quorate_e2e::bed::{Bed, LocalBed};
use quorate_e2e::etcd::EtcdCluster;
use quorate_e2e::store::Store;
use quorate_e2e::suites::{Server, Suite};
use serde_json::json;

/// Gives the test a new etcd and a new store, in that order.
async fn side_by_side(test: impl AsyncFnOnce([SocketAddr; 2])) -> Result<()> {
    let scenario = async |bed: &LocalBed| {
        let etcd = EtcdCluster::start(1).await?;
        let (store, roll) =
            Store::found(bed, json!({"replicas": 1, "clientSecurity": "Plaintext"})).await?;
        test([etcd.members[0].address, store.addresses().await?[&roll.leader]]).await;
        etcd.stop().await
    };
    LocalBed::open().await?.run(scenario).await
}

#[tokio::test]
async fn the_suite_of_etcd3gw_passes() -> Result<()> {
    Suite::ETCD3GW.check(Server::Quorate).await
}

#[tokio::test]
async fn the_suite_of_aetcd_passes() -> Result<()> {
    Suite::AETCD.check(Server::Quorate).await
}
