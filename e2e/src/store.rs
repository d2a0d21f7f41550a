//! A store in a test bed: what it says about itself, and what is expected of it after a fault.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use quorate_access::Target;
use quorate_admin::{Duty, Fault, Incarnation, Order, Report};
use quorate_crds::Status;
use quorate_harness::faults::{Faults, Signal};
use quorate_harness::member::{MemberEndpoint, ServiceEndpoint};
use quorate_harness::workload::{Ledger, Mix, Workload};
use serde_json::Value;

use crate::bed::{Bed, STORE_KIND, expect_event, has_condition};
use crate::wait::until;

/// Longer than any test.
const FAULT_SECONDS: u64 = 3600;

pub struct Store<'a, B: Bed> {
    pub bed: &'a B,
    pub target: Target,
    pub faults: B::Faults,
}

/// Who filled each seat, at a moment when all was well.
#[derive(Clone, Debug)]
pub struct Roll {
    pub seats: BTreeMap<String, Occupant>,
    /// Empty in a per-key store.
    pub leader: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Occupant {
    pub role: String,
    pub incarnation: Incarnation,
    pub process: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Untouched,
    /// A new process on the same disk.
    Restarted,
    /// A new incarnation.
    Rebuilt,
}

impl Roll {
    pub fn names(&self) -> Vec<&str> {
        self.seats.keys().map(String::as_str).collect()
    }

    /// The others in the leader's role.
    pub fn followers(&self) -> Vec<&str> {
        let role = &self.seats[&self.leader].role;
        self.names()
            .into_iter()
            .filter(|it| *it != self.leader && self.seats[*it].role == *role)
            .collect()
    }

    /// A member with no disk is a new incarnation at each start.
    pub fn fate_if_restarted(&self, name: &str) -> Fate {
        let diskless = [Duty::FrontEnd, Duty::Gateway].map(Duty::role);
        if diskless.contains(&&*self.seats[name].role) { Fate::Rebuilt } else { Fate::Restarted }
    }

    pub fn all(&self, fate: Fate) -> Vec<(&str, Fate)> {
        self.names().into_iter().map(|name| (name, fate)).collect()
    }

    pub fn all_restarted(&self) -> Vec<(&str, Fate)> {
        self.names().into_iter().map(|name| (name, self.fate_if_restarted(name))).collect()
    }

    fn fate_since(&self, earlier: &Self, name: &str) -> Fate {
        let (then, now) = (&earlier.seats[name], &self.seats[name]);
        if then.incarnation != now.incarnation {
            Fate::Rebuilt
        } else if then.process != now.process {
            Fate::Restarted
        } else {
            Fate::Untouched
        }
    }
}

impl<'a, B: Bed> Store<'a, B> {
    /// Applies the spec and waits for `Ready`.
    pub async fn found(bed: &'a B, spec: Value) -> Result<(Self, Roll)> {
        Self::found_as(bed, STORE_KIND, spec).await
    }

    pub async fn found_as(bed: &'a B, kind: &str, spec: Value) -> Result<(Self, Roll)> {
        let target = bed.apply_as(kind, spec).await?;
        let store = Self { bed, faults: bed.faults(&target), target };
        let roll = store.ready().await?;
        Ok((store, roll))
    }

    pub async fn workload(&self, mix: Mix) -> Result<Workload<MemberEndpoint>> {
        let endpoints = MemberEndpoint::all(&self.target).await?;
        Ok(Workload::start(endpoints, mix, fastrand::u64(..)).await?)
    }

    /// Its clients move to another member when theirs goes.
    pub async fn roaming_workload(&self) -> Result<Workload<ServiceEndpoint>> {
        let endpoints = vec![ServiceEndpoint(self.target.clone()); 4];
        Ok(Workload::start(endpoints, Mix::ReadsAndWrites, fastrand::u64(..)).await?)
    }

    /// The client port of each member that has one, in a local run.
    pub async fn addresses(&self) -> Result<BTreeMap<String, SocketAddr>> {
        let members =
            self.target.members().await?.into_iter().filter(|it| it.endpoint.is_some()).map(
                |member| Some((member.name, member.endpoint?.split_once("://")?.1.parse().ok()?)),
            );
        members.collect::<Option<_>>().context("a member has no address")
    }

    pub fn endpoint(&self, member: &str) -> MemberEndpoint {
        MemberEndpoint { target: self.target.clone(), member: member.into() }
    }

    pub async fn inject(&self, member: &str, fault: Fault) -> Result<()> {
        Ok(self.target.order(member, &Order::InjectFault { fault, seconds: FAULT_SECONDS }).await?)
    }

    pub async fn has_condition(&self, name: &str, holds: bool, reason: &str) -> Result<Status> {
        has_condition(&self.target, name, holds, reason).await
    }

    pub async fn is_ready(&self) -> Result<Status> {
        self.has_condition(Status::READY, true, "AllMembersHealthy").await
    }

    pub async fn ready(&self) -> Result<Roll> {
        until("Ready", async || self.call_roll().await).await
    }

    /// Waits until the named members have met their fates and the store is `Ready`, and fails if
    /// anything else has happened to any member.
    pub async fn expect(&self, before: &Roll, fates: &[(&str, Fate)]) -> Result<Roll> {
        let after = until("the repair", async || {
            // This is much cheaper than a roll call, and a stale `Ready` does not get past it.
            for (name, _) in fates {
                let process = self.faults.process(name).await?;
                ensure!(process != before.seats[*name].process, "{name} is the same process");
            }
            self.call_roll().await
        })
        .await?;
        for name in before.names() {
            let due = fates.iter().find(|(of, _)| *of == name).map_or(Fate::Untouched, |it| it.1);
            let met = after.fate_since(before, name);
            ensure!(met == due, "{name} should have been {due:?}, but was {met:?}");
        }
        Ok(after)
    }

    /// Kills them at once, and waits until all are back.
    pub async fn kill(&self, roll: &Roll, victims: &[&str]) -> Result<Roll> {
        self.faults.signal(victims, Signal::SIGKILL).await?;
        let fates: Vec<_> = victims.iter().map(|it| (*it, roll.fate_if_restarted(it))).collect();
        self.expect(roll, &fates).await
    }

    /// Waits for an Event that names it as a leader that failed. It may win the lead back.
    pub async fn expect_named_as_leader(&self, member: &str) -> Result<()> {
        let words =
            [format!("{member} lost the lead to"), format!("{member} was restarted while it led")];
        until(&format!("an Event about the leader {member}"), async || {
            let events = self.bed.events().await?;
            ensure!(words.iter().any(|it| events.contains(it)), "there is none");
            Ok(())
        })
        .await
    }

    pub async fn expect_event(&self, reason: &str, words: &str) -> Result<()> {
        expect_event(self.bed, reason, words).await
    }

    pub async fn has_destroyed_nothing(&self) -> Result<()> {
        let events = self.bed.events().await?;
        ensure!(events.contains("MemberFounded"), "the Events are missing");
        ensure!(!events.contains("MemberRevoked") && !events.contains("MemberWiped"), "{events}");
        Ok(())
    }

    /// A status may be out of date, so the members are asked too.
    async fn call_roll(&self) -> Result<Roll> {
        let status = self.is_ready().await?;
        ensure!(status.holds(Status::AVAILABLE) && status.holds(Status::CONSISTENT), "{status:?}");
        let answers = status.members.iter().map(async |member| {
            let process = self.faults.process(&member.name).await?;
            let report = self.target.report(&member.name).await?;
            let is_listed = member.incarnation == Some(report.incarnation.to_string());
            ensure!(
                is_listed && is_serving(&member.role, &report),
                "{} is {:?}",
                member.name,
                report.phase
            );
            ensure!(member.leader == report.is_leader(), "the status has another leader");
            let is_per_key = report.replica().is_some_and(|state| state.hears_quorum);
            let (role, incarnation) = (member.role.clone(), report.incarnation);
            Ok(((member.name.clone(), Occupant { role, incarnation, process }), is_per_key))
        });
        let (seats, are_per_key): (_, Vec<_>) = try_join_all(answers).await?.into_iter().unzip();
        let leader = status.members.iter().find(|member| member.leader).map(|it| it.name.clone());
        let leader = leader.or(are_per_key.contains(&true).then(String::new));
        Ok(Roll { seats, leader: leader.context("nobody leads")? })
    }
}

/// Finishes it, and fails if any of its requests did.
pub async fn finish_unharmed(workload: Workload<ServiceEndpoint>) -> Result<Ledger> {
    workload.await_progress(|_| true).await?;
    let failure = workload.failed_request();
    ensure!(failure.is_none(), "a request failed: {failure:?}");
    Ok(workload.finish().await?.ledger)
}

fn is_serving(role: &str, report: &Report) -> bool {
    report.front_end().is_some_and(|state| state.is_in_touch)
        || report.replica().is_some_and(|state| {
            state.caught_up
                && state.has_quorum()
                && (role == Duty::Gateway.role() || state.membership.is_voter(report.incarnation))
        })
}
