//! `quorate replace`. The manager does the work, and decides when it is safe.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use quorate_access::{Location, Member, Target, status_of};
use quorate_crds::{MemberState, MemberStatus, Status, names};
use quorate_harness::faults::{Faults, PlatformFaults};
use tokio::time::{Instant, sleep};

use super::{POLL, switch_over};
use crate::arguments::Replace;

/// For a new pod to start. A rebuild then takes as long as its data does.
const START_DEADLINE: Duration = Duration::from_secs(300);

pub async fn replace(Replace { name, pod }: Replace, location: Location) -> Result<()> {
    let name = name.as_deref().or(pod.rsplitn(3, '-').nth(2));
    let name = name.with_context(|| {
        format!("{pod} is not NAME-ROLE-NUMBER; give the resource's name first")
    })?;
    let target = location.open(name).await?;
    let (member, resource) = (target.member(&pod).await?, target.resource().await?);
    let status = status_of(&resource)?;
    let before = entry(&status, &member).and_then(|it| it.incarnation.clone());
    let before = before.with_context(|| format!("{} has not started yet", member.name))?;

    check_others(&target, &status, &member)?;
    if !target.role_of(&member.name).has_disk {
        PlatformFaults::of(&target).terminate(member.pod.as_ref().unwrap_or(&member.name)).await?;
        return follow(&target, &member, &before).await;
    }
    ensure!(resource["spec"]["paused"] != true, "nothing is rebuilt while spec.paused is true");
    if member.leader {
        switch_over(&target, None).await?;
    }
    target.annotate(names::REPLACE_ANNOTATION, Some(&before)).await?;
    let outcome = tokio::select! {
        outcome = follow(&target, &member, &before) => outcome,
        _ = tokio::signal::ctrl_c() => Err(anyhow::anyhow!("a rebuild that has begun goes on")),
    };
    outcome.and(target.annotate(names::REPLACE_ANNOTATION, None).await.map_err(Into::into))
}

/// For a member with a volume the manager decides, but it would wait without a word.
fn check_others(target: &Target, status: &Status, member: &Member) -> Result<()> {
    let (name, role) = (target.name(), target.role_of(&member.name));
    let others =
        || status.members.iter().filter(|it| it.role == member.role && it.name != member.name);
    ensure!(
        role.quorum.tolerance(others().count() + 1) > 0,
        "the others are no quorum without {}; scale {name} up first",
        member.name
    );
    let is_healthy = |it: &MemberStatus| it.state == MemberState::Healthy;
    match others().find(|it| !is_healthy(it)).filter(|_| role.has_disk || !others().any(is_healthy))
    {
        Some(MemberStatus { name: other, state, .. }) => {
            bail!(
                "{other} is {state:?}, so {} cannot be spared; see `quorate status {name}`",
                member.name
            )
        }
        None => Ok(()),
    }
}

/// Prints what the manager does, until the member is new and healthy.
async fn follow(target: &Target, member: &Member, before: &str) -> Result<()> {
    let mut seen = BTreeSet::from_iter(target.events().await.unwrap_or_default());
    let (deadline, mut has_begun) = (Instant::now() + START_DEADLINE, false);
    loop {
        sleep(POLL).await;
        let status = target.status().await?;
        for event in target.events().await.unwrap_or_default() {
            if seen.insert(event.clone()) {
                crate::print(format!("{}\n", event.message))?;
            }
        }
        let Some(now) = entry(&status, member) else { continue };
        let is_new = now.incarnation.as_ref().is_some_and(|it| it != before);
        if is_new && now.state == MemberState::Healthy {
            return crate::print(format!("{} is replaced\n", member.name));
        }
        has_begun |= is_new;
        ensure!(
            has_begun || Instant::now() < deadline,
            "there is no new {} after {START_DEADLINE:?}; see `quorate status {}`",
            member.name,
            target.name()
        );
    }
}

fn entry<'a>(status: &'a Status, member: &Member) -> Option<&'a MemberStatus> {
    status.members.iter().find(|it| it.name == member.name)
}
