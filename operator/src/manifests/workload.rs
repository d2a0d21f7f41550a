//! A role's StatefulSet and disruption budget.
//!
//! Any change to the pod template restarts every member of every resource when the operator is
//! upgraded, so make few.

use kube::ResourceExt;
use quorate_crds::{Kind, Role, names, ports};
use quorate_supervisor::Launch;
use serde_json::{Value, json};

use super::{Manifests, keep_annotations};

const DATA_DIR: &str = "/data";
const TOKEN_FILE: &str = "/etc/quorate/token";
const TOKEN_VOLUME: &str = "token";
const POD_NAME: &str = "$(POD_NAME)";
/// Ample for handing over the leadership and draining.
const TERMINATION_SECONDS: u32 = 10;

impl<K: Kind> Manifests<'_, K> {
    pub fn stateful_set(&self, role: &Role, size: usize, cluster_id: &str, image: &str) -> Value {
        let labels = self.role_labels(role.name);
        let claims: Vec<Value> = role.has_disk.then(|| self.claim(role)).into_iter().collect();
        json!({
            "metadata": self.metadata(&self.set_name(role), labels.clone()),
            "spec": {
                "replicas": size,
                "serviceName": self.peer_service_name(),
                // No member is ready until a quorum has started.
                "podManagementPolicy": "Parallel",
                // The replica manager decides which member restarts, and when.
                "updateStrategy": {"type": "OnDelete"},
                "persistentVolumeClaimRetentionPolicy": {
                    "whenDeleted": "Retain",
                    "whenScaled": "Retain",
                },
                "selector": {"matchLabels": labels},
                "template": {
                    "metadata": {"labels": labels},
                    "spec": self.pod(role, self.container(role, cluster_id, image)),
                },
                "volumeClaimTemplates": claims,
            },
        })
    }

    pub fn disruption_budget(&self, role: &Role) -> Value {
        json!({
            "metadata": self.metadata(&self.set_name(role), self.role_labels(role.name)),
            "spec": {
                "selector": {"matchLabels": self.role_labels(role.name)},
                // Even where none can be spared: a budget of nothing would block a drain for ever.
                "maxUnavailable": 1,
                // An evicted member keeps its volume, so moving one that does not serve is free.
                "unhealthyPodEvictionPolicy": "AlwaysAllow",
            },
        })
    }

    fn set_name(&self, role: &Role) -> String {
        names::stateful_set(&self.resource.name_any(), role.name)
    }

    fn claim(&self, role: &Role) -> Value {
        let storage = &self.resource.common().storage;
        json!({
            "apiVersion": "v1",
            "kind": "PersistentVolumeClaim",
            "metadata": {
                "name": names::DATA_VOLUME,
                "labels": self.role_labels(role.name),
                "annotations": keep_annotations(),
            },
            "spec": {
                "accessModes": ["ReadWriteOnce"],
                "storageClassName": storage.storage_class_name,
                "resources": {"requests": {"storage": storage.size}},
            },
        })
    }

    fn pod(&self, role: &Role, container: Value) -> Value {
        let peers = json!({"matchLabels": self.role_labels(role.name)});
        let tokens = names::token_secret(&self.resource.name_any());
        json!({
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "terminationGracePeriodSeconds": TERMINATION_SECONDS,
            // The image names a user, so that a platform is free to assign another.
            "securityContext": {
                "runAsNonRoot": true,
                "fsGroup": self.options.fs_group,
                "fsGroupChangePolicy": "OnRootMismatch",
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            // Nodes are spread by anti-affinity, because the scheduler ignores all of a pod's
            // spread constraints on a node that lacks the label of one, such as a zone.
            "affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{
                "weight": 100,
                "podAffinityTerm": {"topologyKey": "kubernetes.io/hostname", "labelSelector": peers},
            }]}},
            "topologySpreadConstraints": [{
                "topologyKey": "topology.kubernetes.io/zone",
                "maxSkew": 1,
                "whenUnsatisfiable": "ScheduleAnyway",
                "labelSelector": peers,
            }],
            "containers": [container],
            "volumes": [{"name": TOKEN_VOLUME, "secret": {"secretName": tokens, "defaultMode": 0o444}}],
        })
    }

    fn container(&self, role: &Role, cluster_id: &str, image: &str) -> Value {
        let spec = self.resource.common();
        let launch = Launch {
            role: role.name,
            cluster_id,
            name: POD_NAME,
            data_dir: DATA_DIR,
            token_file: TOKEN_FILE,
            host: None,
            client_port: K::CLIENT_PORT,
            peer_port: ports::PEER,
            probe_port: ports::PROBE,
            admin_port: ports::ADMIN,
            client_security: spec.client_security.as_str(),
            fault_injection: spec.fault_injection,
        };
        // A pod sees its own entry of the Secret and no other.
        let token = json!({
            "name": TOKEN_VOLUME, "mountPath": TOKEN_FILE, "subPathExpr": POD_NAME, "readOnly": true,
        });
        let data =
            role.has_disk.then(|| json!({"name": names::DATA_VOLUME, "mountPath": DATA_DIR}));
        let mounts: Vec<Value> = [token].into_iter().chain(data).collect();
        let port = |name, port| json!({"name": name, "containerPort": port, "protocol": "TCP"});
        json!({
            "name": names::CONTAINER,
            "image": image,
            "command": ["quorate-node"],
            "args": launch.arguments(),
            "env": [{"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
            "ports": [
                port("client", K::CLIENT_PORT),
                port("peer", ports::PEER),
                port("probe", ports::PROBE),
                port("admin", ports::ADMIN),
            ],
            "resources": spec.resources.with_defaults(),
            "volumeMounts": mounts,
            // Ten minutes to start, and two of silence before a kill. The replica manager deals
            // with a hung member long before; this is for when the operator is away.
            "startupProbe": probe("/livez", 1, 600),
            "livenessProbe": probe("/livez", 10, 12),
            "readinessProbe": probe("/readyz", 1, 3),
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "readOnlyRootFilesystem": true,
                "capabilities": {"drop": ["ALL"]},
            },
        })
    }
}

fn probe(path: &str, period_seconds: u32, failures: u32) -> Value {
    json!({
        "httpGet": {"path": path, "port": "probe"},
        "periodSeconds": period_seconds,
        "timeoutSeconds": period_seconds.max(2),
        "failureThreshold": failures,
    })
}
