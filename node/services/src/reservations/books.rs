//! Vehicles, bookings, waitlists and budgets, and the rules that several operations share.

use serde::{Deserialize, Serialize};

use super::{
    Date, ENTRIES_PER_CUSTOMER_MAX, ENTRIES_PER_VEHICLE_MAX, Money, NAME_BYTES_MAX, Pricing,
    Refusal, Terms, UserKind, Vehicle,
};
use crate::table::Table;

const OFFICE_BYTES: usize = 3;

#[derive(Clone, Default)]
pub(super) struct Books {
    /// Without the fleet.
    pub terms: Terms,
    /// Numbers the waitlist entries.
    pub last_ticket: u64,
    pub vehicles: Table<String, Vehicle>,
    /// By vehicle and customer.
    pub bookings: Table<(String, String), Booking>,
    /// By vehicle and ticket.
    pub waits: Table<(String, u64), Wait>,
    /// By customer, vehicle and ticket. A booking has none.
    pub holdings: Table<(String, (String, Option<u64>)), ()>,
    /// A customer who has never paid for anything is not here.
    pub budgets: Table<String, Money>,
}

/// Both ends count.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Period {
    pub start: Date,
    pub end: Date,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Booking {
    pub period: Period,
    /// As they were when it was made.
    pub price: Money,
    pub pricing: Pricing,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Wait {
    pub customer: String,
    pub period: Period,
}

impl Period {
    pub fn parse(start: &str, end: &str) -> Result<Self, Refusal> {
        let (start, end) = Date::parse(start).zip(Date::parse(end)).ok_or(Refusal::InvalidDate)?;
        if end < start { Err(Refusal::EndBeforeStart) } else { Ok(Self { start, end }) }
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.start <= other.end && other.start <= self.end
    }
}

impl Booking {
    pub fn cost(&self) -> Money {
        match self.pricing {
            Pricing::Flat => self.price,
            Pricing::PerDay => Money(
                self.price.0 * (u64::from(self.period.end.0.abs_diff(self.period.start.0)) + 1),
            ),
        }
    }
}

/// Of an id that has been checked.
pub(super) fn office_of(id: &str) -> &str {
    &id[..OFFICE_BYTES]
}

/// Whether it can stand in a line of a listing, and in XML.
pub(super) fn is_printable(character: char) -> bool {
    !character.is_control()
        && !matches!(character, '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}')
}

impl Books {
    /// What follows the office.
    fn after_office<'a>(&self, id: &'a str) -> Option<&'a str> {
        let (office, rest) = id.split_at_checked(OFFICE_BYTES)?;
        self.terms.offices.iter().find(|known| *known == office)?;
        rest.chars().all(|it| is_printable(it) && !it.is_whitespace()).then_some(rest)
    }

    pub fn check_user(&self, id: &str, kind: UserKind) -> Result<(), Refusal> {
        let number = self.after_office(id).and_then(|rest| rest.strip_prefix(kind.letter()));
        match (number.is_some_and(|number| number.chars().count() == 4), kind) {
            (true, _) => Ok(()),
            (false, UserKind::Manager) => Err(Refusal::InvalidManager),
            (false, UserKind::Customer) => Err(Refusal::InvalidCustomer),
        }
    }

    pub fn check_vehicle_id(&self, id: &str) -> Result<(), Refusal> {
        let is_valid =
            id.len() <= NAME_BYTES_MAX && self.after_office(id).is_some_and(|it| !it.is_empty());
        is_valid.then_some(()).ok_or(Refusal::InvalidVehicle)
    }

    /// The booking that would be made now.
    pub fn quote(&self, vehicle: &str, period: Period) -> Result<Booking, Refusal> {
        Ok(Booking { period, price: self.vehicle(vehicle)?.price, pricing: self.terms.pricing })
    }

    pub fn vehicle(&self, id: &str) -> Result<&Vehicle, Refusal> {
        self.vehicles.get(id).ok_or_else(|| Refusal::NoVehicle { vehicle: id.into() })
    }

    pub fn budget(&self, customer: &str) -> Money {
        self.budgets.get(customer).copied().unwrap_or(self.terms.budget)
    }

    pub fn booking(&self, vehicle: &str, customer: &str) -> Option<Booking> {
        self.bookings.get(&(vehicle.to_owned(), customer.to_owned())).copied()
    }

    /// By customer.
    pub fn bookings_of<'a>(
        &'a self,
        vehicle: &'a str,
    ) -> impl Iterator<Item = (&'a String, &'a Booking)> {
        self.bookings.under(vehicle)
    }

    /// The oldest of this customer's entries.
    pub fn first_wait(&self, vehicle: &str, customer: &str) -> Option<u64> {
        self.waits
            .under(vehicle)
            .find(|(_, wait)| wait.customer == customer)
            .map(|(ticket, _)| *ticket)
    }

    pub fn is_free(&self, vehicle: &str, period: Period, ignoring: &str) -> bool {
        !self
            .bookings_of(vehicle)
            .any(|(customer, it)| customer != ignoring && it.period.overlaps(period))
    }

    pub fn check_office_limit(&self, customer: &str, vehicle: &str) -> Result<(), Refusal> {
        let (office, limit) = (office_of(vehicle), self.terms.cross_office_limit);
        let there = self
            .holdings
            .under(customer)
            .filter(|((held, ticket), ())| ticket.is_none() && office_of(held) == office);
        if office != office_of(customer) && there.count() >= limit as usize {
            return Err(Refusal::OfficeLimit { office: office.into(), limit });
        }
        Ok(())
    }

    pub fn check_budget(&self, customer: &str, required: Money) -> Result<(), Refusal> {
        let available = self.budget(customer);
        (required <= available)
            .then_some(())
            .ok_or(Refusal::InsufficientBudget { required, available })
    }

    pub fn check_room(&self, customer: &str, vehicle: &str) -> Result<(), Refusal> {
        let of_vehicle = self.bookings_of(vehicle).count() + self.waits.under(vehicle).count();
        let has_room = of_vehicle < ENTRIES_PER_VEHICLE_MAX
            && self.holdings.under(customer).count() < ENTRIES_PER_CUSTOMER_MAX;
        has_room.then_some(()).ok_or(Refusal::TooManyEntries)
    }

    pub fn credit(&mut self, customer: &str, amount: Money) {
        self.budgets
            .insert(customer.into(), Money(self.budget(customer).0.saturating_add(amount.0)));
    }

    /// The budget must have been checked.
    pub fn book(&mut self, customer: &str, vehicle: &str, booking: Booking) {
        self.budgets.insert(customer.into(), Money(self.budget(customer).0 - booking.cost().0));
        self.bookings.insert((vehicle.into(), customer.into()), booking);
        self.holdings.insert((customer.into(), (vehicle.into(), None)), ());
    }

    /// No money moves.
    pub fn unbook(&mut self, customer: &str, vehicle: &str) -> Option<Booking> {
        let booking = self.bookings.remove(&(vehicle.into(), customer.into()))?;
        self.holdings.remove(&(customer.into(), (vehicle.into(), None)));
        Some(booking)
    }

    pub fn refund(&mut self, customer: &str, vehicle: &str) -> Option<Money> {
        let paid = self.unbook(customer, vehicle)?.cost();
        self.credit(customer, paid);
        Some(paid)
    }

    /// Gives its position.
    pub fn enqueue(&mut self, customer: &str, vehicle: &str, period: Period) -> usize {
        self.last_ticket += 1;
        self.waits
            .insert((vehicle.into(), self.last_ticket), Wait { customer: customer.into(), period });
        self.holdings.insert((customer.into(), (vehicle.into(), Some(self.last_ticket))), ());
        self.waits.under(vehicle).count()
    }

    pub fn dequeue(&mut self, vehicle: &str, ticket: u64) {
        if let Some(wait) = self.waits.remove(&(vehicle.into(), ticket)) {
            self.holdings.remove(&(wait.customer, (vehicle.into(), Some(ticket))));
        }
    }

    /// Books each waitlist entry that can now be booked, oldest first, and gives their number.
    pub fn assign(&mut self, vehicle: &str) -> usize {
        let waits: Vec<_> =
            self.waits.under(vehicle).map(|(ticket, wait)| (*ticket, wait.clone())).collect();
        let mut assigned = 0;
        for (ticket, Wait { customer, period }) in waits {
            if self.booking(vehicle, &customer).is_some() {
                self.dequeue(vehicle, ticket);
            } else if self.is_free(vehicle, period, &customer)
                && self.promote(&customer, vehicle, ticket, period).is_ok()
            {
                assigned += 1;
            }
        }
        assigned
    }

    /// Turns a waitlist entry into a booking of dates that are free.
    pub fn promote(
        &mut self,
        customer: &str,
        vehicle: &str,
        ticket: u64,
        period: Period,
    ) -> Result<Booking, Refusal> {
        let booking = self.quote(vehicle, period)?;
        self.check_office_limit(customer, vehicle)?;
        self.check_budget(customer, booking.cost())?;
        self.dequeue(vehicle, ticket);
        self.book(customer, vehicle, booking);
        Ok(booking)
    }
}
