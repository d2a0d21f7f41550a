//! A role's StatefulSet or DaemonSet, and its disruption budget.
//!
//! Any change to the pod template restarts every member of every resource when the operator is
//! upgraded, so make few.

use kube::ResourceExt;
use quorate_crds::{Kind, Placement, Role, names};
use quorate_supervisor::Launch;
use serde_json::{Value, json};

use super::{Manifests, keep_annotations};
use crate::nodes::LINUX;

/// A DaemonSet does not say which of its pods are outdated, so they carry their template's hash.
pub const TEMPLATE_LABEL: &str = "quorate.dev/template";
const DATA_DIR: &str = "/data";
const TOKEN_FILE: &str = "/etc/quorate/token";
const TOKEN_VOLUME: &str = "token";
const MEMBER_NAME: &str = "$(MEMBER_NAME)";
/// Ample for handing over the leadership and draining.
const TERMINATION_SECONDS: u32 = 10;

impl<K: Kind> Manifests<'_, K> {
    pub fn stateful_set(&self, role: &Role, size: usize, cluster_id: &str, image: &str) -> Value {
        let labels = self.role_labels(role.name);
        let claims = self.claim(role).map(|claim| [claim]);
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
                "template": self.template(role, cluster_id, image),
                "volumeClaimTemplates": claims,
            },
        })
    }

    pub fn daemon_set(&self, role: &Role, cluster_id: &str, image: &str) -> Value {
        let (labels, mut template) =
            (self.role_labels(role.name), self.template(role, cluster_id, image));
        let hash = blake3::hash(template.to_string().as_bytes()).to_hex();
        template["metadata"]["labels"][TEMPLATE_LABEL] = hash[..16].into();
        json!({
            "metadata": self.metadata(&self.set_name(role), labels.clone()),
            "spec": {
                "updateStrategy": {"type": "OnDelete"},
                "selector": {"matchLabels": labels},
                "template": template,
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
        names::workload(&self.resource.name_any(), role.name)
    }

    fn claim(&self, role: &Role) -> Option<Value> {
        let storage = &self.resource.stateful().filter(|_| role.has_disk)?.storage;
        Some(json!({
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
        }))
    }

    /// A setting that the spec leaves out leaves no trace here.
    fn template(&self, role: &Role, cluster_id: &str, image: &str) -> Value {
        let hosting = json!(self.resource.common().hosting);
        let mut labels = self.resource.common().hosting.pod_labels.clone();
        labels.extend(self.role_labels(role.name));
        let mut template =
            json!({"metadata": {"labels": labels}, "spec": self.pod(role, cluster_id, image)});
        let places = [
            ("podAnnotations", "metadata", "annotations"),
            ("podSecurityContext", "spec", "securityContext"),
            ("affinity", "spec", "affinity"),
            ("imagePullSecrets", "spec", "imagePullSecrets"),
            ("nodeSelector", "spec", "nodeSelector"),
            ("priorityClassName", "spec", "priorityClassName"),
            ("tolerations", "spec", "tolerations"),
        ];
        for (field, part, name) in places {
            let Some(wanted) = hosting.get(field).cloned() else { continue };
            match (&mut template[part][name], wanted) {
                (Value::Object(defaults), Value::Object(fields)) => defaults.extend(fields),
                (Value::Array(defaults), Value::Array(items)) => defaults.extend(items),
                (place, wanted) => *place = wanted,
            }
        }
        template
    }

    fn pod(&self, role: &Role, cluster_id: &str, image: &str) -> Value {
        let tokens = names::token_secret(&self.resource.name_any());
        let mut pod = json!({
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
            "containers": [self.container(role, cluster_id, image)],
            "volumes": [{"name": TOKEN_VOLUME, "secret": {"secretName": tokens, "defaultMode": 0o444}}],
        });
        if role.placement == Placement::EveryNode {
            pod["nodeSelector"] = json!({LINUX.0: LINUX.1});
            pod["tolerations"] = json!([{"operator": "Exists"}]);
            pod["hostNetwork"] = role.is_on_host_network.then_some(true).into();
            return pod;
        }
        // Nodes are spread by anti-affinity, because the scheduler ignores all of a pod's spread
        // constraints on a node that lacks the label of one, such as a zone.
        let peers = json!({"matchLabels": self.role_labels(role.name)});
        pod["affinity"] = json!({"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{
            "weight": 100,
            "podAffinityTerm": {"topologyKey": "kubernetes.io/hostname", "labelSelector": peers},
        }]}});
        pod["topologySpreadConstraints"] = json!([{
            "topologyKey": "topology.kubernetes.io/zone",
            "maxSkew": 1,
            "whenUnsatisfiable": "ScheduleAnyway",
            "labelSelector": peers,
        }]);
        pod
    }

    fn container(&self, role: &Role, cluster_id: &str, image: &str) -> Value {
        let (spec, ports) = (self.resource.common(), self.resource.ports());
        let launch = Launch {
            role: role.name,
            protocol: role.protocol,
            cluster_id,
            name: MEMBER_NAME,
            data_dir: role.has_disk.then_some(DATA_DIR),
            token_file: TOKEN_FILE,
            host: None,
            client_port: ports.client,
            peer_port: ports.peer,
            probe_port: ports.probe,
            admin_port: ports.admin,
            client_security: spec.client_security.as_str(),
            fault_injection: spec.fault_injection,
        };
        // A pod sees its own entry of the Secret and no other.
        let entry = role.token_holder(MEMBER_NAME);
        let token = json!({
            "name": TOKEN_VOLUME, "mountPath": TOKEN_FILE, "subPathExpr": entry, "readOnly": true,
        });
        let data =
            role.has_disk.then(|| json!({"name": names::DATA_VOLUME, "mountPath": DATA_DIR}));
        let mounts: Vec<Value> = [token].into_iter().chain(data).collect();
        let port = |(name, port, protocol)| json!({"name": name, "containerPort": port, "protocol": protocol});
        let name = match role.placement {
            Placement::Replicas => "metadata.name",
            Placement::EveryNode => "spec.nodeName",
        };
        json!({
            "name": names::CONTAINER,
            "image": image,
            "command": ["quorate-node"],
            "args": launch.arguments(),
            "env": [{"name": "MEMBER_NAME", "valueFrom": {"fieldRef": {"fieldPath": name}}}],
            "ports": self.ports().map(port),
            "resources": self.resource.resources(),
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
