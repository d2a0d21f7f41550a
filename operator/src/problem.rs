//! Why a pass could not do all that it should.

use std::time::Duration;

use tokio::time::timeout;

const CALL_DEADLINE: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    /// The next pass will see the change, so nobody needs telling.
    #[error("an object changed after it was read")]
    Stale,
    /// Shown in the `Ready` condition.
    #[error("{message}")]
    Obstacle { reason: &'static str, message: String },
}

impl Problem {
    pub fn obstacle(reason: &'static str, message: impl Into<String>) -> Self {
        Self::Obstacle { reason, message: message.into() }
    }
}

impl From<anyhow::Error> for Problem {
    fn from(error: anyhow::Error) -> Self {
        let internal = |error| Self::obstacle("InternalError", format!("{error:#}"));
        error.downcast().unwrap_or_else(internal)
    }
}

/// Every call to the API server goes through here, since the client has no deadline of its own.
pub async fn call<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, Problem> {
    let message = match timeout(CALL_DEADLINE, request).await {
        Ok(Ok(answer)) => return Ok(answer),
        Ok(Err(kube::Error::Api(status))) if status.code == 409 => return Err(Problem::Stale),
        Ok(Err(kube::Error::Api(status))) => status.message,
        Ok(Err(error)) => error.to_string(),
        Err(_) => format!("the API server did not answer in {CALL_DEADLINE:?}"),
    };
    Err(Problem::obstacle("ApiError", message))
}
