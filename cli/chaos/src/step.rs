//! The words for faults: `kill leader`, or `lie replica-3 and kill replica-2`.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use quorate_admin::{Fault, UnknownFault};
use serde::Deserialize;

const BEARABLE_LOSS: f64 = 0.25;
const BEARABLE_DELAY: Duration = Duration::from_millis(200);

/// Strikes that are dealt together.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Step(pub(crate) Vec<Strike>);

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Strike {
    pub blow: Blow,
    pub aim: Aim,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Blow {
    Kill,
    LoseVolume,
    /// From every member that the step does not partition too.
    Partition,
    /// One of `quorate fault`. The peer of a cut is an [`Aim`] until it is cast.
    Acted(Fault),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Aim {
    Any,
    Leader,
    Follower,
    /// In each role, as many as it can lose.
    Tolerated,
    All,
    /// A role, or a member with or without the resource's name.
    Named(String),
}

#[derive(Debug, thiserror::Error)]
pub enum StepError {
    #[error(
        "no fault is called {0:?}; choose from kill, lose-volume, partition, crash, freeze, mute, \
         cut=WHOM, loss=0.1, delay=50ms, corrupt, diverge, lie and equivocate"
    )]
    Name(String),
    #[error(transparent)]
    Argument(UnknownFault),
    #[error("{0:?} is not a fault and whom it strikes, such as `kill leader` or `lie and kill`")]
    Shape(String),
}

impl Step {
    pub(crate) fn has(&self, which: impl Fn(&Blow) -> bool) -> bool {
        self.0.iter().any(|strike| which(&strike.blow))
    }
}

impl Blow {
    /// Only a new incarnation mends it.
    pub(crate) fn needs_rebuild(&self) -> bool {
        matches!(self, Self::LoseVolume | Self::Acted(Fault::Corrupt)) || self.is_deceit()
    }

    /// The member goes on, and says what is not so.
    pub(crate) fn is_deceit(&self) -> bool {
        matches!(self, Self::Acted(Fault::Lie | Fault::Equivocate | Fault::Diverge))
    }

    pub(crate) fn ends_process(&self) -> bool {
        matches!(self, Self::Kill | Self::Acted(Fault::Crash))
    }

    pub(crate) fn is_cut(&self) -> bool {
        matches!(self, Self::Acted(Fault::Cut(_)))
    }

    /// It is held for a time, and then lifted.
    pub(crate) fn is_held(&self) -> bool {
        !self.needs_rebuild() && !self.ends_process()
    }

    /// Otherwise the member goes on working, over a worse network.
    pub(crate) fn disables(&self) -> bool {
        match self {
            Self::Acted(Fault::Loss(share)) => *share > BEARABLE_LOSS,
            Self::Acted(Fault::Delay(delay)) => *delay > BEARABLE_DELAY,
            _ => true,
        }
    }

    /// No peer hears the member.
    pub(crate) fn silences(&self) -> bool {
        !matches!(self, Self::Acted(Fault::Loss(_) | Fault::Delay(_) | Fault::Cut(_)))
    }

    /// It changes the first value that the member holds.
    pub(crate) fn tampers(&self) -> bool {
        matches!(self, Self::Acted(Fault::Corrupt | Fault::Diverge))
    }
}

impl FromStr for Step {
    type Err = StepError;

    fn from_str(text: &str) -> Result<Self, StepError> {
        let words: Vec<&str> = text.split_whitespace().collect();
        let strike = |words: &[&str]| match words {
            [blow] => Ok(Strike { blow: blow.parse()?, aim: Aim::Any }),
            [blow, aim] => Ok(Strike { blow: blow.parse()?, aim: Aim::from(*aim) }),
            _ => Err(StepError::Shape(text.into())),
        };
        words.split(|word| *word == "and").map(strike).collect::<Result<_, _>>().map(Self)
    }
}

impl TryFrom<String> for Step {
    type Error = StepError;

    fn try_from(text: String) -> Result<Self, StepError> {
        text.parse()
    }
}

impl FromStr for Blow {
    type Err = StepError;

    fn from_str(word: &str) -> Result<Self, StepError> {
        match (word, word.parse()) {
            ("kill", _) => Ok(Self::Kill),
            ("lose-volume", _) => Ok(Self::LoseVolume),
            ("partition", _) => Ok(Self::Partition),
            (_, Ok(Fault::Clear) | Err(UnknownFault::Name(_))) => Err(StepError::Name(word.into())),
            (_, fault) => fault.map(Self::Acted).map_err(StepError::Argument),
        }
    }
}

impl From<&str> for Aim {
    fn from(word: &str) -> Self {
        match word {
            "any" => Self::Any,
            "leader" => Self::Leader,
            "follower" => Self::Follower,
            "tolerated" => Self::Tolerated,
            "all" => Self::All,
            name => Self::Named(name.into()),
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let strikes: Vec<_> = self.0.iter().map(|it| format!("{} {}", it.blow, it.aim)).collect();
        f.write_str(&strikes.join(" and "))
    }
}

impl fmt::Display for Blow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kill => f.write_str("kill"),
            Self::LoseVolume => f.write_str("lose-volume"),
            Self::Partition => f.write_str("partition"),
            Self::Acted(fault) => fault.fmt(f),
        }
    }
}

impl fmt::Display for Aim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Any => "any",
            Self::Leader => "leader",
            Self::Follower => "follower",
            Self::Tolerated => "tolerated",
            Self::All => "all",
            Self::Named(name) => name,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_reads_back_as_it_was_written() {
        let text = "lie replica-3 and kill leader and cut=any follower and loss=0.1 all";
        assert_eq!(text.parse::<Step>().unwrap().to_string(), text);
        assert_eq!(" partition ".parse::<Step>().unwrap().to_string(), "partition any");
    }

    #[test]
    fn a_slip_is_named() {
        let slips = [
            ("kil", "\"kil\""),
            ("clear", "\"clear\""),
            ("loss=2", "share"),
            ("kill and", "kill and"),
        ];
        for (text, words) in
            slips.into_iter().chain([("", "\"\""), ("kill the leader", "the leader")])
        {
            let error = text.parse::<Step>().unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
    }
}
