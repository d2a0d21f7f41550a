//! One client of the checked workload. It keeps to one member, so that a deposed leader or a
//! half-rebuilt member is asked too.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use bytes::Bytes;
use quorate_services::kv::{Command, Query, Response};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::{Ledger, Mix, Tally};
use crate::client::{CONNECT_TIMEOUT, Client, ClientError, Endpoint};
use crate::history::kv::{self, Request};
use crate::history::{Call, History, Operation, Outcome, Reply, Value};
use crate::meter::{Fate, Meter};

const HOT_KEYS: usize = 3;
/// The hot keys are replaced after this many requests, which bounds the checker's memory.
const REQUESTS_PER_GENERATION: u64 = 8192;
const LEDGER_PERCENT: u8 = 25;
/// The ledger stops growing after this many requests, at about 25 MB.
const REQUESTS_WITH_LEDGER_MAX: u64 = 400_000;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);
const RECONNECT_PAUSE: Duration = Duration::from_millis(250);
/// Random, so that requests overlap in ever new ways; and not zero, to leave the members some CPU.
const THINK_MILLIS_MAX: u64 = 12;

pub(super) struct Shared {
    pub prefix: String,
    pub mix: Mix,
    pub meter: Meter,
    /// By member.
    pub tallies: watch::Sender<Vec<Tally>>,
    pub next_value: AtomicU64,
    pub stopping: AtomicBool,
}

impl Shared {
    pub fn stop(&self) {
        self.stopping.store(true, Ordering::Relaxed);
    }

    pub fn ledger(&self) -> Ledger {
        Ledger::under(&self.prefix)
    }
}

pub(super) struct Worker<E> {
    id: u32,
    member: usize,
    endpoint: E,
    shared: Arc<Shared>,
    rng: fastrand::Rng,
    /// What it last knew each hot key to hold, which its swaps expect.
    beliefs: [Option<Value>; HOT_KEYS],
    history: History,
    ledger: Ledger,
}

impl<E: Endpoint> Worker<E> {
    pub fn new(
        id: u32,
        member: usize,
        endpoint: E,
        shared: Arc<Shared>,
        rng: fastrand::Rng,
    ) -> Self {
        let (beliefs, history, ledger) = ([None; HOT_KEYS], History::new(), shared.ledger());
        Self { id, member, endpoint, shared, rng, beliefs, history, ledger }
    }

    pub async fn run(mut self) -> (History, Ledger) {
        while let Err(Failure { why, is_untried, is_out_of_space }) =
            self.use_one_connection().await
        {
            self.shared.tallies.send_modify(|all| {
                let tally = &mut all[self.member];
                tally.last_failed_request =
                    (!is_untried).then(|| why.clone()).or(tally.last_failed_request.take());
                tally.last_failure = Some(why);
                tally.was_out_of_space |= is_out_of_space;
            });
            sleep(RECONNECT_PAUSE).await;
        }
        (self.history, self.ledger)
    }

    async fn use_one_connection(&mut self) -> Result<(), Failure> {
        let mut connection = None;
        while !self.shared.stopping.load(Ordering::Relaxed) {
            let client = match &mut connection {
                Some(client) => client,
                None => {
                    let connected = within(CONNECT_TIMEOUT, self.endpoint.connect()).await;
                    connection.insert(connected.map_err(|it| Failure { is_untried: true, ..it })?)
                }
            };
            let value = self.shared.next_value.fetch_add(1, Ordering::Relaxed);
            let began = self.shared.meter.now();
            let is_for_ledger =
                value < REQUESTS_WITH_LEDGER_MAX && self.rng.u8(..100) < LEDGER_PERCENT;
            let fate = if self.shared.mix == Mix::WritesOnly || is_for_ledger {
                within(REQUEST_TIMEOUT, self.ledger.write(client, value))
                    .await
                    .map(|()| Fate::Progress)
            } else {
                self.use_hot_key(client, value).await
            };
            if !fate.as_ref().is_err_and(|failure| failure.is_untried) {
                self.shared.meter.note(began, *fate.as_ref().unwrap_or(&Fate::Failed));
            }
            fate?;
            self.shared.tallies.send_modify(|all| all[self.member].successes += 1);
            sleep(Duration::from_millis(self.rng.u64(..=THINK_MILLIS_MAX))).await;
        }
        Ok(())
    }

    async fn use_hot_key(&mut self, client: &mut Client, value: Value) -> Result<Fate, Failure> {
        let hot = self.rng.usize(..HOT_KEYS);
        let key = format!("{}hot/{}/{hot}", self.shared.prefix, value / REQUESTS_PER_GENERATION);
        let call = match self.rng.u8(..10) {
            0..4 => Call::Get,
            4..6 => Call::Put(value),
            6..9 => Call::CompareAndSwap { expected: self.beliefs[hot], new: value },
            _ => Call::Delete,
        };
        let invoked = self.shared.meter.now();
        let result = within(REQUEST_TIMEOUT, perform(client, key.clone().into(), call)).await;
        let outcome = result.as_ref().map_or(Outcome::Unknown, |&reply| Outcome::Completed {
            at: self.shared.meter.now(),
            reply,
        });
        self.history.push(Operation { client: self.id, key, call, invoked, outcome });
        let fate;
        (self.beliefs[hot], fate) = match result? {
            Reply::Found(seen) => (seen, Fate::Answered),
            Reply::Written => (call.written(), Fate::Progress),
        };
        Ok(fate)
    }
}

#[derive(Default)]
struct Failure {
    why: String,
    is_untried: bool,
    is_out_of_space: bool,
}

async fn within<T>(
    deadline: Duration,
    request: impl Future<Output = Result<T, ClientError>>,
) -> Result<T, Failure> {
    let late = |_| Failure { why: format!("no answer in {deadline:?}"), ..Failure::default() };
    let answer = timeout(deadline, request).await.map_err(late)?;
    answer.map_err(|error| Failure {
        why: error.to_string(),
        is_untried: error.is_untried(),
        is_out_of_space: error.is_out_of_space(),
    })
}

async fn perform(client: &mut Client, key: Bytes, call: Call) -> Result<Reply, ClientError> {
    let found = |value: Option<Bytes>| Reply::Found(value.as_deref().map(kv::decode));
    match call {
        Call::Get => return Ok(found(client.get(key).await?.map(|entry| entry.value))),
        Call::CompareAndSwap { expected, new } if client.is_plain => {
            let swap = client.swap(&key, expected.map(kv::encode), kv::encode(new)).await?;
            return Ok(swap.map_or_else(found, |()| Reply::Written));
        }
        _ => {}
    }
    Ok(kv::reply(&match kv::request(key, call) {
        Request::Write(Command::Put(put)) => Response::Put(client.put(put.key, put.value).await?),
        Request::Write(Command::DeleteRange(delete)) => {
            Response::DeleteRange(client.delete(delete.key).await?)
        }
        Request::Read(Query::Txn(txn)) | Request::Write(Command::Txn(txn)) => {
            Response::Txn(client.txn(txn).await?)
        }
        _ => unreachable!("a call is a read, a put, a delete or a transaction"),
    }))
}
