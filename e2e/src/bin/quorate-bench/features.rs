//! The rest of etcd's API, with clients spread over all members.

use std::net::SocketAddr;
use std::time::Instant;

use anyhow::{Result, ensure};
use bytes::Bytes;
use futures::future::try_join_all;
use quorate_e2e::gateway::Gateway;
use quorate_harness::client::{Client, Duplex, Endpoint};
use quorate_harness::load::{self, Load, LoadError, Operation, Request};
use quorate_services::kv::pb::compare::{CompareTarget, TargetUnion};
use quorate_services::kv::pb::watch_request::RequestUnion;
use quorate_services::kv::{MAX_TXN_OPS, pb};
use tokio::task::JoinSet;

use crate::Effort;
use crate::contender::{Ours, Rounds};
use crate::table::{COMPARISON, Goal, Table, compare};
use crate::throughput::VALUE_BYTES;

const WATCHERS: usize = 1000;
/// Each listing has this many pages. etcd counts all the remaining keys for each page.
const PAGES: usize = 200;

pub async fn measure(effort: Effort) -> Result<Table> {
    let load = |clients, connections| Load {
        clients,
        connections,
        keys: effort.keys,
        value_bytes: VALUE_BYTES,
    };
    let rounds = Rounds::take(effort, Ours::MultiPaxos, async |store| {
        let members = store.addresses();
        Ok([
            swaps(load(512, 32), &members, effort).await?,
            renewals(load(1, 1), &members, effort).await?,
            renewals(load(512, 32), &members, effort).await?,
            through_gateway(load(64, 64), &members, Request::Put, effort).await?,
            through_gateway(load(64, 64), &members, Request::Get, effort).await?,
            events(load(WATCHERS, 10), &members, effort).await?,
            listing(load(16, 3), &members, effort.keys).await?,
            listing(load(16, 3), &members, 10 * effort.keys).await?,
        ])
    })
    .await?;
    let names = [
        "compare-and-swaps, 512 clients".into(),
        "lease renewals, 1 stream".into(),
        "lease renewals, 512 streams".into(),
        "JSON puts, 64 clients".into(),
        "JSON reads, 64 clients".into(),
        format!("events to {WATCHERS} watchers"),
        format!("keys listed, of {} in {PAGES} pages", effort.keys),
        format!("keys listed, of {} in {PAGES} pages", 10 * effort.keys),
    ];
    let mut table = Table::new("The rest of the API, a second.", &COMPARISON);
    for (index, name) in names.iter().enumerate() {
        table.add(compare(name, rounds.samples(|all| all[index]), Some(Goal::AtLeast(2.0))));
    }
    Ok(table)
}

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

async fn swaps(load: Load, members: &[SocketAddr], effort: Effort) -> Result<f64> {
    let swappers = (0..).zip(load.connect(members).await?).map(|(n, client): (u32, _)| {
        let put = pb::PutRequest {
            key: format!("swap/{n}").into(),
            value: load.value(),
            ..Default::default()
        };
        Swapper { client, put, revision: 0 }
    });
    Ok(load.repeat(swappers.collect(), effort.spell).await?.per_second())
}

struct Renewer(Duplex, pb::LeaseId);

impl Operation for Renewer {
    async fn perform(&mut self, _: usize) -> Result<(), LoadError> {
        self.0.send(self.1)?;
        require(self.0.receive::<pb::LeaseResponse>().await?.ttl > 0, "a lease was lost")
    }
}

async fn renewals(load: Load, members: &[SocketAddr], effort: Effort) -> Result<f64> {
    let renewers = load.connect(members).await?.into_iter().map(async |mut client| {
        let grant = pb::LeaseGrantRequest { ttl: 3600, id: 0 };
        let granted: pb::LeaseResponse =
            client.call("http://localhost/etcdserverpb.Lease/LeaseGrant", grant).await?;
        let lease = pb::LeaseId { id: granted.id };
        let mut stream =
            client.open("http://localhost/etcdserverpb.Lease/LeaseKeepAlive", lease).await?;
        stream.receive::<pb::LeaseResponse>().await?;
        anyhow::Ok(Renewer(stream, lease))
    });
    Ok(load.repeat(try_join_all(renewers).await?, effort.spell).await?.per_second())
}

struct JsonClient {
    gateway: Gateway,
    path: &'static str,
    body: Vec<u8>,
}

impl Operation for JsonClient {
    async fn perform(&mut self, _: usize) -> Result<(), LoadError> {
        let reply = self.gateway.post(self.path, None, self.body.clone()).await;
        require(reply.is_ok_and(|(status, _)| status.is_success()), "the gateway refused")
    }
}

/// Each client has its own key, so the puts come first.
async fn through_gateway(
    load: Load,
    members: &[SocketAddr],
    request: Request,
    effort: Effort,
) -> Result<f64> {
    let clients = members.iter().cycle().take(load.clients).enumerate().map(async |(n, member)| {
        let key = Bytes::from(format!("json/{n}"));
        let (path, body) = match request {
            Request::Put => (
                "kv/put",
                serde_json::to_vec(&pb::PutRequest {
                    key,
                    value: load.value(),
                    ..Default::default()
                })?,
            ),
            Request::Get => {
                ("kv/range", serde_json::to_vec(&pb::RangeRequest { key, ..Default::default() })?)
            }
        };
        anyhow::Ok(JsonClient { gateway: Gateway::connect(*member).await?, path, body })
    });
    Ok(load.repeat(try_join_all(clients).await?, effort.spell).await?.per_second())
}

/// Every watcher has its own stream, and must get every one of 16 clients' writes.
async fn events(load: Load, members: &[SocketAddr], effort: Effort) -> Result<f64> {
    let writes = effort.keys / 50;
    let mut watchers = JoinSet::new();
    for mut client in load.connect(members).await? {
        let create = pb::WatchCreateRequest {
            key: "load/".into(),
            range_end: "load0".into(),
            ..Default::default()
        };
        let create = pb::WatchRequest { request_union: Some(RequestUnion::CreateRequest(create)) };
        let mut stream = client.open("http://localhost/etcdserverpb.Watch/Watch", create).await?;
        ensure!(stream.receive::<pb::WatchResponse>().await?.created, "no watch was created");
        watchers.spawn(async move {
            let mut seen = 0;
            while seen < writes {
                seen += stream.receive::<pb::WatchResponse>().await?.events.len();
            }
            anyhow::Ok(())
        });
    }
    let start = Instant::now();
    Load { clients: 16, connections: 3, keys: writes, ..load }.fill(members).await?;
    watchers.join_all().await.into_iter().collect::<Result<()>>()?;
    Ok((writes * load.clients) as f64 / start.elapsed().as_secs_f64())
}

/// At one revision, as kube-apiserver pages.
async fn listing(load: Load, members: &[SocketAddr], keys: usize) -> Result<f64> {
    let value = load.value();
    let writers =
        load.connect(members).await?.into_iter().enumerate().map(async |(n, mut client)| {
            for first in (n * MAX_TXN_OPS..keys).step_by(load.clients * MAX_TXN_OPS) {
                let put = |at| {
                    pb::PutRequest {
                        key: load::key(at),
                        value: value.clone(),
                        ..Default::default()
                    }
                    .into()
                };
                let success = (first..keys.min(first + MAX_TXN_OPS)).map(put).collect();
                client.txn(pb::TxnRequest { success, ..Default::default() }).await?;
            }
            anyhow::Ok(())
        });
    try_join_all(writers).await?;

    let mut client = members[0].connect().await?;
    let limit = (keys / PAGES) as i64;
    let mut range = pb::RangeRequest {
        key: "load/".into(),
        range_end: "load0".into(),
        limit,
        ..Default::default()
    };
    let (start, mut listed) = (Instant::now(), 0);
    loop {
        let page = client.range(range.clone()).await?;
        listed += page.kvs.len();
        let Some(last) = page.kvs.last().filter(|_| page.more) else { break };
        range.key = [&last.key[..], b"\0"].concat().into();
        range.revision = page.header.unwrap_or_default().revision;
    }
    ensure!(listed == keys, "listed {listed} of {keys} keys");
    Ok(keys as f64 / start.elapsed().as_secs_f64())
}

fn require(holds: bool, otherwise: &str) -> Result<(), LoadError> {
    if holds { Ok(()) } else { Err(LoadError::Wrong(otherwise.into())) }
}
