//! A real kube-apiserver on a store, over mutual TLS, while its leaders are killed or a replica lies.

use std::fs::{self, File};

use anyhow::{Context, Result, bail, ensure};
use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::{ConfigMap, Event};
use kube::api::{ListParams, WatchEvent, WatchParams};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, ResourceExt};
use quorate_e2e::bed::LocalBed;
use quorate_e2e::etcd::{Etcdctl, free_addresses};
use quorate_e2e::mishap::Mishap;
use quorate_e2e::store::{Roll, Store};
use quorate_e2e::subject::Subject;
use quorate_e2e::tools::tool;
use quorate_e2e::wait::{PATIENCE, until};
use serde_json::json;
use tokio::process::Child;
use tokio::time::timeout;

crate::test_each_subject!(
    kube_apiserver_misses_no_event,
    kube_apiserver_misses_no_event_without_its_cache
);

const OBJECTS: usize = 300;
const KILLS: usize = 3;

async fn start(
    store: &Store<'_, LocalBed>,
    files: &Etcdctl,
    flags: &[&str],
) -> Result<(Child, Client)> {
    let (folder, address) = (files.folder(), free_addresses(1)?[0]);
    let key = rcgen::KeyPair::generate()?;
    fs::write(folder.join("accounts.key"), key.serialize_pem() + &key.public_key_pem())?;
    fs::write(folder.join("tokens.csv"), "secret,admin,1,system:masters\n")?;
    let servers: Vec<_> =
        store.addresses().await?.values().map(|it| format!("https://{it}")).collect();
    let process = tool("kube-apiserver")?
        .current_dir(folder)
        .arg(format!("--etcd-servers={}", servers.join(",")))
        .args(["--etcd-cafile=ca.crt", "--etcd-certfile=tls.crt", "--etcd-keyfile=tls.key"])
        .args(["--bind-address=127.0.0.1", &format!("--secure-port={}", address.port())])
        .args(["--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--cert-dir=."])
        .args(["--service-account-key-file=accounts.key", "--service-account-issuer=test"])
        .args(["--service-account-signing-key-file=accounts.key", "--token-auth-file=tokens.csv"])
        .args(["--service-cluster-ip-range=10.0.0.0/24", "--event-ttl=5s"])
        .args(flags)
        .stderr(File::create(folder.join("apiserver.log"))?)
        .spawn()?;
    let kubeconfig: Kubeconfig = serde_json::from_value(json!({
        "current-context": "it",
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "clusters": [{"name": "it", "cluster": {"server": format!("https://{address}"), "insecure-skip-tls-verify": true}}],
        "users": [{"name": "it", "user": {"token": "secret"}}],
    }))?;
    let mut config =
        kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    config.proxy_url = None;
    let client = Client::try_from(config)?;
    until("kube-apiserver to be ready", async || {
        let get = |path| {
            client.request_text(http::Request::get(path).body(vec![]).expect("a valid path"))
        };
        get("/readyz").await?;
        Ok(get("/api/v1/namespaces/default").await?)
    })
    .await?;
    Ok((process, client))
}

fn name(n: usize) -> String {
    format!("map-{n:04}")
}

/// A write through a member that is killed has an unknown outcome, so it is repeated.
async fn write<T>(already: &str, request: impl AsyncFn() -> kube::Result<T>) -> Result<()> {
    until("a write", async || match request().await {
        Err(kube::Error::Api(status)) if status.reason == already => Ok(()),
        outcome => Ok(outcome.map(drop)?),
    })
    .await
}

/// Makes the change to each object in turn, killing the leader now and then as it goes. A liar is
/// already the one fault that four replicas can bear.
async fn amid_faults(
    subject: Subject,
    store: &Store<'_, LocalBed>,
    change: impl AsyncFn(usize) -> Result<()>,
) -> Result<()> {
    for part in 0..KILLS {
        let changes = async {
            for n in part * OBJECTS / KILLS..(part + 1) * OBJECTS / KILLS {
                change(n).await?;
            }
            Ok(())
        };
        if subject == Subject::BftWithLiar {
            changes.await?;
        } else {
            let roll = store.ready().await?;
            tokio::try_join!(changes, Mishap::Killed.befall(store, &roll, &roll.leader))?;
        }
    }
    Ok(())
}

/// Watches as clients do, starting again from the last version whenever the server ends the call.
async fn follow(maps: &Api<ConfigMap>, mut version: String) -> Result<Vec<(&'static str, String)>> {
    let mut seen = Vec::new();
    while seen.len() < 2 * OBJECTS {
        let mut events = maps.watch(&WatchParams::default(), &version).await?.boxed();
        while seen.len() < 2 * OBJECTS
            && let Some(event) = events.try_next().await?
        {
            let (kind, map) = match event {
                WatchEvent::Added(map) => ("added", map),
                WatchEvent::Modified(map) => ("modified", map),
                WatchEvent::Deleted(map) => ("deleted", map),
                WatchEvent::Bookmark(_) => continue,
                WatchEvent::Error(status) if status.code == 410 => {
                    bail!("events were lost: {status:?}")
                }
                WatchEvent::Error(_) => break,
            };
            version = map.resource_version().context("no version")?;
            seen.push((kind, map.name_any()));
        }
    }
    Ok(seen)
}

async fn list_in_pages(maps: &Api<ConfigMap>) -> Result<Vec<String>> {
    let (mut names, mut params) = (Vec::new(), ListParams::default().limit(7));
    loop {
        let page = maps.list(&params).await?;
        names.extend(page.items.iter().map(ResourceExt::name_any));
        let Some(token) = page.metadata.continue_.filter(|token| !token.is_empty()) else {
            return Ok(names);
        };
        let remaining = page.metadata.remaining_item_count;
        ensure!(remaining == Some((OBJECTS - names.len()) as i64), "{remaining:?} remain");
        params = params.continue_token(&token);
    }
}

async fn list_as_stream(maps: &Api<ConfigMap>) -> Result<Vec<String>> {
    let (mut names, mut events) =
        (Vec::new(), maps.watch(&WatchParams::streaming_lists(), "").await?.boxed());
    loop {
        match events.try_next().await? {
            Some(WatchEvent::Added(map)) => names.push(map.name_any()),
            Some(WatchEvent::Bookmark(mark))
                if mark.metadata.annotations.contains_key("k8s.io/initial-events-end") =>
            {
                break;
            }
            other => bail!("in a streaming list: {other:?}"),
        }
    }
    names.sort();
    Ok(names)
}

async fn exercise(subject: Subject, store: &Store<'_, LocalBed>, client: Client) -> Result<()> {
    let (maps, events) = (
        Api::<ConfigMap>::default_namespaced(client.clone()),
        Api::<Event>::default_namespaced(client),
    );
    let (names, post): (Vec<_>, _) = ((0..OBJECTS).map(name).collect(), Default::default());
    let version =
        maps.list(&Default::default()).await?.metadata.resource_version.context("no version")?;
    let changes = async {
        amid_faults(subject, store, async |n| {
            let map =
                serde_json::from_value(json!({"metadata": {"name": name(n)}, "data": {"a": "b"}}))?;
            write("AlreadyExists", async || maps.create(&post, &map).await).await
        })
        .await?;
        ensure!(
            until("pages", async || list_in_pages(&maps).await).await? == names,
            "a paged list differs"
        );
        ensure!(
            until("a stream", async || list_as_stream(&maps).await).await? == names,
            "a streaming list differs"
        );
        let event =
            json!({"metadata": {"name": "brief"}, "involvedObject": {"namespace": "default"}});
        let event = serde_json::from_value(event)?;
        write("AlreadyExists", async || events.create(&post, &event).await).await?;
        amid_faults(subject, store, async |n| {
            write("NotFound", async || maps.delete(&name(n), &Default::default()).await).await
        })
        .await
    };
    let ((), seen) =
        timeout(2 * PATIENCE, async { tokio::try_join!(changes, follow(&maps, version)) })
            .await??;
    let due = ["added", "deleted"]
        .into_iter()
        .flat_map(|kind| names.iter().map(move |it| (kind, it.clone())));
    ensure!(due.eq(seen.iter().cloned()), "the watch saw {seen:?}");
    until("the event to expire", async || {
        ensure!(events.get_opt("brief").await?.is_none(), "it is still there");
        Ok(())
    })
    .await
}

async fn run_with(subject: Subject, flags: &[&str]) -> Result<()> {
    let scenario = async |store: &Store<'_, LocalBed>, _: &Roll| {
        let files = Etcdctl::with(&store.target.client_credentials().await?)?;
        let outcome = async {
            let (mut process, client) = start(store, &files, flags).await?;
            exercise(subject, store, client).await?;
            anyhow::Ok(process.kill().await?)
        };
        outcome.await.with_context(|| {
            let log = fs::read_to_string(files.folder().join("apiserver.log")).unwrap_or_default();
            log[log.floor_char_boundary(log.len().saturating_sub(6000))..].to_owned()
        })
    };
    subject.run(json!({}), scenario).await
}

async fn kube_apiserver_misses_no_event(subject: Subject) -> Result<()> {
    run_with(subject, &[]).await
}

/// Every list and watch then goes to the store itself.
async fn kube_apiserver_misses_no_event_without_its_cache(subject: Subject) -> Result<()> {
    run_with(subject, &["--watch-cache=false"]).await
}
