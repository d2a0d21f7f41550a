//! The vehicle reservation service. `docs/reservations.md` has its rules.
//!
//! A [`Command`] goes to the `managers`' or the `customers`' operations or to the `listings`, all on
//! one set of `books`. Each checks everything first, and only then changes anything. The
//! [`Answer`] is data: the front end puts it into words, so rewording never looks like lying.

mod answer;
mod books;
mod command;
mod customers;
mod listings;
mod machine;
mod managers;
mod values;

pub use answer::*;
pub use command::{Action, Command, Operation, Page, Pricing, Request, Terms, Vehicle};
pub use machine::Reservations;
pub use values::{Date, Money, UserKind, VehicleType};

/// The longest listing of these still fits one message between members.
pub const VEHICLES_MAX: usize = 200_000;
/// Bookings and waitlist entries together.
pub const ENTRIES_PER_CUSTOMER_MAX: usize = 200;
/// The same. It bounds the work of one operation.
pub const ENTRIES_PER_VEHICLE_MAX: usize = 1000;
/// Of a vehicle's id or plate.
pub const NAME_BYTES_MAX: usize = 32;
/// Older idempotency keys are forgotten.
pub const KEYS_KEPT: u64 = 100_000;
