//! Which of the operator's pods works. The others wait, and hold no caches.
//!
//! No two clocks are compared: a lease is free once it has stayed unchanged for its duration by the
//! observer's own. This saves wasted work and is no fence, so every step is still safe to repeat.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client, ResourceExt};
use quorate_crds::names;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tracing::{info, warn};

use crate::problem::{Problem, call};

const DURATION: Duration = Duration::from_secs(15);
/// A leader that cannot renew gives up well before another may take over.
const RENEWAL_DEADLINE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_secs(2);
const RESIGNATION_DEADLINE: Duration = Duration::from_secs(2);

pub struct Election {
    leases: Api<Lease>,
    /// Its pod's name. A restarted container takes over from itself at once.
    me: String,
}

fn holder_of(lease: &Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref()
}

impl Election {
    pub fn new(client: &Client, me: String) -> Self {
        Self { leases: Api::default_namespaced(client.clone()), me }
    }

    /// Gives the time from which the lease counts. It calls `stand_by` while another leads.
    pub async fn win(&self, stand_by: impl Fn()) -> Instant {
        let mut unchanged = (None, Instant::now());
        loop {
            let began = Instant::now();
            let has_lapsed = |lease: &Lease| {
                if unchanged.0 != lease.resource_version() {
                    unchanged = (lease.resource_version(), Instant::now());
                }
                unchanged.1.elapsed() >= DURATION
            };
            match self.claim(has_lapsed).await {
                Ok(true) => {
                    info!(pod = self.me, "leading");
                    return began;
                }
                Ok(false) | Err(Problem::Stale) => stand_by(),
                Err(problem) => warn!("could not ask for the lease: {problem}"),
            }
            sleep(POLL).await;
        }
    }

    /// Fails when the lead is lost, and the process must then end.
    pub async fn keep(&self, mut renewed: Instant) -> Result<Infallible> {
        loop {
            sleep(POLL).await;
            let began = Instant::now();
            let renewal = timeout_at(renewed + RENEWAL_DEADLINE, self.claim(|_| false)).await;
            match renewal.map_err(|_| anyhow::anyhow!("the lease could not be renewed in time"))? {
                Ok(is_held) => {
                    ensure!(is_held, "another pod has taken the lease");
                    renewed = began;
                }
                Err(problem) => warn!("could not renew the lease: {problem}"),
            }
        }
    }

    /// Spares the next leader its wait.
    pub async fn resign(&self) {
        let resigning = async {
            let mut lease = self.leases.get(names::OPERATOR).await.ok()?;
            lease.spec.as_mut()?.holder_identity.take_if(|holder| *holder == self.me)?;
            self.leases.replace(names::OPERATOR, &PostParams::default(), &lease).await.ok()
        };
        let _ = timeout(RESIGNATION_DEADLINE, resigning).await;
    }

    /// False if another holds it. The write fails if the lease has changed since it was read.
    async fn claim(&self, has_lapsed: impl FnOnce(&Lease) -> bool) -> Result<bool, Problem> {
        let live = call(self.leases.get_opt(names::OPERATOR)).await?;
        let is_taken =
            |lease| holder_of(lease).is_some_and(|it| it != self.me) && !has_lapsed(lease);
        if live.as_ref().is_some_and(is_taken) {
            return Ok(false);
        }
        let spec = Some(LeaseSpec {
            holder_identity: Some(self.me.clone()),
            lease_duration_seconds: Some(DURATION.as_secs() as i32),
            renew_time: Some(MicroTime(jiff::Timestamp::now())),
            ..LeaseSpec::default()
        });
        let params = PostParams::default();
        match live {
            Some(live) => {
                call(self.leases.replace(names::OPERATOR, &params, &Lease { spec, ..live })).await?
            }
            None => {
                let metadata =
                    ObjectMeta { name: Some(names::OPERATOR.into()), ..ObjectMeta::default() };
                call(self.leases.create(&params, &Lease { metadata, spec })).await?
            }
        };
        Ok(true)
    }
}
