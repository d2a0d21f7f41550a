//! A test bed is a place of its own for one resource: a namespace, or the folder of a local run.

mod kind;
mod local;

use std::ffi::OsString;

use anyhow::{Context, Result, ensure};
pub use kind::{ApiWrites, KindBed, OPERATOR_NAMESPACE, RELEASE};
pub use local::LocalBed;
use quorate_access::Target;
use quorate_admin::tls::Credentials;
use quorate_crds::Status;
use quorate_harness::faults::{Faults, output_of};
use serde_json::{Value, json};
use tokio::process::Child;

use crate::tools::quorate;
use crate::wait::until;

/// The resource's name, in every bed.
pub const NAME: &str = "kv";
pub const STORE_KIND: &str = "PaxosStore";

/// A loopback port that leads to the resource's clients' port, for as long as this is held.
pub struct ClientPort {
    pub port: u16,
    _forwarder: Option<Child>,
}

pub trait Bed: Sized {
    type Faults: Faults;

    /// Creates or replaces the resource, and returns once the platform has the new spec.
    fn apply_as(&self, kind: &str, spec: Value) -> impl Future<Output = Result<Target>>;

    fn apply(&self, spec: Value) -> impl Future<Output = Result<Target>> {
        self.apply_as(STORE_KIND, spec)
    }

    /// Offers a new resource that must be refused, and gives the refusal.
    fn refusal(&self, manifest: &Value) -> impl Future<Output = Result<String>>;

    fn delete(&self) -> impl Future<Output = Result<()>>;

    /// With its volumes and its identity.
    fn destroy(&self) -> impl Future<Output = Result<()>>;

    /// The flags with which the CLI finds the resource.
    fn location(&self) -> [OsString; 2];

    /// Runs the CLI. `words` are split at spaces.
    fn quorate(&self, words: &str) -> impl Future<Output = Result<String>> {
        async { Ok(output_of(quorate()?.args(words.split(' ')).args(self.location())).await?) }
    }

    fn put_secret(&self, name: &str, entries: &[(&str, &str)]) -> impl Future<Output = Result<()>>;

    /// For a user of `spec.clientCertificates`.
    fn credentials_of(&self, user: &str) -> impl Future<Output = Result<Credentials>>;

    fn evidence(&self, member: &str) -> impl Future<Output = Result<Value>>;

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
    manifest_of(STORE_KIND, name, spec)
}

pub fn manifest_of(kind: &str, name: &str, spec: Value) -> Value {
    json!({
        "apiVersion": "quorate.dev/v1alpha1",
        "kind": kind,
        "metadata": {"name": name},
        "spec": spec,
    })
}

/// Fails unless the status is about the present spec, and has the condition so.
pub async fn has_condition(
    target: &Target,
    name: &str,
    holds: bool,
    reason: &str,
) -> Result<Status> {
    let resource = target.resource().await?;
    let status: Status = serde_json::from_value(resource["status"].clone())?;
    let condition = status.condition(name).with_context(|| format!("no condition {name}"))?;
    let is_current = condition.observed_generation == resource["metadata"]["generation"].as_i64();
    ensure!(
        is_current && status.holds(name) == holds && condition.reason == reason,
        "{condition:?}"
    );
    Ok(status)
}

/// Fails unless the outcome is a failure that has the words.
pub fn expect_refused(outcome: Result<String>, words: &str) -> Result<()> {
    let is_it = outcome.as_ref().is_err_and(|error| format!("{error:#}").contains(words));
    ensure!(is_it, "expected a refusal with {words:?}, but got {outcome:?}");
    Ok(())
}

/// Waits for an Event with the reason, whose message has the words.
pub async fn expect_event(bed: &impl Bed, reason: &str, words: &str) -> Result<()> {
    until(&format!("the Event {reason}: {words}"), async || {
        let events = bed.events().await?;
        let is_it = |event: &str| event.contains(reason) && event.contains(words);
        ensure!(events.lines().any(is_it), "there is none");
        Ok(())
    })
    .await
}

const LOG_LINES_SHOWN: usize = 40;

fn section(title: &str, text: Result<String, impl ToString>) -> String {
    format!("---- {title}\n{}\n", text.unwrap_or_else(|error| error.to_string()).trim_end())
}
