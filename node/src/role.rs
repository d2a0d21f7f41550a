//! What the servers that every node has need of its role.

use std::sync::Arc;

use anyhow::Result;
use quorate_admin::{Incarnation, Order, Phase, Report};
use quorate_api::Unavailable;
use quorate_replica::Refusal;
use tokio::io::{AsyncReadExt, stdin};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::Duration;

use crate::Options;
use crate::certificates::Certifier;
use crate::faults::Faults;

/// A work loop that takes longer than this to answer is stuck.
pub const ANSWER_DEADLINE: Duration = Duration::from_secs(1);
/// Shorter than the grace that a platform gives before it kills.
pub const STOP_DEADLINE: Duration = Duration::from_secs(2);

pub trait Role: Send + Sync + 'static {
    fn options(&self) -> &Options;

    fn certifier(&self) -> &Certifier;

    fn faults(&self) -> &Faults;

    /// `None` while its work loop is stuck.
    fn report(&self) -> impl Future<Output = Option<Report>> + Send;

    /// Gets every order but the faults that are the same for all roles.
    fn obey(self: Arc<Self>, order: Order) -> impl Future<Output = Result<()>> + Send;

    fn own_admin_routes() -> axum::Router<Arc<Self>> {
        axum::Router::new()
    }

    /// Why it should get no clients, if it should not.
    fn obstacle(&self) -> impl Future<Output = Option<&'static str>> + Send;

    fn render_metrics(&self) -> impl Future<Output = prometheus::Result<Vec<u8>>> + Send;

    fn report_as(&self, incarnation: Incarnation, phase: Phase) -> Report {
        Report {
            name: self.options().name.clone(),
            incarnation,
            phase,
            public_key: self.certifier().public_key.clone(),
            signing_key: self.certifier().signing_key,
            certified: self.certifier().current().map(|current| current.covers.clone()),
            seed: None,
            faults: self.faults().describe(),
        }
    }
}

pub fn unavailable(refusal: Refusal) -> Unavailable {
    match refusal {
        Refusal::NotVoter => Unavailable::NotServing,
        Refusal::Overloaded => Unavailable::Overloaded,
        Refusal::TimedOut => Unavailable::TimedOut,
    }
}

pub fn stop_signal(options: &Options) -> Result<impl Future<Output = ()> + use<>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let with_stdin = options.exit_with_stdin;
    Ok(async move {
        let mut stdin = stdin();
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            _ = stdin.read_u8(), if with_stdin => {}
        }
    })
}
