use serde::{Deserialize, Serialize};

/// Tells the starts of one process apart. It rises with each.
pub type Boot = u64;

pub const UNKNOWN_BOOT: Boot = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Packet {
    pub boot: Boot,
    /// The receiver's boot. A recording is then of no use against a receiver that has restarted,
    /// and so forgotten which serials it has seen.
    pub addressee: Boot,
    /// Rises by one with each ALIVE to this peer, and wraps. An ACK repeats it.
    pub serial: u64,
    pub body: Body,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Body {
    Alive {
        /// T: the sender's next heartbeat is due this long after this one.
        period_ms: u32,
        /// It was due one period after the one before, so that its lateness is the network's doing.
        is_punctual: bool,
    },
    Ack,
}
