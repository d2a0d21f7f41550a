//! What a new view must begin with.
//!
//! Prepares are vouched for by MACs alone, so a view change cannot prove what its sender prepared.
//! As in Castro and Liskov's version without signatures, a request is carried over only if enough
//! replicas bear it out.

use super::{Hash, NULL, Testimony, View, ViewChange, WINDOW_SLOTS};
use crate::{Membership, Slot};

/// The view that a replica gives for a request that it has executed.
pub(super) const DECIDED: View = View::MAX;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Opening {
    /// The highest stable checkpoint. The view orders nothing up to it.
    pub base: Slot,
    /// For the slots that follow it.
    pub carried: Vec<Hash>,
}

impl Opening {
    pub fn carried_in(&self, slot: Slot) -> Option<Hash> {
        self.carried.get(usize::try_from(slot.checked_sub(self.base + 1)?).ok()?).copied()
    }
}

/// `None` if they leave a slot in doubt, which those of all the honest voters never do. They must
/// be from distinct voters.
pub(super) fn select(view_changes: &[&ViewChange], membership: &Membership) -> Option<Opening> {
    let base = view_changes.iter().map(|it| it.stable_slot()).max()?;
    let mut carried = Vec::new();
    for slot in base + 1..=base + WINDOW_SLOTS {
        let about_it = view_changes.iter().map(|it| it.slots.iter().find(|it| it.slot == slot));
        let testimonies: Vec<Option<&Testimony>> = about_it.collect();
        let prepared = || testimonies.iter().map(|it| it.and_then(|it| it.prepared));
        let is_safe = |request: &Hash| {
            vouched_view(&testimonies, *request, membership).is_some_and(|view| {
                let allows = |other: &Option<(View, Hash)>| {
                    other.is_none_or(|other| other.1 == *request || other.0 < view)
                };
                prepared().filter(allows).count() >= membership.quorum()
            })
        };
        let chosen = prepared().flatten().map(|(_, request)| request).find(is_safe);
        if chosen.is_none() && prepared().filter(Option::is_none).count() < membership.quorum() {
            return None;
        }
        carried.push(chosen);
    }
    while carried.pop_if(|chosen| chosen.is_none()).is_some() {}
    Some(Opening { base, carried: carried.into_iter().map(|it| it.unwrap_or(NULL)).collect() })
}

/// The highest view in or after which an honest replica has certainly accepted the request.
fn vouched_view(
    all: &[Option<&Testimony>],
    request: Hash,
    membership: &Membership,
) -> Option<View> {
    let view_in = |testimony: &&Testimony| {
        testimony.accepted.iter().find(|(_, accepted)| *accepted == request).map(|(view, _)| *view)
    };
    let mut views: Vec<View> = all.iter().flatten().filter_map(view_in).collect();
    views.sort_unstable();
    views.into_iter().nth_back(membership.liars_max())
}
