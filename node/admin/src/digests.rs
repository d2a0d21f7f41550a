//! Comparing the digests that members publish.

use crate::{Digest, Membership, Report, Trust};

/// How one member's state compares with the one that enough voters vouch for.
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
pub fn compare_digests(
    report: &Report,
    all: &[&Report],
    membership: Option<&Membership>,
) -> Verdict {
    let (Some(own), Some(membership)) = (report.replica(), membership) else {
        return Verdict::Unknown;
    };
    let voters = all.iter().filter(|report| {
        membership
            .named(&report.name)
            .is_some_and(|it| it.voter && it.incarnation == report.incarnation)
    });
    let published: Vec<_> = voters.filter_map(|voter| Some(&voter.replica()?.digests)).collect();
    let mut disputed = false;
    for (position, digest) in &own.digests {
        let votes: Vec<Digest> = (published.iter())
            .filter_map(|digests| Some(digests.iter().find(|(at, _)| at == position)?.1))
            .collect();
        let has_enough = |side: &&Digest| {
            votes.iter().filter(|vote| vote == side).count() >= membership.vouchers_needed()
        };
        let agreed = votes.iter().find(has_enough);
        match agreed {
            // Two against two.
            Some(_) if votes.iter().filter(has_enough).any(|it| Some(it) != agreed) => {
                return Verdict::Disputed;
            }
            Some(agreed) if agreed != digest => return Verdict::Differs,
            // Agreement in the past says nothing about a later difference.
            Some(_) if disputed => break,
            Some(_) => return Verdict::Agrees,
            None => {
                disputed |=
                    votes.iter().filter(|vote| *vote != digest).count() > membership.liars_max()
            }
        }
    }
    if disputed { Verdict::Disputed } else { Verdict::Unknown }
}

/// Whether a snapshot whose bytes give `digest` may be installed, given the digests that voters,
/// the donor among them, hold for its position.
///
/// A voter that has only fallen behind may be the one whose vote a majority needs, with nobody but
/// the donor left to ask. So for it no dissent is enough, unless members may lie.
pub fn may_install(digest: Digest, votes: &[Digest], membership: &Membership, voter: bool) -> bool {
    let agreeing = votes.iter().filter(|vote| **vote == digest).count();
    let is_unopposed =
        voter && membership.trust == Trust::Majority && agreeing > 0 && agreeing == votes.len();
    agreeing >= membership.vouchers_needed() || is_unopposed
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Incarnation, Member, Phase, ReplicaReport, Usage};

    fn three() -> Membership {
        of_size(3)
    }

    fn of_size(size: u64) -> Membership {
        let member = |n| Member {
            name: format!("m{n}"),
            incarnation: Incarnation(n),
            voter: true,
            ..Member::default()
        };
        Membership::founding((0..size).map(member).collect())
    }

    /// Each member's (position, digest) pairs; the fourth is no voter.
    fn verdicts(published: &[&[(u64, u8)]]) -> Vec<Verdict> {
        verdicts_among(three(), published)
    }

    fn verdicts_among(membership: Membership, published: &[&[(u64, u8)]]) -> Vec<Verdict> {
        let report = |(n, digests): (u64, &&[(u64, u8)])| Report {
            name: format!("m{n}"),
            incarnation: Incarnation(n),
            phase: Phase::Running(ReplicaReport {
                membership: three(),
                leader: None,
                hears_quorum: false,
                term: 1,
                applied_index: digests[0].0,
                caught_up: true,
                digests: digests.iter().map(|&(at, byte)| (at, Digest([byte; 32]))).collect(),
                silent: vec![],
                links: vec![],
                rules_version_max: 1,
                settings: None,
                usage: Usage::default(),
                sequencer: None,
                deliveries: None,
                witness: Default::default(),
            }),
            public_key: String::new(),
            signing_key: Default::default(),
            certified: None,
            seed: None,
            faults: vec![],
        };
        let reports: Vec<Report> = (0..).zip(published).map(report).collect();
        let all: Vec<&Report> = reports.iter().collect();
        all.iter().map(|report| compare_digests(report, &all, Some(&membership))).collect()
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
    fn where_one_may_lie_two_decide_unless_two_oppose_them() {
        let four = of_size(4).trusting(Trust::AnyTwo);
        let seen = verdicts_among(four.clone(), &[&[(9, 1)], &[(9, 2)], &[(9, 2)]]);
        assert_eq!(seen, [Differs, Agrees, Agrees]);
        let seen = verdicts_among(four.clone(), &[&[(9, 1)], &[(9, 2)], &[(9, 2)], &[(9, 1)]]);
        assert_eq!(seen, [Disputed; 4]);
        let digest = Digest([1; 32]);
        assert!(
            !may_install(digest, &[digest], &four, true)
                && may_install(digest, &[digest; 2], &four, false)
        );
    }

    #[test]
    fn a_liar_cannot_put_the_replica_that_is_furthest_ahead_in_dispute() {
        let four = of_size(4).trusting(Trust::Byzantine);
        let seen =
            verdicts_among(four, &[&[(9, 9), (8, 8)], &[(8, 8)], &[(8, 8)], &[(9, 1), (8, 1)]]);
        assert_eq!(seen, [Agrees, Agrees, Agrees, Differs]);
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
