//! Outcomes in words. SOAP clients match on fragments of these: see `docs/reservations.md`.

use quorate_services::reservations::{
    Account, Balance, Booked, Booking, Cancelled, Outcome, Refusal, Removed, Reservation, Stocked,
    Vehicles, Waiting,
};

/// What a SOAP operation returns.
pub fn soap_text(outcome: &Result<Outcome, Refusal>) -> String {
    match outcome {
        Ok(Outcome::Stock(Vehicles { vehicles, .. })) => {
            rows(vehicles, "No vehicles at this office.", |it| {
                let plate = it.plate.as_deref().unwrap_or_default();
                format!("{} {} {plate} {} {:?}", it.id, it.kind.as_str(), it.price, it.status)
            })
        }
        Ok(Outcome::Found(Vehicles { vehicles, .. })) => {
            rows(vehicles, "No vehicles of that type.", |it| {
                format!("{} {} {:?} {}", it.id, it.kind.as_str(), it.status, it.price)
            })
        }
        Ok(Outcome::Reservations(Account { reservations, .. })) => rows(
            reservations,
            "No reservations found.",
            |Reservation { vehicle, start, end, price, waitlisted }| match waitlisted {
                false => format!("{vehicle} {start} {end} Price:{price}"),
                true => format!("{vehicle} {start} {end} Price(Current):{price} [WAITLIST]"),
            },
        ),
        Ok(outcome) => {
            let prefix = match outcome {
                Outcome::Promoted(_) => "PROMOTED: ",
                Outcome::Requeued(_) => "WAITLIST: ",
                _ => "SUCCESS: ",
            };
            prefix.to_owned() + &sentence(outcome).unwrap_or_default()
        }
        Err(offer @ Refusal::DatesTaken { .. }) => format!("WAITLIST: {offer}"),
        Err(refusal) => format!("FAIL: {refusal}"),
    }
}

/// `None` for a listing.
pub fn sentence(outcome: &Outcome) -> Option<String> {
    let booked = |lead: String, Booked { start, end, cost, budget, assigned, .. }: &Booked| {
        (
            format!("{lead} from {start} to {end}. Cost: {cost}, Remaining budget: {budget}"),
            *assigned,
        )
    };
    let waiting = |lead: &str, Waiting { vehicle, start, end, position }: &Waiting| {
        (format!("{lead} waitlist for {vehicle} from {start} to {end}, at position {position}."), 0)
    };
    let (mut sentence, assigned) = match outcome {
        Outcome::VehicleAdded(Stocked { vehicle, assigned }) => {
            (format!("Vehicle {vehicle} added."), *assigned)
        }
        Outcome::VehicleUpdated(Stocked { vehicle, assigned }) => {
            (format!("Vehicle {vehicle} updated."), *assigned)
        }
        Outcome::VehicleRemoved(Removed { vehicle, bookings, waits }) => (
            format!(
                "Vehicle {vehicle} removed. {bookings} reservation(s) refunded, {waits} waitlist entry(s) dropped."
            ),
            0,
        ),
        Outcome::Reserved(it) => booked(format!("Reserved {}", it.vehicle), it),
        Outcome::Updated(it) => {
            booked(format!("Reservation updated. {} is reserved", it.vehicle), it)
        }
        Outcome::Promoted(it) => {
            booked(format!("The waitlist entry is now a reservation of {}", it.vehicle), it)
        }
        Outcome::Waitlisted(it) => waiting("Added to", it),
        Outcome::Requeued(it) => waiting("Those dates are taken too. Moved to the back of the", it),
        Outcome::Cancelled(Cancelled { refund, budget, assigned, .. }) => {
            (format!("Reservation cancelled. Refund: {refund}, New budget: {budget}"), *assigned)
        }
        Outcome::LeftWaitlist(Cancelled { vehicle, .. }) => {
            (format!("Removed from waitlist for {vehicle}."), 0)
        }
        Outcome::ToppedUp(Balance { customer, budget }) => {
            (format!("Topped up {customer}. New budget: {budget}"), 0)
        }
        Outcome::Closed(Booking { vehicle, customer, .. }) => {
            (format!("Closed the rental of {vehicle} by {customer}."), 0)
        }
        Outcome::Stock(_) | Outcome::Found(_) | Outcome::Bookings(_) | Outcome::Reservations(_) => {
            return None;
        }
    };
    if assigned > 0 {
        sentence += &format!(" ({assigned} reservation(s) auto-assigned from waitlist)");
    }
    Some(sentence)
}

fn rows<T>(items: &[T], if_empty: &str, row: impl Fn(&T) -> String) -> String {
    if items.is_empty() {
        if_empty.into()
    } else {
        items.iter().map(row).collect::<Vec<_>>().join("\n")
    }
}
