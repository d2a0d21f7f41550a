//! One pass: observe, plan, record, act.

use std::time::Duration;

use anyhow::{Context, Result};
use quorate_admin::mesh::{Entry, Roster};
use quorate_admin::{Exposure, Order};
use quorate_manager::{
    Action, Condition, Goal, Health, Observation, Plan, Process, Seat, Wishes, plan, plan_bft,
    plan_mesh, plan_service,
};
use time::OffsetDateTime;
use tracing::{info, warn};

use crate::backups::Backups;
use crate::evidence::Evidence;
use crate::members::Members;
use crate::restore::{Restoring, check_source};
use crate::supplies::{Reading, Supplies};
use crate::{Identity, Instance, Platform};

const PAUSE_AFTER_STEP: Duration = Duration::from_millis(50);
const PAUSE_WHILE_UNREADY: Duration = Duration::from_millis(300);
const PAUSE_AT_REST: Duration = Duration::from_secs(2);
/// A pass costs a TLS handshake with each member, so a large mesh gets fewer.
const PAUSE_PER_MEMBER: Duration = Duration::from_millis(10);

/// What the resource asks for.
pub struct Desired {
    pub paused: bool,
    pub goal: Goal,
    pub exposure: Exposure,
    pub wishes: Wishes,
}

/// What goes on between one resource's passes. Dropping it ends that work, which is then done again.
#[derive(Default)]
pub struct Errands {
    backups: Backups,
    restoring: Restoring,
    supplies: Option<Reading>,
}

pub struct Outcome {
    /// As it was before the action.
    pub health: Health,
    /// If the spec asks for backups.
    pub backed_up: Option<Condition>,
    /// For [`Identity::client`].
    pub server_ca: Option<String>,
    /// The step that was carried out, for an Event.
    pub acted: Option<Action>,
    /// When the next pass is due, if nothing changes sooner.
    pub again_in: Duration,
}

/// Fails only when the identity cannot be saved. A step that fails is logged, and the next pass
/// plans afresh.
pub async fn supervise<P: Platform>(
    platform: &P,
    identity: &mut Identity,
    errands: &mut Errands,
    desired: &Desired,
    instances: &[Instance<P::Handle>],
) -> Result<Outcome> {
    let supplies =
        Supplies::current(&mut errands.supplies, platform, &desired.wishes.secrets).await;
    let before = identity.clone();
    let members = Members::new(platform, &before, desired, instances, supplies.as_ref().ok())?;
    let now = OffsetDateTime::now_utc().unix_timestamp();
    let (Plan { mut health, record, mut action }, seats) = observe_and_plan(&members, now).await;

    let mut updated = before.clone();
    updated.record = record;
    updated.renew_authorities()?;
    let backed_up =
        errands.backups.tend(&members, &seats, &health, &mut updated.backups, now).await;
    if let Some(request) = &desired.wishes.refounding
        && !desired.paused
        && request.is_due(&before.cluster_id, now, &seats, &health)
    {
        match check_source(&members, request).await {
            Ok(()) => {
                warn!(predecessor = before.cluster_id, "founding the cluster again, as asked");
                (updated, action) = (updated.refounded(request)?, None);
            }
            Err(failure) => health.ready = failure,
        }
    }
    if updated != before {
        platform.save(&updated).await.context("saving the manager's record")?;
        *identity = updated;
    }
    errands.restoring.tend(&members, &seats, &mut health).await;

    let acted = match action {
        Some(action) => act(&members, &seats, action).await,
        None => None,
    };
    let is_deserted = instances.iter().all(|it| !matches!(it.process, Process::Running { .. }));
    let again_in = match (&acted, health.ready.holds) {
        (Some(_), _) => PAUSE_AFTER_STEP,
        (None, Some(true)) if !errands.backups.is_running() => PAUSE_AT_REST,
        // The platform calls again when a process starts.
        (None, _) if is_deserted => PAUSE_AT_REST,
        (None, _) => PAUSE_WHILE_UNREADY,
    };
    let again_in = again_in.max(PAUSE_PER_MEMBER * instances.len() as u32);
    if let (Err(message), Some(true)) = (&supplies, health.ready.holds) {
        health.ready = Condition::fails("CertificateUnusable", message);
    }
    let server_ca = supplies.ok().map(|supplies| supplies.server_ca);
    Ok(Outcome { health, backed_up, server_ca, acted, again_in })
}

async fn observe_and_plan(members: &Members<'_, impl Platform>, now: i64) -> (Plan, Vec<Seat>) {
    fn observation<S>(
        members: &Members<'_, impl Platform>,
        now: i64,
        settings: S,
        seats: &[Seat],
    ) -> Observation<S> {
        let (Desired { paused, wishes, .. }, record) =
            (members.desired, members.identity.record.clone());
        let (restores, unwanted) = (wishes.restore.is_some(), wishes.unwanted);
        Observation {
            now,
            paused: *paused,
            restores,
            unwanted,
            settings,
            record,
            seats: seats.into(),
        }
    }
    let goal = &members.desired.goal;
    let enrolment = match *goal {
        Goal::Watch { timing, autodiscovery } => {
            let entries = members.instances.iter().map(entry).collect();
            let roster = Roster { timing, autodiscovery, members: entries };
            Some((roster.digest(), Order::Enrol(roster)))
        }
        _ => None,
    };
    let seats = members.observe(enrolment.as_ref()).await;
    let of = |settings: &_| observation(members, now, *settings, &seats);
    let plan = match goal {
        Goal::Replicate(settings) => plan(&of(settings)),
        Goal::Guard(settings) => plan_bft(&of(settings)),
        Goal::Sequence(settings, terms) => plan_service(&of(settings), terms),
        Goal::Watch { .. } => {
            let digest = enrolment.map(|(digest, _)| digest).unwrap_or_default();
            plan_mesh(&observation(members, now, digest, &seats))
        }
    };
    (plan, seats)
}

/// Gives the action back if it was carried out.
async fn act(
    members: &Members<'_, impl Platform>,
    seats: &[Seat],
    action: Action,
) -> Option<Action> {
    let evidence = Evidence::of(&action, seats);
    if let Some(evidence) = &evidence {
        evidence.keep(members).await;
    }
    if let Err(error) = members.carry_out(&action.step, &action.member).await {
        warn!(member = action.member, "{} failed: {error:#}", action.reason);
        return None;
    }
    info!(member = action.member, reason = action.reason, "{}", action.message);
    // Only now, since a member that has gone wrong answers clients until it is revoked.
    if let Some(evidence) = evidence {
        evidence.add_differences(members, seats).await;
    }
    Some(action)
}

fn entry<H>(instance: &Instance<H>) -> Entry {
    let started = match instance.process {
        Process::Running { since } => Some(since),
        Process::Absent | Process::Waiting => None,
    };
    Entry {
        name: instance.name.clone(),
        address: instance.peer_address.parse().ok().filter(|_| started.is_some()),
        started,
        pod: instance.site.pod.clone(),
        node: instance.site.node.clone(),
    }
}
