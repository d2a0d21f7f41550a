//! What a manager can change. The manager's id has been checked.

use super::books::{Books, is_printable, office_of};
use super::listings::listed_booking;
use super::{
    Balance, Date, Money, NAME_BYTES_MAX, Outcome, Refusal, Removed, Stocked, UserKind,
    VEHICLES_MAX, Vehicle, VehicleType,
};

type Done = Result<Outcome, Refusal>;

fn check_office(manager: &str, subject: &str) -> Result<(), Refusal> {
    let office = office_of(subject);
    (office == office_of(manager))
        .then_some(())
        .ok_or_else(|| Refusal::OtherOffice { office: office.into() })
}

impl Books {
    pub fn add_vehicle(
        &mut self,
        manager: &str,
        id: &str,
        plate: &str,
        kind: &str,
        price: Option<Money>,
    ) -> Done {
        self.check_vehicle_id(id)?;
        check_office(manager, id)?;
        let kind = VehicleType::parse(kind).ok_or(Refusal::InvalidType)?;
        let price = price.ok_or(Refusal::InvalidAmount)?;
        if !(1..=NAME_BYTES_MAX).contains(&plate.len()) || !plate.chars().all(is_printable) {
            return Err(Refusal::InvalidPlate);
        }
        if self.vehicles.len() >= VEHICLES_MAX && self.vehicle(id).is_err() {
            return Err(Refusal::TooManyVehicles);
        }
        let old = self.vehicles.insert(id.into(), Vehicle { plate: plate.into(), kind, price });
        let stocked = Stocked { vehicle: id.into(), assigned: self.assign(id) };
        Ok(if old.is_some() {
            Outcome::VehicleUpdated(stocked)
        } else {
            Outcome::VehicleAdded(stocked)
        })
    }

    pub fn remove_vehicle(&mut self, manager: &str, id: &str) -> Done {
        self.check_vehicle_id(id)?;
        check_office(manager, id)?;
        self.vehicle(id)?;
        let customers: Vec<String> =
            self.bookings_of(id).map(|(customer, _)| customer.clone()).collect();
        let tickets: Vec<u64> = self.waits.under(id).map(|(ticket, _)| *ticket).collect();
        for customer in &customers {
            self.refund(customer, id);
        }
        tickets.iter().for_each(|ticket| self.dequeue(id, *ticket));
        self.vehicles.remove(&id.into());
        Ok(Outcome::VehicleRemoved(Removed {
            vehicle: id.into(),
            bookings: customers.len(),
            waits: tickets.len(),
        }))
    }

    pub fn top_up(&mut self, manager: &str, customer: &str, amount: Option<Money>) -> Done {
        self.check_user(customer, UserKind::Customer)?;
        check_office(manager, customer)?;
        self.credit(customer, amount.ok_or(Refusal::InvalidAmount)?);
        Ok(Outcome::ToppedUp(Balance { customer: customer.into(), budget: self.budget(customer) }))
    }

    /// The money stays paid. The waitlist is left alone, since the dates that it frees are past.
    pub fn close(&mut self, manager: &str, vehicle: &str, customer: &str, today: Date) -> Done {
        self.check_vehicle_id(vehicle)?;
        check_office(manager, vehicle)?;
        self.check_user(customer, UserKind::Customer)?;
        let booking = self
            .booking(vehicle, customer)
            .ok_or_else(|| Refusal::NoReservation { vehicle: vehicle.into() })?;
        if booking.period.end > today {
            return Err(Refusal::NotFinished { vehicle: vehicle.into(), end: booking.period.end });
        }
        self.unbook(customer, vehicle);
        Ok(Outcome::Closed(listed_booking(vehicle, customer, &booking)))
    }
}
