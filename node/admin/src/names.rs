//! The names in certificates under a cluster's peer CA. They say who holds a key, and are never
//! looked up in DNS.

use crate::Incarnation;

/// One incarnation of a member, on the peer port.
pub fn member(cluster: &str, name: &str, incarnation: Incarnation) -> String {
    format!("{incarnation}.{name}.{cluster}.member.quorate.internal")
}

/// Whichever process was given a token, on the admin port. The holder is a member's name, or that
/// of a role whose members share one token.
pub fn seat(cluster: &str, holder: &str) -> String {
    format!("{holder}.{cluster}.seat.quorate.internal")
}

/// The operator or the CLI, as a client of the admin port.
pub fn administrator(cluster: &str) -> String {
    format!("{cluster}.admin.quorate.internal")
}
