//! Measures the longest time in which no write is acknowledged.

use std::time::Duration;

use bytes::Bytes;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use crate::client::{Client, ClientError, Endpoint};

/// A server may drop a request that it had passed to a dead leader. Giving up soon and trying again
/// measures the election, not the server's own timeout.
pub const ATTEMPT_TIMEOUT: Duration = Duration::from_millis(50);
const BETWEEN_ATTEMPTS: Duration = Duration::from_millis(1);
/// Enough writes in a row to show that the store is not about to pause.
const STEADY_WRITES: u64 = 200;
const STEADY_DEADLINE: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum PauseError {
    #[error(transparent)]
    Client(#[from] ClientError),
    #[error("fewer than {STEADY_WRITES} writes succeeded in {STEADY_DEADLINE:?}")]
    NoProgress,
}

#[derive(Clone, Copy)]
struct Progress {
    writes: u64,
    latest: Instant,
    longest_pause: Duration,
}

/// One writer on each endpoint.
pub struct PauseProbe {
    progress: watch::Receiver<Progress>,
    _writers: JoinSet<()>,
}

impl PauseProbe {
    /// Returns once writes flow.
    pub async fn start(endpoints: &[impl Endpoint]) -> Result<Self, PauseError> {
        let fresh = Progress { writes: 0, latest: Instant::now(), longest_pause: Duration::ZERO };
        let (sender, progress) = watch::channel(fresh);
        let mut writers = JoinSet::new();
        for endpoint in endpoints {
            writers.spawn(keep_writing(
                endpoint.clone(),
                endpoint.connect().await?,
                sender.clone(),
            ));
        }
        let mut probe = Self { progress, _writers: writers };
        probe.steady().await?;
        sender.send_modify(|progress| progress.longest_pause = Duration::ZERO);
        Ok(probe)
    }

    /// Waits until writes flow again, and gives the longest pause since the start.
    pub async fn finish(mut self) -> Result<Duration, PauseError> {
        Ok(self.steady().await?.longest_pause)
    }

    async fn steady(&mut self) -> Result<Progress, PauseError> {
        let goal = self.progress.borrow().writes + STEADY_WRITES;
        match timeout(STEADY_DEADLINE, self.progress.wait_for(|now| now.writes >= goal)).await {
            Ok(Ok(progress)) => Ok(*progress),
            _ => Err(PauseError::NoProgress),
        }
    }
}

async fn keep_writing(
    endpoint: impl Endpoint,
    mut client: Client,
    progress: watch::Sender<Progress>,
) {
    let key = Bytes::from(format!("pause-probe/{}", fastrand::u64(..)));
    loop {
        let write = client.put(key.clone(), Bytes::from_static(b"x"));
        match timeout(ATTEMPT_TIMEOUT, write).await {
            Ok(Ok(_)) => progress.send_modify(|progress| {
                progress.writes += 1;
                progress.longest_pause = progress.longest_pause.max(progress.latest.elapsed());
                progress.latest = Instant::now();
            }),
            Ok(Err(error)) if error.is_untried() => {
                sleep(ATTEMPT_TIMEOUT).await;
                client = endpoint.connect().await.unwrap_or(client);
            }
            _ => {}
        }
        sleep(BETWEEN_ATTEMPTS).await;
    }
}
