//! The names in certificates under a cluster's peer CA. They say who holds a key, and are never
//! looked up in DNS.

use crate::Incarnation;

/// One incarnation of a member, on the peer port.
pub fn member(cluster: &str, name: &str, incarnation: Incarnation) -> String {
    format!("{incarnation}.{name}.{cluster}.member.quorate.internal")
}

/// Any incarnation of it. Whoever dials asks for this, and then checks which one has answered.
pub fn any_incarnation(cluster: &str, name: &str) -> String {
    format!("{name}.{cluster}.member.quorate.internal")
}

/// It follows from the incarnation's public key, so that no member can claim another's.
pub fn incarnation_of(public_key: &str) -> Incarnation {
    Incarnation::hashed_from(public_key)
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

/// In every certificate that the operator issues for the client port, and in none that users bring.
pub const ANY_SERVER: &str = "server.quorate.internal";

/// A client certificate with an organisational unit that starts so opens only the keys whose prefix
/// is the rest of it.
pub const KEY_PREFIX_UNIT: &str = "quorate-prefix=";
