//! What a customer can change. The customer's id has been checked.

use super::books::{Booking, Books, Period};
use super::{Booked, Cancelled, Money, Outcome, Refusal, Waiting};

type Done = Result<Outcome, Refusal>;

impl Books {
    pub fn reserve(&mut self, customer: &str, vehicle: &str, start: &str, end: &str) -> Done {
        self.check_vehicle_id(vehicle)?;
        self.check_office_limit(customer, vehicle)?;
        self.vehicle(vehicle)?;
        let booking = self.quote(vehicle, Period::parse(start, end)?)?;
        self.check_not_held(customer, vehicle)?;
        if !self.is_free(vehicle, booking.period, customer) {
            return Err(Refusal::DatesTaken { vehicle: vehicle.into() });
        }
        self.check_budget(customer, booking.cost())?;
        self.check_room(customer, vehicle)?;
        self.book(customer, vehicle, booking);
        Ok(Outcome::Reserved(self.booked(customer, vehicle, booking, 0)))
    }

    pub fn join_waitlist(&mut self, customer: &str, vehicle: &str, start: &str, end: &str) -> Done {
        let period = self.period_of(vehicle, start, end)?;
        self.check_not_held(customer, vehicle)?;
        self.check_not_waiting(customer, vehicle, period, None)?;
        self.check_room(customer, vehicle)?;
        Ok(Outcome::Waitlisted(self.wait(customer, vehicle, period)))
    }

    pub fn cancel(&mut self, customer: &str, vehicle: &str) -> Done {
        self.check_vehicle_id(vehicle)?;
        let cancelled = |books: &Self, refund, assigned| Cancelled {
            vehicle: vehicle.into(),
            refund,
            budget: books.budget(customer),
            assigned,
        };
        if let Some(refund) = self.refund(customer, vehicle) {
            let assigned = self.assign(vehicle);
            return Ok(Outcome::Cancelled(cancelled(self, refund, assigned)));
        }
        let ticket = self.ticket_of(customer, vehicle)?;
        self.dequeue(vehicle, ticket);
        Ok(Outcome::LeftWaitlist(cancelled(self, Money(0), 0)))
    }

    pub fn update(&mut self, customer: &str, vehicle: &str, start: &str, end: &str) -> Done {
        let period = self.period_of(vehicle, start, end)?;
        let is_free = self.is_free(vehicle, period, customer);
        let Some(old) = self.booking(vehicle, customer) else {
            let ticket = self.ticket_of(customer, vehicle)?;
            if is_free {
                let booking = self.promote(customer, vehicle, ticket, period)?;
                return Ok(Outcome::Promoted(self.booked(customer, vehicle, booking, 0)));
            }
            self.check_not_waiting(customer, vehicle, period, Some(ticket))?;
            self.dequeue(vehicle, ticket);
            return Ok(Outcome::Requeued(self.wait(customer, vehicle, period)));
        };
        if !is_free {
            return Err(Refusal::NewDatesTaken { vehicle: vehicle.into() });
        }
        // At a flat price nothing is due. By the day, the difference is, at the booking's own price.
        let new = Booking { period, ..old };
        self.check_budget(customer, Money(new.cost().0.saturating_sub(old.cost().0)))?;
        self.refund(customer, vehicle);
        self.book(customer, vehicle, new);
        let assigned = if period == old.period { 0 } else { self.assign(vehicle) };
        Ok(Outcome::Updated(self.booked(customer, vehicle, new, assigned)))
    }

    fn period_of(&self, vehicle: &str, start: &str, end: &str) -> Result<Period, Refusal> {
        self.check_vehicle_id(vehicle)?;
        self.vehicle(vehicle)?;
        Period::parse(start, end)
    }

    fn ticket_of(&self, customer: &str, vehicle: &str) -> Result<u64, Refusal> {
        self.first_wait(vehicle, customer)
            .ok_or_else(|| Refusal::NoReservation { vehicle: vehicle.into() })
    }

    fn check_not_held(&self, customer: &str, vehicle: &str) -> Result<(), Refusal> {
        self.booking(vehicle, customer)
            .map_or(Ok(()), |_| Err(Refusal::AlreadyBooked { vehicle: vehicle.into() }))
    }

    fn check_not_waiting(
        &self,
        customer: &str,
        vehicle: &str,
        period: Period,
        but: Option<u64>,
    ) -> Result<(), Refusal> {
        let mut others = self.waits.under(vehicle).filter(|(ticket, _)| Some(**ticket) != but);
        if others.any(|(_, wait)| wait.customer == customer && wait.period == period) {
            return Err(Refusal::AlreadyWaiting { vehicle: vehicle.into() });
        }
        Ok(())
    }

    fn wait(&mut self, customer: &str, vehicle: &str, period: Period) -> Waiting {
        let position = self.enqueue(customer, vehicle, period);
        Waiting { vehicle: vehicle.into(), start: period.start, end: period.end, position }
    }

    fn booked(&self, customer: &str, vehicle: &str, booking: Booking, assigned: usize) -> Booked {
        let Period { start, end } = booking.period;
        Booked {
            vehicle: vehicle.into(),
            start,
            end,
            cost: booking.cost(),
            budget: self.budget(customer),
            assigned,
        }
    }
}
