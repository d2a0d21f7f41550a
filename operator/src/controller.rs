//! Decides when each resource of one kind gets a pass.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures::{FutureExt, Stream, StreamExt, stream};
use kube::api::ObjectMeta;
use kube::core::DeserializeGuard;
use kube::runtime::controller::{self, Action};
use kube::runtime::events::EventType;
use kube::runtime::reflector::{ObjectRef, Store};
use kube::runtime::{applier, watcher};
use kube::{Resource, ResourceExt};
use quorate_crds::{Kind, names};
use quorate_supervisor::Errands;
use tokio::sync::broadcast::Receiver;
use tracing::{info, warn};

use crate::Operator;
use crate::cache::Cache;
use crate::cluster::Cluster;
use crate::manifests::kind_label;
use crate::problem::Problem;

const PASSES_AT_ONCE_MAX: u16 = 64;
const RETRY_WHEN_STALE: Duration = Duration::from_millis(100);
const RETRY_AFTER_FAILURE: Duration = Duration::from_secs(2);

/// A resource that cannot be read is reported alone, instead of failing the whole watch.
pub type Guarded<K> = DeserializeGuard<K>;

/// By UID.
#[derive(Clone, Default)]
struct Shelf(Arc<Mutex<Shelved>>);
type Shelved = HashMap<Option<String>, Arc<tokio::sync::Mutex<Errands>>>;

impl Shelf {
    fn lock(&self) -> MutexGuard<'_, Shelved> {
        self.0.lock().expect("nothing panics under this lock")
    }
}

pub async fn run<K: Kind>(operator: Arc<Operator>) -> anyhow::Result<()> {
    let (resources, events) =
        Cache::<Guarded<K>>::watch(&operator.scope, &operator.telemetry, Default::default());
    let store = resources.store.clone();
    operator.telemetry.publish_conditions(store.clone())?;

    let (listed, telemetry) = (store.clone(), operator.telemetry.clone());
    let shelf = Shelf::default();
    let clearing = shelf.clone();
    let changed = events.flat_map(move |event| {
        stream::iter(match event {
            watcher::Event::Apply(resource) => vec![ObjectRef::from_obj(&resource)],
            watcher::Event::Delete(resource) => {
                clearing.lock().remove(&resource.uid());
                Vec::new()
            }
            // The store shows a new list only once it is whole.
            watcher::Event::InitDone => {
                info!("watching {}", K::plural(&()));
                telemetry.set_ready();
                listed.state().iter().map(|resource| ObjectRef::from_obj(&**resource)).collect()
            }
            _ => Vec::new(),
        })
    });
    let owners = owners_of_changes(operator.caches.changes.subscribe(), store.clone());
    let queue = stream::select(changed, owners).map(Ok::<_, Infallible>);

    let resources = Arc::new(resources);
    let pass = |resource, operator| {
        let pass = tracing::Instrument::in_current_span(pass(
            resource,
            operator,
            resources.clone(),
            shelf.clone(),
        ));
        // The task keeps a panic to its own resource.
        tokio::spawn(pass).map(|ended| ended.unwrap_or_else(|panic| Err(crashed(panic))))
    };
    let config = controller::Config::default().concurrency(PASSES_AT_ONCE_MAX);
    applier(pass, retry, operator, store, queue, config).for_each(|_| async {}).await;
    anyhow::bail!("the watch of {} has ended", K::plural(&()))
}

fn owners_of_changes<K: Kind>(
    changes: Receiver<ObjectMeta>,
    resources: Store<Guarded<K>>,
) -> impl Stream<Item = ObjectRef<Guarded<K>>> {
    let changes = stream::unfold(changes, async |mut rest| Some((rest.recv().await.ok(), rest)));
    let owner = move |changed: Option<ObjectMeta>| {
        let ObjectMeta { labels, namespace, .. } = changed?;
        let labels = labels.filter(|all| all.get(names::KIND_LABEL) == Some(&kind_label::<K>()))?;
        let owner = ObjectRef::new(labels.get(names::INSTANCE_LABEL)?).within(&namespace?);
        resources.get(&owner).map(|_| owner)
    };
    changes.flat_map(move |changed| stream::iter(owner(changed)))
}

async fn pass<K: Kind>(
    guarded: Arc<Guarded<K>>,
    operator: Arc<Operator>,
    resources: Arc<Cache<Guarded<K>>>,
    shelf: Shelf,
) -> Result<Action, Problem> {
    let resource = match &guarded.0 {
        Ok(resource) => resource,
        Err(error) => {
            let message = format!("this version of the operator cannot read it: {error}");
            warn!("{message}");
            let about = guarded.object_ref(&());
            operator.events.publish(&about, EventType::Warning, "Unreadable", &message).await;
            return Ok(Action::await_change());
        }
    };
    let timer = operator.telemetry.time_pass(&K::kind(&()));
    let (name, namespace) = (resource.name_any(), resource.namespace().unwrap_or_default());
    let cluster = Cluster { operator: &operator, resources: &resources, resource, name, namespace };
    let errands = shelf.lock().entry(resource.uid()).or_default().clone();
    let again_in = cluster.reconcile(&mut *errands.lock().await).await?;
    timer.observe_duration();
    Ok(again_in.map_or_else(Action::await_change, Action::requeue))
}

fn crashed(panic: tokio::task::JoinError) -> Problem {
    anyhow::Error::from(panic).into()
}

fn retry<K: Kind>(resource: Arc<Guarded<K>>, problem: &Problem, operator: Arc<Operator>) -> Action {
    match problem {
        Problem::Stale => Action::requeue(RETRY_WHEN_STALE),
        Problem::Obstacle { reason, message } => {
            warn!(
                namespace = resource.namespace(),
                name = resource.name_any(),
                reason,
                "{message}"
            );
            operator.telemetry.count_failure(&K::kind(&()), reason);
            Action::requeue(RETRY_AFTER_FAILURE)
        }
    }
}
