//! Replicas that turn on a `BftCluster`. Each runs the real code, and has its messages changed with
//! its own key.

use std::time::Duration;

use fastrand::Rng;
use quorate_protocols::pbft::{Certificate, Claim, Message, Mischief, NULL, Testimony, ViewChange};
use quorate_protocols::{Identity, Incarnation, Signed};
use quorate_replica::Participant;
use quorate_replica::{Envelope, Image};
use quorate_services::StateMachine;

use crate::machine::Machine;
use crate::subjects::Simulated;
use crate::world::{World, pick};

const OVERHEARD_MAX: usize = 500;
/// Short of every time-out.
const CRAWL: Duration = Duration::from_millis(300);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treason {
    /// To the manager too, about its peers.
    Lie,
    Equivocate,
    /// To everybody, or to some.
    Mute,
    /// What it has sent or been sent. It also answers reads with the oldest state that it knows.
    Replay,
    BadViewChanges,
    BadSnapshots,
    /// A second process has its key and a copy of its disk. Each talks to some of the others.
    Twin,
    /// It takes the requests of one gateway alone.
    Censor,
    Crawl,
}

pub struct Traitor {
    pub treason: Treason,
    identity: Identity,
    /// One bit for each seat: those that it is mute to, or that meet its twin.
    others: u64,
    twin: Option<usize>,
    overheard: Vec<Message>,
    oldest_answer: Option<Message>,
}

impl Treason {
    pub const ALL: [Self; 9] = {
        use Treason::*;
        [Lie, Equivocate, Mute, Replay, BadViewChanges, BadSnapshots, Twin, Censor, Crawl]
    };

    pub fn name(self) -> &'static str {
        match self {
            Self::Lie => "liars",
            Self::Equivocate => "equivocators",
            Self::Mute => "mutes",
            Self::Replay => "replayers",
            Self::BadViewChanges => "forgers of view changes",
            Self::BadSnapshots => "forgers of snapshots",
            Self::Twin => "twins",
            Self::Censor => "censors",
            Self::Crawl => "crawlers",
        }
    }
}

pub fn opened(bytes: &[u8]) -> Option<Message> {
    match postcard::from_bytes(bytes).ok()? {
        Envelope::Message(message) => Some(message),
        Envelope::Heartbeat(_) => None,
    }
}

pub fn sealed(message: &Message) -> Vec<u8> {
    postcard::to_stdvec(&Envelope::Message(message)).expect("a message encodes")
}

impl Traitor {
    fn singles_out(&self, seat: usize) -> bool {
        self.others & (1 << seat) != 0
    }

    fn overhear(&mut self, message: &Message, rng: &mut Rng) {
        if self.overheard.len() == OVERHEARD_MAX {
            self.overheard.swap_remove(rng.usize(..OVERHEARD_MAX));
        }
        self.overheard.push(message.clone());
    }

    fn forge(&self, honest: &Signed<ViewChange>, rng: &mut Rng) -> Signed<ViewChange> {
        let mut forged = honest.statement.clone();
        let (view, base) = (pick(rng, [forged.view - 1, u64::MAX]), forged.stable_slot());
        let claim = |slot, request| Testimony {
            slot,
            prepared: Some((view, request)),
            accepted: vec![(view, request)],
        };
        match rng.u8(..4) {
            0 => forged.slots.clear(),
            1 => forged.slots = (base + 1..base + 64).map(|slot| claim(slot, NULL)).collect(),
            2 => forged.slots = (base + 1..base + 64).map(|slot| claim(slot, [7; 32])).collect(),
            _ => forged.stable.iter_mut().for_each(|stable| stable.claim.slot += 64),
        }
        Signed { by: honest.by, ..self.identity.sign(forged) }
    }

    fn spoil_view_change(&self, message: &mut Message, rng: &mut Rng) {
        match message {
            Message::ViewChange(signed) => *signed = self.forge(signed, rng),
            Message::NewView(signed) if signed.by == self.identity.incarnation => {
                let mut new_view = signed.statement.clone();
                let all = &mut new_view.view_changes;
                let at = rng.usize(..all.len());
                match rng.u8(..4) {
                    0 => drop(all.remove(at)),
                    1 => *all = vec![all[at].clone(); all.len()],
                    2 => all[at] = self.forge(&all[at], rng),
                    _ => {}
                }
                *signed = self.identity.sign(new_view);
            }
            Message::Standing(standing) if rng.u8(..8) == 0 => {
                *message = Message::Wish(standing.view + rng.u64(1..100))
            }
            _ => {}
        }
    }
}

impl<P: Simulated> World<P> {
    pub fn traitor_at(&self, seat: usize) -> Option<&Traitor> {
        self.traitors.get(&self.machines[seat].incarnation)
    }

    pub fn corrupt_replica(&mut self, seat: usize) {
        let machine = &mut self.machines[seat];
        let Some(identity) = machine.process.as_ref().map(|it| it.identity.clone()) else { return };
        if self.traitors.contains_key(&machine.incarnation) {
            return;
        }
        machine.impair();
        let treason = self.favourite_treason.filter(|_| self.rng.bool());
        let treason = treason.unwrap_or(pick(&mut self.rng, Treason::ALL));
        let twin = (treason == Treason::Twin).then(|| self.split(seat));
        let others =
            if treason == Treason::Mute && self.rng.bool() { u64::MAX } else { self.rng.u64(..) };
        self.checks.tally.note(treason.name(), 1);
        let incarnation = identity.incarnation;
        let traitor =
            Traitor { treason, identity, others, twin, overheard: vec![], oldest_answer: None };
        self.traitors.insert(incarnation, traitor);
    }

    fn split(&mut self, seat: usize) -> usize {
        let original = &self.machines[seat];
        let (name, disk) = (original.name.clone(), original.disk.copy());
        let (duty, impaired) = (original.duty, original.impaired);
        self.machines.push(Machine { name, disk, impaired, ..Machine::new(seat, duty) });
        self.boot(self.machines.len() - 1);
        self.machines.len() - 1
    }

    pub fn reshuffle_traitors(&mut self) {
        for traitor in self.traitors.values_mut().filter(|it| it.others != u64::MAX) {
            traitor.others = self.rng.u64(..);
        }
    }

    /// The twins end, and the rest behave from now on.
    pub fn end_treason(&mut self) {
        self.traitors.clear();
        for twin in &mut self.machines[self.seats..] {
            (twin.process, twin.incarnation) = (None, Incarnation::default());
            twin.generation += 1;
        }
    }

    /// Whether it could hold up some clients for ever, if it stayed the primary.
    pub fn is_obstructive(&self, primary: Incarnation) -> bool {
        let treason = self.traitors.get(&primary).map(|traitor| traitor.treason);
        matches!(treason, Some(Treason::Censor | Treason::Crawl | Treason::Equivocate))
    }

    /// The process that `peer` meets when it reaches for the member in `seat`.
    pub fn face_of(&self, seat: usize, peer: usize) -> usize {
        let traitor = self.traitor_at(seat).filter(|traitor| traitor.singles_out(peer));
        traitor.and_then(|traitor| traitor.twin).unwrap_or(seat)
    }

    /// Gives how long to hold the message, or `None` to drop it.
    pub fn betray(&mut self, from: usize, to: usize, bytes: &mut Vec<u8>) -> Option<Duration> {
        let receiver = self.machines[to].incarnation;
        let favoured = self.seats - 1;
        if let Some(traitor) = self.traitors.get_mut(&receiver) {
            match (traitor.treason, opened(bytes)) {
                (Treason::Censor, Some(Message::Chunk(_))) if from != favoured => return None,
                (Treason::Replay, Some(message)) => traitor.overhear(&message, &mut self.rng),
                _ => {}
            }
        }
        let machine = &mut self.machines[from];
        let Some(traitor) = self.traitors.get_mut(&machine.incarnation) else {
            return Some(Duration::ZERO);
        };
        let is_unheard = match traitor.treason {
            Treason::Mute => traitor.singles_out(to),
            Treason::Twin => traitor.singles_out(to) != (traitor.twin == Some(from)),
            _ => false,
        };
        let Some(mut message) = opened(bytes).filter(|_| !is_unheard) else {
            return (!is_unheard).then_some(Duration::ZERO);
        };
        let membership = machine.replica()?.membership();
        match (traitor.treason, &mut message) {
            (Treason::Lie, it) => Mischief::Lie.alter(&traitor.identity, membership, receiver, it),
            (Treason::Equivocate, it) => {
                Mischief::Equivocate.alter(&traitor.identity, membership, receiver, it)
            }
            (Treason::BadViewChanges, it) => traitor.spoil_view_change(it, &mut self.rng),
            (Treason::Crawl, Message::PrePrepare(_)) => return Some(CRAWL),
            (Treason::Replay, &mut Message::ReadAt { id, .. }) => {
                if let Message::ReadAt { slot, state, .. } =
                    *traitor.oldest_answer.get_or_insert(message.clone())
                {
                    message = Message::ReadAt { id, slot, state };
                }
            }
            (Treason::Replay, it) => {
                traitor.overhear(it, &mut self.rng);
                if self.rng.bool() {
                    let old = sealed(&traitor.overheard[self.rng.usize(..traitor.overheard.len())]);
                    let sender = machine.incarnation;
                    self.deliver(sender, to, old, Duration::ZERO);
                }
            }
            _ => {}
        }
        *bytes = sealed(&message);
        Some(Duration::ZERO)
    }

    /// A wrong state, with the true certificate or with one that the donor has signed for all.
    pub fn spoil_snapshot(&mut self, donor: usize, image: &mut Image<P::State>) {
        let is_forged = self.rng.bool();
        let traitor = self
            .traitor_at(donor)
            .filter(|it| matches!(it.treason, Treason::Lie | Treason::BadSnapshots));
        let Some(traitor) = traitor.filter(|_| image.machine.diverge()) else { return };
        let state = image.digest().0;
        if let Some(Certificate { claim, signatures }) =
            image.checkpoint.certificate.as_mut().filter(|_| is_forged)
        {
            *claim = Claim { state, ..*claim };
            signatures.iter_mut().for_each(|it| it.1 = traitor.identity.sign(*claim).signature);
        }
        self.checks.tally.note("bad snapshots offered", 1);
    }
}
