use serde::{Deserialize, Serialize};

/// A role in a resource that has several.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Duty {
    Sequencer,
    Replica,
    FrontEnd,
    BftReplica,
    Gateway,
}

impl Duty {
    pub const fn role(self) -> &'static str {
        match self {
            Self::Sequencer => "sequencer",
            Self::Replica | Self::BftReplica => "replica",
            Self::Gateway => "gateway",
            Self::FrontEnd => "frontend",
        }
    }
}
