//! Comparing the digests that members publish.

use crate::{Digest, Membership, Report, latest_membership, majority};

/// How one member's state compares with that of a majority of the full membership.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Agrees,
    Differs,
    /// Members differ, and no side has a majority.
    Disputed,
    /// There was no position at which to compare.
    Unknown,
}

/// Judges `report` at its newest position that enough voters have also published.
pub fn compare_digests(report: &Report, all: &[&Report]) -> Verdict {
    let (Some(own), Some(membership)) = (report.replica(), latest_membership(all.iter().copied()))
    else {
        return Verdict::Unknown;
    };
    let voters = all.iter().filter(|voter| membership.is_voter(voter.incarnation));
    let published: Vec<_> = voters.filter_map(|voter| Some(&voter.replica()?.digests)).collect();
    let mut disputed = false;
    for (position, digest) in &own.digests {
        let votes: Vec<Digest> = (published.iter())
            .filter_map(|digests| Some(digests.iter().find(|(at, _)| at == position)?.1))
            .collect();
        let has_majority = |side: &Digest| {
            votes.iter().filter(|v| *v == side).count() >= majority(membership.size)
        };
        match votes.iter().find(|side| has_majority(side)) {
            Some(agreed) if agreed != digest => return Verdict::Differs,
            // Agreement in the past says nothing about a later difference.
            Some(_) if disputed => break,
            Some(_) => return Verdict::Agrees,
            None => disputed |= votes.iter().any(|vote| vote != digest),
        }
    }
    if disputed { Verdict::Disputed } else { Verdict::Unknown }
}

/// Whether a snapshot whose bytes give `digest` may be installed, given the digests that voters,
/// the donor among them, hold for its position.
///
/// A newcomer needs a majority of the full membership. A voter that has only fallen behind may be
/// the one whose vote a quorum needs, with nobody but the donor left to ask, so for it no dissent
/// is enough.
pub fn may_install(digest: Digest, votes: &[Digest], membership: &Membership, voter: bool) -> bool {
    let agreeing = votes.iter().filter(|vote| **vote == digest).count();
    agreeing >= majority(membership.size) || (voter && agreeing > 0 && agreeing == votes.len())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Incarnation, Member, Phase, ReplicaReport, Usage};

    fn three() -> Membership {
        let member = |n| Member {
            name: format!("m{n}"),
            incarnation: Incarnation(n),
            address: String::new(),
            voter: true,
        };
        Membership::founding((0..3).map(member).collect())
    }

    /// Each member's (position, digest) pairs; the fourth is no voter.
    fn verdicts(published: &[&[(u64, u8)]]) -> Vec<Verdict> {
        let report = |(n, digests): (u64, &&[(u64, u8)])| Report {
            name: format!("m{n}"),
            incarnation: Incarnation(n),
            phase: Phase::Running(ReplicaReport {
                membership: three(),
                leader: None,
                term: 1,
                applied_index: digests[0].0,
                caught_up: true,
                digests: digests.iter().map(|&(at, byte)| (at, Digest([byte; 32]))).collect(),
                silent: vec![],
                links: vec![],
                rules_version_max: 1,
                settings: None,
                usage: Usage::default(),
            }),
            public_key: String::new(),
            certified: None,
            faults: vec![],
        };
        let reports: Vec<Report> = (0..).zip(published).map(report).collect();
        let all: Vec<&Report> = reports.iter().collect();
        all.iter().map(|report| compare_digests(report, &all)).collect()
    }

    use Verdict::*;

    #[test]
    fn members_are_compared_at_a_shared_position() {
        let seen = verdicts(&[&[(9, 9), (8, 8)], &[(8, 8)], &[(10, 1), (8, 7)]]);
        assert_eq!(seen, [Agrees, Agrees, Differs]);
    }

    #[test]
    fn no_shared_position_is_unknown() {
        assert_eq!(verdicts(&[&[(9, 9)], &[(8, 8)]]), [Unknown, Unknown]);
    }

    #[test]
    fn older_agreement_does_not_hide_a_dispute() {
        assert_eq!(verdicts(&[&[(9, 1), (8, 8)], &[(9, 2), (8, 8)]]), [Disputed, Disputed]);
    }

    #[test]
    fn a_copy_without_a_vote_makes_no_majority() {
        let seen = verdicts(&[&[(9, 1)], &[(9, 2)], &[(3, 3)], &[(9, 1)]]);
        assert_eq!(seen, [Disputed, Disputed, Unknown, Disputed]);
    }

    #[test]
    fn a_snapshot_needs_a_majority_or_for_a_voter_no_dissent() {
        let (good, bad) = (Digest([1; 32]), Digest([2; 32]));
        assert!(may_install(good, &[good, good, bad], &three(), false));
        assert!(!may_install(good, &[good], &three(), false));
        assert!(may_install(good, &[good], &three(), true));
        assert!(!may_install(bad, &[bad, good], &three(), true));
        assert!(!may_install(bad, &[], &three(), true));
    }
}
