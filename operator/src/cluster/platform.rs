//! The replica manager's steps, carried out on pods and claims.

use std::sync::Arc;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::{Pod, Secret};
use quorate_crds::Kind;
use quorate_supervisor::{Identity, Platform, Stream};
use tokio::net::TcpStream;

use super::Cluster;
use super::pods::address_of;
use super::seats::{Objects, Seat};
use super::secrets::Tokens;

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
        Ok(stream)
    }

    async fn save(&self, identity: &Identity) -> Result<()> {
        self.cluster.save_identity(&self.identity_secret, identity).await?;
        Ok(())
    }

    async fn restart(&self, seat: &Seat) -> Result<()> {
        let pods = &self.cluster.operator.caches.pods;
        Ok(pods.delete(pod_of(seat)?, Some(RESTART_GRACE_SECONDS)).await?)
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
        self.restart(seat).await
    }
}
