//! Speaking to the members: their reports, their certificates, and the manager's steps.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, stream};
use quorate_admin::tls::Credentials;
use quorate_admin::{AdminClient, AdminError, Exposure, Incarnation, Order, Phase, Report, names};
use quorate_archive::Bucket;
use quorate_manager::{Goal, Location, Process, Seat, Step, judge_digests};
use tokio::time::timeout;
use tracing::{debug, info, warn};

use crate::authority::expires_soon;
use crate::identity::name_of_token;
use crate::supplies::Supplies;
use crate::{Desired, Identity, Instance, Platform};

const REPORT_DEADLINE: Duration = Duration::from_millis(1500);
pub(crate) const ORDER_DEADLINE: Duration = Duration::from_secs(10);
const VISITS_AT_ONCE_MAX: usize = 128;

/// A roster's digest, and the order that delivers it.
pub(crate) type Enrolment = (String, Order);

pub(crate) struct Members<'a, P: Platform> {
    pub platform: &'a P,
    pub identity: &'a Identity,
    pub desired: &'a Desired,
    pub instances: &'a [Instance<P::Handle>],
    administrator: Credentials,
    exposure: Exposure,
    /// `None` while they cannot be read. Members then keep the ones that they have.
    supplies: Option<&'a Supplies>,
}

impl<'a, P: Platform> Members<'a, P> {
    pub fn new(
        platform: &'a P,
        identity: &'a Identity,
        desired: &'a Desired,
        instances: &'a [Instance<P::Handle>],
        supplies: Option<&'a Supplies>,
    ) -> Result<Self> {
        let seats = instances
            .iter()
            .filter_map(|it| Some((it.name.clone(), (it.duty?, it.peer_address.clone()))));
        let exposure = Exposure { seats: seats.collect(), ..desired.exposure.clone() };
        let administrator = identity.administrator(None)?;
        Ok(Self { platform, identity, desired, instances, administrator, exposure, supplies })
    }

    pub fn instance(&self, name: &str) -> Result<&'a Instance<P::Handle>> {
        self.instances
            .iter()
            .find(|instance| instance.name == name)
            .context("there is no such seat")
    }

    pub async fn client(&self, name: &str) -> Result<AdminClient> {
        within(ORDER_DEADLINE, self.connect(self.instance(name)?)).await
    }

    pub async fn bucket(&self, location: &Location) -> Result<Bucket> {
        Bucket::open(location, &self.platform.secret(&location.credentials_secret).await?)
    }

    pub async fn observe(&self, enrolment: Option<&Enrolment>) -> Vec<Seat> {
        let visits = self.instances.iter().enumerate();
        let visits: Vec<_> =
            visits.map(async |(at, it)| (at, self.visit(it, enrolment).await)).collect();
        let visited: BTreeMap<_, _> =
            stream::iter(visits).buffer_unordered(VISITS_AT_ONCE_MAX).collect().await;
        let mut seats: Vec<Seat> = visited.into_values().collect();
        judge_digests(&mut seats);
        seats
    }

    async fn visit(&self, instance: &Instance<P::Handle>, enrolment: Option<&Enrolment>) -> Seat {
        let mut seat = Seat {
            address: instance.peer_address.clone(),
            process: instance.process,
            site: instance.site.clone(),
            is_surplus: instance.is_surplus,
            outdated: instance.outdated,
            token: Incarnation::hashed_from(&instance.token).0 as u32,
            ..Seat::heard(&instance.name, instance.duty, None)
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
            let is_stale = match self.supplies {
                Some(supplies) => supplies.summary() != certified.supplied,
                // New ones would lack what it was supplied with.
                None if !certified.supplied.digest.is_empty() => {
                    return expires_soon(certified.expires);
                }
                None => false,
            };
            is_stale || expires_soon(certified.expires) || certified.exposure != self.exposure
        })
    }

    /// Certifies a key only over a connection on which its holder shows the seat's current token.
    async fn certify(&self, instance: &Instance<P::Handle>) -> Result<Report> {
        let mut client = self.connect_to(instance, name_of_token(&instance.token)?).await?;
        let report = Report { name: instance.name.clone(), ..client.report().await? };
        self.check_incarnation(&report)?;
        let certificates = self.identity.certify(
            &report,
            &self.exposure,
            &self.supplies.cloned().unwrap_or_default(),
        )?;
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

    pub async fn carry_out(&self, step: &Step, name: &str) -> Result<()> {
        let instance = self.instance(name)?;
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

pub(crate) async fn within<T>(
    deadline: Duration,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    timeout(deadline, work).await.with_context(|| format!("no answer in {deadline:?}"))?
}
