//! What replicas vote on. Doc comments on fields become the OpenAPI descriptions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Date, ENTRIES_PER_CUSTOMER_MAX, ENTRIES_PER_VEHICLE_MAX, Money, NAME_BYTES_MAX, VEHICLES_MAX,
    VehicleType,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    /// The request's place in the one order of all requests, from 1.
    pub sequence: u64,
    pub outcome: Result<Outcome, Refusal>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    VehicleAdded(Stocked),
    VehicleUpdated(Stocked),
    VehicleRemoved(Removed),
    Reserved(Booked),
    Updated(Booked),
    /// A waitlist entry has become a booking.
    Promoted(Booked),
    Waitlisted(Waiting),
    /// A waitlist entry has new dates, and has gone to the back.
    Requeued(Waiting),
    Cancelled(Cancelled),
    LeftWaitlist(Cancelled),
    ToppedUp(Balance),
    Closed(Booking),
    Stock(Vehicles),
    Found(Vehicles),
    Bookings(Bookings),
    Reservations(Account),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stocked {
    pub vehicle: String,
    /// How many waitlist entries became bookings.
    pub assigned: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Removed {
    pub vehicle: String,
    /// How many bookings were cancelled and refunded.
    pub bookings: usize,
    /// How many waitlist entries were dropped.
    pub waits: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Booked {
    pub vehicle: String,
    pub start: Date,
    pub end: Date,
    /// What the booking costs in all.
    pub cost: Money,
    /// What the customer has left.
    pub budget: Money,
    /// How many waitlist entries became bookings.
    pub assigned: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Waiting {
    pub vehicle: String,
    pub start: Date,
    pub end: Date,
    /// In the vehicle's waitlist, from 1.
    pub position: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cancelled {
    pub vehicle: String,
    pub refund: Money,
    /// What the customer has left.
    pub budget: Money,
    /// How many waitlist entries became bookings.
    pub assigned: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Balance {
    pub customer: String,
    pub budget: Money,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Booking {
    pub vehicle: String,
    pub customer: String,
    pub start: Date,
    pub end: Date,
    pub paid: Money,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Bookings {
    pub bookings: Vec<Booking>,
    /// The `after` of the next page, if there is one.
    pub next: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Vehicles {
    pub vehicles: Vec<ListedVehicle>,
    /// The `after` of the next page, if there is one.
    pub next: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ListedVehicle {
    pub id: String,
    #[serde(rename = "type")]
    pub kind: VehicleType,
    /// Only a manager sees it.
    pub plate: Option<String>,
    pub price: Money,
    /// Today, in UTC.
    pub status: Availability,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Availability {
    Available,
    Reserved,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Account {
    pub budget: Money,
    /// At the home office and then at the others; at each, bookings before waitlist entries.
    pub reservations: Vec<Reservation>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reservation {
    pub vehicle: String,
    pub start: Date,
    pub end: Date,
    /// What was paid or, for a waitlist entry, what it would cost now.
    pub price: Money,
    pub waitlisted: bool,
}

/// Nothing has changed. No message repeats text that has not been checked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum Refusal {
    #[error("Invalid manager ID. It is an office, M and four characters, as in MTLM1111.")]
    InvalidManager,
    #[error("Invalid customer ID. It is an office, U and four characters, as in MTLU1111.")]
    InvalidCustomer,
    #[error(
        "Invalid vehicle ID. It starts with an office, as in MTL1001, and has no spaces and at most {NAME_BYTES_MAX} bytes."
    )]
    InvalidVehicle,
    #[error("Invalid vehicle number. It is one line of 1 to {NAME_BYTES_MAX} bytes.")]
    InvalidPlate,
    #[error("Invalid vehicle type. It is Sedan, SUV or Truck.")]
    InvalidType,
    #[error("Invalid price or amount. It is in whole cents, from 0 to 1000000.")]
    InvalidAmount,
    #[error("Invalid date. It is a real day, written ddMMyyyy or yyyy-MM-dd.")]
    InvalidDate,
    #[error("Invalid dates. The end date is before the start date.")]
    EndBeforeStart,
    #[error("Only a manager of the {office} office may do that.")]
    OtherOffice { office: String },
    #[error("Vehicle {vehicle} not found.")]
    NoVehicle { vehicle: String },
    #[error("No reservation or waitlist entry found for {vehicle}.")]
    NoReservation { vehicle: String },
    #[error("Already have {limit} reservation{} at {office} office.", if *limit == 1 { "" } else { "s" })]
    OfficeLimit { office: String, limit: u32 },
    #[error("Already have a reservation for {vehicle}.")]
    AlreadyBooked { vehicle: String },
    #[error("Already on the waitlist for {vehicle} with those dates.")]
    AlreadyWaiting { vehicle: String },
    /// The one that SOAP gives as an offer rather than a failure.
    #[error("Vehicle {vehicle} is already reserved for those dates. You may join the waitlist.")]
    DatesTaken { vehicle: String },
    #[error(
        "Vehicle {vehicle} is already reserved for the new dates. The reservation is unchanged."
    )]
    NewDatesTaken { vehicle: String },
    #[error("Insufficient budget. Required: {:.2}, Available: {:.2}", required.dollars(), available.dollars())]
    InsufficientBudget { required: Money, available: Money },
    #[error("The rental of {vehicle} does not end until {end}.")]
    NotFinished { vehicle: String, end: Date },
    #[error(
        "A customer has at most {ENTRIES_PER_CUSTOMER_MAX} reservations and waitlist entries, and a vehicle {ENTRIES_PER_VEHICLE_MAX}."
    )]
    TooManyEntries,
    #[error("The fleet has its limit of {VEHICLES_MAX} vehicles.")]
    TooManyVehicles,
    #[error("The service is full. Close finished rentals, or raise its memory limit.")]
    Full,
    #[error("That idempotency key was used for a different request.")]
    KeyReused,
    #[error("The request is unreadable.")]
    Unreadable,
}

impl Answer {
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok()
    }
}
