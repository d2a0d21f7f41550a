//! Each member keeps comparing all its keys with a quorum, page by page. That is how a newcomer gets
//! its copy, how one that was away catches up, and how one whose value has gone wrong finds out.

use std::collections::BTreeMap;

use super::proposer::Task;
use super::register::{Held, Key, Span};
use super::survey::{Findings, Row, Survey};
use super::{Answer, Edit, Event, PAGE_KEYS_MAX, PerKey, REQUEST_TICKS};
use crate::Ballot;

/// Between pages that needed nothing, once the first sweep is done.
const PAGE_PAUSE_TICKS: u64 = 4;
const SWEEP_PAUSE_TICKS: u64 = 40;
/// How long a page that differs waits for more than a quorum, lest it copy a value that has gone wrong.
const OPINION_TICKS: u64 = 4;
/// How long a dispute waits for the members that could decide it.
const DISPUTE_TICKS: u64 = 40;

pub(super) struct Sweep<W> {
    /// Where the page that is open, or else the next, begins.
    span: Span,
    pub step: Step,
    began: u64,
    /// Since the page began. An answer from before that must not bring back an older value.
    pub buried: BTreeMap<Key, Ballot>,
    /// They wait for its end, when every write from before its start is learned.
    waiters: Vec<W>,
    has_met_dispute: bool,
    /// In the last whole sweep, or so far in this one.
    pub is_disputed: bool,
}

pub(super) enum Step {
    Resting { until: u64 },
    Surveying(Survey),
    Settling { id: u128, keys: usize, rest: Option<Span> },
}

impl<W> Default for Sweep<W> {
    fn default() -> Self {
        Self {
            span: Span::ALL,
            step: Step::Resting { until: 0 },
            began: 0,
            buried: BTreeMap::new(),
            waiters: Vec::new(),
            has_met_dispute: false,
            is_disputed: false,
        }
    }
}

impl<E: Edit, W> PerKey<E, W> {
    /// Answers once this member has learned every write that was acknowledged before now.
    pub fn catch_up(&mut self, waiter: W) {
        self.sweep.waiters.push(waiter);
        self.sweep.span = Span::ALL;
        self.open_page();
    }

    pub(super) fn open_page(&mut self) {
        self.sweep.buried.clear();
        (self.sweep.began, self.sweep.step) = (self.now, Step::Resting { until: self.now + 1 });
        if self.charter.membership.get(self.me).is_some()
            && !self.is_disk_behind()
            && let Some(survey) = self.survey(self.sweep.span.clone(), PAGE_KEYS_MAX)
        {
            self.surveyed.push(survey.id);
            self.sweep.step = Step::Surveying(survey);
        }
    }

    pub(super) fn weigh_page(&mut self) {
        let Step::Surveying(survey) = &self.sweep.step else { return };
        let is_awaited = |voter| self.hears(voter) && survey.needs_opinion_of(voter);
        if self.now < self.sweep.began + OPINION_TICKS
            && self.charter.membership.voters().any(is_awaited)
        {
            return;
        }
        let Some(Findings { rows, rest }) = survey.findings(&self.charter.membership) else {
            return;
        };
        let (id, is_voter) = (survey.id, self.is_voter());
        if rows.iter().any(|row| row.best.is_err()) {
            // A newcomer may skip nothing.
            if !is_voter || self.now < self.sweep.began + DISPUTE_TICKS {
                return;
            }
            (self.sweep.has_met_dispute, self.sweep.is_disputed) = (true, true);
        }
        if !is_voter {
            // It stands in for one whose promises are lost, and the answers' clocks are above those.
            self.acceptor.raise_floor(self.clock);
        }
        let (mut has_worked, mut unsettled, mut tombstones) = (false, 0, Vec::new());
        for Row { key, best, is_seconded, .. } in rows {
            let Ok(best) = best else { continue };
            let is_old = best.proposal.ballot.round <= self.acceptor.floor;
            has_worked |= self.compare(&key, &best, is_seconded);
            if is_voter && !best.is_chosen && (is_old || !self.sweep.waiters.is_empty()) {
                unsettled += 1;
                self.enqueue(key, Task::Settle(id));
            } else if is_voter && is_old && best.proposal.content.is_none() {
                tombstones.push((key, best.proposal));
            }
        }
        has_worked |= self.mourn(tombstones);
        match unsettled {
            0 => self.turn_page(rest, has_worked),
            keys => self.sweep.step = Step::Settling { id, keys, rest },
        }
    }

    /// True if it had to learn something.
    fn compare(&mut self, key: &Key, best: &Held, is_seconded: bool) -> bool {
        let own = self.acceptor.held(key);
        let Some(own) = self.sound(own) else { return false };
        match own.as_ref().map(|own| &own.proposal) {
            Some(own)
                if own.ballot == best.proposal.ballot && own.checksum != best.proposal.checksum =>
            {
                self.events.extend(is_seconded.then(|| Event::Diverged(key.clone())));
                false
            }
            _ if !self.is_voter() => self.acceptor.copy(key, best),
            // It may have buried this one already.
            None if best.proposal.content.is_none() => false,
            _ => {
                best.is_chosen
                    && self.sweep.buried.get(key) < Some(&best.proposal.ballot)
                    && self.acceptor.copy(key, best)
            }
        }
    }

    pub(super) fn settle_page(&mut self, survey: u128) {
        if let Step::Settling { id, keys, rest } = &mut self.sweep.step
            && *id == survey
        {
            *keys -= 1;
            if *keys == 0 {
                let rest = rest.take();
                self.turn_page(rest, true);
            }
        }
    }

    fn turn_page(&mut self, rest: Option<Span>, has_worked: bool) {
        let sweep = &mut self.sweep;
        let Some(rest) = rest else {
            (sweep.span, self.logged.has_swept) = (Span::ALL, true);
            sweep.is_disputed = std::mem::take(&mut sweep.has_met_dispute);
            sweep.step = Step::Resting { until: self.now + SWEEP_PAUSE_TICKS };
            let answer = |waiter| Event::Answer(waiter, Answer::CaughtUp);
            return self.events.extend(sweep.waiters.drain(..).map(answer));
        };
        sweep.span = rest;
        let is_urgent = has_worked || !self.logged.has_swept || !sweep.waiters.is_empty();
        sweep.step = Step::Resting { until: self.now + PAGE_PAUSE_TICKS };
        if is_urgent {
            self.open_page();
        }
    }

    pub(super) fn tick_sweep(&mut self) {
        match &mut self.sweep.step {
            Step::Resting { until } if self.now >= *until => self.open_page(),
            Step::Resting { .. } => {}
            _ if self.now >= self.sweep.began + REQUEST_TICKS => {
                let answer = |waiter| Event::Answer(waiter, Answer::TimedOut);
                self.events.extend(self.sweep.waiters.drain(..).map(answer));
                self.open_page();
            }
            Step::Surveying(survey) => {
                if survey.reminder.is_due(self.now) {
                    survey.ask(self.me, &mut self.post, &self.charter.membership);
                    self.weigh_page();
                }
            }
            Step::Settling { .. } => {}
        }
    }
}
