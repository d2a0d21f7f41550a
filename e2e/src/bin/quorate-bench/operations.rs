//! Requests of etcd's API that several sections make.

use std::time::Duration;

use anyhow::Result;
use futures::future::try_join_all;
use quorate_harness::client::{Client, Endpoint};
use quorate_harness::load::{self, Load, LoadError, Measurement, Operation};
use quorate_services::kv::pb::compare::{CompareTarget, TargetUnion};
use quorate_services::kv::pb::watch_request::RequestUnion;
use quorate_services::kv::{MAX_TXN_OPS, pb};

/// Under a request's limit in both stores.
const TXN_BYTES_MAX: usize = 1 << 20;

/// Writes its own key on condition that nobody else has, as kube-apiserver does.
struct Swapper {
    client: Client,
    put: pb::PutRequest,
    revision: i64,
}

impl Operation for Swapper {
    async fn perform(&mut self, _: usize) -> Result<(), LoadError> {
        let compare = vec![pb::Compare {
            key: self.put.key.clone(),
            target: CompareTarget::Mod.into(),
            target_union: Some(TargetUnion::ModRevision(self.revision)),
            ..Default::default()
        }];
        let txn =
            pb::TxnRequest { compare, success: vec![self.put.clone().into()], failure: vec![] };
        let reply = self.client.txn(txn).await?;
        self.revision = reply.header.unwrap_or_default().revision;
        require(reply.succeeded, "a swap failed")
    }
}

pub async fn swaps(load: Load, doors: &[impl Endpoint], spell: Duration) -> Result<Measurement> {
    let run = fastrand::u32(..);
    let swappers = (0..).zip(load.connect(doors).await?).map(|(n, client): (u32, _)| {
        let key = format!("swap/{run:08x}/{n}").into();
        Swapper {
            client,
            put: pb::PutRequest { key, value: load.value(), ..Default::default() },
            revision: 0,
        }
    });
    Ok(load.repeat(swappers.collect(), spell).await?)
}

/// Writes each of the load's keys once, many to a transaction.
pub async fn fill_in_bulk(load: Load, doors: &[impl Endpoint]) -> Result<()> {
    let (value, batch) = (load.value(), MAX_TXN_OPS.min(TXN_BYTES_MAX / load.value_bytes));
    let put = |at| {
        pb::PutRequest { key: load::key(at), value: value.clone(), ..Default::default() }.into()
    };
    let writers =
        load.connect(doors).await?.into_iter().enumerate().map(async |(n, mut client)| {
            for first in (n * batch..load.keys).step_by(load.clients * batch) {
                let success = (first..load.keys.min(first + batch)).map(put).collect();
                client.txn(pb::TxnRequest { success, ..Default::default() }).await?;
            }
            anyhow::Ok(())
        });
    try_join_all(writers).await.map(drop)
}

/// Of all the load's keys.
pub fn whole_range() -> pb::RangeRequest {
    pb::RangeRequest { key: "load/".into(), range_end: "load0".into(), ..Default::default() }
}

/// Once it has been created, it gives a future of the next `events` changes to the load's keys.
pub async fn watch(
    client: &mut Client,
    start_revision: i64,
    events: usize,
) -> Result<impl Future<Output = Result<()>> + use<>> {
    let pb::RangeRequest { key, range_end, .. } = whole_range();
    let create = pb::WatchCreateRequest { key, range_end, start_revision, ..Default::default() };
    let create = pb::WatchRequest { request_union: Some(RequestUnion::CreateRequest(create)) };
    let mut stream = client.open("http://localhost/etcdserverpb.Watch/Watch", create).await?;
    require(stream.receive::<pb::WatchResponse>().await?.created, "no watch was created")?;
    Ok(async move {
        let mut seen = 0;
        while seen < events {
            let response: pb::WatchResponse = stream.receive().await?;
            require(!response.canceled, "the watch was cancelled")?;
            seen += response.events.len();
        }
        Ok(())
    })
}

pub async fn grant(client: &mut Client) -> Result<pb::LeaseId, LoadError> {
    let grant = pb::LeaseGrantRequest { ttl: 3600, id: 0 };
    let granted: pb::LeaseResponse =
        client.call("http://localhost/etcdserverpb.Lease/LeaseGrant", grant).await?;
    Ok(pb::LeaseId { id: granted.id })
}

pub fn require(holds: bool, otherwise: &str) -> Result<(), LoadError> {
    if holds { Ok(()) } else { Err(LoadError::Wrong(otherwise.into())) }
}
