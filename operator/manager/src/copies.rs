//! Where a service's state can be had, and where a restored one is wanted.

use std::cmp::Reverse;

use quorate_admin::state::{Seed, Taking};
use quorate_admin::{Duty, Phase, Verdict};

use crate::Seat;

/// One member's state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StateCopy {
    pub holder: String,
    /// The member to ask for it, and how.
    pub via: String,
    pub taking: Taking,
    pub applied_index: u64,
    pub revision: u64,
    pub digest: Verdict,
    /// The member to ask does not lie.
    pub is_trusted: bool,
}

impl StateCopy {
    pub fn is_sound(&self) -> bool {
        self.is_trusted && self.digest == Verdict::Agrees
    }
}

/// The best is first. A write is applied before it is acknowledged, so that one has them all, unless
/// a member is missing.
pub fn copies(seats: &[Seat]) -> Vec<StateCopy> {
    let sequencers = seats.iter().filter_map(|seat| {
        let state = seat.report.as_ref()?.replica()?;
        Some((state.sequencer.as_ref()?.replicas.as_ref()?.version, state.applied_index, seat))
    });
    let sequencer = sequencers.max_by_key(|(version, applied, _)| (*version, *applied));
    let copy = |seat: &Seat| {
        let report = seat.report.as_ref().filter(|_| seat.duty != Some(Duty::Sequencer))?;
        let voucher = sequencer.filter(|_| seat.digest == Verdict::Agrees).map(|(.., it)| it);
        Some(StateCopy {
            holder: seat.name.clone(),
            via: voucher.unwrap_or(seat).name.clone(),
            taking: voucher.map_or(Taking::Applied, |_| Taking::Vouched(report.incarnation)),
            applied_index: report.replica()?.applied_index,
            revision: report.replica()?.usage.revision,
            digest: seat.digest,
            is_trusted: voucher.is_some() || matches!(seat.duty, None | Some(Duty::Gateway)),
        })
    };
    let mut copies: Vec<_> = seats.iter().filter_map(copy).collect();
    copies.sort_by_key(|it| {
        let is_believable = it.is_trusted || it.digest == Verdict::Agrees;
        Reverse((it.digest != Verdict::Differs, it.is_trusted, is_believable, it.applied_index))
    });
    copies
}

/// The one that all founders are to have.
pub fn first_seed(seats: &[Seat]) -> Option<&Seed> {
    seats.iter().find_map(Seat::seed)
}

impl Seat {
    /// Whether its role keeps the service's state on disk.
    pub fn is_seedbed(&self) -> bool {
        matches!(self.duty, None | Some(Duty::Replica | Duty::BftReplica))
    }

    pub fn can_take_seed(&self) -> bool {
        let phase = self.report.as_ref().map(|report| &report.phase);
        self.is_seedbed() && matches!(phase, Some(Phase::Blank { .. })) && self.seed().is_none()
    }

    pub fn seed(&self) -> Option<&Seed> {
        self.report.as_ref()?.seed.as_ref()
    }
}
