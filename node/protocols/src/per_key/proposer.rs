//! A member as proposer. It runs one round at a time for each key, with all the edits that wait.

use std::collections::VecDeque;
use std::sync::Arc;

use super::message::{Charter, Note};
use super::post::Reminder;
use super::register::{Content, Held, Key, Proposal};
use super::{Answer, CHARTER_KEY, Edit, Event, PerKey, REQUEST_TICKS};
use crate::{Ballot, Incarnation};

const TASKS_PER_ROUND_MAX: usize = 256;
/// Each rejection lifts the next ballot by so much, so that whoever has lost most often wins.
const ROUNDS_PER_REJECTION: u64 = 4 * TASKS_PER_ROUND_MAX as u64;

pub(super) enum Task<E, W> {
    Edit(E, W),
    /// Finds the key's value for the survey with this id, and makes sure that it is chosen.
    Settle(u128),
    Amend(Box<Charter>),
}

pub(super) struct Round<E: Edit, W> {
    /// With their deadlines. The first `taken` are in this round.
    tasks: VecDeque<(Task<E, W>, u64)>,
    taken: usize,
    /// Each time that these edits were run and proposed. At most one of them takes effect.
    attempts: Vec<(Ballot, Vec<E::Outcome>)>,
    ballot: Ballot,
    phase: Phase,
    answered: Vec<Incarnation>,
    rejections: u64,
    reminder: Reminder,
}

enum Phase {
    /// It begins at the next flush.
    Ready,
    Preparing {
        own: Option<Held>,
        others: Vec<Held>,
    },
    Accepting(Arc<Proposal>),
    /// To another proposer, until that one commits or the reminder is due.
    Yielding,
}

impl<E: Edit, W> Task<E, W> {
    fn bytes(&self) -> usize {
        if let Self::Edit(edit, _) = self { edit.bytes() } else { 0 }
    }
}

impl<E: Edit, W> PerKey<E, W> {
    pub(super) fn enqueue(&mut self, key: Key, task: Task<E, W>) {
        self.load.add(task.bytes());
        let round = self.rounds.entry(key).or_insert_with_key(|key| {
            self.ready.push(key.clone());
            Round {
                tasks: VecDeque::with_capacity(1),
                taken: 0,
                attempts: Vec::new(),
                ballot: Ballot::default(),
                phase: Phase::Ready,
                answered: Vec::new(),
                rejections: 0,
                reminder: Reminder::default(),
            }
        });
        round.tasks.push_back((task, self.now + REQUEST_TICKS));
    }

    pub(super) fn prepare(&mut self, key: Key) {
        let (own, reminder) = (self.acceptor.held(&key), self.reminder());
        let Some(own) = self.sound(own) else { return };
        let is_ready = |round: &&mut Round<E, W>| matches!(round.phase, Phase::Ready);
        let Some(round) = self.rounds.get_mut(&key).filter(is_ready) else { return };
        if round.attempts.is_empty() {
            round.taken = round.tasks.len().min(TASKS_PER_ROUND_MAX);
        }
        self.clock += round.taken as u64 + round.rejections * ROUNDS_PER_REJECTION;
        round.ballot = Ballot { round: self.clock, proposer: self.me };
        let is_promised =
            self.acceptor.promise(&key, round.ballot, round.taken as u64, own.as_ref());
        assert!(is_promised, "the clock is above every ballot that this member has seen");
        round.phase = Phase::Preparing { own, others: Vec::new() };
        round.begin(reminder);
        round.answered.push(self.me);
        round.ask(&key, &mut self.post, &self.charter);
        if self.charter.membership.quorum() == 1 {
            self.propose(key);
        }
    }

    pub(super) fn on_promise(
        &mut self,
        from: Incarnation,
        key: Key,
        ballot: Ballot,
        held: Option<Option<Held>>,
    ) {
        let Some(round) = self.rounds.get_mut(&key).filter(|it| it.awaits(from, ballot)) else {
            return;
        };
        let Phase::Preparing { own, others } = &mut round.phase else { return };
        others.extend(held.unwrap_or_else(|| own.clone()));
        round.answered.push(from);
        if round.answered.len() >= self.charter.membership.quorum() {
            self.propose(key);
        }
    }

    /// Builds on whatever a quorum holds, so another's value is finished and then edited.
    fn propose(&mut self, key: Key) {
        let reminder = self.reminder();
        let Some(round) = self.rounds.get_mut(&key) else { return };
        let Phase::Preparing { own, others } = &round.phase else { return };
        let Ok(prior) = Held::prevailing(own.iter().chain(others)) else { return };
        let before = prior.as_ref().and_then(|held| held.proposal.content.as_ref());
        let mut marks = prior.as_ref().map_or(Vec::new(), |held| held.proposal.marks.clone());
        let mut content = before.cloned();
        if !round.attempts.iter().any(|(ballot, _)| marks.contains(ballot)) {
            let outcomes = round.run(&mut content);
            round.attempts.push((round.ballot, outcomes));
            marks.retain(|it| {
                it.proposer != self.me && self.charter.membership.is_voter(it.proposer)
            });
            marks.push(round.ballot);
            let version = |content: Option<&Content>| content.map(|it| it.version);
            // An earlier attempt could still take effect, unless this one overwrites it.
            let is_mere_read = round.attempts.len() == 1
                && version(content.as_ref()) == version(before)
                && prior.as_ref().is_none_or(|held| held.is_chosen)
                && (before.is_some() || round.taken == 1);
            if is_mere_read {
                prior.iter().for_each(|chosen| _ = self.acceptor.copy(&key, chosen));
                return self.finish(key, &marks, content.as_ref());
            }
        }
        round.phase = Phase::Accepting(Proposal::new(&key, round.ballot, marks, content).into());
        round.begin(reminder);
        round.ask(&key, &mut self.post, &self.charter);
    }

    pub(super) fn on_accepted(&mut self, from: Incarnation, key: Key, ballot: Ballot) {
        let Some(round) = self.rounds.get_mut(&key).filter(|it| it.awaits(from, ballot)) else {
            return;
        };
        let Phase::Accepting(proposal) = &round.phase else { return };
        round.answered.push(from);
        if round.answered.len() < self.charter.membership.quorum() {
            return;
        }
        let proposal = proposal.clone();
        if key != CHARTER_KEY {
            let commit = Note::Commit { key: key.clone(), ballot };
            self.post.ask(&self.charter.membership, |voter| voter == self.me, commit);
            self.acceptor.copy(&key, &Held { proposal: proposal.clone(), is_chosen: true });
        }
        self.finish(key, &proposal.marks, proposal.content.as_ref());
    }

    fn finish(&mut self, key: Key, marks: &[Ballot], content: Option<&Content>) {
        let Some(mut round) = self.rounds.remove(&key) else { return };
        let attempt = round.attempts.drain(..).find(|(ballot, _)| marks.contains(ballot));
        let mut outcomes = attempt.into_iter().flat_map(|(_, outcomes)| outcomes);
        let mut surveys = Vec::new();
        for (task, _) in round.tasks.drain(..round.taken) {
            self.load.remove(task.bytes());
            match task {
                Task::Edit(_, waiter) => {
                    let outcome = outcomes.next().expect("each edit has an outcome");
                    self.events.push(Event::Answer(waiter, Answer::Edited(outcome)));
                }
                Task::Settle(survey) => surveys.push(survey),
                Task::Amend(_) => {}
            }
        }
        self.go_on(&key, round);
        surveys.into_iter().for_each(|survey| self.on_settled(survey, &key, content));
        if let Some(content) = content.filter(|_| key == CHARTER_KEY) {
            self.adopt(postcard::from_bytes(&content.value).expect("its checksum was checked"));
        }
    }

    fn go_on(&mut self, key: &Key, round: Round<E, W>) {
        if !round.tasks.is_empty() {
            let next = Round { attempts: vec![], phase: Phase::Ready, rejections: 0, ..round };
            self.rounds.insert(key.clone(), next);
            self.ready.push(key.clone());
        }
    }

    /// The first rejection may mean only that this member's clock was behind.
    pub(super) fn on_reject(
        &mut self,
        from: Incarnation,
        key: Key,
        ballot: Ballot,
        is_of_accept: bool,
    ) {
        let Some(round) = self.rounds.get_mut(&key).filter(|it| it.awaits(from, ballot)) else {
            return;
        };
        if !matches!(
            (&round.phase, is_of_accept),
            (Phase::Preparing { .. }, false) | (Phase::Accepting(_), true)
        ) {
            return;
        }
        round.rejections += 1;
        let jitter = (ballot.round ^ self.me.0) % round.rejections.min(8);
        (round.phase, round.reminder) = (Phase::Yielding, Reminder::after(self.now, 1 + jitter));
        if round.rejections == 1 && !is_of_accept {
            self.resume(key);
        }
    }

    pub(super) fn resume(&mut self, key: Key) {
        if let Some(round) =
            self.rounds.get_mut(&key).filter(|it| matches!(it.phase, Phase::Yielding))
        {
            round.phase = Phase::Ready;
            self.ready.push(key);
        }
    }

    /// No vote of an earlier epoch counts.
    pub(super) fn restart_rounds(&mut self) {
        let amending = self.rounds.remove(&CHARTER_KEY).into_iter().flat_map(|round| round.tasks);
        amending.for_each(|(task, _)| self.load.remove(task.bytes()));
        self.rounds.values_mut().for_each(|round| round.phase = Phase::Ready);
        self.ready = self.rounds.keys().cloned().collect();
    }

    pub(super) fn tick_rounds(&mut self) {
        let now = self.now;
        let is_late = |task: &mut (_, u64)| task.1 <= now;
        let late = self.rounds.extract_if(|_, round| round.tasks.front_mut().is_some_and(is_late));
        for (key, mut round) in late.collect::<Vec<_>>() {
            // Edits that have been proposed together must not run again apart.
            let proposed = if round.attempts.is_empty() { 0 } else { round.taken };
            let count = round.tasks.partition_point(|task| task.1 <= now).max(proposed);
            for (task, _) in round.tasks.drain(..count) {
                self.load.remove(task.bytes());
                if let Task::Edit(_, waiter) = task {
                    self.events.push(Event::Answer(waiter, Answer::TimedOut));
                }
            }
            self.go_on(&key, round);
        }
        let is_voter = self.is_voter();
        for (key, round) in self.rounds.iter_mut().filter(|_| is_voter) {
            if !round.reminder.is_due(now) {
                continue;
            }
            round.ask(key, &mut self.post, &self.charter);
            if let Phase::Yielding = round.phase {
                round.phase = Phase::Ready;
                self.ready.push(key.clone());
            }
        }
    }
}

impl<E: Edit, W> Round<E, W> {
    fn begin(&mut self, reminder: Reminder) {
        self.answered.clear();
        self.reminder = reminder;
    }

    fn awaits(&self, from: Incarnation, ballot: Ballot) -> bool {
        self.ballot == ballot && !self.answered.contains(&from)
    }

    fn ask(&self, key: &Key, post: &mut super::post::Post, charter: &Charter) {
        let (key, ballot) = (key.clone(), self.ballot);
        let note = match &self.phase {
            Phase::Preparing { own, .. } => {
                let known = own.as_ref().map(Held::likeness);
                Note::Prepare { key, ballot, versions: self.taken as u64, known }
            }
            Phase::Accepting(proposal) => Note::Accept { key, proposal: proposal.clone() },
            Phase::Ready | Phase::Yielding => return,
        };
        post.ask(&charter.membership, |voter| self.answered.contains(&voter), note);
    }

    fn run(&self, content: &mut Option<Content>) -> Vec<E::Outcome> {
        let versions = self.ballot.round + 1 - self.taken as u64..=self.ballot.round;
        let run = |((task, _), version): (&(Task<E, W>, u64), u64)| match task {
            Task::Edit(edit, _) => Some(edit.run(content, version)),
            Task::Settle(_) => None,
            Task::Amend(charter) => {
                let value = postcard::to_extend(charter, Vec::new()).expect("a vector has room");
                content.get_or_insert(Content { version, value: value.into() });
                None
            }
        };
        self.tasks.iter().zip(versions).filter_map(run).collect()
    }
}
