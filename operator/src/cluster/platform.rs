//! The replica manager's steps, carried out on pods and claims.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::api::{DeleteParams, LogParams};
use quorate_crds::{Kind, names};
use quorate_supervisor::{Entries, Identity, Platform, Stream};
use socket2::{SockRef, TcpKeepalive};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::Cluster;
use super::pods::address_of;
use super::seats::{Objects, Seat};
use super::secrets::{Tokens, entry};
use crate::manifests::secret_data;
use crate::problem::call;

const LOG_LINES_KEPT: i64 = 300;
const LOG_BYTES_MAX: i64 = 128 << 10;
/// A revocation waits for it.
const PROBE_EVERY: Duration = Duration::from_secs(10);
const LOG_DEADLINE: Duration = Duration::from_secs(1);
/// Enough to hand over the leadership. No longer, since the process may be frozen.
pub(super) const RESTART_GRACE_SECONDS: u32 = 3;

pub(super) struct Kubernetes<'a, K: Kind> {
    pub cluster: &'a Cluster<'a, K>,
    pub identity_secret: Arc<Secret>,
    pub tokens: Tokens,
}

fn pod_of(seat: &Seat) -> Result<&Pod> {
    seat.handle.pod.as_deref().context("it has no pod")
}

impl<K: Kind> Platform for Kubernetes<'_, K> {
    type Handle = Objects;

    /// By address, since DNS lags behind a new pod. The certificate tells who answered.
    async fn dial_admin(&self, seat: &Seat) -> Result<impl Stream> {
        let address = address_of(pod_of(seat)?).context("its pod has no address yet")?;
        let stream = TcpStream::connect((address, self.cluster.resource.ports().admin)).await?;
        stream.set_nodelay(true)?;
        // A backup or a seed may take any time, so this is what notices that the node has died.
        let probing = TcpKeepalive::new().with_time(PROBE_EVERY).with_interval(PROBE_EVERY);
        SockRef::from(&stream).set_tcp_keepalive(&probing)?;
        Ok(stream)
    }

    async fn save(&self, identity: &Identity) -> Result<()> {
        self.cluster.save_identity(&self.identity_secret, identity).await?;
        Ok(())
    }

    async fn secret(&self, name: &str) -> Result<Entries> {
        let found =
            self.cluster.operator.caches.secrets.find(&self.cluster.namespace, name).await?;
        let secret = found.with_context(|| format!("there is no Secret {name}"))?;
        let keys = secret.data.iter().flat_map(|data| data.keys());
        Ok(keys.filter_map(|key| Some((key.clone(), entry(&secret, key)?))).collect())
    }

    async fn keep_evidence(&self, seat: &Seat, evidence: &str) -> Result<()> {
        let Cluster { operator, namespace, .. } = self.cluster;
        let params = LogParams {
            container: Some(names::CONTAINER.into()),
            tail_lines: Some(LOG_LINES_KEPT),
            limit_bytes: Some(LOG_BYTES_MAX),
            ..LogParams::default()
        };
        let log = timeout(
            LOG_DEADLINE,
            call(operator.caches.pods.api(namespace).logs(&seat.name, &params)),
        )
        .await;
        let log =
            log.map_or(String::new(), |log| log.unwrap_or_else(|problem| problem.to_string()));
        let data = secret_data([("evidence.json", evidence), ("log", &log)]);
        let manifest =
            self.cluster.manifests().secret(&names::evidence_secret(&seat.name), "Opaque", data);
        Ok(self.cluster.ensure(&operator.caches.secrets, manifest).await.map(drop)?)
    }

    async fn restart(&self, seat: &Seat) -> Result<()> {
        self.end_pod(seat, !seat.handle.role.has_disk).await
    }

    /// The pod goes last. Until then it still asks to be wiped, so an interrupted wipe is repeated,
    /// and it holds the claim, so no successor can start on the old volume.
    async fn wipe(&self, seat: &Seat, token: String) -> Result<()> {
        let claim = seat.handle.claim.as_deref();
        let claim = seat.handle.role.has_disk.then(|| claim.context("its claim is not ours"));
        let claim = claim.transpose()?;
        let mut by_holder = self.tokens.by_holder.clone();
        by_holder.insert(seat.name.clone(), token);
        self.cluster.store_tokens(Some(self.tokens.secret.clone()), &by_holder).await?;
        if let Some(claim) = claim {
            self.cluster.operator.caches.claims.delete(claim, None).await?;
        }
        self.end_pod(seat, true).await
    }
}

impl<K: Kind> Kubernetes<'_, K> {
    /// A dead node never says that a process has ended. That can go unsaid only for a member that
    /// `is_fenced`: it has been revoked, or holds nothing.
    async fn end_pod(&self, seat: &Seat, is_fenced: bool) -> Result<()> {
        let (pods, pod) = (&self.cluster.operator.caches.pods, pod_of(seat)?);
        if is_fenced && seat.site.is_stranded {
            return Ok(pods.delete_with(pod, DeleteParams::background().grace_period(0)).await?);
        }
        Ok(pods.delete(pod, Some(RESTART_GRACE_SECONDS)).await?)
    }
}
