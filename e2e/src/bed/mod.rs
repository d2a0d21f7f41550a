//! A test bed is a place of its own for one resource: a namespace, or the folder of a local run.

mod kind;
mod local;

use anyhow::Result;
pub use kind::{ApiWrites, KindBed, OPERATOR_NAMESPACE, RELEASE};
pub use local::LocalBed;
use quorate_access::Target;
use quorate_harness::faults::Faults;
use serde_json::{Value, json};
use tokio::process::Child;

/// The resource's name, in every bed.
pub const NAME: &str = "kv";

/// A loopback port that leads to the resource's clients' port, for as long as this is held.
pub struct ClientPort {
    pub port: u16,
    _forwarder: Option<Child>,
}

pub trait Bed: Sized {
    type Faults: Faults;

    /// Creates or replaces the resource, and returns once the platform has the new spec.
    fn apply(&self, spec: Value) -> impl Future<Output = Result<Target>>;

    /// Offers a new resource that must be refused, and gives the refusal.
    fn refusal(&self, manifest: &Value) -> impl Future<Output = Result<String>>;

    fn delete(&self) -> impl Future<Output = Result<()>>;

    fn faults(&self, target: &Target) -> Self::Faults;

    /// Sends SIGKILL to whatever hosts the manager, and returns once it has been started again.
    fn crash_manager(&self) -> impl Future<Output = Result<()>>;

    fn client_port(&self, target: &Target) -> impl Future<Output = Result<ClientPort>>;

    /// What the manager has told people. Each line has a reason and a message.
    fn events(&self) -> impl Future<Output = Result<String>>;

    /// The status, the Events and the logs.
    fn diagnostics(&self) -> impl Future<Output = String>;

    fn close(self, has_failed: bool) -> impl Future<Output = Result<()>>;

    /// Runs the scenario and clears up. A failure comes with the diagnostics.
    fn run<T>(
        self,
        scenario: impl AsyncFnOnce(&Self) -> Result<T>,
    ) -> impl Future<Output = Result<T>> {
        async {
            let outcome = scenario(&self).await;
            if outcome.is_err() {
                eprintln!("{}", self.diagnostics().await);
            }
            let closed = self.close(outcome.is_err()).await;
            outcome.and_then(|value| closed.map(|()| value))
        }
    }
}

pub fn manifest(name: &str, spec: Value) -> Value {
    json!({
        "apiVersion": "quorate.dev/v1alpha1",
        "kind": "PaxosStore",
        "metadata": {"name": name},
        "spec": spec,
    })
}

const LOG_LINES_SHOWN: usize = 40;

fn section(title: &str, text: Result<String, impl ToString>) -> String {
    format!("---- {title}\n{}\n", text.unwrap_or_else(|error| error.to_string()).trim_end())
}
