//! Services, the names that they give, and who may connect.

use kube::ResourceExt;
use quorate_admin::Exposure;
use quorate_crds::{ClientApi, Kind, names};
use serde_json::{Value, json};

use super::Manifests;

/// Its name, number and protocol.
type Port = (&'static str, u16, &'static str);

impl<K: Kind> Manifests<'_, K> {
    pub fn client_service(&self) -> Value {
        let wanted = json!(self.resource.common().hosting.service);
        let mut metadata =
            self.metadata(&self.resource.name_any(), self.role_labels(K::CLIENT_ROLE));
        metadata["annotations"] = wanted["annotations"].clone();
        json!({
            "metadata": metadata,
            "spec": {
                "type": wanted["type"],
                "selector": self.role_labels(K::CLIENT_ROLE),
                "ports": [service_port(("client", K::CLIENT_API.port(), "TCP"))],
            },
        })
    }

    /// The CLI needs no rule, since a port-forward starts inside the pod.
    pub fn network_policy(&self, operator_namespace: &str) -> Value {
        let [client, peer, probe, admin] =
            self.ports().map(|(_, port, protocol)| json!({"port": port, "protocol": protocol}));
        let members = json!({"matchLabels": self.labels()});
        let operator = json!({
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": operator_namespace}},
            "podSelector": {"matchLabels": {names::KIND_LABEL: names::OPERATOR}},
        });
        json!({
            "metadata": self.metadata(&self.resource.name_any(), self.labels()),
            "spec": {
                "podSelector": members,
                "policyTypes": ["Ingress"],
                "ingress": [
                    {"ports": [client, probe]},
                    {"ports": [peer], "from": [{"podSelector": members}]},
                    {"ports": [admin], "from": [operator]},
                ],
            },
        })
    }

    pub fn peer_service(&self) -> Value {
        json!({
            "metadata": self.metadata(&self.peer_service_name(), self.labels()),
            "spec": {
                "clusterIP": "None",
                // Members must find each other before any of them can be ready.
                "publishNotReadyAddresses": true,
                "selector": self.labels(),
                "ports": self.ports()[..3].iter().copied().map(service_port).collect::<Value>(),
            },
        })
    }

    /// The final dot spares the resolver its search list.
    pub fn peer_address(&self, pod: &str) -> String {
        let [.., full] = self.spellings(format!("{pod}.{}", self.peer_service_name()));
        format!("{full}.:{}", self.resource.ports().peer)
    }

    /// The admin port is last.
    pub(super) fn ports(&self) -> [Port; 4] {
        let ports = self.resource.ports();
        let peer = if K::CLIENT_API == ClientApi::Mesh { "UDP" } else { "TCP" };
        [
            ("client", ports.client, "TCP"),
            ("peer", ports.peer, peer),
            ("probe", ports.probe, "TCP"),
            ("admin", ports.admin, "TCP"),
        ]
    }

    /// It has every name by which a client may know a member, a port-forward's included.
    pub fn exposure(&self, pods: &[&str]) -> Exposure {
        let host = |pod: &&str| format!("{pod}.{}", self.peer_service_name());
        // A wildcard lets a mesh grow without new certificates.
        let named = if self.resource.stateful().is_some() { pods } else { &["*"] };
        let hosts = [self.resource.name_any()].into_iter().chain(named.iter().map(host));
        let loopback = ["localhost", "127.0.0.1", "::1"].map(String::from);
        let names = hosts.flat_map(|host| self.spellings(host)).chain(loopback).collect();
        let addresses = pods.iter().map(|pod| {
            let [.., full] = self.spellings(host(pod));
            (pod.to_string(), format!("{full}:{}", self.resource.ports().client))
        });
        self.resource.exposure(names, addresses)
    }

    pub(super) fn peer_service_name(&self) -> String {
        names::peer_service(&self.resource.name_any())
    }

    /// From the shortest to the fully qualified.
    fn spellings(&self, host: String) -> [String; 4] {
        let namespaced = format!("{host}.{}", self.resource.namespace().unwrap_or_default());
        let service = format!("{namespaced}.svc");
        let full = format!("{service}.{}", self.options.cluster_domain.trim_matches('.'));
        [host, namespaced, service, full]
    }
}

/// Plain TCP is declared as such, so that a service mesh does not try to parse it.
fn service_port((name, port, protocol): Port) -> Value {
    let application = (protocol == "TCP").then_some("tcp");
    json!({"name": name, "port": port, "targetPort": name, "protocol": protocol, "appProtocol": application})
}

#[cfg(test)]
mod tests {
    use clap::Parser;
    use quorate_crds::PaxosStore;

    use super::*;
    use crate::Options;

    #[test]
    fn one_domain_feeds_addresses_and_certificates() {
        let options = Options::parse_from(["", "--image=any", "--cluster-domain=k8s.example."]);
        let mut resource = PaxosStore::new("kv", Default::default());
        resource.metadata.namespace = Some("prod".into());
        let manifests = Manifests { resource: &resource, options: &options };

        let host = "kv-store-0.kv-peers.prod.svc.k8s.example";
        assert_eq!(manifests.peer_address("kv-store-0"), format!("{host}.:2380"));
        let names = manifests.exposure(&["kv-store-0"]).server_names;
        for name in [host, "kv", "kv.prod.svc", "kv.prod.svc.k8s.example", "127.0.0.1"] {
            assert!(names.contains(&name.into()), "{name}");
        }
    }
}
