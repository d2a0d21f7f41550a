//! What goes into the log. It is encoded by position: add variants only at the end.

use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Date, Money, UserKind, VehicleType};
use crate::table;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Command {
    Request(Request),
    Terms(Terms),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// The front end's, so that replicas need no clock.
    pub today: Date,
    /// A change that repeats one of this user's keys gets the first answer, and does nothing.
    pub key: Option<String>,
    pub operation: Operation,
}

/// Ids and dates are as the client wrote them, since the rules say which fault is reported first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Operation {
    pub user: String,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Action {
    /// The price is `None` if it was no valid amount.
    AddVehicle {
        vehicle: String,
        plate: String,
        kind: String,
        price: Option<Money>,
    },
    RemoveVehicle {
        vehicle: String,
    },
    ListVehicles(Page),
    ListBookings(Page),
    TopUp {
        customer: String,
        amount: Option<Money>,
    },
    Close {
        vehicle: String,
        customer: String,
    },
    Reserve {
        vehicle: String,
        start: String,
        end: String,
    },
    Update {
        vehicle: String,
        start: String,
        end: String,
    },
    Cancel {
        vehicle: String,
    },
    Find {
        kind: String,
        page: Page,
    },
    ListReservations,
    JoinWaitlist {
        vehicle: String,
        start: String,
        end: String,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Page {
    /// The `next` of the page before.
    pub after: Option<String>,
    /// `None` is everything.
    pub limit: Option<usize>,
}

/// What the spec lays down.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Terms {
    /// Three letters each.
    pub offices: Vec<String>,
    /// What a customer starts with.
    pub budget: Money,
    /// How many bookings a customer may hold at each office but their own.
    pub cross_office_limit: u32,
    pub pricing: Pricing,
    /// Stocked with the first terms, and ignored in later ones.
    pub fleet: Vec<(String, Vehicle)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Pricing {
    #[default]
    Flat,
    PerDay,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Vehicle {
    pub plate: String,
    pub kind: VehicleType,
    pub price: Money,
}

impl Command {
    pub fn encode(&self) -> Bytes {
        table::encode(self).into()
    }
}

impl Action {
    /// Who may ask for it.
    pub fn user_kind(&self) -> UserKind {
        match self {
            Self::AddVehicle { .. }
            | Self::RemoveVehicle { .. }
            | Self::ListVehicles(_)
            | Self::ListBookings(_)
            | Self::TopUp { .. }
            | Self::Close { .. } => UserKind::Manager,
            _ => UserKind::Customer,
        }
    }

    pub fn page(&self) -> Option<&Page> {
        match self {
            Self::ListVehicles(page) | Self::ListBookings(page) | Self::Find { page, .. } => {
                Some(page)
            }
            _ => None,
        }
    }

    pub fn is_listing(&self) -> bool {
        self.page().is_some() || *self == Self::ListReservations
    }

    /// Every text in it.
    pub fn texts_mut(&mut self) -> Vec<&mut String> {
        match self {
            Self::AddVehicle { vehicle, plate, kind, .. } => vec![vehicle, plate, kind],
            Self::RemoveVehicle { vehicle } | Self::Cancel { vehicle } => vec![vehicle],
            Self::ListVehicles(page) | Self::ListBookings(page) => page.after.iter_mut().collect(),
            Self::TopUp { customer, .. } => vec![customer],
            Self::Close { vehicle, customer } => vec![vehicle, customer],
            Self::Reserve { vehicle, start, end }
            | Self::Update { vehicle, start, end }
            | Self::JoinWaitlist { vehicle, start, end } => vec![vehicle, start, end],
            Self::Find { kind, page } => [kind].into_iter().chain(&mut page.after).collect(),
            Self::ListReservations => vec![],
        }
    }
}
