//! Sequences that random faults seldom make.

use super::*;
use crate::Member;

struct Set(Option<&'static str>);

impl Edit for Set {
    /// What the key held.
    type Outcome = Option<Bytes>;

    fn run(&self, content: &mut Option<Content>, version: u64) -> Option<Bytes> {
        let new = self.0.map(|value| Content { version, value: value.into() });
        std::mem::replace(content, new).map(|old| old.value)
    }

    fn bytes(&self) -> usize {
        0
    }
}

const KEY: Key = Bytes::from_static(b"k");

/// Syncs take no time. A note stays on its way until a test lets it pass.
struct Cluster {
    members: Vec<PerKey<Set, ()>>,
    on_the_way: Vec<(usize, usize, Message)>,
    answers: Vec<Answer<Option<Bytes>>>,
}

impl Cluster {
    fn of(size: u64) -> Self {
        let member = |n| Member { incarnation: Incarnation(n), voter: true, ..Member::default() };
        let membership = Membership::founding((0..size).map(member).collect());
        let charter = Charter { epoch: 0, membership, settings: Bytes::new() };
        let start = |n| PerKey::start(Incarnation(n), 1, charter.clone(), Learned::default());
        Self { members: (0..size).map(start).collect(), on_the_way: vec![], answers: vec![] }
    }

    fn flush(&mut self, at: usize) {
        let mut out = Effects::default();
        self.members[at].flush(&mut out);
        for (to, message) in out.messages.into_iter().chain(out.messages_after_sync) {
            let mut post = |message| self.on_the_way.push((at, to.0 as usize, message));
            match message {
                Message::Notes { epoch, clock, notes } if !notes.is_empty() => notes
                    .into_iter()
                    .for_each(|it| post(Message::Notes { epoch, clock, notes: vec![it] })),
                other => post(other),
            }
        }
        self.answers.extend(out.events.into_iter().map(|event| match event {
            Event::Answer((), answer) => answer,
            _ => panic!("{at} is sound"),
        }));
    }

    fn pass(&mut self, may: impl Fn(usize, usize, &Note) -> bool) {
        (0..self.members.len()).for_each(|at| self.flush(at));
        let is_let = |(from, to, message): &(usize, usize, Message)| match message {
            Message::Notes { notes, .. } => notes.iter().all(|note| may(*from, *to, note)),
            _ => true,
        };
        while let Some(at) = self.on_the_way.iter().position(is_let) {
            let (from, to, message) = self.on_the_way.remove(at);
            self.members[to].receive(Incarnation(from as u64), message, &mut Effects::default());
            self.flush(to);
        }
    }

    /// The others hear nothing of it.
    fn set(&mut self, among: &[usize], value: Option<&'static str>) {
        self.members[among[0]].edit(KEY, Set(value), ());
        self.pass(|from, to, _| among.contains(&from) && among.contains(&to));
        self.on_the_way.clear();
        assert!(matches!(self.answers.pop(), Some(Answer::Edited(_))));
    }

    fn learned(&self, at: usize) -> Option<Bytes> {
        Some(self.members[at].learned().get(&KEY)?.content.clone()?.value)
    }
}

#[test]
fn a_write_that_another_has_finished_and_replaced_does_not_run_again() {
    let mut cluster = Cluster::of(3);
    cluster.set(&[0, 1, 2], Some("old"));
    cluster.members[0].edit(KEY, Set(Some("first")), ());
    cluster.pass(|_, _, note| !matches!(note, Note::Accepted { .. }));
    cluster.on_the_way.clear();
    cluster.set(&[1, 2], Some("second"));
    for _ in 0..10 {
        cluster.members[0].tick(&mut Effects::default());
        cluster.pass(|_, _, _| true);
    }
    assert!(matches!(&cluster.answers[..], [Answer::Edited(Some(before))] if before == "old"));
    assert_eq!(cluster.learned(0).unwrap(), "second");
}

#[test]
fn a_sweep_does_not_mix_answers_from_before_a_delete_and_after_its_burial() {
    let mut cluster = Cluster::of(5);
    cluster.set(&[0, 1, 3], Some("deleted"));
    cluster.set(&[0, 3, 4], None);
    cluster.members.iter_mut().for_each(PerKey::greet_all);
    cluster.pass(|_, _, _| true);
    let tombstone = cluster.members[0].learned().get(&KEY).unwrap().clone();
    assert!(cluster.members[0].mourn(vec![(KEY, tombstone)]));
    cluster.pass(|_, to, _| to != 1);

    cluster.members[2].open_page();
    cluster.pass(|from, to, _| [from, to] == [2, 1] || [from, to] == [1, 2]);
    let is_survey = |note: &Note| matches!(note, Note::Survey { .. });
    cluster.pass(|_, _, note| !is_survey(note));
    let clock = cluster.members[0].clock;
    cluster.members[0].acceptor.raise_floor(clock);
    cluster.members[0].tick_funerals();
    cluster.pass(|_, to, note| !is_survey(note) && to != 2);
    assert!(cluster.members[3].learned().get(&KEY).is_none(), "it is not buried");
    cluster.pass(|_, _, note| !matches!(note, Note::Bury { .. }));

    assert_eq!(cluster.learned(2), None);
}

#[test]
fn catching_up_learns_a_write_whose_commit_is_late() {
    let mut cluster = Cluster::of(3);
    cluster.members[0].edit(KEY, Set(Some("acknowledged")), ());
    let is_commit = |note: &Note| matches!(note, Note::Commit { .. });
    cluster.pass(|_, to, note| to != 2 && !is_commit(note));
    assert!(matches!(cluster.answers.pop(), Some(Answer::Edited(None))));
    cluster.on_the_way.retain(|(_, to, _)| *to != 2);

    cluster.members[2].catch_up(());
    cluster.pass(|from, to, note| from != 0 && to != 0 && !matches!(note, Note::Prepare { .. }));
    cluster.pass(|_, _, note| is_commit(note));
    cluster.pass(|from, to, _| from != 0 && to != 0);

    assert!(matches!(cluster.answers[..], [Answer::CaughtUp]));
    assert_eq!(cluster.learned(2).unwrap(), "acknowledged");
}
