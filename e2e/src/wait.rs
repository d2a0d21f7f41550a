//! Waiting on conditions. A condition is a check that fails with the reason why it does not hold.

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::time::{Instant, sleep};

/// Far more than anything needs, so that a busy machine fails no test.
pub const PATIENCE: Duration = Duration::from_secs(150);
const POLL_PERIOD: Duration = Duration::from_millis(150);

pub async fn until<T>(what: &str, mut check: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let outcome = check().await;
        if outcome.is_ok() || Instant::now() > deadline {
            return outcome.with_context(|| format!("waited {PATIENCE:?} for {what}"));
        }
        sleep(POLL_PERIOD).await;
    }
}

/// For showing that the manager does not do something. It looks several times a second at a
/// resource that is not ready, so this gives it many chances.
pub async fn stays(what: &str, mut check: impl AsyncFnMut() -> Result<()>) -> Result<()> {
    let end = Instant::now() + Duration::from_secs(4);
    loop {
        let is_last = Instant::now() > end;
        check().await.with_context(|| format!("expected that {what}"))?;
        if is_last {
            return Ok(());
        }
        sleep(4 * POLL_PERIOD).await;
    }
}
