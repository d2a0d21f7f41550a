//! Why a resource or a member could not be reached.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use quorate_admin::AdminError;
use quorate_admin::tls::TlsError;

const ELSEWHERE: &str = "Choose a cluster with --context, or a local run with --dir";

/// Each message holds its cause, so it can be shown alone.
#[derive(Debug, thiserror::Error)]
pub enum AccessError {
    #[error("no usable kubeconfig (for a local run, pass --dir): {0}")]
    Kubeconfig(String),
    #[error("could not {doing}: {}. {}", root_cause(cause), advice(cause))]
    Kubernetes { doing: String, cause: Box<kube::Error> },
    #[error("no answer from the API server in {0:?}. {ELSEWHERE}")]
    NoCluster(Duration),
    #[error(
        "there is no resource called {name} in {place}; `quorate status` lists those that are there"
    )]
    NoResource { name: String, place: String },
    #[error("{0} is not the folder of a run; `quorate run --dir {0}` makes it one")]
    NoRun(String),
    #[error("{name} has no member called {member}; it has {known}")]
    NoMember { name: String, member: String, known: String },
    #[error("{name} is not running; `quorate run --dir {}` starts it", dir.display())]
    NotRunning { name: String, dir: PathBuf },
    #[error("could not use {}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("unreadable resource: {0}")]
    Malformed(serde_json::Error),
    #[error("could not connect to {member}: {cause}")]
    Connect { member: String, cause: io::Error },
    #[error("no answer from {from} in {deadline:?}")]
    Deadline { from: String, deadline: Duration },
    #[error(transparent)]
    Credentials(#[from] TlsError),
    #[error(transparent)]
    Admin(#[from] AdminError),
}

/// The outer layers of a kube error name only the parts of its client.
fn root_cause(error: &kube::Error) -> String {
    if let kube::Error::Api(status) = error {
        return status.message.clone();
    }
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |e| e.source());
    causes.last().unwrap_or(error).to_string()
}

fn advice(error: &kube::Error) -> &'static str {
    let kube::Error::Api(status) = error else {
        return ELSEWHERE;
    };
    match status.code {
        401 => "Log in to the cluster again",
        403 => "Ask the cluster's administrator for that right",
        404 => "It may be starting; if this lasts, check that the operator is installed",
        _ => "Try again, and if that lasts look at `kubectl get quorate,pods`",
    }
}

pub(crate) async fn within<T>(
    deadline: Duration,
    from: &str,
    work: impl Future<Output = Result<T, AccessError>>,
) -> Result<T, AccessError> {
    let late = |_| AccessError::Deadline { from: from.into(), deadline };
    tokio::time::timeout(deadline, work).await.map_err(late)?
}
