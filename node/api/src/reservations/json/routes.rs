//! Each route, with the action that it stands for. Doc comments on fields become the OpenAPI
//! descriptions.

use quorate_services::reservations::{
    Account, Action, Balance, Booked, Booking, Bookings, Cancelled, Money, Page, Removed, Stocked,
    Vehicles, Waiting,
};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Reply, text};
use crate::rest::{Parameters, Problem};

pub const PAGE_ROWS_MAX: usize = 1000;

pub type Describe = fn(&mut SchemaGenerator) -> Schema;

pub struct Route {
    pub id: &'static str,
    pub method: &'static str,
    /// Its first variable is the user.
    pub path: &'static str,
    pub summary: &'static str,
    pub query: &'static [&'static str],
    pub body: Option<Describe>,
    /// By status.
    pub replies: &'static [(u16, Describe)],
    pub action: fn(&Call) -> Result<Action, Problem>,
}

pub struct Call<'a> {
    pub variables: &'a [String],
    pub query: Parameters<'a>,
    pub body: &'a [u8],
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewVehicle {
    plate: String,
    /// Sedan, SUV or Truck, in any letter case.
    r#type: String,
    /// In dollars and whole cents.
    price: f64,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct TopUp {
    /// One of the manager's own office.
    customer: String,
    /// In dollars and whole cents.
    amount: f64,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Wish {
    vehicle: String,
    /// yyyy-MM-dd or ddMMyyyy.
    start: String,
    /// The last day, which may be the first.
    end: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Dates {
    /// yyyy-MM-dd or ddMMyyyy.
    start: String,
    /// The last day, which may be the first.
    end: String,
}

fn schema<T: JsonSchema>(generator: &mut SchemaGenerator) -> Schema {
    generator.subschema_for::<T>()
}

const PLAIN: Route = Route {
    id: "",
    method: "GET",
    path: "",
    summary: "",
    query: &[],
    body: None,
    replies: &[],
    action: |_| Ok(Action::ListReservations),
};

pub const ROUTES: [Route; 12] = [
    Route {
        id: "addVehicle",
        method: "PUT",
        path: "/v1/managers/{manager}/vehicles/{vehicle}",
        summary: "Add a vehicle, or overwrite its plate, type and price",
        body: Some(schema::<NewVehicle>),
        replies: &[(201, schema::<Reply<Stocked>>), (200, schema::<Reply<Stocked>>)],
        action: |call| {
            let NewVehicle { plate, r#type: kind, price } = call.json()?;
            Ok(Action::AddVehicle {
                vehicle: call.vehicle(),
                plate,
                kind,
                price: Money::from_dollars(price),
            })
        },
        ..PLAIN
    },
    Route {
        id: "removeVehicle",
        method: "DELETE",
        path: "/v1/managers/{manager}/vehicles/{vehicle}",
        summary: "Remove a vehicle, and refund its bookings",
        replies: &[(200, schema::<Reply<Removed>>)],
        action: |call| Ok(Action::RemoveVehicle { vehicle: call.vehicle() }),
        ..PLAIN
    },
    Route {
        id: "listVehicles",
        path: "/v1/managers/{manager}/vehicles",
        summary: "List the office's vehicles",
        query: &["after", "limit"],
        replies: &[(200, schema::<Reply<Vehicles>>)],
        action: |call| call.page().map(Action::ListVehicles),
        ..PLAIN
    },
    Route {
        id: "listBookings",
        path: "/v1/managers/{manager}/bookings",
        summary: "List the bookings of the office's vehicles",
        query: &["after", "limit"],
        replies: &[(200, schema::<Reply<Bookings>>)],
        action: |call| call.page().map(Action::ListBookings),
        ..PLAIN
    },
    Route {
        id: "closeRental",
        method: "POST",
        path: "/v1/managers/{manager}/bookings/{vehicle}/{customer}/close",
        summary: "Close a rental that has ended, with no refund",
        replies: &[(200, schema::<Reply<Booking>>)],
        action: |call| {
            Ok(Action::Close { vehicle: call.vehicle(), customer: call.variables[2].clone() })
        },
        ..PLAIN
    },
    Route {
        id: "topUp",
        method: "POST",
        path: "/v1/managers/{manager}/top-ups",
        summary: "Add to a customer's budget",
        body: Some(schema::<TopUp>),
        replies: &[(200, schema::<Reply<Balance>>)],
        action: |call| {
            call.json().map(|TopUp { customer, amount }| Action::TopUp {
                customer,
                amount: Money::from_dollars(amount),
            })
        },
        ..PLAIN
    },
    Route {
        id: "findVehicles",
        path: "/v1/customers/{customer}/vehicles",
        summary: "List the vehicles of one type, at every office",
        query: &["type", "after", "limit"],
        replies: &[(200, schema::<Reply<Vehicles>>)],
        action: |call| {
            Ok(Action::Find {
                kind: call.parameter("type")?.unwrap_or_default(),
                page: call.page()?,
            })
        },
        ..PLAIN
    },
    Route {
        id: "listReservations",
        path: "/v1/customers/{customer}/reservations",
        summary: "Show the customer's budget, bookings and waitlist entries",
        replies: &[(200, schema::<Reply<Account>>)],
        action: |_| Ok(Action::ListReservations),
        ..PLAIN
    },
    Route {
        id: "reserve",
        method: "POST",
        path: "/v1/customers/{customer}/reservations",
        summary: "Book a vehicle. After the error DatesTaken, the waitlist is open",
        body: Some(schema::<Wish>),
        replies: &[(201, schema::<Reply<Booked>>)],
        action: |call| {
            call.json().map(|Wish { vehicle, start, end }| Action::Reserve { vehicle, start, end })
        },
        ..PLAIN
    },
    Route {
        id: "updateReservation",
        method: "PATCH",
        path: "/v1/customers/{customer}/reservations/{vehicle}",
        summary: "Change the dates of a booking, or of the oldest waitlist entry",
        body: Some(schema::<Dates>),
        replies: &[(200, schema::<Reply<Booked>>), (202, schema::<Reply<Waiting>>)],
        action: |call| {
            call.json().map(|Dates { start, end }| Action::Update {
                vehicle: call.vehicle(),
                start,
                end,
            })
        },
        ..PLAIN
    },
    Route {
        id: "cancelReservation",
        method: "DELETE",
        path: "/v1/customers/{customer}/reservations/{vehicle}",
        summary: "Cancel a booking, or else the oldest waitlist entry",
        replies: &[(200, schema::<Reply<Cancelled>>)],
        action: |call| Ok(Action::Cancel { vehicle: call.vehicle() }),
        ..PLAIN
    },
    Route {
        id: "joinWaitlist",
        method: "POST",
        path: "/v1/customers/{customer}/waitlist",
        summary: "Wait for a vehicle",
        body: Some(schema::<Wish>),
        replies: &[(201, schema::<Reply<Waiting>>)],
        action: |call| {
            call.json().map(|Wish { vehicle, start, end }| Action::JoinWaitlist {
                vehicle,
                start,
                end,
            })
        },
        ..PLAIN
    },
];

impl Route {
    /// `None` unless the path is this route's. They are still percent-encoded.
    pub fn variables<'a>(&self, path: &'a str) -> Option<Vec<&'a str>> {
        let (mut given, mut variables) = (path.split('/'), Vec::new());
        for wanted in self.path.split('/') {
            match given.next()? {
                variable if wanted.starts_with('{') => variables.push(variable),
                literal if literal == wanted => {}
                _ => return None,
            }
        }
        given.next().is_none().then_some(variables)
    }
}

impl Call<'_> {
    fn vehicle(&self) -> String {
        self.variables[1].clone()
    }

    fn json<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        let json = self.body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(self.body);
        serde_json::from_slice(json)
            .map_err(|error| Problem::BadRequest(format!("in the body: {error}")))
    }

    fn parameter(&self, name: &str) -> Result<Option<String>, Problem> {
        self.query.get(name).map(text).transpose()
    }

    fn page(&self) -> Result<Page, Problem> {
        Ok(Page {
            after: self.parameter("after")?,
            limit: Some(self.query.limit(PAGE_ROWS_MAX, PAGE_ROWS_MAX)?),
        })
    }
}
