//! A load generator: each client sends its next request when the last is answered.

use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::try_join_all;
use hdrhistogram::Histogram;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout};

use crate::client::{Client, ClientError, Endpoint};

/// How long the last requests may take, once the time is up.
const DRAIN_DEADLINE: Duration = Duration::from_secs(30);
const LATENCY_DIGITS: u8 = 2;

#[derive(Clone, Copy, Debug)]
pub struct Load {
    pub clients: usize,
    /// Dealt out over the endpoints in turn, as the clients are over the connections.
    pub connections: usize,
    pub keys: usize,
    pub value_bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    Put,
    /// Linearizable, of keys that [`Load::fill`] has written.
    Get,
}

pub struct Measurement {
    pub elapsed: Duration,
    latency_micros: Histogram<u64>,
}

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error(transparent)]
    Client(#[from] ClientError),
    #[error("key {0} was written, but a read did not find it")]
    Missing(usize),
    #[error("{0}")]
    Wrong(String),
    #[error("a request was still unanswered {DRAIN_DEADLINE:?} after the end")]
    Stuck,
}

/// What one client does over and over.
pub trait Operation: Send + 'static {
    /// `index` picks the key, for an operation that needs one.
    fn perform(&mut self, index: usize) -> impl Future<Output = Result<(), LoadError>> + Send;
}

struct KeyOperation {
    client: Client,
    request: Request,
    value: Bytes,
}

pub fn key(index: usize) -> Bytes {
    format!("load/{index:08}").into()
}

impl Operation for KeyOperation {
    async fn perform(&mut self, index: usize) -> Result<(), LoadError> {
        match self.request {
            Request::Put => drop(self.client.put(key(index), self.value.clone()).await?),
            Request::Get => {
                drop(self.client.get(key(index)).await?.ok_or(LoadError::Missing(index))?)
            }
        }
        Ok(())
    }
}

impl Load {
    /// Writes every key once.
    pub async fn fill(&self, endpoints: &[impl Endpoint]) -> Result<Measurement, LoadError> {
        let operations = self.on_keys(endpoints, Request::Put).await?;
        let keys_of = |client| (client..self.keys).step_by(self.clients).map(|key| (key, None));
        drive(operations, keys_of).await
    }

    pub async fn run(
        &self,
        endpoints: &[impl Endpoint],
        request: Request,
        duration: Duration,
    ) -> Result<Measurement, LoadError> {
        self.repeat(self.on_keys(endpoints, request).await?, duration).await
    }

    /// At a fixed rate. A request that is sent late, since the last was slow, is timed from when it
    /// was due.
    pub async fn run_at(
        &self,
        endpoints: &[impl Endpoint],
        request: Request,
        per_second: f64,
        duration: Duration,
    ) -> Result<Measurement, LoadError> {
        let gap = Duration::from_secs_f64(per_second.recip());
        self.pace(self.on_keys(endpoints, request).await?, Some(gap), duration).await
    }

    /// Picks keys at random. Any failed request fails the run, since errors are cheap to serve.
    pub async fn repeat(
        &self,
        operations: Vec<impl Operation>,
        duration: Duration,
    ) -> Result<Measurement, LoadError> {
        self.pace(operations, None, duration).await
    }

    /// `gap` is between two requests of any clients.
    async fn pace(
        &self,
        operations: Vec<impl Operation>,
        gap: Option<Duration>,
        duration: Duration,
    ) -> Result<Measurement, LoadError> {
        let (keys, clients, start) = (self.keys, operations.len(), Instant::now());
        let random_keys = |client| {
            let mut rng = fastrand::Rng::with_seed(client as u64);
            (client as u32..).step_by(clients).map_while(move |number| {
                let due = gap.map(|gap| start + gap * number);
                (due.unwrap_or_else(Instant::now) < start + duration)
                    .then(|| (rng.usize(..keys), due))
            })
        };
        let run = drive(operations, random_keys);
        timeout(duration + DRAIN_DEADLINE, run).await.map_err(|_| LoadError::Stuck)?
    }

    /// One for each client.
    pub async fn connect(&self, endpoints: &[impl Endpoint]) -> Result<Vec<Client>, ClientError> {
        let dials = endpoints.iter().cycle().take(self.connections).map(Endpoint::connect);
        Ok(try_join_all(dials).await?.into_iter().cycle().take(self.clients).collect())
    }

    pub fn value(&self) -> Bytes {
        let mut rng = fastrand::Rng::with_seed(0);
        (0..self.value_bytes).map(|_| rng.u8(..)).collect()
    }

    async fn on_keys(
        &self,
        endpoints: &[impl Endpoint],
        request: Request,
    ) -> Result<Vec<KeyOperation>, ClientError> {
        let value = self.value();
        let operation = |client| KeyOperation { client, request, value: value.clone() };
        Ok(self.connect(endpoints).await?.into_iter().map(operation).collect())
    }
}

/// The index of a key, and when its request is due.
type Errand = (usize, Option<Instant>);

async fn drive<K: Iterator<Item = Errand> + Send + 'static>(
    operations: Vec<impl Operation>,
    keys_of: impl Fn(usize) -> K,
) -> Result<Measurement, LoadError> {
    let start = Instant::now();
    let mut clients = JoinSet::new();
    for (index, operation) in operations.into_iter().enumerate() {
        clients.spawn(send_all(operation, keys_of(index)));
    }
    let mut latency_micros = histogram();
    while let Some(finished) = clients.join_next().await {
        latency_micros += finished.expect("clients neither panic nor are cancelled")?;
    }
    Ok(Measurement { elapsed: start.elapsed(), latency_micros })
}

fn histogram() -> Histogram<u64> {
    Histogram::new(LATENCY_DIGITS).expect("the precision is in range")
}

async fn send_all(
    mut operation: impl Operation,
    keys: impl Iterator<Item = Errand>,
) -> Result<Histogram<u64>, LoadError> {
    let mut latency_micros = histogram();
    for (index, due) in keys {
        let sent = match due {
            Some(due) if due <= Instant::now() => due,
            // The timer's own millisecond is not the store's.
            Some(due) => sleep_until(due).map(|()| Instant::now()).await,
            None => Instant::now(),
        };
        operation.perform(index).await?;
        latency_micros += sent.elapsed().as_micros() as u64;
    }
    Ok(latency_micros)
}

impl Measurement {
    pub fn operations(&self) -> u64 {
        self.latency_micros.len()
    }

    pub fn per_second(&self) -> f64 {
        self.operations() as f64 / self.elapsed.as_secs_f64()
    }

    pub fn latency(&self, quantile: f64) -> Duration {
        Duration::from_micros(self.latency_micros.value_at_quantile(quantile))
    }
}
