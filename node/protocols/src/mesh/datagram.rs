//! What members send each other: `version, cluster, sender, packet, cargo, MAC`.

use serde::{Deserialize, Serialize};

use super::board::Bulletin;
use super::{Figures, MemberId};
use crate::detector::Packet;

/// Fits the smallest MTU of IPv6, so nothing is fragmented.
pub const DATAGRAM_BYTES_MAX: usize = 1200;
const MAC_BYTES: usize = 16;
/// What is left after the longest header and the MAC.
pub(super) const CARGO_BYTES_MAX: usize = DATAGRAM_BYTES_MAX - 64 - MAC_BYTES;
const WIRE_VERSION: u8 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Datagram {
    pub sender: MemberId,
    pub packet: Packet,
    /// On an ALIVE.
    pub cargo: Option<Cargo>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Cargo {
    /// The sender watches the receiver, and so needs heartbeats from it.
    pub is_chosen: bool,
    pub bulletins: Vec<Bulletin>,
    /// How the sender's links are doing. It is not passed on, or traffic would grow with the mesh.
    pub figures: Option<Vec<(MemberId, Figures)>>,
}

/// Why a datagram was not taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dropped {
    Malformed,
    /// It is for another mesh or member, or its MAC is wrong.
    Unauthenticated,
    Replayed,
    /// From or for an incarnation that has ended.
    Stale,
    /// Too many senders that are not on the list are calling already.
    Crowded,
}

impl Dropped {
    pub const ALL: [Self; 5] =
        [Self::Malformed, Self::Unauthenticated, Self::Replayed, Self::Stale, Self::Crowded];
}

/// All members hold the same key. They pass on each other's word, so they trust each other anyway.
#[derive(Clone)]
pub struct Seal {
    pub cluster: u64,
    pub key: [u8; 32],
}

impl Seal {
    pub(super) fn close(&self, to: MemberId, datagram: &Datagram) -> Vec<u8> {
        let mut bytes = postcard::to_stdvec(&(WIRE_VERSION, self.cluster.to_le_bytes(), datagram))
            .expect("a vector has room for anything");
        bytes.extend(self.mac(to, &bytes));
        bytes
    }

    /// Nothing is parsed until the MAC has been checked.
    pub(super) fn open(&self, me: MemberId, bytes: &[u8]) -> Result<Datagram, Dropped> {
        let (sealed, mac) = bytes.split_last_chunk().ok_or(Dropped::Malformed)?;
        let (cluster, body) = match sealed {
            [WIRE_VERSION, rest @ ..] if bytes.len() <= DATAGRAM_BYTES_MAX => {
                rest.split_first_chunk().ok_or(Dropped::Malformed)?
            }
            _ => return Err(Dropped::Malformed),
        };
        let is_genuine = constant_time_eq::constant_time_eq_16(mac, &self.mac(me, sealed));
        if !is_genuine || u64::from_le_bytes(*cluster) != self.cluster {
            return Err(Dropped::Unauthenticated);
        }
        postcard::from_bytes(body).map_err(|_| Dropped::Malformed)
    }

    /// Who a datagram says that it is from, if it is genuine.
    pub fn sender(&self, receiver: MemberId, bytes: &[u8]) -> Option<MemberId> {
        self.open(receiver, bytes).ok().map(|datagram| datagram.sender)
    }

    /// It covers the receiver, so that a datagram is good for one member only.
    fn mac(&self, receiver: MemberId, sealed: &[u8]) -> [u8; MAC_BYTES] {
        let mut hasher = blake3::Hasher::new_keyed(&self.key);
        let hash = hasher.update(&receiver.0.to_le_bytes()).update(sealed).finalize();
        *hash.as_bytes().first_chunk().expect("a hash has 32 bytes")
    }
}

pub(super) fn encoded_len(value: &impl Serialize) -> usize {
    let counter = postcard::ser_flavors::Size::default();
    postcard::serialize_with_flavor(value, counter).expect("counting cannot fail")
}
