//! One pass: observe, plan, record, act.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, stream};
use quorate_admin::mesh::{Entry, Roster};
use quorate_admin::names;
use quorate_admin::tls::Credentials;
use quorate_admin::{
    AdminClient, AdminError, Exposure, Incarnation, Order, Phase, Report, Verdict,
};
use quorate_manager::{
    Action, Goal, Health, Observation, Process, Seat, Step, judge_digests, plan, plan_bft,
    plan_mesh, plan_service,
};
use time::OffsetDateTime;
use tokio::time::timeout;
use tracing::{debug, info, warn};

use crate::identity::{expires_soon, name_of_token};
use crate::{Identity, Instance, Platform};

const REPORT_DEADLINE: Duration = Duration::from_millis(1500);
const ORDER_DEADLINE: Duration = Duration::from_secs(10);
const PAUSE_AFTER_STEP: Duration = Duration::from_millis(50);
const PAUSE_WHILE_UNREADY: Duration = Duration::from_millis(300);
const PAUSE_AT_REST: Duration = Duration::from_secs(2);
/// A pass costs a TLS handshake with each member, so a large mesh gets fewer.
const PAUSE_PER_MEMBER: Duration = Duration::from_millis(10);
const VISITS_AT_ONCE_MAX: usize = 128;

/// What the spec asks of the members.
pub struct Desired {
    pub paused: bool,
    pub goal: Goal,
    pub exposure: Exposure,
}

pub struct Outcome {
    /// As it was before the action.
    pub health: Health,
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
    desired: &Desired,
    instances: &[Instance<P::Handle>],
) -> Result<Outcome> {
    let administrator = identity.issue_administrator()?;
    let seats = instances
        .iter()
        .filter_map(|it| Some((it.name.clone(), (it.duty?, it.peer_address.clone()))));
    let exposure = Exposure { seats: seats.collect(), ..desired.exposure.clone() };
    let members =
        Members { platform, identity: &identity.clone(), administrator, desired, exposure };
    let plan = match desired.goal {
        Goal::Replicate(settings) => plan(&members.observe(instances, settings, None).await),
        Goal::Sequence(settings, ref terms) => {
            plan_service(&members.observe(instances, settings, None).await, terms)
        }
        Goal::Guard(settings) => plan_bft(&members.observe(instances, settings, None).await),
        Goal::Watch { timing, autodiscovery } => {
            let roster =
                Roster { timing, autodiscovery, members: instances.iter().map(entry).collect() };
            let enrolment = (roster.digest(), Order::Enrol(roster));
            plan_mesh(&members.observe(instances, enrolment.0.clone(), Some(&enrolment)).await)
        }
    };
    if plan.record != identity.record {
        let mut updated = identity.clone();
        updated.record = plan.record;
        platform.save(&updated).await.context("saving the manager's record")?;
        *identity = updated;
    }

    let mut acted = None;
    if let Some(action) = plan.action {
        let instance = instances.iter().find(|instance| instance.name == action.member);
        match members.carry_out(&action.step, instance.context("planned for no seat")?).await {
            Ok(()) => {
                info!(member = action.member, reason = action.reason, "{}", action.message);
                acted = Some(action);
            }
            Err(error) => warn!(member = action.member, "{} failed: {error:#}", action.reason),
        }
    }
    let again_in = match (&acted, plan.health.ready.holds) {
        (Some(_), _) => PAUSE_AFTER_STEP,
        (None, Some(true)) => PAUSE_AT_REST,
        (None, _) => PAUSE_WHILE_UNREADY,
    };
    let again_in = again_in.max(PAUSE_PER_MEMBER * instances.len() as u32);
    Ok(Outcome { health: plan.health, acted, again_in })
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

/// A roster's digest, and the order that delivers it.
type Enrolment = (String, Order);

struct Members<'a, P> {
    platform: &'a P,
    identity: &'a Identity,
    administrator: Credentials,
    desired: &'a Desired,
    exposure: Exposure,
}

impl<P: Platform> Members<'_, P> {
    async fn observe<S>(
        &self,
        instances: &[Instance<P::Handle>],
        settings: S,
        enrolment: Option<&Enrolment>,
    ) -> Observation<S> {
        let visits = instances.iter().enumerate();
        let visits: Vec<_> =
            visits.map(async |(at, it)| (at, self.visit(it, enrolment).await)).collect();
        let visited: BTreeMap<_, _> =
            stream::iter(visits).buffer_unordered(VISITS_AT_ONCE_MAX).collect().await;
        let mut seats: Vec<Seat> = visited.into_values().collect();
        judge_digests(&mut seats);
        Observation {
            now: OffsetDateTime::now_utc().unix_timestamp(),
            paused: self.desired.paused,
            settings,
            record: self.identity.record.clone(),
            seats,
        }
    }

    async fn visit(&self, instance: &Instance<P::Handle>, enrolment: Option<&Enrolment>) -> Seat {
        let mut seat = Seat {
            name: instance.name.clone(),
            duty: instance.duty,
            address: instance.peer_address.clone(),
            process: instance.process,
            site: instance.site.clone(),
            is_surplus: instance.is_surplus,
            outdated: instance.outdated,
            token: Incarnation::hashed_from(&instance.token).0 as u32,
            stale_token: false,
            report: None,
            digest: Verdict::Unknown,
        };
        if instance.process == Process::Absent {
            return seat;
        }
        match within(REPORT_DEADLINE, self.report(instance, enrolment)).await {
            Ok(report) => seat.report = Some(report),
            Err(error) => debug!(member = instance.name, "no report: {error:#}"),
        }
        if seat.report.as_ref().is_some_and(|report| self.needs_certificates(report)) {
            match within(ORDER_DEADLINE, self.certify(instance)).await {
                Ok(report) => seat.report = Some(report),
                Err(error) => {
                    warn!(member = instance.name, "could not certify: {error:#}");
                    let is_idle = seat.report.as_ref().is_some_and(|r| r.replica().is_none());
                    seat.stale_token =
                        is_idle && matches!(error.downcast_ref(), Some(AdminError::Untrusted(_)));
                }
            }
        }
        seat
    }

    fn needs_certificates(&self, report: &Report) -> bool {
        matches!(
            report.phase,
            Phase::Blank { .. } | Phase::Running(_) | Phase::Watching(_) | Phase::Fronting(_)
        ) && report.certified.as_ref().is_none_or(|certified| {
            expires_soon(certified.expires) || certified.exposure != self.exposure
        })
    }

    /// Certifies a key only over a connection on which its holder shows the seat's current token.
    async fn certify(&self, instance: &Instance<P::Handle>) -> Result<Report> {
        let mut client = self.connect_to(instance, name_of_token(&instance.token)?).await?;
        let report = Report { name: instance.name.clone(), ..client.report().await? };
        self.check_incarnation(&report)?;
        let certificates = self.identity.certify(&report, &self.exposure)?;
        client.order(&Order::Certify(certificates)).await?;
        info!(member = instance.name, incarnation = %report.incarnation, "certified");
        Ok(Report { name: report.name, ..client.report().await? })
    }

    /// A member of a mesh first gets the roster, if it has another. That disrupts nothing, so all
    /// get it in one pass.
    async fn report(
        &self,
        instance: &Instance<P::Handle>,
        enrolment: Option<&Enrolment>,
    ) -> Result<Report> {
        let mut client = self.connect(instance).await?;
        let report = client.report().await?;
        ensure!(report.name == instance.name, "it calls itself {}", report.name);
        if let (Some(mesh), Some((digest, enrol))) = (report.mesh(), enrolment)
            && mesh.roster.as_ref() != Some(digest)
        {
            client.order(enrol).await?;
            return Ok(client.report().await?);
        }
        Ok(report)
    }

    /// A member that may lie must not get a certificate for another's incarnation.
    fn check_incarnation(&self, report: &Report) -> Result<()> {
        let is_mesh = matches!(self.desired.goal, Goal::Watch { .. });
        ensure!(
            is_mesh || report.incarnation == names::incarnation_of(&report.public_key),
            "its incarnation does not follow from its key"
        );
        Ok(())
    }

    async fn carry_out(&self, step: &Step, instance: &Instance<P::Handle>) -> Result<()> {
        within(ORDER_DEADLINE, async {
            match step {
                Step::Order(order) => {
                    let order = order.clone().sealed_by(&self.identity.signer());
                    Ok(self.connect(instance).await?.order(&order).await?)
                }
                Step::Restart => self.platform.restart(instance).await,
                Step::Wipe => {
                    self.platform
                        .wipe(instance, self.identity.issue_token(&instance.name, false)?)
                        .await
                }
            }
        })
        .await
    }

    async fn connect(&self, instance: &Instance<P::Handle>) -> Result<AdminClient> {
        self.connect_to(instance, names::seat(&self.identity.cluster_id, &instance.token_holder))
            .await
    }

    async fn connect_to(
        &self,
        instance: &Instance<P::Handle>,
        name: String,
    ) -> Result<AdminClient> {
        let stream = self.platform.dial_admin(instance).await?;
        Ok(AdminClient::connect(stream, &self.administrator, name).await?)
    }
}

async fn within<T>(deadline: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(deadline, work).await.with_context(|| format!("no answer in {deadline:?}"))?
}
