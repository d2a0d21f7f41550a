//! One pass over one resource, of any kind.

mod claims;
mod deletion;
mod every_node;
mod identity;
mod owned;
mod platform;
mod pods;
mod seats;
mod secrets;
mod status;
mod stranding;

use std::time::Duration;

use kube::runtime::events::EventType;
use quorate_crds::{Kind, Placement, Status, next_status};
use quorate_manager::Condition;
use quorate_supervisor::{Desired, Errands, Identity, supervise};

use crate::Operator;
use crate::cache::{Cache, is_terminating};
use crate::controller::Guarded;
use crate::manifests::Manifests;
use crate::problem::Problem;
use platform::Kubernetes;

/// Certificates still need renewing.
const PAUSE_WHILE_HIBERNATED: Duration = Duration::from_secs(600);

pub struct Cluster<'a, K: Kind> {
    pub operator: &'a Operator,
    pub resources: &'a Cache<Guarded<K>>,
    pub resource: &'a K,
    pub name: String,
    pub namespace: String,
}

impl<K: Kind> Cluster<'_, K> {
    /// Returns when the next pass is due, if one is.
    pub async fn reconcile(&self, errands: &mut Errands) -> Result<Option<Duration>, Problem> {
        if is_terminating(self.resource) {
            return self.finalize().await;
        }
        self.ensure_finalizer().await?;
        match self.tend(errands).await {
            Ok((status, again_in)) => self.publish(status).await.map(|()| Some(again_in)),
            Err(problem) => {
                if let Problem::Obstacle { reason, message } = &problem {
                    let why = Condition::fails(reason, message);
                    self.publish(self.status().unobserved(self.resource.meta().generation, &why))
                        .await?;
                }
                Err(problem)
            }
        }
    }

    /// Fails only for want of something without which the members cannot be supervised.
    async fn tend(&self, errands: &mut Errands) -> Result<(Status, Duration), Problem> {
        let (mut identity, identity_secret) = self.identity().await?;
        let tokens = self.ensure_tokens(&identity).await?;
        let mut problems = self.ensure_accessories(&identity).await;
        let seats = self.ensure_seats(&identity, &tokens, &mut problems).await?;
        if self.resource.common().hibernated {
            *errands = Errands::default();
            problems.extend(self.ensure_client_secrets(&identity, None).await.err());
            let status = self.status().hibernated(self.resource.meta().generation);
            return problems.into_iter().next().map_or(Ok((status, PAUSE_WHILE_HIBERNATED)), Err);
        }
        problems.extend(self.grow_claims(&seats).await.err());
        problems.extend(self.delete_abandoned_claims(&identity).await.err());
        problems.extend(self.release_stuck_pods(&seats).await.err());

        let mut goal = self.resource.goal();
        let quota_bytes = self.resource.stateful().map(|spec| claims::quota_bytes(spec, &seats));
        if let (Some(settings), Some(quota_bytes)) = (goal.settings_mut(), quota_bytes) {
            settings.quota_bytes = quota_bytes;
        }
        let desired = Desired {
            paused: self.resource.common().paused,
            goal,
            wishes: self.resource.wishes(),
            exposure: self
                .manifests()
                .exposure(&Vec::from_iter(seats.iter().map(|seat| &*seat.name))),
        };
        let platform = Kubernetes { cluster: self, identity_secret, tokens };
        let mut outcome = supervise(&platform, &mut identity, errands, &desired, &seats).await?;
        problems.extend(
            self.ensure_client_secrets(&identity, outcome.server_ca.as_deref()).await.err(),
        );
        if let Some(action) = &outcome.acted {
            self.operator.telemetry.count_action(&K::kind(&()), action.reason);
            let type_ = if action.is_repair() { EventType::Warning } else { EventType::Normal };
            self.announce(type_, action.reason, &action.message).await;
        }

        outcome.health.ready = status::readiness(outcome.health.ready, &seats, problems)?;
        let mut status = next_status(self.resource, &outcome.health, self.resource.status());
        status.note_records(&identity.record, &identity.backups, outcome.backed_up.as_ref());
        status.note_leader(|name| {
            let seat = seats.iter().find(|seat| seat.name == name)?;
            pods::container_status(seat.handle.pod.as_ref()?)?.container_id.clone()
        });
        if let Some(quota_bytes) = quota_bytes {
            status.set_quota(quota_bytes);
        }
        let roles = self.resource.roles();
        if roles.iter().all(|role| role.placement == Placement::Replicas) {
            status.set_condition(Status::SPREAD, &status::spread(&roles, &seats));
        }
        Ok((status, outcome.again_in))
    }

    /// The objects whose lack is worth reporting, but must not hold up a repair.
    async fn ensure_accessories(&self, identity: &Identity) -> Vec<Problem> {
        let (caches, manifests) = (&self.operator.caches, self.manifests());
        let mut problems = Vec::new();
        for service in [manifests.peer_service(), manifests.client_service()] {
            problems.extend(self.ensure(&caches.services, service).await.err());
        }
        // A drain leaves the pods of a DaemonSet alone.
        for role in
            self.resource.roles().into_iter().filter(|it| it.placement == Placement::Replicas)
        {
            let budget = manifests.disruption_budget(&role);
            problems.extend(self.ensure(&caches.budgets, budget).await.err());
        }
        problems.extend(self.ensure_network_policy().await.err());
        problems.extend(self.ensure_admin_secret(identity).await.err());
        problems
    }

    async fn ensure_network_policy(&self) -> Result<(), Problem> {
        let policies = &self.operator.caches.network_policies;
        if self.resource.common().hosting.network_policy {
            let policy =
                self.manifests().network_policy(self.operator.scope.client.default_namespace());
            self.ensure(policies, policy).await?;
        } else if let Some(policy) =
            policies.get(&self.namespace, &self.name).filter(|it| self.owns(&**it))
        {
            policies.delete(&policy, None).await?;
        }
        Ok(())
    }

    fn status(&self) -> Status {
        self.resource.status().cloned().unwrap_or_default()
    }

    fn manifests(&self) -> Manifests<'_, K> {
        Manifests { resource: self.resource, options: &self.operator.options }
    }

    fn image(&self) -> &str {
        self.resource.common().image.as_deref().unwrap_or(self.default_image())
    }

    /// The operator's image at the first pass, kept in the status from then on.
    fn default_image(&self) -> &str {
        let recorded = self.resource.status().and_then(|status| status.default_image.as_ref());
        recorded.unwrap_or(&self.operator.options.image)
    }

    async fn announce(&self, type_: EventType, reason: &str, message: &str) {
        self.operator.events.publish(&self.resource.object_ref(&()), type_, reason, message).await;
    }
}
