//! A store's three protocols while every member loses a share of its messages.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Result;
use quorate_admin::Fault;
use quorate_e2e::bed::{Bed, LocalBed};
use quorate_e2e::store::Store;
use quorate_harness::client::Client;
use quorate_harness::load::{Load, LoadError, Operation, key};
use quorate_harness::plain::Plain;
use serde_json::json;
use tokio::time::timeout;

use crate::Effort;
use crate::per_key::millis;
use crate::table::{Samples, Table, figure};
use crate::throughput::VALUE_BYTES;

const PROTOCOLS: [&str; 3] = ["MultiPaxos", "RingBroadcast", "PerKey"];
const COLOURS: &str = "#1f77b4, #ff7f0e, #2ca02c";
const PERCENTS: [u8; 5] = [0, 1, 5, 10, 20];
const FIGURES: [&str; 4] = ["puts a second", "p50 ms", "p99 ms", "retries per 100 puts"];
const CLIENTS: usize = 64;
const PATIENCE: Duration = Duration::from_millis(250);

/// A client that gives up on a slow put, and sends it again.
struct Impatient {
    client: Client,
    value: bytes::Bytes,
    retries: Arc<AtomicU64>,
}

impl Operation for Impatient {
    async fn perform(&mut self, index: usize) -> Result<(), LoadError> {
        while !matches!(
            timeout(PATIENCE, self.client.put(key(index), self.value.clone())).await,
            Ok(Ok(_))
        ) {
            self.retries.fetch_add(1, Relaxed);
        }
        Ok(())
    }
}

/// The figures at each share of loss.
async fn sweep(bed: &LocalBed, protocol: &str, effort: Effort) -> Result<Vec<[f64; 4]>> {
    let spec = json!({"protocol": protocol, "clientSecurity": "Plaintext", "faultInjection": true, "paused": true});
    let (store, roll) = Store::found(bed, spec).await?;
    let doors: Vec<_> = store.addresses().await?.into_values().map(Plain).collect();
    let load =
        Load { clients: CLIENTS, connections: 9, keys: effort.keys, value_bytes: VALUE_BYTES };
    let mut all = Vec::new();
    for percent in PERCENTS {
        for name in roll.names() {
            store.inject(name, Fault::Clear).await?;
            store.inject(name, Fault::Loss(f64::from(percent) / 100.0)).await?;
        }
        let retries = Arc::new(AtomicU64::new(0));
        let client = |client| Impatient { client, value: load.value(), retries: retries.clone() };
        let clients = load.connect(&doors).await?.into_iter().map(client).collect();
        let run = load.repeat(clients, effort.spell).await?;
        let retries = 100.0 * retries.load(Relaxed) as f64 / run.operations() as f64;
        all.push([run.per_second(), millis(run.latency(0.5)), millis(run.latency(0.99)), retries]);
    }
    Ok(all)
}

/// Prints the charts too, as Mermaid.
pub async fn measure(effort: Effort) -> Result<Table> {
    let mut runs = PROTOCOLS.map(|_| Vec::new());
    for _ in 0..effort.rounds {
        for (protocol, runs) in PROTOCOLS.iter().zip(&mut runs) {
            let run = async |bed: &LocalBed| sweep(bed, protocol, effort).await;
            runs.push(LocalBed::open().await?.run(run).await?);
        }
    }
    let median = |protocol: usize, loss: usize, which: usize| {
        figure(Samples::from_iter(runs[protocol].iter().map(|run| run[loss][which])).median())
    };
    for which in [0, 2, 3] {
        println!(
            "\n```mermaid\n%%{{init: {{\"themeVariables\": {{\"xyChart\": {{\"plotColorPalette\": \"{COLOURS}\"}}}}}}}}%%"
        );
        println!(
            "xychart-beta\n  x-axis \"per cent lost\" {PERCENTS:?}\n  y-axis \"{}\"",
            FIGURES[which]
        );
        for protocol in 0..PROTOCOLS.len() {
            let points =
                Vec::from_iter((0..PERCENTS.len()).map(|loss| median(protocol, loss, which)));
            println!("  line [{}]", points.join(", "));
        }
        println!("```");
    }
    let title = format!(
        "{CLIENTS} clients of three members, through plain HTTP, that retry after {PATIENCE:?}. Each cell is {}.",
        PROTOCOLS.join(" / ")
    );
    let mut table = Table::new(title, &[&["lost"], &FIGURES[..]].concat());
    for (loss, percent) in PERCENTS.iter().enumerate() {
        let cell = |which| [0, 1, 2].map(|protocol| median(protocol, loss, which)).join(" / ");
        table.add([format!("{percent}%")].into_iter().chain((0..FIGURES.len()).map(cell)));
    }
    Ok(table)
}
