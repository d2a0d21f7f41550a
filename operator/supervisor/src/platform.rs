//! What the supervisor needs from wherever the members run.

use std::collections::BTreeMap;

use quorate_admin::Duty;
use quorate_manager::{Process, Site};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::Identity;

/// Of a Secret.
pub type Entries = BTreeMap<String, String>;

pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send + 'static> Stream for T {}

/// One seat, as the platform saw it before the pass began.
#[derive(Clone)]
pub struct Instance<H> {
    pub name: String,
    pub duty: Option<Duty>,
    /// `host:port` at which peers find it. For a role with a disk, it must outlive any one process.
    /// In a mesh the host is an IP address, if it has one.
    pub peer_address: String,
    pub process: Process,
    pub site: Site,
    /// The spec no longer asks for it.
    pub is_surplus: bool,
    /// It was started from an earlier spec.
    pub outdated: bool,
    /// The seat's current token, from [`Identity::issue_token`].
    pub token: String,
    /// The name that the token was issued to.
    pub token_holder: String,
    /// Names the very process and disk that were seen, so that acting on a stale view fails
    /// instead of hitting their successors.
    pub handle: H,
}

/// A platform keeps a process running in every seat, and does these things when asked.
pub trait Platform: Sync {
    type Handle: Send + Sync;

    fn dial_admin(
        &self,
        instance: &Instance<Self::Handle>,
    ) -> impl Future<Output = anyhow::Result<impl Stream>> + Send;

    /// Stores the identity durably. Fails if it has been stored by anyone else since it was read.
    fn save(&self, identity: &Identity) -> impl Future<Output = anyhow::Result<()>> + Send;

    /// One that the spec names.
    fn secret(&self, name: &str) -> impl Future<Output = anyhow::Result<Entries>> + Send;

    /// Keeps it, with the end of the member's log, in place of the last about that seat.
    fn keep_evidence(
        &self,
        instance: &Instance<Self::Handle>,
        evidence: &str,
    ) -> impl Future<Output = anyhow::Result<()>> + Send;

    /// Sends SIGTERM, and SIGKILL a few seconds later. The disk stays.
    fn restart(
        &self,
        instance: &Instance<Self::Handle>,
    ) -> impl Future<Output = anyhow::Result<()>> + Send;

    /// Replaces the seat's token with `token`, destroys its disk and ends its process.
    fn wipe(
        &self,
        instance: &Instance<Self::Handle>,
        token: String,
    ) -> impl Future<Output = anyhow::Result<()>> + Send;
}
