//! Customers who compete for a few vehicles on a few days, and check every answer.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use http::StatusCode;
use quorate_access::Target;
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::{Desk, FLEET, FRONT_ENDS};
use crate::wait::{PATIENCE, until};

const CUSTOMERS: usize = 8;
const DAYS: u8 = 4;
const BUDGET: u32 = 1000;
/// The rest of the machine is needed for the repairs.
const THINKING_TIME: Duration = Duration::from_millis(10);

/// What a customer does upon a request that has no answer.
#[derive(Clone, Copy, PartialEq)]
pub enum Upon {
    FailTheTest,
    RepeatWithItsKey,
}

pub struct Traffic {
    target: Target,
    ledger: Arc<Mutex<Ledger>>,
    customers: JoinSet<Result<Customer>>,
}

#[derive(Default)]
struct Ledger {
    /// Each vehicle's days, from the acknowledgement of a booking until its cancellation is sent.
    held: BTreeMap<(&'static str, u8), String>,
    sequence_numbers: BTreeSet<u64>,
    changes: [u64; CUSTOMERS],
    is_ending: bool,
}

struct Customer {
    index: usize,
    id: String,
    target: Target,
    upon: Upon,
    desk: Option<Desk>,
    ledger: Arc<Mutex<Ledger>>,
    budget: u32,
    /// The day, by vehicle.
    bookings: BTreeMap<&'static str, u8>,
}

fn lock(ledger: &Mutex<Ledger>) -> MutexGuard<'_, Ledger> {
    ledger.lock().unwrap_or_else(PoisonError::into_inner)
}

fn date(day: u8) -> String {
    format!("2031-05-0{day}")
}

impl Traffic {
    /// Returns once every customer has made a change. Nobody else may book at MTL in May 2031.
    pub async fn start(target: &Target, upon: Upon) -> Result<Self> {
        let mut traffic =
            Self { target: target.clone(), ledger: Arc::default(), customers: JoinSet::new() };
        for index in 0..CUSTOMERS {
            let customer = Customer {
                index,
                id: format!("MTLU900{index}"),
                target: target.clone(),
                upon,
                desk: None,
                ledger: traffic.ledger.clone(),
                budget: BUDGET,
                bookings: BTreeMap::new(),
            };
            traffic.customers.spawn(customer.run());
        }
        traffic.await_progress().await?;
        Ok(traffic)
    }

    pub async fn await_progress(&mut self) -> Result<()> {
        let before = lock(&self.ledger).changes;
        let progress = until("every customer to make more changes", async || {
            let now = lock(&self.ledger).changes;
            ensure!(now.iter().zip(before).all(|(now, before)| *now > before + 1), "{now:?}");
            Ok(())
        });
        tokio::select! {
            outcome = progress => outcome,
            Some(ended) = self.customers.join_next() => ended?.map(drop),
        }
    }

    /// Compares the service's books with what the customers were told, and then cancels it all.
    pub async fn finish(mut self) -> Result<()> {
        self.await_progress().await?;
        lock(&self.ledger).is_ending = true;
        let customers = self.customers.join_all().await.into_iter().collect::<Result<Vec<_>>>()?;
        let mut desk = Desk::at(&self.target, FRONT_ENDS[0]).await?;
        let listing = desk.json(("GET", "managers/MTLM0001/bookings"), None, "".into()).await?;
        let listing: Value = serde_json::from_slice(listing.body())?;
        let row = |it: &Value| json!([it["vehicle"], it["start"], it["customer"]]).to_string();
        let listed: BTreeSet<_> =
            listing["bookings"].as_array().context("no listing")?.iter().map(row).collect();
        let told: BTreeSet<_> = (lock(&self.ledger).held.iter())
            .map(|((vehicle, day), customer)| json!([vehicle, date(*day), customer]).to_string())
            .collect();
        ensure!(listed == told, "the books have {listed:?}, but customers were told of {told:?}");
        for mut customer in customers {
            while let Some(vehicle) = customer.bookings.keys().next().copied() {
                customer.cancel(vehicle).await?;
            }
            let (_, account) = customer.ask("GET", "", Value::Null).await?;
            ensure!(account["budget"].as_f64() == Some(BUDGET.into()), "{account}");
        }
        Ok(())
    }
}

/// The customer's own if that is ready, and otherwise another, as a Service would have it.
async fn find_desk(target: &Target, customer: usize) -> Result<Desk> {
    let deadline = Instant::now() + PATIENCE;
    for turn in customer.. {
        let front_end = FRONT_ENDS[turn % FRONT_ENDS.len()];
        if target.is_ready(front_end).await
            && let Ok(desk) = Desk::at(target, front_end).await
        {
            return Ok(desk);
        }
        if Instant::now() > deadline {
            break;
        }
        sleep(5 * THINKING_TIME).await;
    }
    anyhow::bail!("no front end is ready")
}

fn price_of(vehicle: &str) -> u32 {
    FLEET.iter().filter(|(id, ..)| *id == vehicle).map(|(.., price)| price).sum()
}

impl Customer {
    async fn run(mut self) -> Result<Self> {
        let at_home: Vec<_> =
            FLEET.iter().map(|(id, ..)| *id).filter(|id| id.starts_with("MTL")).collect();
        while !lock(&self.ledger).is_ending {
            let vehicle = at_home[fastrand::usize(..at_home.len())];
            if self.bookings.contains_key(vehicle) {
                self.cancel(vehicle).await?;
            } else {
                self.reserve(vehicle, fastrand::u8(1..=DAYS)).await?;
            }
            sleep(THINKING_TIME).await;
        }
        Ok(self)
    }

    async fn reserve(&mut self, vehicle: &'static str, day: u8) -> Result<()> {
        let wish = json!({"vehicle": vehicle, "start": date(day), "end": date(day)});
        let (status, reply) = self.ask("POST", "", wish).await?;
        if status == StatusCode::CONFLICT && reply["error"] == "DatesTaken" {
            return Ok(());
        }
        self.budget -= price_of(vehicle);
        self.check(&reply, vehicle, "cost")?;
        ensure!(reply["start"] == date(day) && reply["end"] == date(day), "{reply}");
        self.bookings.insert(vehicle, day);
        let rival = lock(&self.ledger).held.insert((vehicle, day), self.id.clone());
        ensure!(rival.is_none(), "{vehicle} is booked by both {} and {rival:?}", self.id);
        Ok(())
    }

    async fn cancel(&mut self, vehicle: &'static str) -> Result<()> {
        let day = self.bookings.remove(vehicle).context("it is not booked")?;
        lock(&self.ledger).held.remove(&(vehicle, day));
        let (_, reply) = self.ask("DELETE", &format!("/{vehicle}"), Value::Null).await?;
        self.budget += price_of(vehicle);
        self.check(&reply, vehicle, "refund")
    }

    fn check(&self, reply: &Value, vehicle: &str, amount: &str) -> Result<()> {
        let due = [price_of(vehicle), self.budget, 0].map(|it| Some(f64::from(it)));
        let given = [amount, "budget", "assigned"].map(|field| reply[field].as_f64());
        ensure!(reply["vehicle"] == vehicle && given == due, "{} was told {reply}", self.id);
        lock(&self.ledger).changes[self.index] += 1;
        Ok(())
    }

    /// `tail` follows the path of the customer's reservations.
    async fn ask(&mut self, method: &str, tail: &str, body: Value) -> Result<(StatusCode, Value)> {
        let path = format!("customers/{}/reservations{tail}", self.id);
        let (key, deadline) = (fastrand::u128(..).to_string(), Instant::now() + PATIENCE);
        loop {
            let is_reused = self.desk.is_some();
            match self.ask_once((method, &path), &key, &body).await {
                // HTTP/1 cannot close an idle connection without a race. So ordinary clients repeat
                // a request that has a key, on a new one.
                Err(error) if is_reused && error.is::<hyper::Error>() => {}
                Err(_) if self.upon == Upon::RepeatWithItsKey && Instant::now() < deadline => {
                    sleep(20 * THINKING_TIME).await;
                }
                outcome => {
                    let (status, number, reply) = outcome.context(format!("{method} {path}"))?;
                    let is_new = lock(&self.ledger).sequence_numbers.insert(number);
                    ensure!(is_new, "two requests have the sequence number {number}");
                    return Ok((status, reply));
                }
            }
        }
    }

    async fn ask_once(
        &mut self,
        route: (&str, &str),
        key: &str,
        body: &Value,
    ) -> Result<(StatusCode, u64, Value)> {
        let mut desk = match self.desk.take() {
            Some(desk) => desk,
            None => find_desk(&self.target, self.index).await?,
        };
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let response = desk.json(route, Some(key), body.into()).await?;
        let number = response.headers().get("quorate-sequence");
        let number = number.with_context(|| format!("{response:?}"))?.to_str()?.parse()?;
        self.desk = Some(desk);
        Ok((response.status(), number, serde_json::from_slice(response.body())?))
    }
}
