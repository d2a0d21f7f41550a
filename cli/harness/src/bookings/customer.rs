//! A customer who books and cancels, and knows what each answer must be.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use http::{Method, Response, StatusCode};
use quorate_services::reservations::{Account, Booked, Cancelled, Date, Money};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{BookingError, Result, User, VEHICLES};

/// In the year 2956, when nobody else wants them.
const DAYS: std::ops::Range<i32> = 360_300..360_304;
/// The rest of the machine is needed for the repairs.
const THINKING_TIME: Duration = Duration::from_millis(10);

pub(super) struct Customer {
    pub index: usize,
    pub user: User,
    pub prices: Vec<(String, Money)>,
    pub budget: Money,
    /// The day, by vehicle.
    pub bookings: BTreeMap<String, Date>,
}

impl Customer {
    pub async fn run(mut self, mut rng: fastrand::Rng) -> Result<Self> {
        while !self.user.ledger.borrow().is_ending {
            let (vehicle, price) = self.prices[rng.usize(..VEHICLES)].clone();
            if self.bookings.contains_key(&vehicle) {
                self.cancel(vehicle, price).await?;
            } else {
                self.reserve(vehicle, price, Date(rng.i32(DAYS))).await?;
            }
            sleep(THINKING_TIME).await;
        }
        Ok(self)
    }

    async fn reserve(&mut self, vehicle: String, cost: Money, day: Date) -> Result<()> {
        let wish = json!({"vehicle": vehicle, "start": day, "end": day});
        let answer = self.user.ask(Method::POST, "reservations", wish).await?;
        let problem: Value = serde_json::from_slice(answer.body()).unwrap_or_default();
        if answer.status() == StatusCode::CONFLICT && problem["error"] == "DatesTaken" {
            return Ok(());
        }
        self.budget.0 -= cost.0;
        let (start, end, budget) = (day, day, self.budget);
        let due = Booked { vehicle: vehicle.clone(), start, end, cost, budget, assigned: 0 };
        self.expect(&answer, due)?;
        self.bookings.insert(vehicle.clone(), day);
        let (id, mut rival) = (&self.user.id, None);
        self.user
            .ledger
            .send_modify(|it| rival = it.held.insert((vehicle.clone(), day), id.clone()));
        let twice = |rival| format!("{vehicle} is booked on {day} by both {id} and {rival}");
        rival.map_or(Ok(()), |rival| Err(BookingError::Wrong(twice(rival))))
    }

    async fn cancel(&mut self, vehicle: String, refund: Money) -> Result<()> {
        let Some(day) = self.bookings.remove(&vehicle) else { return Ok(()) };
        self.user.ledger.send_modify(|ledger| drop(ledger.held.remove(&(vehicle.clone(), day))));
        let path = format!("reservations/{vehicle}");
        let answer = self.user.ask(Method::DELETE, &path, Value::Null).await?;
        self.budget.0 += refund.0;
        self.expect(&answer, Cancelled { vehicle, refund, budget: self.budget, assigned: 0 })
    }

    fn expect<T: DeserializeOwned + PartialEq>(
        &self,
        answer: &Response<Bytes>,
        due: T,
    ) -> Result<()> {
        if self.user.read::<T>(answer)? != due {
            let (told, budget) = (String::from_utf8_lossy(answer.body()), self.budget);
            let id = &self.user.id;
            return Err(BookingError::Wrong(format!(
                "{id} should have {budget} left, but was told {told}"
            )));
        }
        self.user.ledger.send_modify(|ledger| ledger.changes[self.index] += 1);
        Ok(())
    }

    pub async fn settle(mut self) -> Result<()> {
        self.compare_account().await?;
        for (vehicle, price) in self.prices.clone() {
            self.cancel(vehicle, price).await?;
        }
        self.compare_account().await
    }

    async fn compare_account(&mut self) -> Result<()> {
        let Account { budget, reservations } = self.user.account().await?;
        let is_ours = |vehicle: &String| self.prices.iter().any(|(ours, _)| ours == vehicle);
        let listed = reservations.into_iter().map(|it| (it.vehicle, it.start));
        let listed: BTreeMap<_, _> = listed.filter(|(vehicle, _)| is_ours(vehicle)).collect();
        if (budget, &listed) == (self.budget, &self.bookings) {
            return Ok(());
        }
        let [books, told] =
            [(budget, &listed), (self.budget, &self.bookings)].map(|(left, held)| {
                let held = held.iter().map(|(vehicle, day)| format!(", {vehicle} on {day}"));
                format!("{left} left{}", String::from_iter(held))
            });
        Err(BookingError::Wrong(format!(
            "{} was told of {told}; the books have {books}",
            self.user.id
        )))
    }
}
