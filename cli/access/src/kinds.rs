//! What must be known of each kind to reach it. All else is read from the resource's JSON.

use kube::api::ApiResource;
use quorate_crds::{Kind, PaxosStore};

#[derive(Clone)]
pub(crate) struct KnownKind {
    pub api: ApiResource,
    pub client_port: u16,
    pub client_role: &'static str,
}

pub(crate) fn all() -> [KnownKind; 1] {
    [known::<PaxosStore>()]
}

fn known<K: Kind>() -> KnownKind {
    KnownKind { api: K::api_resource(), client_port: K::CLIENT_PORT, client_role: K::CLIENT_ROLE }
}
