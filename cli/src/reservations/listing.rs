//! The service's listings, for a person.

use serde_json::Value;

use crate::table::table;

pub struct Listing {
    /// The field of the reply that holds the rows.
    pub rows: &'static str,
    /// Each header, and the field of a row that goes under it.
    columns: &'static [(&'static str, &'static str)],
    if_empty: &'static str,
}

pub const STOCK: Listing = Listing {
    rows: "vehicles",
    columns: &[
        ("VEHICLE", "id"),
        ("TYPE", "type"),
        ("PLATE", "plate"),
        ("PRICE", "price"),
        ("TODAY", "status"),
    ],
    if_empty: "No vehicles at this office.",
};

pub const FOUND: Listing = Listing {
    rows: "vehicles",
    columns: &[("VEHICLE", "id"), ("TYPE", "type"), ("PRICE", "price"), ("TODAY", "status")],
    if_empty: "No vehicles of that type.",
};

pub const BOOKINGS: Listing = Listing {
    rows: "bookings",
    columns: &[
        ("VEHICLE", "vehicle"),
        ("CUSTOMER", "customer"),
        ("START", "start"),
        ("END", "end"),
        ("PAID", "paid"),
    ],
    if_empty: "No bookings at this office.",
};

pub const RESERVATIONS: Listing = Listing {
    rows: "reservations",
    columns: &[
        ("VEHICLE", "vehicle"),
        ("START", "start"),
        ("END", "end"),
        ("PRICE", "price"),
        ("STATUS", "waitlisted"),
    ],
    if_empty: "No reservations.",
};

impl Listing {
    pub fn render(&self, reply: &Value) -> String {
        let rows = reply[self.rows].as_array().into_iter().flatten();
        let rows = rows.map(|row| self.columns.iter().map(|(_, field)| cell(row, field)));
        let table = table(self.columns.iter().map(|(header, _)| header), rows);
        let text = if table.is_empty() { self.if_empty.into() } else { table };
        match reply.get("budget") {
            Some(_) => format!("{text}\n\nBudget: {}", cell(reply, "budget")),
            None => text,
        }
    }
}

fn cell(row: &Value, field: &str) -> String {
    match (field, &row[field]) {
        ("waitlisted", Value::Bool(true)) => "Waitlisted".into(),
        ("waitlisted", Value::Bool(false)) => "Booked".into(),
        (_, Value::String(text)) => text.clone(),
        (_, other) => other.as_f64().map_or("-".into(), |dollars| format!("{dollars:.2}")),
    }
}
