//! The operations that change nothing. The user's id has been checked.

use super::books::{self, Books, Period, office_of};
use super::{
    Account, Availability, Booking, Bookings, Date, ListedVehicle, Outcome, Page, Refusal,
    Reservation, Vehicle, VehicleType, Vehicles,
};

impl Books {
    pub fn list_vehicles(&self, manager: &str, page: &Page, today: Date) -> Outcome {
        let vehicles = self.vehicles_at(office_of(manager), page.after.as_deref());
        Outcome::Stock(self.page_of(vehicles, page, today, true))
    }

    pub fn find(&self, kind: &str, page: &Page, today: Date) -> Result<Outcome, Refusal> {
        let kind = VehicleType::parse(kind).ok_or(Refusal::InvalidType)?;
        let after = page.after.as_deref();
        after.map_or(Ok(()), |after| self.check_vehicle_id(after))?;
        let offices = self
            .terms
            .offices
            .iter()
            .skip_while(|it| after.is_some_and(|after| office_of(after) != *it));
        let vehicles = offices.flat_map(|office| {
            self.vehicles_at(office, after.filter(|it| office_of(it) == office))
        });
        Ok(Outcome::Found(self.page_of(
            vehicles.filter(|(_, it)| it.kind == kind),
            page,
            today,
            false,
        )))
    }

    /// `after` is a vehicle and a customer, with a space between them.
    pub fn list_bookings(&self, manager: &str, page: &Page) -> Outcome {
        let office = office_of(manager);
        let after = page.after.as_deref().unwrap_or_default();
        let (vehicle, customer) = after.split_once(' ').unwrap_or((after, ""));
        let rows = self.bookings.after((vehicle.max(office).to_owned(), customer.to_owned()));
        let rows = rows.take_while(|((vehicle, _), _)| vehicle.starts_with(office));
        let rows =
            rows.map(|((vehicle, customer), booking)| listed_booking(vehicle, customer, booking));
        let (bookings, next) =
            paged(rows, page, |last| format!("{} {}", last.vehicle, last.customer));
        Outcome::Bookings(Bookings { bookings, next })
    }

    pub fn list_reservations(&self, customer: &str) -> Outcome {
        let reservation = |((vehicle, ticket), ()): (&(String, Option<u64>), &())| {
            let booking = match ticket {
                None => self.booking(vehicle, customer)?,
                Some(ticket) => {
                    self.quote(vehicle, self.waits.get(&(vehicle.clone(), *ticket))?.period).ok()?
                }
            };
            let (Period { start, end }, price) = (booking.period, booking.cost());
            Some(Reservation {
                vehicle: vehicle.clone(),
                start,
                end,
                price,
                waitlisted: ticket.is_some(),
            })
        };
        let mut reservations: Vec<_> =
            self.holdings.under(customer).filter_map(reservation).collect();
        reservations.sort_by_key(|it| {
            let office = office_of(&it.vehicle);
            let place = self.terms.offices.iter().position(|each| each == office);
            (office != office_of(customer), place, it.waitlisted)
        });
        Outcome::Reservations(Account { budget: self.budget(customer), reservations })
    }

    fn vehicles_at<'a>(
        &'a self,
        office: &'a str,
        after: Option<&str>,
    ) -> impl Iterator<Item = (&'a String, &'a Vehicle)> + use<'a> {
        let vehicles = self.vehicles.after(after.unwrap_or_default().max(office).to_owned());
        vehicles.take_while(move |(id, _)| id.starts_with(office))
    }

    fn page_of<'a>(
        &self,
        vehicles: impl Iterator<Item = (&'a String, &'a Vehicle)>,
        page: &Page,
        today: Date,
        shows_plates: bool,
    ) -> Vehicles {
        let listed = vehicles.map(|(id, vehicle)| {
            let is_free = self.is_free(id, Period { start: today, end: today }, "");
            ListedVehicle {
                id: id.clone(),
                kind: vehicle.kind,
                plate: shows_plates.then(|| vehicle.plate.clone()),
                price: vehicle.price,
                status: if is_free { Availability::Available } else { Availability::Reserved },
            }
        });
        let (vehicles, next) = paged(listed, page, |last| last.id.clone());
        Vehicles { vehicles, next }
    }
}

pub(super) fn listed_booking(vehicle: &str, customer: &str, booking: &books::Booking) -> Booking {
    let Period { start, end } = booking.period;
    Booking { vehicle: vehicle.into(), customer: customer.into(), start, end, paid: booking.cost() }
}

fn paged<T>(
    mut rows: impl Iterator<Item = T>,
    page: &Page,
    cursor: impl Fn(&T) -> String,
) -> (Vec<T>, Option<String>) {
    let taken: Vec<T> = rows.by_ref().take(page.limit.unwrap_or(usize::MAX)).collect();
    let next = taken.last().filter(|_| rows.next().is_some()).map(cursor);
    (taken, next)
}
