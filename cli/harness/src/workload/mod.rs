//! The checked workload: clients on every member, whose every request and reply is judged.
//!
//! They contend for a few hot keys, which gives a history to check for linearizability, and fill a
//! [`Ledger`] of keys that are written once, which shows directly whether a write was lost. All
//! keys lie under a prefix that is new for each run.

mod ledger;
mod watchers;
mod worker;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::timeout;

pub use ledger::{Consistency, Discrepancy, Ledger};
pub use watchers::{WatchError, Watchers};
use worker::{Shared, Worker};

use crate::client::{ClientError, Endpoint};
use crate::history::{self, History, Violation};
use crate::meter::Meter;

const CLIENTS_PER_MEMBER: usize = 2;
const CLIENTS_MIN: usize = 4;
/// What each member must answer before a fault, and again after it, for a pass to mean something.
const SUCCESSES_MIN: u64 = 100;
const PATIENCE_DEFAULT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mix {
    ReadsAndWrites,
    /// The ledger alone, for faults under which a member answers wrongly until it is found out.
    WritesOnly,
}

#[derive(Debug, thiserror::Error)]
pub enum WorkloadError {
    #[error(
        "{member} answered {successes} requests in {patience:?}, too few to prove anything; \
         its last failure: {failure}"
    )]
    TooFewSuccesses { member: String, successes: u64, patience: Duration, failure: String },
    #[error("the history is not linearizable: {0}")]
    History(#[from] Violation),
    #[error("on {member}, {discrepancy}")]
    Ledger { member: String, discrepancy: Discrepancy },
    #[error("could not read the ledger back from {member}: {cause}")]
    ReadBack { member: String, cause: ClientError },
    #[error("{member} did not give the ledger back in time")]
    ReadBackTimeout { member: String },
}

#[derive(Clone, Default)]
struct Tally {
    successes: u64,
    last_failure: Option<String>,
    last_failed_request: Option<String>,
    was_out_of_space: bool,
}

/// Runs until it is finished, abandoned or dropped.
pub struct Workload<E> {
    /// How long it waits for the members to make progress.
    pub patience: Duration,
    endpoints: Vec<E>,
    shared: Arc<Shared>,
    workers: JoinSet<(History, Ledger)>,
}

/// What a run did.
pub struct Recording {
    pub history: History,
    pub ledger: Ledger,
}

impl<E: Endpoint> Workload<E> {
    /// Returns once every member is serving it.
    pub async fn start(endpoints: Vec<E>, mix: Mix, seed: u64) -> Result<Self, WorkloadError> {
        let prefix = fresh_prefix("quorate-harness/");
        let workload = Self::launch(endpoints, mix, seed, prefix, Meter::default());
        workload.await_progress(|_| true).await?;
        Ok(workload)
    }

    /// No key may lie under the prefix yet. The history goes by the meter's clock.
    pub fn launch(endpoints: Vec<E>, mix: Mix, seed: u64, prefix: String, meter: Meter) -> Self {
        let shared = Arc::new(Shared {
            prefix,
            mix,
            meter,
            tallies: watch::Sender::new(vec![Tally::default(); endpoints.len()]),
            next_value: Default::default(),
            stopping: Default::default(),
        });
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut workers = JoinSet::new();
        let clients = CLIENTS_MIN.max(CLIENTS_PER_MEMBER * endpoints.len());
        for (id, (member, endpoint)) in
            (0..).zip(endpoints.iter().enumerate().cycle().take(clients))
        {
            workers
                .spawn(Worker::new(id, member, endpoint.clone(), shared.clone(), rng.fork()).run());
        }
        Self { patience: PATIENCE_DEFAULT, endpoints, shared, workers }
    }

    /// How many requests have been answered so far.
    pub fn successes(&self) -> u64 {
        self.shared.tallies.borrow().iter().map(|tally| tally.successes).sum()
    }

    /// The last failure on any member that a client with ordinary reconnects would have seen.
    pub fn failed_request(&self) -> Option<String> {
        self.shared.tallies.borrow().iter().find_map(|tally| tally.last_failed_request.clone())
    }

    pub fn has_filled_the_store(&self) -> bool {
        self.shared.tallies.borrow().iter().any(|tally| tally.was_out_of_space)
    }

    /// Waits until each of the chosen members has answered many more requests.
    pub async fn await_progress(&self, chosen: impl Fn(&str) -> bool) -> Result<(), WorkloadError> {
        let mut tallies = self.shared.tallies.subscribe();
        let before = tallies.borrow().clone();
        let names: Vec<_> = self.endpoints.iter().map(Endpoint::name).collect();
        let laggard = |now: &[Tally]| {
            let mut members = (0..names.len()).filter(|&member| chosen(&names[member]));
            members.find(|&member| now[member].successes < before[member].successes + SUCCESSES_MIN)
        };
        let _ = timeout(self.patience, tallies.wait_for(|now| laggard(now).is_none())).await;
        let now = tallies.borrow();
        laggard(&now).map_or(Ok(()), |member| {
            Err(WorkloadError::TooFewSuccesses {
                member: names[member].clone(),
                successes: now[member].successes - before[member].successes,
                patience: self.patience,
                failure: now[member].last_failure.clone().unwrap_or_else(|| "none".into()),
            })
        })
    }

    /// Waits until every member is serving, stops, checks the history, and reads the ledger back
    /// from every member.
    pub async fn finish(self) -> Result<Recording, WorkloadError> {
        let progress = self.await_progress(|_| true).await;
        let endpoints = self.endpoints.clone();
        // A wrong answer is worse news than a missing one, so it is reported first.
        let recording = self.abandon().await?;
        progress?;
        for endpoint in &endpoints {
            recording.ledger.verify(endpoint, Consistency::Linearizable).await?;
        }
        Ok(recording)
    }

    /// Stops and checks the history alone, for a store that is not expected to serve again.
    pub async fn abandon(self) -> Result<Recording, WorkloadError> {
        let recording = self.stop().await;
        history::check(&recording.history)?;
        Ok(recording)
    }

    /// Checks nothing.
    pub async fn stop(self) -> Recording {
        self.shared.stop();
        let mut recording = Recording { history: History::new(), ledger: self.shared.ledger() };
        for (history, ledger) in self.workers.join_all().await {
            recording.history.extend(history);
            recording.ledger.merge(ledger);
        }
        recording
    }
}

pub fn fresh_prefix(parent: &str) -> String {
    format!("{parent}{:016x}/", fastrand::u64(..))
}
