//! What the reconciler and the local runner need to know of any kind of resource.

use std::collections::BTreeMap;
use std::fmt::Debug;

use k8s_openapi::NamespaceResourceScope;
use kube::{CustomResourceExt, Resource, ResourceExt};
use quorate_admin::{Duty, Exposure, Trust, majority};
use quorate_manager::{CertificateSecrets, Goal, Record, Wishes};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{
    BackupSpec, ClientApi, CommonSpec, Ports, Resources, RestoreSpec, Rule, StatefulSpec, Status,
    names,
};

const POD_NAME: &str = "$(POD_NAME)";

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
    const CLIENT_API: ClientApi;
    /// The role whose members answer clients.
    const CLIENT_ROLE: &'static str;
    /// The role that `spec.replicas` counts.
    const MAIN_ROLE: &'static str = Self::CLIENT_ROLE;
    /// What its protocol calls the member that leads.
    const LEADER_TITLE: &'static str = "Leader";

    /// The validation rules of the fields that are not in [`CommonSpec`].
    fn rules() -> Vec<Rule>;

    /// The lists in its spec whose items must differ in a field, each with that field.
    fn keyed_lists() -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// As the spec asks for them. See [`Self::seats`] for those that exist.
    fn roles(&self) -> Vec<Role>;

    fn common(&self) -> &CommonSpec;

    /// `None` for a kind that stores nothing.
    fn stateful(&self) -> Option<&StatefulSpec> {
        None
    }

    /// With their defaults.
    fn resources(&self) -> Resources;

    /// On Kubernetes.
    fn ports(&self) -> Ports {
        Ports::usual(Self::CLIENT_API)
    }

    fn goal(&self) -> Goal;

    fn status(&self) -> Option<&Status>;

    fn wishes(&self) -> Wishes {
        let (common, stateful, requests) = (self.common(), self.stateful(), self.annotations());
        let refounding = requests.get(names::RECOVER_ANNOTATION).filter(|_| stateful.is_some());
        Wishes {
            name: self.name_any(),
            backups: stateful.and_then(|it| it.backup.as_ref()).map(BackupSpec::policy),
            restore: stateful.and_then(|it| it.restore_from.as_ref()).map(RestoreSpec::source),
            secrets: CertificateSecrets {
                server: common.server_certificate_secret.clone(),
                client_ca: common.client_ca_secret.clone(),
            },
            backup_request: requests.get(names::BACKUP_ANNOTATION).cloned(),
            refounding: refounding.and_then(|request| serde_json::from_str(request).ok()),
            unwanted: requests.get(names::REPLACE_ANNOTATION).and_then(|it| it.parse().ok()),
        }
    }

    /// The names of a role's seats: those that the spec asks for, and any that are yet to be
    /// retired. A different number of pods is not a change of membership.
    fn seats(&self, role: &Role, record: &Record) -> Vec<String> {
        let pod = |ordinal| names::pod(&self.name_any(), role.name, ordinal);
        let held = (0..).map(pod).take_while(|pod| record.holds(pod)).count();
        let count = if role.is_fixed() && held > 0 { held } else { held.max(role.replicas) };
        (0..count).map(pod).collect()
    }

    /// Those whose disks are to be destroyed.
    fn abandoned_seats(&self, record: &Record) -> Vec<String> {
        let kept: Vec<_> = self.roles().iter().flat_map(|role| self.seats(role, record)).collect();
        record.vacant_seats().map(String::from).filter(|seat| !kept.contains(seat)).collect()
    }

    /// Adds what the spec asks for to the platform's own names, and its `host:port` of each member.
    fn exposure(
        &self,
        mut server_names: Vec<String>,
        members: impl Iterator<Item = (String, String)>,
    ) -> Exposure {
        // Only a store tells clients where its members are. So a mesh can grow without new certificates.
        let urls_of = |(member, address): (String, String)| {
            let advertised = self.stateful()?.advertised_urls.iter();
            let mut urls: Vec<String> =
                advertised.map(|url| url.replace(POD_NAME, &member)).collect();
            if urls.is_empty() {
                urls.push(format!("{}://{address}", self.common().client_security.scheme()));
            }
            Some((member, urls))
        };
        let (roles, name) = (self.roles(), self.name_any());
        let serving =
            members.filter(|(it, _)| Role::of(&roles, &name, it).name == Self::CLIENT_ROLE);
        let client_urls: BTreeMap<_, _> = serving.filter_map(urls_of).collect();
        let hosts = client_urls.values().flatten().filter_map(|url| {
            Some(url.parse::<http::Uri>().ok()?.host()?.trim_matches(['[', ']']).to_owned())
        });
        server_names.extend(hosts.chain(self.common().extra_certificate_names.iter().cloned()));
        server_names.sort();
        server_names.dedup();
        Exposure { server_names, client_urls, ..Exposure::default() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Role {
    pub name: &'static str,
    /// With `EveryNode`, only `quorate run` goes by it.
    pub replicas: usize,
    pub placement: Placement,
    pub is_on_host_network: bool,
    pub has_disk: bool,
    pub quorum: Quorum,
    /// In a kind that has several roles.
    pub duty: Option<Duty>,
    /// For a role that has a choice, as the node's command line spells it.
    pub protocol: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Placement {
    #[default]
    Replicas,
    // Each member has its node's name.
    EveryNode,
}

impl Role {
    pub(crate) fn with_duty(duty: Duty, replicas: i32, quorum: Quorum) -> Self {
        Self {
            name: duty.role(),
            replicas: replicas.try_into().unwrap_or_default(),
            placement: Placement::Replicas,
            is_on_host_network: false,
            has_disk: !matches!(duty, Duty::FrontEnd | Duty::Gateway),
            quorum,
            duty: Some(duty),
            protocol: None,
        }
    }

    /// The role that `member` of the resource `name` has. A member on every node has the first.
    pub fn of(roles: &[Self], name: &str, member: &str) -> Self {
        let set = member.rsplit_once('-').map(|(set, _ordinal)| set);
        *roles
            .iter()
            .find(|role| set == Some(&names::workload(name, role.name)))
            .unwrap_or(&roles[0])
    }

    /// Its size is that of its founding.
    fn is_fixed(&self) -> bool {
        self.quorum == Quorum::Byzantine
    }

    pub fn is_surplus(&self, seat: &str) -> bool {
        let ordinal = seat.rsplit_once('-').and_then(|(_, ordinal)| ordinal.parse().ok());
        self.has_disk && !self.is_fixed() && ordinal >= Some(self.replicas)
    }

    /// A role with no disk has no rebuilds to replace a token at, and its members cannot all be
    /// named before their pods start. So they share one.
    pub fn token_holder<'a>(&self, member: &'a str) -> &'a str {
        if self.has_disk { member } else { self.name }
    }
}

/// How many of a role's members must be up for it to work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quorum {
    Majority,
    /// More than two thirds.
    Byzantine,
    Two,
    Any,
}

impl Quorum {
    /// How many of `size` members may be lost at once.
    pub fn tolerance(self, size: usize) -> usize {
        match self {
            Self::Majority => size.saturating_sub(majority(size)),
            Self::Byzantine => Trust::Byzantine.liars_among(size),
            Self::Two => size.saturating_sub(2),
            Self::Any => size.saturating_sub(1),
        }
    }
}
