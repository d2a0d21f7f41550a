//! The names in certificates under a cluster's peer CA. They say who holds a key, and are never
//! looked up in DNS.

use crate::Incarnation;

/// One incarnation of a member, on the peer port.
pub fn member(cluster: &str, name: &str, incarnation: Incarnation) -> String {
    format!("{incarnation}.{name}.{cluster}.member.quorate.internal")
}

/// Whichever process was given a member's token, on the admin port.
pub fn seat(cluster: &str, name: &str) -> String {
    format!("{name}.{cluster}.seat.quorate.internal")
}

/// The operator or the CLI, as a client of the admin port.
pub fn administrator(cluster: &str) -> String {
    format!("{cluster}.admin.quorate.internal")
}
