//! The ports that a member listens on.

use serde::{Deserialize, Serialize};

/// What a kind speaks to its clients.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClientApi {
    KeyValue,
    Reservations,
    Mesh,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ports {
    pub client: u16,
    /// UDP in a mesh.
    pub peer: u16,
    /// Plain HTTP: `/livez`, `/readyz` and `/metrics`.
    pub probe: u16,
    pub admin: u16,
}

impl ClientApi {
    /// Of the client Service.
    pub const fn port(self) -> u16 {
        match self {
            Self::KeyValue => 2379,
            Self::Reservations | Self::Mesh => 8080,
        }
    }
}

impl Ports {
    pub fn usual(api: ClientApi) -> Self {
        Self { client: api.port(), peer: 2380, probe: 2381, admin: 2382 }
    }

    pub fn counting_from(client: u16) -> Self {
        Self { client, peer: client + 1, probe: client + 2, admin: client + 3 }
    }

    pub fn all(self) -> [u16; 4] {
        [self.client, self.peer, self.probe, self.admin]
    }
}
