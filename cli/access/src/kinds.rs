//! What must be known of a resource to reach it. None of it can change.

use kube::api::ApiResource;
use quorate_crds::{ClientApi, Kind, Ports, Role, each_kind};
use serde_json::Value;

use crate::AccessError;

#[derive(Clone)]
pub(crate) struct Shape {
    pub api: ApiResource,
    pub short_name: &'static str,
    pub client_api: ClientApi,
    pub client_role: &'static str,
    pub roles: Vec<Role>,
    /// On Kubernetes.
    pub ports: Ports,
}

pub(crate) fn apis() -> impl IntoIterator<Item = ApiResource> {
    fn api<K: Kind>() -> ApiResource {
        K::api_resource()
    }
    each_kind!(api())
}

/// `None` for a kind that this program does not know.
pub(crate) fn shape(resource: &Value) -> Option<Result<Shape, AccessError>> {
    each_kind!(shape_as(resource)).into_iter().flatten().next()
}

fn shape_as<K: Kind>(resource: &Value) -> Option<Result<Shape, AccessError>> {
    let shape = |resource: K| Shape {
        api: K::api_resource(),
        short_name: K::shortnames()[0],
        client_api: K::CLIENT_API,
        client_role: K::CLIENT_ROLE,
        roles: resource.roles(),
        ports: resource.ports(),
    };
    (resource["kind"] == *K::kind(&()))
        .then(|| K::deserialize(resource).map(shape).map_err(AccessError::Malformed))
}
