//! The Kubernetes controller: observes the cluster, asks the replica manager, acts.
//!
//! [`controller`] schedules passes, [`cluster`] is one pass over one resource, and [`manifests`]
//! says what its objects should look like.

mod cache;
mod cluster;
mod controller;
mod election;
mod events;
mod manifests;
mod nodes;
mod problem;
mod telemetry;

use std::sync::Arc;

use anyhow::{Context, Result};
use clap::Parser;
use futures::FutureExt;
use futures::future::{LocalBoxFuture, try_join_all};
use kube::Client;
use quorate_crds::{Kind, each_kind};
use tokio::signal::unix::{SignalKind, signal};
use tracing::info;
use tracing_subscriber::EnvFilter;

use cache::{Caches, Scope};
use election::Election;
use events::Events;
use nodes::Nodes;
use telemetry::Telemetry;

/// Runs Quorate's resources on Kubernetes.
#[derive(Parser)]
#[command(version)]
struct Options {
    /// The members' image, for resources created from now on that name none.
    #[arg(long)]
    image: String,
    /// Serves this namespace alone [default: all]
    #[arg(long)]
    namespace: Option<String>,
    /// The cluster's DNS domain, for peers' addresses and the names in certificates.
    #[arg(long, default_value = "cluster.local")]
    cluster_domain: String,
    /// The group that owns members' volumes. Leave it out where the platform assigns one.
    #[arg(long)]
    fs_group: Option<u32>,
    /// Its name in the election among the operator's pods.
    #[arg(long, env = "POD_NAME", default_value = "operator")]
    pod_name: String,
    /// Serves /livez, /readyz and /metrics.
    #[arg(long, default_value_t = 8081)]
    probe_port: u16,
}

/// What the controllers of all kinds share.
struct Operator {
    options: Options,
    scope: Scope,
    caches: Caches,
    nodes: Nodes,
    events: Events,
    telemetry: Arc<Telemetry>,
}

#[tokio::main(worker_threads = 2)]
async fn main() -> Result<()> {
    let options = Options::parse();
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| "info".into());
    tracing_subscriber::fmt().json().with_span_list(false).with_env_filter(filter).init();
    info!(version = env!("CARGO_PKG_VERSION"), image = options.image, "starting");

    let telemetry = Arc::new(Telemetry::new()?);
    let mut terminated = signal(SignalKind::terminate())?;
    let client = Client::try_default().await.context("finding the Kubernetes API server")?;
    let (election, probe_port) =
        (Election::new(&client, options.pod_name.clone()), options.probe_port);
    let lead = async {
        let won = election.win(|| telemetry.set_ready()).await;
        tokio::select! {
            Err(lost) = election.keep(won) => Err(lost),
            ran = run(options, client, telemetry.clone()) => ran,
        }
    };
    // Every step is safe to repeat, so there is nothing to finish before leaving.
    tokio::select! {
        served = telemetry.clone().serve(probe_port) => served,
        ran = lead => ran,
        _ = terminated.recv() => {
            election.resign().await;
            Ok(())
        }
    }
}

async fn run(options: Options, client: Client, telemetry: Arc<Telemetry>) -> Result<()> {
    let scope = Scope { client: client.clone(), namespace: options.namespace.clone() };
    let caches = Caches::start(&scope, &telemetry).await?;
    let events = Events::new(client.clone(), &telemetry);
    let nodes = Nodes::watch(&client).await?;
    let operator = Arc::new(Operator { options, scope, caches, nodes, events, telemetry });
    try_join_all(each_kind!(control(&operator))).await.map(drop)
}

fn control<K: Kind>(operator: &Arc<Operator>) -> LocalBoxFuture<'static, Result<()>> {
    controller::run::<K>(operator.clone()).boxed_local()
}
