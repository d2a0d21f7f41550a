//! The checked workload of a reservation service: customers who compete for a few vehicles on a few
//! days, and check every answer. The vehicles and the customers are new for each run.

mod customer;
mod user;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use http::Method;
use quorate_access::{AccessError, Target};
use quorate_services::reservations::{Account, Date, Money};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::client::ClientError;
use crate::member::ServiceEndpoint;
use crate::meter::Meter;
use customer::Customer;
use user::User;

const CUSTOMERS: usize = 8;
const VEHICLES: usize = 3;
const PATIENCE_DEFAULT: Duration = Duration::from_secs(150);

#[derive(Debug, thiserror::Error)]
pub enum BookingError {
    /// The service has broken a guarantee.
    #[error("{0}")]
    Wrong(String),
    #[error("the service did not answer in {patience:?}; the last failure: {failure}")]
    Stalled { patience: Duration, failure: String },
    #[error(transparent)]
    Refused(ClientError),
    #[error(transparent)]
    Access(#[from] AccessError),
}

type Result<T, E = BookingError> = std::result::Result<T, E>;

pub struct Bookings {
    pub patience: Duration,
    manager: User,
    vehicles: Vec<String>,
    customers: JoinSet<Result<Customer>>,
}

#[derive(Default)]
struct Ledger {
    /// Each vehicle's days, from the acknowledgement of a booking until its cancellation is sent.
    held: BTreeMap<(String, Date), String>,
    sequence_numbers: BTreeSet<u64>,
    changes: [u64; CUSTOMERS],
    last_failure: Option<String>,
    last_failed_request: Option<String>,
    has_failed: bool,
    is_ending: bool,
}

/// Two characters. Runs of one process may overlap, so theirs differ for certain.
fn next_tag() -> String {
    const DIGITS: &[u8] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    static NEXT: LazyLock<AtomicUsize> = LazyLock::new(|| fastrand::usize(..1 << 16).into());
    let number = NEXT.fetch_add(1, Ordering::Relaxed);
    [number / DIGITS.len(), number].iter().map(|it| char::from(DIGITS[it % DIGITS.len()])).collect()
}

impl Bookings {
    /// It does nothing until it is opened.
    pub async fn new(target: &Target, meter: Meter) -> Result<Self> {
        let resource = target.resource().await?;
        let office = resource["spec"]["offices"][0].as_str().unwrap_or_default();
        let tag = || String::from_iter((0..8).map(|_| fastrand::alphanumeric()));
        let manager = User {
            id: format!("{office}M~{}0", next_tag()),
            collection: "managers",
            endpoint: ServiceEndpoint(target.clone()),
            client: None,
            meter,
            ledger: watch::Sender::default(),
        };
        let vehicles = (0..VEHICLES).map(|_| format!("{office}~chaos-{}", tag())).collect();
        Ok(Self { patience: PATIENCE_DEFAULT, manager, vehicles, customers: JoinSet::new() })
    }

    /// Adds the vehicles, and returns once every customer has made a change.
    pub async fn open(&mut self, seed: u64) -> Result<()> {
        let stocked = timeout(self.patience, self.stock()).await;
        let mut rng = fastrand::Rng::with_seed(seed);
        for customer in stocked.map_err(|_| self.stalled())?? {
            let (ledger, rng) = (self.manager.ledger.clone(), rng.fork());
            self.customers.spawn(async move {
                let outcome = customer.run(rng).await;
                outcome.inspect_err(|_| ledger.send_modify(|it| it.has_failed = true))
            });
        }
        self.await_progress().await
    }

    pub fn has_failed(&self) -> bool {
        self.manager.ledger.borrow().has_failed
    }

    /// The last failure that a client with ordinary reconnects would have seen.
    pub fn failed_request(&self) -> Option<String> {
        self.manager.ledger.borrow().last_failed_request.clone()
    }

    pub async fn await_progress(&mut self) -> Result<()> {
        let mut ledger = self.manager.ledger.subscribe();
        let before = ledger.borrow().changes;
        let has_moved = |now: &Ledger| now.changes.iter().zip(before).all(|(a, b)| *a > b + 1);
        let progress = async { timeout(self.patience, ledger.wait_for(has_moved)).await.is_ok() };
        tokio::select! {
            has_moved = progress => if has_moved { Ok(()) } else { Err(self.stalled()) },
            Some(Ok(Err(failure))) = self.customers.join_next() => Err(failure),
        }
    }

    /// Stops the customers, compares each one's account with what they were told, and has them
    /// cancel it all. Gives the number of changes that were checked.
    pub async fn audit(&mut self) -> Result<u64> {
        self.manager.ledger.send_modify(|ledger| ledger.is_ending = true);
        let customers = std::mem::take(&mut self.customers);
        let auditing = async {
            for customer in customers.join_all().await.into_iter().collect::<Result<Vec<_>>>()? {
                customer.settle().await?;
            }
            Ok(self.manager.ledger.borrow().changes.iter().sum())
        };
        timeout(self.patience, auditing).await.map_err(|_| self.stalled())?
    }

    /// Removes the vehicles, which refunds any booking that is left.
    pub async fn close(mut self) -> Result<()> {
        self.customers.shutdown().await;
        // A service that has been found wrong is cleared up too.
        self.manager.ledger.send_modify(|ledger| ledger.sequence_numbers.clear());
        let removing = async {
            for vehicle in &self.vehicles {
                let path = format!("vehicles/{vehicle}");
                self.manager.ask(Method::DELETE, &path, Value::Null).await?;
            }
            Ok(())
        };
        timeout(self.patience, removing).await.map_err(|_| self.stalled())?
    }

    async fn stock(&mut self) -> Result<Vec<Customer>> {
        let (office, tag) = (&self.manager.id[..3], &self.manager.id[5..7]);
        let user = |index| User {
            id: format!("{office}U~{tag}{index}"),
            collection: "customers",
            ..self.manager.clone()
        };
        let mut accounts = Vec::new();
        for mut user in (0..CUSTOMERS).map(user) {
            accounts.push((user.account().await?, User { client: None, ..user }));
        }
        // Each can afford them all at once.
        let least = accounts.iter().map(|(account, _)| account.budget.0).min().unwrap_or_default();
        let shares = (VEHICLES as u64..).map(|share| Money(least / share));
        let prices: Vec<_> = self.vehicles.iter().cloned().zip(shares).collect();
        for (vehicle, price) in &prices {
            let details = json!({"plate": "CHAOS", "type": "Truck", "price": price});
            let added =
                self.manager.ask(Method::PUT, &format!("vehicles/{vehicle}"), details).await?;
            self.manager.read::<Value>(&added)?;
        }
        let customer = |(index, (account, user)): (usize, (Account, User))| Customer {
            index,
            user,
            prices: prices.clone(),
            budget: account.budget,
            bookings: BTreeMap::new(),
        };
        Ok(accounts.into_iter().enumerate().map(customer).collect())
    }

    fn stalled(&self) -> BookingError {
        let failure = self.manager.ledger.borrow().last_failure.clone();
        BookingError::Stalled { patience: self.patience, failure: failure.unwrap_or("none".into()) }
    }
}
