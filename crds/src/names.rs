//! The names and labels of the objects that make up a resource called `name`.

pub const GROUP: &str = "quorate.dev";

/// Leaves room for `-ROLE`, and for the revision hash that a StatefulSet adds in a label.
pub const NAME_LENGTH_MAX: usize = 40;

/// Holds the resource's name.
pub const INSTANCE_LABEL: &str = "app.kubernetes.io/instance";
/// Holds the role.
pub const COMPONENT_LABEL: &str = "app.kubernetes.io/component";
/// Holds the resource's kind, in lower case.
pub const KIND_LABEL: &str = "app.kubernetes.io/name";
/// Holds [`OPERATOR`].
pub const MANAGED_BY_LABEL: &str = "app.kubernetes.io/managed-by";
pub const OPERATOR: &str = "quorate-operator";

/// Each new value asks for one backup.
pub const BACKUP_ANNOTATION: &str = "quorate.dev/backup";
/// `quorate recover` sets it.
pub const RECOVER_ANNOTATION: &str = "quorate.dev/recover";
/// `quorate replace` sets it, to the incarnation of the member to rebuild.
pub const REPLACE_ANNOTATION: &str = "quorate.dev/replace";

/// The name in the certificate of the [`client_secret`].
pub const DEFAULT_USER: &str = "client";

/// The one container of a member's pod.
pub const CONTAINER: &str = "node";
/// A StatefulSet's claim template.
pub const DATA_VOLUME: &str = "data";
/// The entry of the [`admin_secret`] that holds the cluster's id.
pub const CLUSTER_ID_KEY: &str = "cluster-id";

/// A role's StatefulSet or DaemonSet.
pub fn workload(name: &str, role: &str) -> String {
    format!("{name}-{role}")
}

/// A pod's name, which is also its seat's.
pub fn pod(name: &str, role: &str, ordinal: usize) -> String {
    format!("{}-{ordinal}", workload(name, role))
}

pub fn claim(pod: &str) -> String {
    format!("{DATA_VOLUME}-{pod}")
}

/// The headless Service. The client Service has the resource's own name.
pub fn peer_service(name: &str) -> String {
    format!("{name}-peers")
}

pub fn client_secret(name: &str) -> String {
    format!("{name}-client")
}

/// For a user in `spec.clientCertificates`.
pub fn user_secret(name: &str, user: &str) -> String {
    format!("{}-{user}", client_secret(name))
}

pub fn admin_secret(name: &str) -> String {
    format!("{name}-admin")
}

pub fn identity_secret(name: &str) -> String {
    format!("{name}-identity")
}

pub fn token_secret(name: &str) -> String {
    format!("{name}-tokens")
}

/// What was kept of the last member in this seat that went wrong.
pub fn evidence_secret(pod: &str) -> String {
    format!("{pod}-evidence")
}
