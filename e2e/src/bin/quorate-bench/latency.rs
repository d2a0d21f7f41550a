//! What one request costs, in time and in CPU.

use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};

use anyhow::Result;
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use quorate_harness::client::frame;
use quorate_harness::load::{self, Measurement, Request};
use quorate_services::kv::pb;

use crate::Effort;
use crate::contender::{Contender, Ours, Rounds, on_etcd};
use crate::operations::fill_in_bulk;
use crate::table::{COMPARISON, Goal, Table, compare};
use crate::throughput::usual_load;

pub async fn measure(effort: Effort) -> Result<Table> {
    let (one, many, spell) = (usual_load(1, effort), usual_load(512, effort), effort.spell);
    let peak = async |store: &Contender| {
        Ok(many.run(&store.leaders_door(), Request::Put, spell).await?.per_second())
    };
    let (rate, idler) =
        (on_etcd(Ours::MultiPaxos, &peak).await? / 2.0, [start_idler(one.value())?]);
    let millis = |measured: Measurement, quantile| measured.latency(quantile).as_secs_f64() * 1e3;
    let rounds = Rounds::take(effort, Ours::MultiPaxos, async |store| {
        let leader = store.leaders_door();
        fill_in_bulk(usual_load(16, effort), &leader).await?;
        let put = millis(one.run(&leader, Request::Put, spell).await?, 0.5);
        let paced = millis(many.run_at(&leader, Request::Put, rate, spell).await?, 0.99);
        let read = millis(one.run(&leader, Request::Get, spell).await?, 0.5);
        let floor = millis(one.run(&idler, Request::Get, spell / 3).await?, 0.5);
        let cpu_before = store.cpu_time()?;
        let reads = many.run(&leader, Request::Get, spell).await?.operations();
        let cpu = (store.cpu_time()? - cpu_before).as_secs_f64() * 1e6 / reads as f64;
        Ok([put, paced, read - floor, cpu])
    })
    .await?;
    let names = [
        "put, 1 client, p50, ms".into(),
        format!("put, {rate:.0} a second (half of etcd's peak), p99, ms"),
        "read, 1 client, p50 above a server that does nothing, ms".into(),
        "read, 512 clients, CPU of all members, µs".into(),
    ];
    let mut table = Table::new("Requests to the leader. Reads are linearizable.", &COMPARISON);
    for (index, name) in names.iter().enumerate() {
        table.add(compare(name, rounds.samples(|all| all[index]), Some(Goal::AtMost(0.5))));
    }
    Ok(table)
}

/// A gRPC server, on a thread of its own, that answers every call with this value.
fn start_idler(value: Bytes) -> Result<SocketAddr> {
    let kvs = vec![pb::KeyValue { key: load::key(0), value, ..Default::default() }];
    let reply = frame(&pb::RangeResponse { kvs, count: 1, ..Default::default() });
    let answer = move |request: http::Request<Incoming>| {
        let status = [("grpc-status".parse().expect("it is a name"), HeaderValue::from(0))];
        let body = Full::new(reply.clone())
            .with_trailers(async { Some(Ok(HeaderMap::from_iter(status))) });
        async { request.collect().await.map(|_| Response::new(body)) }
    };
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    listener.set_nonblocking(true)?;
    let address = listener.local_addr()?;
    let serve = async move || -> Result<Infallible> {
        let listener = tokio::net::TcpListener::from_std(listener)?;
        loop {
            let (stream, _) = listener.accept().await?;
            stream.set_nodelay(true)?;
            let server = http2::Builder::new(TokioExecutor::new());
            tokio::spawn(server.serve_connection(TokioIo::new(stream), service_fn(answer.clone())));
        }
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    std::thread::spawn(move || runtime.block_on(serve()));
    Ok(address)
}
