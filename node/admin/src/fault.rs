//! The faults that a member can be told to act out, when its spec allows.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Fault {
    Lie,
    Equivocate,
    /// Change one stored value behind the digest's back.
    Corrupt,
    /// Change one stored value and the digest with it, so that only peers can tell.
    Diverge,
    Crash,
    /// Stop the work loop.
    Freeze,
    /// Send nothing to peers.
    Mute,
    /// Exchange nothing with the named member.
    Cut(String),
    /// Drop this share of the messages to peers.
    Loss(f64),
    /// Hold each message to a peer for this long.
    Delay(Duration),
    Clear,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnknownFault {
    #[error(
        "no fault is called {0:?}; choose from lie, equivocate, corrupt, diverge, crash, freeze, \
         mute, cut=POD, loss=0.1, delay=50ms and clear"
    )]
    Name(String),
    #[error("loss takes a share from 0 to 1, as in loss=0.1, not {0:?}")]
    Loss(String),
    #[error("delay takes a duration of at most a minute, as in delay=50ms, not {0:?}")]
    Delay(String),
}

const DELAY_MAX: Duration = Duration::from_secs(60);

impl FromStr for Fault {
    type Err = UnknownFault;

    fn from_str(text: &str) -> Result<Self, UnknownFault> {
        Ok(match text.split_once('=') {
            Some(("cut", member)) if !member.is_empty() => Self::Cut(member.into()),
            Some(("loss", share)) => match share.parse() {
                Ok(share @ 0.0..=1.0) => Self::Loss(share),
                _ => return Err(UnknownFault::Loss(share.into())),
            },
            Some(("delay", time)) => match humantime::parse_duration(time) {
                Ok(delay) if delay <= DELAY_MAX => Self::Delay(delay),
                _ => return Err(UnknownFault::Delay(time.into())),
            },
            _ => match text {
                "lie" => Self::Lie,
                "equivocate" => Self::Equivocate,
                "corrupt" => Self::Corrupt,
                "diverge" => Self::Diverge,
                "crash" => Self::Crash,
                "freeze" => Self::Freeze,
                "mute" => Self::Mute,
                "clear" => Self::Clear,
                _ => return Err(UnknownFault::Name(text.into())),
            },
        })
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lie => f.write_str("lie"),
            Self::Equivocate => f.write_str("equivocate"),
            Self::Corrupt => f.write_str("corrupt"),
            Self::Diverge => f.write_str("diverge"),
            Self::Crash => f.write_str("crash"),
            Self::Freeze => f.write_str("freeze"),
            Self::Mute => f.write_str("mute"),
            Self::Cut(member) => write!(f, "cut={member}"),
            Self::Loss(share) => write!(f, "loss={share}"),
            Self::Delay(delay) => write!(f, "delay={}", humantime::format_duration(*delay)),
            Self::Clear => f.write_str("clear"),
        }
    }
}

impl From<Fault> for String {
    fn from(fault: Fault) -> Self {
        fault.to_string()
    }
}

impl TryFrom<String> for Fault {
    type Error = UnknownFault;

    fn try_from(text: String) -> Result<Self, UnknownFault> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_survives_a_round_trip() {
        let all = "lie equivocate corrupt diverge crash freeze mute cut=kv-store-1 loss=0.1 \
                   delay=50ms clear";
        for text in all.split_whitespace() {
            assert_eq!(text.parse::<Fault>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn a_bad_argument_is_named() {
        assert_eq!("loss=10".parse::<Fault>(), Err(UnknownFault::Loss("10".into())));
        assert_eq!("loss=NaN".parse::<Fault>(), Err(UnknownFault::Loss("NaN".into())));
        assert_eq!("delay=50".parse::<Fault>(), Err(UnknownFault::Delay("50".into())));
        assert_eq!("cut=".parse::<Fault>(), Err(UnknownFault::Name("cut=".into())));
    }
}
