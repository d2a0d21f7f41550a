//! The nine operations. The parser and the WSDL both go by this table.

use quorate_services::reservations::{Action, Money, Page};

/// The one parameter that is not an optional string.
pub const PRICE: &str = "reservationPrice";

pub struct Operation {
    pub name: &'static str,
    /// The first is the user.
    pub parameters: &'static [&'static str],
    /// Calls for the others' texts in order.
    pub action: fn(&mut dyn FnMut() -> String) -> Action,
}

pub const ALL: [Operation; 9] = [
    Operation {
        name: "addVehicle",
        parameters: &["managerID", "vehicleNumber", "vehicleType", "vehicleID", PRICE],
        action: |next| Action::AddVehicle {
            plate: next(),
            kind: next(),
            vehicle: next(),
            price: next().trim().parse().ok().and_then(Money::from_dollars),
        },
    },
    Operation {
        name: "removeVehicle",
        parameters: &["managerID", "vehicleID"],
        action: |next| Action::RemoveVehicle { vehicle: next() },
    },
    Operation {
        name: "listAvailableVehicle",
        parameters: &["managerID"],
        action: |_| Action::ListVehicles(Page::default()),
    },
    Operation {
        name: "reserveVehicle",
        parameters: &["customerID", "vehicleID", "startDate", "endDate"],
        action: |next| Action::Reserve { vehicle: next(), start: next(), end: next() },
    },
    Operation {
        name: "updateReservation",
        parameters: &["customerID", "vehicleID", "newStartDate", "newEndDate"],
        action: |next| Action::Update { vehicle: next(), start: next(), end: next() },
    },
    Operation {
        name: "cancelReservation",
        parameters: &["customerID", "vehicleID"],
        action: |next| Action::Cancel { vehicle: next() },
    },
    Operation {
        name: "findVehicle",
        parameters: &["customerID", "vehicleType"],
        action: |next| Action::Find { kind: next(), page: Page::default() },
    },
    Operation {
        name: "listCustomerReservations",
        parameters: &["customerID"],
        action: |_| Action::ListReservations,
    },
    Operation {
        name: "addToWaitList",
        parameters: &["customerID", "vehicleID", "startDate", "endDate"],
        action: |next| Action::JoinWaitlist { vehicle: next(), start: next(), end: next() },
    },
];
