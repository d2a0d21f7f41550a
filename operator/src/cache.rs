//! Watched copies of objects, so that a pass at rest asks the API server nothing.

use std::collections::HashMap;
use std::fmt::Debug;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures::{Stream, StreamExt};
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::apps::v1::{DaemonSet, StatefulSet};
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, Secret, Service};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::api::{DeleteParams, ObjectMeta, Preconditions};
use kube::runtime::reflector::{self, ObjectRef, Store};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, Resource, ResourceExt};
use prometheus::IntCounter;
use quorate_crds::names;
use serde::de::DeserializeOwned;
use tokio::sync::broadcast;
use tokio::time::{Instant, sleep};
use tracing::warn;

use crate::problem::{Problem, call};
use crate::telemetry::Telemetry;

/// A change that overflows is lost, which only delays its pass until the periodic one.
const CHANGES_MAX: usize = 1024;
const CATCH_UP_DEADLINE: Duration = Duration::from_secs(1);
const CATCH_UP_POLL: Duration = Duration::from_millis(2);

pub trait Object:
    Resource<DynamicType = (), Scope = NamespaceResourceScope>
    + Clone
    + Debug
    + DeserializeOwned
    + Send
    + Sync
    + 'static
{
}

impl<T> Object for T where
    T: Resource<DynamicType = (), Scope = NamespaceResourceScope>
        + Clone
        + Debug
        + DeserializeOwned
        + Send
        + Sync
        + 'static
{
}

/// Where the operator looks.
pub struct Scope {
    pub client: Client,
    /// `None` is all.
    pub namespace: Option<String>,
}

/// The objects that carry the operator's label, and no others.
pub struct Caches {
    pub budgets: Cache<PodDisruptionBudget>,
    pub claims: Cache<PersistentVolumeClaim>,
    pub daemon_sets: Cache<DaemonSet>,
    pub network_policies: Cache<NetworkPolicy>,
    pub pods: Cache<Pod>,
    pub secrets: Cache<Secret>,
    pub services: Cache<Service>,
    pub stateful_sets: Cache<StatefulSet>,
    pub changes: broadcast::Sender<ObjectMeta>,
}

impl Caches {
    /// Returns once all are filled.
    pub async fn start(scope: &Scope, telemetry: &Telemetry) -> anyhow::Result<Self> {
        let changes = broadcast::Sender::new(CHANGES_MAX);
        Ok(Self {
            budgets: Cache::of_managed(scope, telemetry, &changes).await?,
            claims: Cache::of_managed(scope, telemetry, &changes).await?,
            daemon_sets: Cache::of_managed(scope, telemetry, &changes).await?,
            network_policies: Cache::of_managed(scope, telemetry, &changes).await?,
            pods: Cache::of_managed(scope, telemetry, &changes).await?,
            secrets: Cache::of_managed(scope, telemetry, &changes).await?,
            services: Cache::of_managed(scope, telemetry, &changes).await?,
            stateful_sets: Cache::of_managed(scope, telemetry, &changes).await?,
            changes,
        })
    }
}

pub struct Cache<T: Object> {
    client: Client,
    pub store: Store<T>,
    writes: IntCounter,
    /// By UID, the resource version that the operator's last write left.
    written: Arc<Mutex<HashMap<String, String>>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("nothing panics under this lock")
}

impl<T: Object> Cache<T> {
    /// The cache follows the cluster for as long as the stream is polled.
    pub fn watch(
        scope: &Scope,
        telemetry: &Telemetry,
        config: watcher::Config,
    ) -> (Self, impl Stream<Item = watcher::Event<T>> + Send + use<T>) {
        let (client, (store, writer)) = (&scope.client, reflector::store());
        let api = match &scope.namespace {
            Some(namespace) => Api::<T>::namespaced(client.clone(), namespace),
            None => Api::all(client.clone()),
        };
        let writes = telemetry.api_writes(&T::kind(&()));
        let cache = Self { client: client.clone(), store, writes, written: Arc::default() };
        let written = cache.written.clone();
        let events = watcher(api, config)
            .default_backoff()
            .modify(|object| object.meta_mut().managed_fields = None)
            .reflect(writer)
            .filter_map(move |event| {
                match &event {
                    Ok(watcher::Event::Delete(gone)) => {
                        lock(&written).remove(&gone.uid().unwrap_or_default());
                    }
                    Ok(watcher::Event::Init) => lock(&written).clear(),
                    Ok(_) => {}
                    Err(error) => warn!("watching {}: {error}", T::plural(&())),
                }
                std::future::ready(event.ok())
            });
        (cache, events)
    }

    async fn of_managed(
        scope: &Scope,
        telemetry: &Telemetry,
        changes: &broadcast::Sender<ObjectMeta>,
    ) -> anyhow::Result<Self> {
        let selector = format!("{}={}", names::MANAGED_BY_LABEL, names::OPERATOR);
        let config = watcher::Config::default().labels(&selector);
        let (cache, events) = Self::watch(scope, telemetry, config);
        let changes = changes.clone();
        tokio::spawn(events.for_each(move |event| {
            if let watcher::Event::Apply(object) | watcher::Event::Delete(object) = event {
                // Nobody listens until every cache is filled.
                changes.send(object.meta().clone()).ok();
            }
            std::future::ready(())
        }));
        cache.store.wait_until_ready().await?;
        Ok(cache)
    }

    pub fn api(&self, namespace: &str) -> Api<T> {
        Api::namespaced(self.client.clone(), namespace)
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<T>> {
        self.store.get(&ObjectRef::new(name).within(namespace))
    }

    /// Asks the API server when the cache has nothing: the object may be new, or not be ours.
    pub async fn find(&self, namespace: &str, name: &str) -> Result<Option<Arc<T>>, Problem> {
        match self.get(namespace, name) {
            None => Ok(call(self.api(namespace).get_opt(name)).await?.map(Arc::new)),
            cached => Ok(cached),
        }
    }

    /// Whether nobody has changed `object` since the operator last wrote it.
    pub fn is_as_written(&self, object: &T) -> bool {
        let written = lock(&self.written);
        object.uid().and_then(|uid| written.get(&uid)) == object.meta().resource_version.as_ref()
    }

    /// Makes a write to the named object, and gives the cache time to show it, so that the next
    /// pass does not repeat it.
    pub async fn write(
        &self,
        namespace: &str,
        name: &str,
        request: impl Future<Output = kube::Result<T>>,
    ) -> Result<Arc<T>, Problem> {
        let before = self.version(namespace, name);
        self.writes.inc();
        let object = call(request).await?;
        lock(&self.written).extend(object.uid().zip(object.resource_version()));
        if object.resource_version() != before {
            self.catch_up(namespace, name, before).await;
        }
        Ok(Arc::new(object))
    }

    /// Deletes this very object, and never a successor of the same name.
    pub async fn delete(&self, object: &T, grace_seconds: Option<u32>) -> Result<(), Problem> {
        if is_terminating(object) {
            return Ok(());
        }
        let params =
            DeleteParams { grace_period_seconds: grace_seconds, ..DeleteParams::background() };
        self.delete_with(object, params).await
    }

    /// The same, even if its deletion has begun.
    pub async fn delete_with(&self, object: &T, params: DeleteParams) -> Result<(), Problem> {
        let (namespace, name) = (object.namespace().unwrap_or_default(), object.name_any());
        let params =
            params.preconditions(Preconditions { uid: object.uid(), resource_version: None });
        self.writes.inc();
        call(self.api(&namespace).delete_opt(&name, &params)).await?;
        self.catch_up(&namespace, &name, object.resource_version()).await;
        Ok(())
    }

    fn version(&self, namespace: &str, name: &str) -> Option<String> {
        self.get(namespace, name)?.resource_version()
    }

    /// Only saves work: every write carries a precondition, in case the cache is still behind.
    async fn catch_up(&self, namespace: &str, name: &str, before: Option<String>) {
        let deadline = Instant::now() + CATCH_UP_DEADLINE;
        while self.version(namespace, name) == before && Instant::now() < deadline {
            sleep(CATCH_UP_POLL).await;
        }
    }
}

pub fn is_terminating(object: &impl Resource) -> bool {
    object.meta().deletion_timestamp.is_some()
}
