//! A local store as a stand-in for etcd: beside the real one, and under its real clients.

mod administration;
mod apiserver;
mod etcdctl;
mod faults;
mod gateways;
#[path = "../../../node/api/tests/api/grpc_client.rs"]
mod grpc_client;
#[path = "../../../node/services/tests/kv/random.rs"]
mod random;
mod replies;
mod watches;

use std::net::SocketAddr;

use anyhow::{Context, Result};
use quorate_e2e::bed::LocalBed;
use quorate_e2e::etcd::EtcdCluster;
use quorate_e2e::store::{Roll, Store};
use quorate_e2e::subject::Subject;
use quorate_e2e::suites::{Server, Suite};
use serde_json::json;

/// Declares each test once for each [`Subject`].
macro_rules! test_each_subject {
    ($($test:ident),+) => {
        $crate::test_each_subject!(@ paxos_store, PaxosStore, $($test),+);
        $crate::test_each_subject!(@ bft_with_liar, BftWithLiar, $($test),+);
    };
    (@ $module:ident, $subject:ident, $($test:ident),+) => {
        mod $module {$(
            #[tokio::test]
            async fn $test() -> anyhow::Result<()> {
                super::$test(super::Subject::$subject).await
            }
        )+}
    };
}
use test_each_subject;

test_each_subject!(the_suite_of_etcd3gw_passes);

/// Gives the test a new etcd and a new store, in that order.
async fn side_by_side(subject: Subject, test: impl AsyncFnOnce([SocketAddr; 2])) -> Result<()> {
    let role = if subject == Subject::PaxosStore { "replicas" } else { "gateways" };
    let spec = json!({role: 1, "clientSecurity": "Plaintext"});
    let scenario = async |store: &Store<'_, LocalBed>, _: &Roll| {
        let etcd = EtcdCluster::start(1).await?;
        let (_, ours) = store.addresses().await?.pop_first().context("nobody serves")?;
        test([etcd.members[0].address, ours]).await;
        etcd.stop().await
    };
    subject.run(spec, scenario).await
}

async fn the_suite_of_etcd3gw_passes(subject: Subject) -> Result<()> {
    Suite::ETCD3GW.check(Server::Quorate(subject)).await
}

#[tokio::test]
async fn the_suite_of_aetcd_passes() -> Result<()> {
    Suite::AETCD.check(Server::Quorate(Subject::PaxosStore)).await
}
