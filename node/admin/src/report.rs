//! What a member says about itself and its peers.

use std::collections::BTreeMap;

use quorate_protocols::mesh::{Cut, LinkView, MemberView};
use quorate_protocols::pbft::Equivocation;
use quorate_protocols::sequenced::Counts;
use quorate_protocols::voting::Conduct;
use serde::{Deserialize, Serialize};

use crate::state::Seed;
use crate::{
    Digest, Duty, FrontEndReport, Incarnation, Membership, PublicKey, SequencerReport, Settings,
    Trust, Usage,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub name: String,
    pub incarnation: Incarnation,
    pub phase: Phase,
    /// The incarnation's public key, as PEM, for the operator to certify.
    pub public_key: String,
    /// The key that it signs with under PBFT.
    pub signing_key: PublicKey,
    pub certified: Option<Certified>,
    /// Until it is founded.
    pub seed: Option<Seed>,
    /// The injected faults in force, as `quorate fault` spells them.
    pub faults: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all_fields = "camelCase")]
#[expect(clippy::large_enum_variant, reason = "a report holds one, and mostly the largest")]
pub enum Phase {
    /// Reading its snapshot and log.
    Loading,
    /// Formatted, with no state yet. It waits to be founded or given a donor.
    Blank {
        failed_donors: Vec<Incarnation>,
    },
    /// Streaming its first snapshot.
    Receiving,
    Running(ReplicaReport),
    /// A member of a mesh.
    Watching(MeshReport),
    /// A front end.
    Fronting(FrontEndReport),
    /// Handing over and draining, after SIGTERM or before it is retired.
    Stopping,
    /// It neither serves nor votes, and asks to be rebuilt.
    Damaged {
        medium: Medium,
        detail: String,
    },
    /// The disk belongs to another cluster or member, or a newer version. It is left untouched.
    Foreign {
        detail: String,
        /// Whose it is, if that can be read.
        cluster: Option<String>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Medium {
    Disk,
    Memory,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReplicaReport {
    pub membership: Membership,
    pub leader: Option<Incarnation>,
    /// Only in a per-key store, which has no leader.
    pub hears_quorum: bool,
    pub term: u64,
    pub applied_index: u64,
    /// Since it started, it has applied everything that a leader said was committed; and its
    /// disk is not hung.
    pub caught_up: bool,
    /// Digests of the whole state at some recent log positions, newest first.
    pub digests: Vec<(u64, Digest)>,
    /// The members that its failure detector suspects.
    pub silent: Vec<Incarnation>,
    /// How it hears each of them.
    pub links: Vec<LinkView>,
    /// The newest version of the rules that its build can apply.
    pub rules_version_max: u32,
    pub settings: Option<Settings>,
    pub usage: Usage,
    pub sequencer: Option<SequencerReport>,
    /// Of a replica behind a sequencer.
    pub deliveries: Option<Counts>,
    pub witness: Witness,
}

/// What a member of a `BftCluster` has seen of the others.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Witness {
    /// Of a gateway: how each replica that has a vote has voted.
    pub conduct: BTreeMap<Incarnation, Conduct>,
    /// Of a replica, which may have made them up. They count once their signatures are checked.
    pub equivocations: Vec<Equivocation>,
    /// Of a replica.
    pub silent_gateways: Vec<String>,
}

/// Its size follows the trouble in the mesh, and not the mesh's own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MeshReport {
    /// The digest of its roster, once it has one.
    pub roster: Option<String>,
    /// It knows enough of the others to answer clients.
    pub is_serving: bool,
    /// Its neighbours, and every member that it takes to have failed.
    pub members: Vec<MemberView>,
    /// How it hears its neighbours.
    pub links: Vec<LinkView>,
    pub cuts: Vec<Cut>,
}

/// What the member's current certificates cover.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Certified {
    /// Seconds since the Unix epoch.
    pub expires: i64,
    pub exposure: Exposure,
    pub supplied: Supplied,
}

/// What it has of the certificates that users bring.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Supplied {
    /// Empty if there are none.
    pub digest: String,
    /// Of the one that it shows to clients.
    pub expires: Option<i64>,
}

/// How clients and other roles find the members.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Exposure {
    /// Every DNS name and address by which clients may know a member.
    pub server_names: Vec<String>,
    /// What the member list tells clients, by member.
    pub client_urls: BTreeMap<String, Vec<String>>,
    /// In a service of several roles, each seat's duty and the `host:port` of its peer port.
    pub seats: BTreeMap<String, (Duty, String)>,
}

impl ReplicaReport {
    pub fn has_quorum(&self) -> bool {
        self.leader.is_some() || self.hears_quorum
    }
}

impl Report {
    pub fn replica(&self) -> Option<&ReplicaReport> {
        match &self.phase {
            Phase::Running(replica) => Some(replica),
            _ => None,
        }
    }

    pub fn mesh(&self) -> Option<&MeshReport> {
        match &self.phase {
            Phase::Watching(mesh) => Some(mesh),
            _ => None,
        }
    }

    pub fn front_end(&self) -> Option<&FrontEndReport> {
        match &self.phase {
            Phase::Fronting(front_end) => Some(front_end),
            _ => None,
        }
    }

    /// How it hears its peers, whatever its role.
    pub fn links(&self) -> &[LinkView] {
        match &self.phase {
            Phase::Running(replica) => &replica.links,
            Phase::Watching(mesh) => &mesh.links,
            _ => &[],
        }
    }

    /// Whether it can change the membership.
    pub fn can_decide(&self) -> bool {
        self.is_leader() || self.replica().is_some_and(|replica| replica.hears_quorum)
    }

    pub fn is_leader(&self) -> bool {
        self.replica().is_some_and(|replica| replica.leader == Some(self.incarnation))
    }
}

/// The membership of the members with this duty, from every seat and its report. Where replicas may
/// lie, it is the word of another role, or of more replicas than can be lying.
pub fn membership_for<'a>(
    duty: Option<Duty>,
    seats: impl Iterator<Item = (Option<Duty>, Option<&'a Report>)> + Clone,
) -> Option<&'a Membership> {
    let of = |duty| seats.clone().filter(move |(of, _)| *of == duty).map(|(_, report)| report);
    let states_of = |duty| of(Some(duty)).filter_map(|report| report?.replica());
    let latest = |membership: &&Membership| membership.version;
    match duty {
        Some(Duty::Replica) => states_of(Duty::Sequencer)
            .filter_map(|state| state.sequencer.as_ref()?.replicas.as_ref())
            .max_by_key(latest),
        Some(Duty::BftReplica | Duty::Gateway) => {
            let liars = Trust::Byzantine.liars_among(of(Some(Duty::BftReplica)).count());
            let claims = || states_of(Duty::BftReplica).map(|state| &state.membership);
            let vouched =
                claims().filter(|claim| claims().filter(|it| it == claim).count() > liars);
            states_of(Duty::Gateway)
                .map(|state| &state.membership)
                .chain(vouched)
                .max_by_key(latest)
        }
        _ => latest_membership(of(duty).flatten()),
    }
}

/// Members report only committed memberships, so the highest version is the best knowledge.
pub fn latest_membership<'a>(
    reports: impl IntoIterator<Item = &'a Report>,
) -> Option<&'a Membership> {
    let known = reports.into_iter().filter_map(Report::replica).map(|replica| &replica.membership);
    known.max_by_key(|membership| membership.version)
}
