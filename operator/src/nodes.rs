//! The cluster's nodes, stripped to what tells why a member is silent.

use futures::StreamExt;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, NodeSpec, NodeStatus};
use kube::api::ObjectMeta;
use kube::runtime::reflector::{self, ObjectRef, Store};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, ResourceExt};
use quorate_manager::Site;
use tracing::warn;

/// The nodes that can run a member.
pub const LINUX: (&str, &str) = ("kubernetes.io/os", "linux");

pub struct Nodes(Store<Node>);

impl Nodes {
    /// Returns once it has them all. A change is seen at a resource's next periodic pass.
    pub async fn watch(client: &Client) -> anyhow::Result<Self> {
        let (store, writer) = reflector::store();
        let config = watcher::Config::default().labels(&format!("{}={}", LINUX.0, LINUX.1));
        let events = watcher(Api::all(client.clone()), config).default_backoff();
        tokio::spawn(events.modify(strip).reflect(writer).for_each(async |event| {
            if let Err(error) = event {
                warn!("watching nodes: {error}");
            }
        }));
        store.wait_until_ready().await?;
        Ok(Self(store))
    }

    pub fn names(&self) -> Vec<String> {
        let mut names: Vec<String> = self.0.state().iter().map(|node| node.name_any()).collect();
        names.sort();
        names
    }

    /// `None` while it is up, and `Some(None)` if it is gone.
    pub fn down_since(&self, name: &str) -> Option<Option<Timestamp>> {
        let Some(node) = self.0.get(&ObjectRef::new(name)) else { return Some(None) };
        let ready = node.status.as_ref()?.conditions.as_ref()?.first();
        Some(Some(ready.filter(|ready| ready.status != "True")?.last_transition_time.as_ref()?.0))
    }

    /// A site with only what is known of its node.
    pub fn site(&self, name: Option<&str>) -> Site {
        let node = name.and_then(|name| self.0.get(&ObjectRef::new(name)));
        let node = node.as_deref();
        let ready = node.and_then(|node| node.status.as_ref()?.conditions.as_ref()?.first());
        Site {
            node: name.map(String::from),
            is_node_down: ready.is_some_and(|ready| ready.status != "True"),
            is_node_cordoned: node.and_then(|node| node.spec.as_ref()?.unschedulable) == Some(true),
            ..Site::default()
        }
    }
}

fn strip(node: &mut Node) {
    let Node { metadata: ObjectMeta { name, resource_version, .. }, spec, status } =
        std::mem::take(node);
    let mut conditions = status.and_then(|status| status.conditions);
    conditions.iter_mut().for_each(|all| all.retain(|condition| condition.type_ == "Ready"));
    node.metadata = ObjectMeta { name, resource_version, ..ObjectMeta::default() };
    node.spec =
        spec.map(|spec| NodeSpec { unschedulable: spec.unschedulable, ..NodeSpec::default() });
    node.status = Some(NodeStatus { conditions, ..NodeStatus::default() });
}
