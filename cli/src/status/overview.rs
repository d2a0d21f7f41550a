//! A resource at one moment, in the words that the terminal and the dashboard share.

use anyhow::Result;
use quorate_access::{ClientApi, status_of};
use quorate_admin::mesh::LinkState;
use quorate_admin::voting::Conduct;
use quorate_admin::{
    Digest, Duty, Member, Phase, ReplicaReport, Report, Verdict, compare_digests, membership_for,
};
use quorate_crds::{MemberStatus, Status};
use serde_json::Value;

use super::{Asked, Inquiry};

pub struct Overview {
    pub resource: Value,
    pub status: Status,
    pub asked: Vec<Asked>,
    pub is_mesh: bool,
}

/// Only `stored` is the manager's word. The rest is the members' own.
pub struct Row<'a> {
    pub member: &'a quorate_access::Member,
    pub stored: Option<&'a MemberStatus>,
    pub activity: &'static str,
    pub is_leader: bool,
    pub applied: Option<u64>,
    /// Behind the furthest of its role. A per-key store has no common log to be behind in.
    pub lag: Option<u64>,
    pub verdict: Option<Verdict>,
    /// At the newest position that the most of its role share, if it has one there.
    pub digest: Option<(u64, Digest)>,
    pub faults: Option<&'a [String]>,
    pub failures: i64,
}

impl Overview {
    pub async fn take(inquiry: &mut Inquiry) -> Result<Self> {
        let (resource, asked) = inquiry.ask_all().await?;
        let is_mesh = inquiry.target.client_api() == ClientApi::Mesh;
        Ok(Self { status: status_of(&resource)?, resource, asked, is_mesh })
    }

    /// Empty if the resource has none there.
    pub fn text(&self, pointer: &str) -> &str {
        self.resource.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }

    pub fn rows(&self) -> Vec<Row<'_>> {
        let reports: Vec<&Report> = self.reports().collect();
        self.asked.iter().map(|asked| self.row(asked, &reports)).collect()
    }

    /// Whether who hears whom is worth a look.
    pub fn has_matrix(&self) -> bool {
        self.is_mesh
            || self.reports().flat_map(Report::links).any(|it| it.state == LinkState::Silent)
    }

    /// From the member that is furthest ahead. A gateway has the same state as replicas, and is trusted.
    pub fn usage(&self) -> Option<String> {
        let holders = (self.asked.iter())
            .filter(|it| !matches!(it.member.duty, Some(Duty::Sequencer | Duty::BftReplica)));
        let replica = holders.filter_map(state_of).max_by_key(|replica| replica.applied_index)?;
        let (usage, used) = (replica.usage, size(replica.usage.bytes));
        let against_quota = replica.settings.map_or(String::new(), |settings| {
            let percent = usage.bytes * 100 / settings.quota_bytes.max(1);
            format!(" of {} ({percent}%)", size(settings.quota_bytes))
        });
        let (thing, position) = if replica.deliveries.is_some() {
            ("vehicle", "sequence")
        } else {
            ("key", "revision")
        };
        let plural = if usage.keys == 1 { "" } else { "s" };
        Some(format!(
            "{} {thing}{plural} at {position} {}, using {used}{against_quota}",
            usage.keys, usage.revision
        ))
    }

    pub fn notes(&self) -> Vec<String> {
        let Self { resource, status, asked, .. } = self;
        let mut notes: Vec<String> = asked.iter().flat_map(troubles).collect();
        let doubt = if status.conditions.is_empty() {
            Some("There is no status yet.")
        } else if status.observed_generation != resource["metadata"]["generation"].as_i64() {
            Some("The conditions describe an earlier spec.")
        } else if status.holds(Status::READY) && !notes.is_empty() {
            Some("The conditions do not show this yet.")
        } else {
            None
        };
        notes.extend(doubt.map(|doubt| format!("{doubt} If that lasts, check on the operator.")));
        notes
    }

    fn reports(&self) -> impl Iterator<Item = &Report> {
        self.asked.iter().filter_map(|it| it.report.as_ref().ok())
    }

    fn row<'a>(&'a self, asked: &'a Asked, reports: &[&Report]) -> Row<'a> {
        let (member, report, state) = (&asked.member, asked.report.as_ref().ok(), state_of(asked));
        let verdict = |report| {
            let by_duty = self.asked.iter().map(|it| (it.member.duty, it.report.as_ref().ok()));
            compare_digests(report, reports, membership_for(member.duty, by_duty))
        };
        let peers =
            || self.asked.iter().filter(|it| it.member.role == member.role).filter_map(state_of);
        let lag = |own: &ReplicaReport| {
            Some(peers().map(|it| it.applied_index).max()? - own.applied_index)
        };
        let sharers =
            |at: u64| peers().filter(|it| it.digests.iter().any(|(other, _)| *other == at)).count();
        let history = self.status.history.iter().find(|it| it.member == member.name);
        Row {
            member,
            stored: self.status.members.iter().find(|it| it.name == member.name),
            activity: report.map_or("no answer", |it| activity(member.duty, it)),
            is_leader: report.is_some_and(Report::is_leader),
            applied: state.map(|it| it.applied_index),
            lag: state.filter(|it| !it.hears_quorum).and_then(lag),
            verdict: state.and(report).map(verdict),
            digest: state.and_then(|it| {
                it.digests.iter().max_by_key(|(at, _)| (sharers(*at), *at)).copied()
            }),
            faults: report.map(|it| &it.faults[..]),
            failures: history.map_or(0, |history| history.failures),
        }
    }
}

impl Row<'_> {
    /// With its cause, in a mesh.
    pub fn state(&self) -> Option<String> {
        let cause = self.stored?.cause.map_or(String::new(), |it| format!(" ({it:?})"));
        Some(format!("{:?}{cause}", self.stored?.state))
    }
}

fn state_of(asked: &Asked) -> Option<&ReplicaReport> {
    asked.report.as_ref().ok()?.replica()
}

fn activity(duty: Option<Duty>, report: &Report) -> &'static str {
    let (leader, follower) =
        if duty == Some(Duty::BftReplica) { ("primary", "backup") } else { ("leader", "follower") };
    match &report.phase {
        Phase::Running(copy) if duty == Some(Duty::Gateway) => {
            if copy.leader.is_some() {
                "serving"
            } else {
                "out of touch"
            }
        }
        Phase::Running(_) if report.is_leader() => leader,
        Phase::Running(replica) if !replica.membership.is_voter(report.incarnation) => "learner",
        Phase::Running(replica) if replica.hears_quorum => "peer",
        Phase::Running(replica) if replica.leader.is_none() => "leaderless",
        Phase::Running(replica) if replica.deliveries.is_some() => "executing",
        Phase::Running(_) => follower,
        Phase::Fronting(front_end) if front_end.is_in_touch => "serving",
        Phase::Fronting(_) => "out of touch",
        Phase::Watching(mesh) if mesh.is_serving => "watching",
        Phase::Watching(_) => "starting",
        Phase::Loading => "loading",
        Phase::Blank { .. } => "blank",
        Phase::Receiving => "receiving",
        Phase::Stopping => "stopping",
        Phase::Damaged { .. } => "damaged",
        Phase::Foreign { .. } => "foreign disk",
    }
}

pub fn verdict(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Agrees => "agrees",
        Verdict::Differs => "differs",
        Verdict::Disputed => "disputed",
        Verdict::Unknown => "unknown",
    }
}

fn troubles(Asked { member, report }: &Asked) -> Vec<String> {
    let strikes = |replica: &str, conduct: &Conduct| {
        (conduct.strikes > 0).then(|| format!("{replica} has {} strike(s)", conduct.strikes))
    };
    let troubles = match report.as_ref().map(|it| &it.phase) {
        Ok(Phase::Damaged { detail, .. } | Phase::Foreign { detail, .. }) => vec![detail.clone()],
        Ok(Phase::Fronting(front_end)) => {
            front_end.replicas.iter().filter_map(|(name, (_, it))| strikes(name, it)).collect()
        }
        Ok(Phase::Running(copy)) if member.duty == Some(Duty::Gateway) => {
            let of = |it: &Member| strikes(&it.name, copy.witness.conduct.get(&it.incarnation)?);
            copy.membership.members.iter().filter_map(of).collect()
        }
        Ok(_) => vec![],
        Err(error) => vec![error.to_string()],
    };
    troubles.iter().map(|trouble| format!("{}: {trouble}", member.name)).collect()
}

pub fn size(bytes: u64) -> String {
    let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
    match units.into_iter().find(|(shift, _)| bytes >> shift > 0) {
        Some((shift, unit)) => format!("{:.1} {unit}", bytes as f64 / f64::from(1u32 << shift)),
        None => format!("{bytes} B"),
    }
}
