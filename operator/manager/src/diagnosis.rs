//! What the evidence says about each seat.

use quorate_admin::voting::STRIKES_MAX;
use quorate_admin::{
    Incarnation, Medium, Member, Membership, Phase, ReplicaReport, Report, SequencerReport, Trust,
    Verdict, latest_membership,
};

use crate::founding::founding;
use crate::{Observation, Process, Seat};

pub(crate) struct Cluster<'a> {
    pub observation: &'a Observation,
    /// `None` until the founders are on record.
    pub membership: Option<Membership>,
    /// Otherwise it is the founding one, for want of a member that says, and may be long out of date.
    pub is_membership_reported: bool,
    /// Those of the founders that are of this role.
    pub founders: Vec<Member>,
    pub cases: Vec<Case<'a>>,
    pub trust: Trust,
    pub oversight: Option<Oversight<'a>>,
}

/// What trusted members say of replicas that may lie.
pub(crate) struct Oversight<'a> {
    pub membership: Option<&'a Membership>,
    pub liars: Vec<(Incarnation, Lie)>,
    pub overseer: Overseer<'a>,
}

/// With the name and the report of the member that takes the orders that a leader would.
pub(crate) enum Overseer<'a> {
    Sequencers { coordinator: Option<(&'a str, &'a SequencerReport)>, terms: &'a [u8] },
    Gateways(Option<(&'a str, &'a ReplicaReport)>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lie {
    /// A front end or a gateway has had too many in a row.
    WrongReplies,
    /// Its own signatures prove it.
    Equivocation,
}

pub(crate) struct Case<'a> {
    pub seat: &'a Seat,
    /// The incarnation that the membership has under this seat's name.
    pub member: Option<Member>,
    pub finding: Finding,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Finding {
    Healthy,
    /// A voter that runs, but is behind or knows no leader.
    CatchingUp,
    /// Nothing is known against it: it is unreachable, loading, stopping or not yet certified.
    Unseen,
    /// A majority of the voters hear nothing from it.
    Silent,
    /// Blank and certified, with no place in the membership.
    Newcomer,
    /// Blank, and in the membership: a founder that is yet to be told, or a learner.
    AwaitingState,
    /// A learner that has or is getting its state.
    Learning,
    /// Its disk is not the one that the membership knows.
    LostDisk,
    Damaged(Medium, String),
    Diverged,
    Lying(Lie),
    /// Its incarnation has been revoked, and its disk is still there.
    Revoked,
    Foreign(String),
}

impl<'a> Cluster<'a> {
    pub fn diagnose(
        observation: &'a Observation,
        seats: impl Iterator<Item = &'a Seat>,
        oversight: Option<Oversight<'a>>,
    ) -> Self {
        let seats: Vec<&Seat> = seats.collect();
        let reports = || seats.iter().filter_map(|seat| seat.report.as_ref());
        let mut founders = observation.record.founders.clone();
        // A founder whose seat has been given up is still in the state that the others start from.
        let set_of = |name: &str| name.trim_end_matches(|it: char| it.is_ascii_digit()).to_owned();
        let is_gone =
            |founder: &Member| observation.seats.iter().all(|seat| seat.name != founder.name);
        founders.retain(|founder| {
            seats.iter().any(|seat| {
                seat.name == founder.name
                    || (is_gone(founder) && set_of(&seat.name) == set_of(&founder.name))
            })
        });
        let trust = match oversight.as_ref().map(|it| &it.overseer) {
            None => Trust::Majority,
            Some(Overseer::Sequencers { .. }) => Trust::AnyTwo,
            Some(Overseer::Gateways(_)) => Trust::Byzantine,
        };
        // With no sequencer to ask, the replicas' own word is good for the status, if for no step.
        let reported = (oversight.as_ref().and_then(|it| it.membership))
            .or_else(|| latest_membership(reports()).filter(|_| trust != Trust::Byzantine));
        let membership = reported.cloned().or_else(|| {
            (!founders.is_empty())
                .then(|| founding(&founders, trust, seats[0], &observation.record))
        });
        let case = |seat: &'a Seat| {
            let member = membership.as_ref().and_then(|all| all.named(&seat.name));
            let mut finding = examine(seat, member, membership.as_ref());
            let may_be_silent =
                matches!(finding, Finding::Healthy | Finding::CatchingUp | Finding::Unseen)
                    || (finding == Finding::Learning && is_running(seat));
            if let (true, Some(member), Some(all)) = (may_be_silent, member, &membership)
                && accusers(member.incarnation, all, reports())
                    >= all.vouchers_needed().max(2 * all.liars_max())
            {
                finding = Finding::Silent;
            }
            let mut liars = oversight.iter().flat_map(|it| &it.liars);
            if let Some((_, lie)) =
                liars.find(|(id, _)| member.is_some_and(|it| it.incarnation == *id))
            {
                finding = Finding::Lying(*lie);
            }
            Case { seat, member: member.cloned(), finding }
        };
        let cases = seats.iter().copied().map(case).collect();
        let is_membership_reported = reported.is_some();
        Self { observation, membership, is_membership_reported, founders, cases, trust, oversight }
    }

    /// Whether it is to be founded from a backup, or was.
    pub fn wants_seed(&self) -> bool {
        let Observation { restores, record, .. } = self.observation;
        let is_seedbed = self.cases.iter().any(|case| case.seat.is_seedbed());
        is_seedbed && (*restores || record.recovery.is_some())
    }

    /// The member that can change the membership.
    pub fn authority(&self) -> Option<&str> {
        match self.overseer() {
            Some(Overseer::Sequencers { coordinator, .. }) => {
                coordinator.filter(|(_, it)| it.replicas.is_some()).map(|(name, _)| name)
            }
            Some(Overseer::Gateways(gateway)) => gateway.map(|(name, _)| name),
            None => self.leader().map(Case::name),
        }
    }

    pub fn overseer(&self) -> Option<&Overseer<'a>> {
        self.oversight.as_ref().map(|oversight| &oversight.overseer)
    }

    /// In a per-key store, any of the voters that hear a quorum.
    pub fn leader(&self) -> Option<&Case<'a>> {
        let voters = || self.cases.iter().filter(|case| case.is_voter());
        let followers = |case: &Case| {
            let states = voters().filter_map(|voter| voter.report()?.replica());
            states.filter(|state| state.leader.is_some_and(|leader| case.is(leader))).count()
        };
        let is_leader = |case: &&Case| match self.trust {
            Trust::Majority => case.claims_to_lead(),
            Trust::AnyTwo => false,
            Trust::Byzantine => followers(case) > self.trust.liars_among(self.cases.len()),
        };
        let claims = voters().filter(is_leader);
        let term = |case: &Case| case.report().and_then(Report::replica).map(|state| state.term);
        claims.max_by_key(|case| (term(case), case.finding == Finding::Healthy))
    }

    /// Voters that are healthy, and whose state a majority vouches for.
    pub fn sound_voters(&self) -> impl Iterator<Item = &Case<'a>> {
        let is_sound =
            |case: &&Case| case.finding == Finding::Healthy && case.seat.digest == Verdict::Agrees;
        self.cases.iter().filter(is_sound)
    }

    /// Whether so many voters' disks are gone that no restart can bring a quorum back.
    pub fn has_lost_quorum(&self) -> bool {
        let is_lost = |voter| self.cases.iter().any(|case| case.is(voter) && case.has_lost_votes());
        self.membership.as_ref().is_some_and(|all| match all.trust {
            Trust::Majority => !all.is_quorum(|voter| !is_lost(voter)),
            Trust::AnyTwo | Trust::Byzantine => {
                all.voters().filter(|voter| !is_lost(*voter)).count() < all.quorum()
            }
        })
    }
}

impl Case<'_> {
    pub fn name(&self) -> &str {
        &self.seat.name
    }

    pub fn report(&self) -> Option<&Report> {
        self.seat.report.as_ref()
    }

    pub fn is_voter(&self) -> bool {
        self.member.as_ref().is_some_and(|member| member.voter)
    }

    pub fn has_lost_votes(&self) -> bool {
        matches!(
            self.finding,
            Finding::LostDisk | Finding::Damaged(Medium::Disk, _) | Finding::Foreign(_)
        )
    }

    fn is(&self, incarnation: Incarnation) -> bool {
        self.member.as_ref().is_some_and(|member| member.incarnation == incarnation)
    }

    fn claims_to_lead(&self) -> bool {
        self.report().is_some_and(|report| report.can_decide() && self.is(report.incarnation))
    }

    /// What is the matter, for a person. It holds nothing that changes from one look to the next.
    pub fn describe(&self) -> String {
        let name = self.name();
        match &self.finding {
            Finding::Healthy => format!("{name} is healthy"),
            Finding::CatchingUp => format!("{name} is catching up"),
            Finding::Unseen => match self.seat.process {
                Process::Running { .. } => format!("{name} is starting or does not answer"),
                Process::Absent | Process::Waiting => format!("{name} is not running"),
            },
            Finding::Silent if self.seat.site.is_stranded => {
                format!("{name} is tied to a node that has been down for too long")
            }
            Finding::Silent => format!("a majority of its peers hear nothing from {name}"),
            Finding::Newcomer => format!("{name} is waiting to join"),
            Finding::AwaitingState | Finding::Learning => format!("{name} is joining"),
            Finding::LostDisk => format!("{name} has lost its volume"),
            Finding::Damaged(_, detail) => format!("{name} found damage: {detail}"),
            Finding::Diverged => format!("the state of {name} differs from the majority's"),
            Finding::Lying(Lie::WrongReplies) => {
                format!("{name} gave {STRIKES_MAX} wrong replies in a row")
            }
            Finding::Lying(Lie::Equivocation) => format!("{name} signed two requests for one slot"),
            Finding::Revoked => format!("{name} has been revoked"),
            Finding::Foreign(detail) => format!("{name} cannot use its volume: {detail}"),
        }
    }
}

fn is_running(seat: &Seat) -> bool {
    seat.report.as_ref().is_some_and(|report| report.replica().is_some())
}

/// Judges a seat by its own report and its digest.
fn examine(seat: &Seat, member: Option<&Member>, membership: Option<&Membership>) -> Finding {
    let Some(report) = &seat.report else { return Finding::Unseen };
    let is_member = member.is_some_and(|member| member.incarnation == report.incarnation);
    let is_voter = member.is_some_and(|member| member.voter);
    match &report.phase {
        Phase::Loading | Phase::Stopping | Phase::Watching(_) | Phase::Fronting(_) => {
            Finding::Unseen
        }
        Phase::Foreign { detail, .. } => Finding::Foreign(detail.clone()),
        Phase::Damaged { medium, detail } => Finding::Damaged(*medium, detail.clone()),
        _ if member.is_some() && !is_member => Finding::LostDisk,
        Phase::Blank { .. } if report.certified.is_none() => Finding::Unseen,
        Phase::Blank { .. } if is_member => Finding::AwaitingState,
        Phase::Blank { .. } => Finding::Newcomer,
        Phase::Receiving => Finding::Learning,
        Phase::Running(_) if !is_member => Finding::Revoked,
        Phase::Running(_) if seat.digest == Verdict::Differs => Finding::Diverged,
        Phase::Running(_) if !is_voter => Finding::Learning,
        Phase::Running(state) => {
            let is_current = membership == Some(&state.membership);
            if is_current && state.caught_up && state.has_quorum() {
                Finding::Healthy
            } else {
                Finding::CatchingUp
            }
        }
    }
}

fn accusers<'a>(
    accused: Incarnation,
    membership: &Membership,
    reports: impl Iterator<Item = &'a Report>,
) -> usize {
    reports
        .filter(|report| {
            membership
                .named(&report.name)
                .is_some_and(|it| it.voter && it.incarnation == report.incarnation)
        })
        .filter(|report| report.replica().is_some_and(|state| state.silent.contains(&accused)))
        .count()
}
