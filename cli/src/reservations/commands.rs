//! What a manager and a customer can ask, and the route of the JSON API behind each command.

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Number, Value};

use super::listing::{self, Listing};
use crate::client::escaped;
use crate::table::table;

/// The parameters that the API takes as numbers.
const AMOUNTS: [&str; 2] = ["PRICE", "AMOUNT"];

pub struct Role {
    /// Where its users are under `/v1`.
    pub collection: &'static str,
    commands: &'static [Command],
}

pub struct Command {
    pub name: &'static str,
    /// Those that `path` does not name go in the body, under their names in lower case.
    parameters: &'static [&'static str],
    summary: &'static str,
    pub method: &'static str,
    /// Below the user's own.
    path: &'static str,
    pub listing: Option<Listing>,
}

/// A command with its arguments in place.
pub struct Call {
    pub command: &'static Command,
    pub path: String,
    pub body: Map<String, Value>,
}

pub const MANAGER: Role = Role {
    collection: "managers",
    commands: &[
        Command {
            name: "add",
            parameters: &["VEHICLE", "TYPE", "PLATE", "PRICE"],
            summary: "Add a vehicle, or overwrite its type, plate and price",
            method: "PUT",
            path: "vehicles/{VEHICLE}",
            listing: None,
        },
        Command {
            name: "remove",
            parameters: &["VEHICLE"],
            summary: "Remove a vehicle, and refund its bookings",
            method: "DELETE",
            path: "vehicles/{VEHICLE}",
            listing: None,
        },
        Command {
            name: "list",
            parameters: &[],
            summary: "List the office's vehicles",
            method: "GET",
            path: "vehicles",
            listing: Some(listing::STOCK),
        },
        Command {
            name: "bookings",
            parameters: &[],
            summary: "List the bookings of the office's vehicles",
            method: "GET",
            path: "bookings",
            listing: Some(listing::BOOKINGS),
        },
        Command {
            name: "close",
            parameters: &["VEHICLE", "CUSTOMER"],
            summary: "Close a rental that has ended, with no refund",
            method: "POST",
            path: "bookings/{VEHICLE}/{CUSTOMER}/close",
            listing: None,
        },
        Command {
            name: "top-up",
            parameters: &["CUSTOMER", "AMOUNT"],
            summary: "Add to a customer's budget",
            method: "POST",
            path: "top-ups",
            listing: None,
        },
    ],
};

pub const CUSTOMER: Role = Role {
    collection: "customers",
    commands: &[
        Command {
            name: "find",
            parameters: &["TYPE"],
            summary: "List the vehicles of one type, at every office",
            method: "GET",
            path: "vehicles?type={TYPE}",
            listing: Some(listing::FOUND),
        },
        RESERVE,
        Command {
            name: "update",
            parameters: &["VEHICLE", "START", "END"],
            summary: "Change the dates of a booking, or of the oldest waitlist entry",
            method: "PATCH",
            path: "reservations/{VEHICLE}",
            listing: None,
        },
        Command {
            name: "cancel",
            parameters: &["VEHICLE"],
            summary: "Cancel a booking, or else the oldest waitlist entry",
            method: "DELETE",
            path: "reservations/{VEHICLE}",
            listing: None,
        },
        Command {
            name: "list",
            parameters: &[],
            summary: "Show your bookings, waitlist entries and budget",
            method: "GET",
            path: "reservations",
            listing: Some(listing::RESERVATIONS),
        },
        WAITLIST,
    ],
};

pub const RESERVE: Command = Command {
    name: "reserve",
    parameters: &["VEHICLE", "START", "END"],
    summary: "Book a vehicle; with --waitlist, wait for it if it is taken",
    method: "POST",
    path: "reservations",
    listing: None,
};

pub const WAITLIST: Command =
    Command { name: "waitlist", summary: "Wait for a vehicle", path: "waitlist", ..RESERVE };

impl Role {
    pub fn help(&self) -> String {
        let rows = self.commands.iter().map(|it| [it.usage(), it.summary.into()]);
        let table = table(["COMMAND", "WHAT IT DOES"], rows);
        format!("{table}\n\nA type is Sedan, SUV or Truck. A date is yyyy-MM-dd or ddMMyyyy.")
    }

    pub fn command(&self, name: &str) -> Result<&'static Command> {
        self.commands.iter().find(|it| it.name.eq_ignore_ascii_case(name)).with_context(|| {
            let names: Vec<_> = self.commands.iter().map(|it| it.name).collect();
            format!("no command is called {name:?}; {} have {}", self.collection, names.join(", "))
        })
    }
}

impl Command {
    /// The service judges the values, so that its rules are written once.
    pub fn call(&'static self, arguments: &[&str]) -> Result<Call> {
        ensure!(arguments.len() == self.parameters.len(), "usage: {}", self.usage());
        let (mut path, mut body) = (self.path.to_owned(), Map::new());
        for (parameter, &argument) in self.parameters.iter().zip(arguments) {
            let variable = format!("{{{parameter}}}");
            if path.contains(&variable) {
                path = path.replace(&variable, &escaped(argument.as_bytes()).to_string());
            } else if AMOUNTS.contains(parameter) {
                let amount =
                    argument.parse().ok().and_then(Number::from_f64).with_context(|| {
                        format!("{parameter} is a number such as 79.50, not {argument:?}")
                    })?;
                body.insert(parameter.to_lowercase(), amount.into());
            } else {
                body.insert(parameter.to_lowercase(), argument.into());
            }
        }
        Ok(Call { command: self, path, body })
    }

    fn usage(&self) -> String {
        [&[self.name], self.parameters].concat().join(" ")
    }
}
