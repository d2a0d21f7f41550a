//! Who belongs to a cluster, and what counts as a quorum of them.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{PublicKey, Signature, Signer, Statement};

pub const fn majority(of: usize) -> usize {
    of / 2 + 1
}

/// One life of one member: a random number, drawn when its disk is formatted. Protocols know
/// members by this alone, so a member that has forgotten its votes is a stranger to them.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Incarnation(pub u64);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    pub incarnation: Incarnation,
    /// `host:port` of its peer port. Where to look for the member, never who it is.
    pub address: String,
    /// A member without a vote is a learner.
    pub voter: bool,
    /// For what it signs.
    pub key: PublicKey,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Membership {
    /// Rises by one with each change.
    pub version: u64,
    /// How many voters there are when none is being rebuilt.
    pub size: usize,
    pub trust: Trust,
    pub members: Vec<Member>,
    /// Where members may lie: the operator's key, and its signature on all the rest.
    pub seal: Option<(PublicKey, Signature)>,
    /// In a cluster that was founded from a backup.
    pub genesis: Option<Genesis>,
}

/// The service's state at slot 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Genesis {
    pub digest: [u8; 32],
    pub bytes: u64,
}

/// Whose word about the state is enough.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Trust {
    /// Members may crash, and they order their own log.
    Majority,
    /// One member may lie, and something else orders the log.
    AnyTwo,
    /// Fewer than a third may do anything, and they order their own log.
    Byzantine,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Change {
    /// Adds a learner.
    Admit {
        name: String,
        incarnation: Incarnation,
        address: String,
        key: PublicKey,
    },
    Promote(Incarnation),
    Revoke(Incarnation),
    /// Gives up a seat for good, with its member if it has one. `size` voters are to be left.
    Retire {
        name: String,
        size: usize,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ChangeError {
    #[error("{0} is already a member")]
    AlreadyMember(String),
    #[error("incarnation {0} is not a member")]
    NotMember(Incarnation),
    #[error("revoking {0} would leave fewer voters than a quorum of the full size")]
    TooFewVoters(String),
}

impl Trust {
    pub fn liars_among(self, size: usize) -> usize {
        match self {
            Self::Majority => 0,
            Self::AnyTwo => 1,
            Self::Byzantine => size.saturating_sub(1) / 3,
        }
    }
}

impl Statement for Membership {
    const PURPOSE: &'static str = "membership";
}

impl Membership {
    pub fn founding(members: Vec<Member>) -> Self {
        Self {
            version: 1,
            size: members.len(),
            trust: Trust::Majority,
            members,
            seal: None,
            genesis: None,
        }
    }

    pub fn trusting(self, trust: Trust) -> Self {
        Self { trust, ..self }
    }

    pub fn sealed_by(mut self, operator: &Signer) -> Self {
        self.seal = None;
        Self { seal: Some((operator.public_key(), operator.sign(&self))), ..self }
    }

    pub fn operator(&self) -> Option<&PublicKey> {
        self.seal.as_ref().map(|(operator, _)| operator)
    }

    /// Whether the operator of `trusted` has signed it.
    pub fn is_sealed_like(&self, trusted: &Self) -> bool {
        self.seal.is_some_and(|(operator, signature)| {
            trusted.operator() == Some(&operator)
                && operator.verifies(&Self { seal: None, ..self.clone() }, &signature)
        })
    }

    pub fn liars_max(&self) -> usize {
        self.trust.liars_among(self.size)
    }

    /// How many voters must hold a state for it to be right.
    pub fn vouchers_needed(&self) -> usize {
        match self.trust {
            Trust::Majority => majority(self.size),
            Trust::AnyTwo | Trust::Byzantine => self.liars_max() + 1,
        }
    }

    /// The fewest voters of the full size that can serve.
    pub fn quorum(&self) -> usize {
        match self.trust {
            Trust::Majority | Trust::AnyTwo => self.vouchers_needed(),
            // Any two share an honest member.
            Trust::Byzantine => majority(self.size + self.liars_max()),
        }
    }

    pub fn get(&self, incarnation: Incarnation) -> Option<&Member> {
        self.members.iter().find(|member| member.incarnation == incarnation)
    }

    pub fn named(&self, name: &str) -> Option<&Member> {
        self.members.iter().find(|member| member.name == name)
    }

    pub fn incarnations(&self) -> impl Iterator<Item = Incarnation> {
        self.members.iter().map(|member| member.incarnation)
    }

    pub fn voters(&self) -> impl Iterator<Item = Incarnation> {
        self.members.iter().filter(|member| member.voter).map(|member| member.incarnation)
    }

    pub fn is_voter(&self, incarnation: Incarnation) -> bool {
        self.voters().any(|voter| voter == incarnation)
    }

    /// Whether the voters for which `agrees` holds are a majority.
    pub fn is_quorum(&self, mut agrees: impl FnMut(Incarnation) -> bool) -> bool {
        self.voters().filter(|&voter| agrees(voter)).count() >= majority(self.voters().count())
    }

    /// The highest value that a majority of the voters have reached.
    pub fn reached_by_quorum(&self, value_of: impl FnMut(Incarnation) -> u64) -> u64 {
        let mut values: Vec<u64> = self.voters().map(value_of).collect();
        values.sort_unstable();
        values[values.len() - majority(values.len())]
    }

    pub fn after(&self, change: &Change) -> Result<Self, ChangeError> {
        let mut next = Self { version: self.version + 1, seal: None, ..self.clone() };
        let index_of = |wanted: Incarnation| {
            self.incarnations().position(|at| at == wanted).ok_or(ChangeError::NotMember(wanted))
        };
        match change.clone() {
            Change::Admit { name, incarnation, address, key } => {
                if self.named(&name).or(self.get(incarnation)).is_some() {
                    return Err(ChangeError::AlreadyMember(name));
                }
                next.members.push(Member { name, incarnation, address, voter: false, key });
                next.members.sort_by(|a, b| a.name.cmp(&b.name));
            }
            Change::Promote(incarnation) => next.members[index_of(incarnation)?].voter = true,
            Change::Retire { name, size } => {
                next.members.retain(|member| member.name != name);
                next.size = size;
                if next.voters().count() < next.quorum() {
                    return Err(ChangeError::TooFewVoters(name));
                }
            }
            Change::Revoke(incarnation) => {
                let revoked = next.members.remove(index_of(incarnation)?);
                if next.voters().count() < self.quorum() {
                    return Err(ChangeError::TooFewVoters(revoked.name));
                }
            }
        }
        next.size = next.size.max(next.voters().count());
        Ok(next)
    }
}

impl Incarnation {
    pub fn hashed_from(text: &str) -> Self {
        let hash = blake3::hash(text.as_bytes());
        Self(u64::from_le_bytes(*hash.as_bytes().first_chunk().expect("a hash has 32 bytes")))
    }
}

impl fmt::Display for Incarnation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl std::str::FromStr for Incarnation {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        u64::from_str_radix(text, 16).map(Self)
    }
}

impl fmt::Debug for Incarnation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

// Text in JSON, whose readers round large numbers.
impl Serialize for Incarnation {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_str(self)
        } else {
            self.0.to_le_bytes().serialize(serializer)
        }
    }
}

impl<'de> Deserialize<'de> for Incarnation {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
        } else {
            Deserialize::deserialize(deserializer).map(u64::from_le_bytes).map(Self)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_size(size: u64) -> Membership {
        let member = |n| Member {
            name: format!("m{n}"),
            incarnation: Incarnation(n),
            voter: true,
            ..Member::default()
        };
        Membership::founding((1..=size).map(member).collect())
    }

    #[test]
    fn learners_do_not_count_towards_a_quorum() {
        let admit = Change::Admit {
            name: "m9".into(),
            incarnation: Incarnation(9),
            address: "".into(),
            key: Default::default(),
        };
        let membership = of_size(3).after(&admit).unwrap();
        assert!(!membership.is_quorum(|id| id.0 == 1 || id.0 == 9));
        assert_eq!(membership.reached_by_quorum(|id| id.0 * 10), 20);
        assert_eq!(membership.after(&admit), Err(ChangeError::AlreadyMember("m9".into())));
    }

    #[test]
    fn the_size_follows_promotions_and_retirements_but_not_rebuilds() {
        let admit = Change::Admit {
            name: "m9".into(),
            incarnation: Incarnation(9),
            address: "".into(),
            key: Default::default(),
        };
        let joined = |to: Membership| {
            to.after(&admit).unwrap().after(&Change::Promote(Incarnation(9))).unwrap().size
        };
        let short = of_size(3).after(&Change::Revoke(Incarnation(1))).unwrap();
        assert_eq!([joined(of_size(3)), joined(short.clone())], [4, 3]);

        let retire = |name: &str, size| Change::Retire { name: name.into(), size };
        assert_eq!(of_size(2).after(&retire("m2", 1)).unwrap().size, 1);
        assert_eq!(short.after(&retire("m1", 2)).unwrap().size, 2);
        assert_eq!(short.after(&retire("m3", 2)), Err(ChangeError::TooFewVoters("m3".into())));
    }

    #[test]
    fn an_even_size_needs_more_than_half() {
        assert!(!of_size(4).is_quorum(|id| id.0 <= 2));
        assert_eq!(of_size(4).reached_by_quorum(|id| id.0), 2);
    }

    #[test]
    fn revoking_never_shrinks_below_a_quorum_of_the_full_size() {
        let two_left = of_size(3).after(&Change::Revoke(Incarnation(1))).unwrap();
        let refused = two_left.after(&Change::Revoke(Incarnation(2)));
        assert_eq!(refused, Err(ChangeError::TooFewVoters("m2".into())));
    }
}
