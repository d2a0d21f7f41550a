//! The view change.
//!
//! A replica that leaves a view can never vote in it again. So one that has lost patience only
//! wishes for the next. Others join in at f+1 wishes, and all leave at a quorum of them: nobody is
//! stranded alone in a later view, and no liar starts a change.

use super::agreement::ACCEPTED_KEPT;
use super::selection::{DECIDED, Opening, select};
use super::{
    Message, NewView, Out, Pbft, Record, Testimony, View, ViewChange, WINDOW_SLOTS, epoch_of,
    first_view, primary_of,
};
use crate::{Copies, Incarnation, Signed};

impl Pbft {
    /// Makes the ledger's membership the one that votes, unless it is already.
    pub(super) fn begin_epoch(&mut self) {
        self.epoch.clone_from(&self.ledger.membership);
        let view = first_view(self.epoch.version);
        if self.view < view {
            self.move_to(view);
            self.opening = Some(Opening { base: 0, carried: Vec::new() });
            self.vigil.forgive();
        }
    }

    pub(super) fn move_to(&mut self, view: View) {
        (self.view, self.wish) = (view, self.wish.max(view));
        (self.opening, self.new_view) = (None, None);
        self.vigil.note_new_view(self.ticks);
    }

    /// A wish is never taken back, so what has moved one replica will move them all.
    pub(super) fn wish_for(&mut self, view: View, out: &mut Out) {
        if view > self.wish && self.is_voter() {
            self.wish = view;
            out.store(Record::Wished(view), Copies::One);
            self.announce(Message::Wish(view), out);
        }
    }

    pub(super) fn wish_of(&self, voter: Incarnation) -> View {
        let theirs = self.peers.get(&voter).map_or(0, |peer| peer.wish);
        let wish = if voter == self.me.incarnation { self.wish } else { theirs };
        if epoch_of(wish) == self.epoch.version { wish } else { 0 }
    }

    pub(super) fn follow_wishes(&mut self, out: &mut Out) {
        if !self.is_voter() || self.epoch.voters().all(|voter| self.wish_of(voter) <= self.view) {
            return;
        }
        self.wish_for(self.wished_by(self.epoch.vouchers_needed()), out);
        let view = self.wished_by(self.epoch.quorum());
        if view > self.view {
            self.move_to(view);
            out.store(Record::Left(view), Copies::Two);
            self.send_view_change(out);
        }
    }

    fn wished_by(&self, count: usize) -> View {
        let mut wishes: Vec<View> = self.epoch.voters().map(|voter| self.wish_of(voter)).collect();
        wishes.sort_unstable();
        wishes.into_iter().nth_back(count - 1).unwrap_or_default()
    }

    pub(super) fn on_nominate(&mut self, successor: Incarnation, out: &mut Out) {
        let mut views = self.view..self.view + self.epoch.size as View;
        if let Some(view) = views.find(|view| primary_of(*view, &self.epoch) == successor) {
            self.wish_for(view, out);
        }
    }

    pub(super) fn send_view_change(&self, out: &mut Out) {
        let low_watermark = self.checkpoints.stable_slot();
        let executed =
            self.history.after(low_watermark).take(WINDOW_SLOTS as usize).map(|it| Testimony {
                slot: it.slot,
                prepared: Some((DECIDED, it.digest)),
                accepted: vec![(DECIDED, it.digest)],
            });
        let open = self.rounds.iter().filter(|(_, round)| !round.accepted.is_empty());
        let open = open.map(|(slot, round)| Testimony {
            slot: *slot,
            prepared: round.prepared.map(|it| (it.view, it.request)),
            accepted: round
                .accepted
                .iter()
                .map(|(it, _)| (it.proposal.view, it.proposal.request))
                .collect(),
        });
        let slots = executed.chain(open).filter(|it| it.slot <= low_watermark + WINDOW_SLOTS);
        let stable = self.checkpoints.stable.clone();
        let view_change = ViewChange { view: self.view, stable, slots: slots.collect() };
        out.send_after_sync(self.primary(), Message::ViewChange(self.me.sign(view_change)));
    }

    fn is_sound(&self, signed: &Signed<ViewChange>) -> bool {
        let ViewChange { stable, slots, .. } = &signed.statement;
        slots.len() as u64 <= WINDOW_SLOTS
            && slots.iter().all(|testimony| testimony.accepted.len() <= ACCEPTED_KEPT)
            && signed.is_by_voter_of(&self.epoch)
            && stable.as_ref().map_or(self.epoch.version == 1, |it| it.is_valid_in(&self.epoch))
    }

    /// Whether it is a view of this epoch that has not begun here.
    fn is_to_come(&self, view: View) -> bool {
        epoch_of(view) == self.epoch.version
            && (view > self.view || (view == self.view && self.opening.is_none()))
    }

    pub(super) fn on_view_change(
        &mut self,
        from: Incarnation,
        signed: Signed<ViewChange>,
        out: &mut Out,
    ) {
        let view = signed.statement.view;
        let is_news = self
            .view_changes
            .get(&from)
            .is_none_or(|known| known.statement.view <= view && *known != signed);
        if signed.by == from
            && is_news
            && self.is_to_come(view)
            && primary_of(view, &self.epoch) == self.me.incarnation
            && self.afford(from, 1 + self.epoch.size)
            && self.is_sound(&signed)
        {
            self.view_changes.retain(|_, known| known.statement.view >= self.view);
            self.view_changes.insert(from, signed);
            self.open_if_possible(view, out);
        }
    }

    fn open_if_possible(&mut self, view: View, out: &mut Out) {
        let for_it = self.view_changes.values().filter(|it| it.statement.view == view);
        let new_view = NewView { view, view_changes: for_it.cloned().collect() };
        if let Some(opening) = self.opening_of(&new_view) {
            let signed = self.me.sign(new_view);
            self.enter(signed.clone(), opening, out);
            self.announce(Message::NewView(signed), out);
        }
    }

    pub(super) fn opening_of(&self, new_view: &NewView) -> Option<Opening> {
        let view_changes: Vec<_> = new_view.view_changes.iter().map(|it| &it.statement).collect();
        select(&view_changes, &self.epoch)
    }

    /// Anybody may pass it on.
    pub(super) fn on_new_view(
        &mut self,
        from: Incarnation,
        signed: Signed<NewView>,
        out: &mut Out,
    ) {
        let NewView { view, view_changes } = &signed.statement;
        if self.is_to_come(*view)
            && self.is_voter()
            && signed.by == primary_of(*view, &self.epoch)
            && self.afford(from, self.epoch.size * self.epoch.size)
            && signed.is_by_voter_of(&self.epoch)
            && view_changes.is_sorted_by(|a, b| a.by < b.by)
            && view_changes.iter().all(|it| it.statement.view == *view && self.is_sound(it))
            && let Some(opening) = self.opening_of(&signed.statement)
        {
            self.enter(signed, opening, out);
        }
    }

    fn enter(&mut self, signed: Signed<NewView>, opening: Opening, out: &mut Out) {
        let view_changes = signed.statement.view_changes.iter().map(|it| &it.statement);
        let latest =
            view_changes.max_by_key(|it| it.stable_slot()).and_then(|it| it.stable.clone());
        out.store(Record::Entered(signed.clone()), Copies::Two);
        // These are its votes for the carried requests that it has executed.
        let executed = self.history.outcomes_after(opening.base).take(opening.carried.len());
        self.announce(Message::Executed(executed.collect()), out);
        self.begin_view(signed, opening);
        latest.into_iter().for_each(|certificate| self.adopt(certificate, out));
        self.send_standing(out);
    }

    pub(super) fn begin_view(&mut self, signed: Signed<NewView>, opening: Opening) {
        if signed.statement.view > self.view {
            self.move_to(signed.statement.view);
        }
        (self.opening, self.new_view) = (Some(opening), Some(signed));
        self.vigil.restart(self.ticks);
    }
}
