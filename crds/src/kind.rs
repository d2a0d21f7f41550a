//! What the reconciler and the local runner need to know of any kind of resource.

use std::fmt::Debug;

use k8s_openapi::NamespaceResourceScope;
use kube::{CustomResourceExt, Resource, ResourceExt};
use quorate_admin::{Member, Settings, majority};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{CommonSpec, Rule, Status, names};

pub trait Kind:
    Resource<DynamicType = (), Scope = NamespaceResourceScope>
    + CustomResourceExt
    + Clone
    + Debug
    + Serialize
    + DeserializeOwned
    + Send
    + Sync
    + 'static
{
    const CLIENT_PORT: u16;
    /// The role whose members answer clients.
    const CLIENT_ROLE: &'static str;

    /// The validation rules of the fields that are not in [`CommonSpec`].
    fn rules() -> Vec<Rule>;

    /// As the spec asks for them. See [`Self::seats`] for those that exist.
    fn roles(&self) -> Vec<Role>;

    fn common(&self) -> &CommonSpec;

    fn settings(&self) -> Settings;

    fn status(&self) -> Option<&Status>;

    /// The names of a role's members. Once there are founders they decide, whatever the spec says,
    /// since a different number of pods is not a change of membership.
    fn seats(&self, role: &Role, founders: &[Member]) -> Vec<String> {
        let pod = |ordinal| names::pod(&self.name_any(), role.name, ordinal);
        let is_founder = |pod: &String| founders.iter().any(|founder| founder.name == *pod);
        let founded: Vec<String> = (0..).map(pod).take_while(is_founder).collect();
        if founded.is_empty() { (0..role.replicas).map(pod).collect() } else { founded }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Role {
    pub name: &'static str,
    pub replicas: usize,
    pub has_disk: bool,
    pub quorum: Quorum,
}

/// How many of a role's members must be up for it to work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quorum {
    Majority,
}

impl Quorum {
    /// How many of `size` members may be lost at once.
    pub fn tolerance(self, size: usize) -> usize {
        match self {
            Self::Majority => size.saturating_sub(majority(size)),
        }
    }
}
