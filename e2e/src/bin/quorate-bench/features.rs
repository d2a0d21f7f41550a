//! The rest of etcd's API, with clients spread over all members.

use std::net::SocketAddr;
use std::time::Instant;

use anyhow::{Result, ensure};
use bytes::Bytes;
use futures::future::try_join_all;
use quorate_e2e::gateway::Gateway;
use quorate_harness::client::{Duplex, Endpoint};
use quorate_harness::load::{self, Load, LoadError, Operation, Request};
use quorate_services::kv::pb;
use tokio::task::JoinSet;

use crate::Effort;
use crate::contender::{Ours, Rounds};
use crate::operations::{fill_in_bulk, grant, require, watch, whole_range};
use crate::table::{COMPARISON, Goal, Table, compare};
use crate::throughput::VALUE_BYTES;

const WATCHERS: usize = 1000;
const PAGE_KEYS: usize = 500;
/// Evenly spread. etcd counts all the remaining keys for each page, so a million would take it minutes.
const PAGES_TIMED_MAX: usize = 200;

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
            renewals(load(1, 1), &members, effort).await?,
            renewals(load(512, 32), &members, effort).await?,
            through_gateway(load(64, 64), &members, Request::Put, effort).await?,
            through_gateway(load(64, 64), &members, Request::Get, effort).await?,
            events(load(WATCHERS, 10), &members, effort).await?,
            listing(load(16, 3), &members).await?,
            listing(Load { keys: 10 * effort.keys, ..load(16, 3) }, &members).await?,
        ])
    })
    .await?;
    let listed = |keys| format!("keys listed, of {keys}, {PAGE_KEYS} a page");
    let rows = [
        ("lease renewals, 1 stream".into(), None),
        ("lease renewals, 512 streams".into(), None),
        ("JSON puts, 64 clients".into(), None),
        ("JSON reads, 64 clients".into(), None),
        (format!("events to {WATCHERS} watchers"), Some(Goal::AtLeast(2.0))),
        (listed(effort.keys), None),
        (listed(10 * effort.keys), Some(Goal::AtLeast(5.0))),
    ];
    let mut table = Table::new("The rest of the API, a second.", &COMPARISON);
    for (index, (name, goal)) in rows.into_iter().enumerate() {
        table.add(compare(&name, rounds.samples(|all| all[index]), goal));
    }
    Ok(table)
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
        let lease = grant(&mut client).await?;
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
        watchers.spawn(watch(&mut client, 0, writes).await?);
    }
    let start = Instant::now();
    Load { clients: 16, connections: 3, keys: writes, ..load }.fill(members).await?;
    watchers.join_all().await.into_iter().collect::<Result<()>>()?;
    Ok((writes * load.clients) as f64 / start.elapsed().as_secs_f64())
}

/// At one revision, as kube-apiserver pages.
async fn listing(load: Load, members: &[SocketAddr]) -> Result<f64> {
    fill_in_bulk(load, members).await?;
    let mut client = members[0].connect().await?;
    let mut range = pb::RangeRequest { limit: PAGE_KEYS as i64, ..whole_range() };
    let (start, mut listed) = (Instant::now(), 0);
    for first in (0..load.keys).step_by(PAGE_KEYS.max(load.keys / PAGES_TIMED_MAX)) {
        let page =
            client.range(pb::RangeRequest { key: load::key(first), ..range.clone() }).await?;
        ensure!(page.kvs.len() == PAGE_KEYS, "a page has {} keys", page.kvs.len());
        listed += PAGE_KEYS;
        range.revision = page.header.unwrap_or_default().revision;
    }
    Ok(listed as f64 / start.elapsed().as_secs_f64())
}
