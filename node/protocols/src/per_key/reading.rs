//! Clients' reads. A key whose latest value is not known to be chosen gets a round, which writes it back.

use std::collections::BTreeMap;

use super::proposer::Task;
use super::register::{Content, Key, Span};
use super::survey::{Row, Survey};
use super::{Answer, Edit, Event, FOUND_BYTES_MAX, PAGE_KEYS_MAX, PerKey, REQUEST_TICKS};

pub(super) struct Reading<W> {
    waiter: W,
    limit: usize,
    /// Until a quorum has answered.
    pub survey: Option<Survey>,
    unsettled: usize,
    rest: Option<Span>,
    found: BTreeMap<Key, Content>,
    bytes: usize,
    deadline: u64,
}

impl<W> Reading<W> {
    fn add(&mut self, key: &Key, content: Option<&Content>) {
        if let Some(content) = content {
            self.bytes += key.len() + content.value.len();
            self.found.insert(key.clone(), content.clone());
        }
    }
}

impl<E: Edit, W> PerKey<E, W> {
    /// Each key is read as of some moment before the answer. Two keys need not share one.
    pub fn read(&mut self, span: Span, limit: usize, waiter: W) {
        self.load.add(0);
        self.read_on(Reading {
            waiter,
            limit,
            survey: None,
            unsettled: 0,
            rest: Some(span),
            found: BTreeMap::new(),
            bytes: 0,
            deadline: self.now + REQUEST_TICKS,
        });
    }

    fn read_on(&mut self, mut reading: Reading<W>) {
        let wanted = (reading.limit + 1).saturating_sub(reading.found.len());
        let has_room = wanted > 0 && reading.bytes < FOUND_BYTES_MAX;
        let Some(span) = reading.rest.take_if(|_| has_room) else {
            let more = wanted == 0 || reading.rest.is_some();
            let entries = reading.found.into_iter().take(reading.limit).collect();
            return self.answer_reading(reading.waiter, Answer::Found { entries, more });
        };
        // Tombstones take up room in a page.
        let Some(survey) = self.survey(span, (2 * wanted).min(PAGE_KEYS_MAX)) else { return };
        let id = survey.id;
        self.readings.insert(id, Reading { survey: Some(survey), ..reading });
        self.surveyed.push(id);
    }

    pub(super) fn weigh_reading(&mut self, id: u128) {
        let Some(reading) = self.readings.get_mut(&id) else { return };
        let findings = reading.survey.as_ref().and_then(|it| it.findings(&self.charter.membership));
        let Some(findings) = findings else { return };
        (reading.survey, reading.rest) = (None, findings.rest);
        let mut unsettled = Vec::new();
        for Row { key, best, is_everywhere, .. } in findings.rows {
            match best {
                // Otherwise one answer may be from before a delete, and another from after its burial.
                Ok(held)
                    if held.is_chosen && (is_everywhere || held.proposal.content.is_none()) =>
                {
                    reading.add(&key, held.proposal.content.as_ref())
                }
                _ => unsettled.push(key),
            }
        }
        reading.unsettled = unsettled.len();
        unsettled.into_iter().for_each(|key| self.enqueue(key, Task::Settle(id)));
        self.read_on_if_settled(id);
    }

    pub(super) fn settle_reading(&mut self, id: u128, key: &Key, content: Option<&Content>) {
        if let Some(reading) = self.readings.get_mut(&id) {
            reading.add(key, content);
            reading.unsettled -= 1;
            self.read_on_if_settled(id);
        }
    }

    fn read_on_if_settled(&mut self, id: u128) {
        if self.readings.get(&id).is_some_and(|reading| reading.unsettled == 0) {
            self.readings.remove(&id).into_iter().for_each(|reading| self.read_on(reading));
        }
    }

    pub(super) fn restart_readings(&mut self) {
        let surveying = self.readings.extract_if(.., |_, reading| reading.survey.is_some());
        for (_, mut reading) in surveying.collect::<Vec<_>>() {
            reading.rest = reading.survey.take().map(|survey| survey.span().clone());
            self.read_on(reading);
        }
    }

    pub(super) fn tick_readings(&mut self) {
        let late = self.readings.extract_if(.., |_, reading| reading.deadline <= self.now);
        for (_, reading) in late.collect::<Vec<_>>() {
            self.answer_reading(reading.waiter, Answer::TimedOut);
        }
        for survey in self.readings.values_mut().filter_map(|reading| reading.survey.as_mut()) {
            if survey.reminder.is_due(self.now) {
                survey.ask(self.me, &mut self.post, &self.charter.membership);
            }
        }
    }

    fn answer_reading(&mut self, waiter: W, answer: Answer<E::Outcome>) {
        self.load.remove(0);
        self.events.push(Event::Answer(waiter, answer));
    }
}
