//! Whatever one replica sends, the others and the gateway stay up, stay small and stay right.

use std::cell::RefCell;
use std::rc::Rc;

use fastrand::Rng;
use quorate_protocols::pbft::{
    CHUNK_BYTES_MAX, Certificate, Chunk, Claim, Content, Hash, Message, NULL, NewView, Outcome,
    Proposal, Request, Standing, Testimony, ViewChange, Vote,
};
use quorate_protocols::{Identity, Signed};
use quorate_services::StateMachine;
use quorate_services::kv::{Command, Store, pb};

use crate::cluster::{Cluster, GATEWAY, id, identity, put, sealed};

/// The first primary, so that its signatures count.
const TRAITOR: usize = 0;
const VICTIMS: [usize; 4] = [1, 2, 3, GATEWAY];

struct Forger {
    rng: Rng,
    me: Identity,
    /// A slot and a view that the cluster is near.
    near: [u64; 2],
}

impl Forger {
    fn number(&mut self, near: u64) -> u64 {
        match self.rng.u8(..8) {
            0 => self.rng.choice([0, 1, 1 << 32, (1 << 32) - 1, u64::MAX - 1, u64::MAX]).unwrap(),
            1 => self.rng.u64(..),
            2 => near + self.rng.u64(..2000),
            _ => (near + self.rng.u64(..4)).saturating_sub(1),
        }
    }

    fn slot(&mut self) -> u64 {
        self.number(self.near[0])
    }

    fn view(&mut self) -> u64 {
        self.number(self.near[1])
    }

    fn hash(&mut self) -> Hash {
        if self.rng.bool() { NULL } else { std::array::from_fn(|_| self.rng.u8(..)) }
    }

    fn several<T>(&mut self, most: usize, one: fn(&mut Self) -> T) -> Vec<T> {
        (0..self.rng.usize(..=most)).map(|_| one(self)).collect()
    }

    fn vote(&mut self) -> Vote {
        let proposal = Proposal { view: self.view(), slot: self.slot(), request: self.hash() };
        Vote { proposal, signature: self.rng.bool().then(|| self.me.sign(proposal).signature) }
    }

    fn claim(&mut self) -> Signed<Claim> {
        let claim = Claim {
            epoch: self.number(1),
            slot: self.slot(),
            state: self.hash(),
            bytes: self.slot(),
        };
        self.me.sign(claim)
    }

    fn certificate(&mut self) -> Certificate {
        let Signed { statement: claim, signature, .. } = self.claim();
        Certificate {
            claim,
            signatures: (0..self.rng.usize(..6)).map(|by| (id(by), signature)).collect(),
        }
    }

    fn view_change(&mut self) -> Signed<ViewChange> {
        let slots = self.several(70, |it| Testimony {
            slot: it.slot(),
            prepared: it.rng.bool().then(|| (it.view(), it.hash())),
            accepted: it.several(3, |it| (it.view(), it.hash())),
        });
        let stable = self.rng.bool().then(|| self.certificate());
        let view_change = ViewChange { view: self.view(), stable, slots };
        self.me.sign(view_change)
    }

    /// Whole requests under a stolen pass, and pieces of ones that never end.
    fn chunk(&mut self) -> Chunk {
        let mut body = vec![0; CHUNK_BYTES_MAX - 1];
        body[..8].copy_from_slice(&self.rng.u64(..).to_le_bytes());
        let forger = Identity { pass: identity(GATEWAY).pass, ..self.me.clone() };
        let (digest, request) = Request::signed(&forger, &Content::Data(body.into()));
        let whole = request.chunks(digest).next().unwrap();
        match self.rng.u8(..3) {
            0 => whole,
            1 => Chunk {
                length: 40 * CHUNK_BYTES_MAX,
                index: self.rng.usize(..39),
                request: [self.rng.u8(..20); 32],
                ..whole
            },
            _ => Chunk { length: self.slot() as usize, index: self.slot() as usize, ..whole },
        }
    }

    fn message(&mut self) -> Message {
        match self.rng.u8(..20) {
            0 => Message::Fetch(self.slot(), self.hash()),
            1 => Message::PrePrepare(self.vote()),
            2 => Message::Prepare(self.vote()),
            3 => Message::Commit(self.vote().proposal),
            4 => Message::Executed(self.several(300, |it| Outcome {
                slot: it.slot(),
                request: it.hash(),
                state: NULL,
            })),
            5 => Message::Checkpoint(self.claim()),
            6 => Message::Stable(self.certificate()),
            7 => Message::Wish(self.view()),
            8 => Message::ViewChange(self.view_change()),
            9 => {
                let new_view =
                    NewView { view: self.view(), view_changes: self.several(4, Self::view_change) };
                Message::NewView(self.me.sign(new_view))
            }
            10 => Message::Standing(Standing {
                view: self.view(),
                is_active: self.rng.bool(),
                stable: self.slot(),
                executed: self.slot(),
            }),
            11 => Message::Read(self.rng.u128(..)),
            12 => Message::ReadAt {
                id: (1 << 64) + self.rng.u128(..50),
                slot: self.slot(),
                state: self.hash(),
            },
            13 => Message::Nominate(id(self.rng.usize(..5))),
            14 => Message::Synced(self.slot()),
            _ => Message::Chunk(self.chunk()),
        }
    }
}

fn mangle(bytes: &mut Vec<u8>, rng: &mut Rng) {
    for _ in 0..rng.usize(1..4) {
        let (at, reach) = (rng.usize(..bytes.len()), rng.usize(1..12));
        match rng.u8(..4) {
            0 => bytes.truncate(at + 1),
            1 => bytes[at..].iter_mut().take(reach).for_each(|byte| *byte = 0xff),
            _ => bytes[at] = rng.u8(..),
        }
    }
}

#[test]
fn no_message_panics_a_member_or_grows_it_without_bound() {
    let mut cluster = Cluster::new();
    let mut forger = Forger { rng: Rng::with_seed(1), me: identity(TRAITOR), near: [0; 2] };
    let overheard = Rc::new(RefCell::new(vec![Message::Wish(0); 64]));
    let (kept, mut rng) = (overheard.clone(), forger.rng.fork());
    cluster.filter(move |from, to, message| {
        kept.borrow_mut()[rng.usize(..64)] = message.clone();
        from != TRAITOR && to != TRAITOR
    });
    let mut siege = |rounds: u32| {
        for round in 0..rounds {
            forger.near = [cluster.applied()[1] + 1, cluster.replicas[1].status().term - 1];
            for _ in 0..100 {
                let mut bytes = match forger.rng.u8(..4) {
                    0 => sealed(&overheard.borrow()[forger.rng.usize(..64)]),
                    _ => sealed(&forger.message()),
                };
                if forger.rng.u8(..4) == 0 {
                    mangle(&mut bytes, &mut forger.rng);
                }
                VICTIMS.iter().for_each(|victim| cluster.deliver(TRAITOR, *victim, &bytes));
            }
            // A flood mostly comes faster than the ticks that clear things away.
            cluster.run(u32::from(round % 4 == 0));
            if round % 10 == 0 {
                assert!(cluster.write(round.to_string()).is_some());
                assert_eq!(cluster.read().unwrap(), round.to_string());
            }
        }
    };
    let filling = allocation_counter::measure(|| siege(100));
    // Each victim is sent about 400 MB in this time.
    let later = allocation_counter::measure(|| siege(300));
    assert!(filling.bytes_max < 128 << 20, "{filling:?}");
    assert!(later.bytes_max < 32 << 20, "{later:?}");
}

/// Its digest can be checked only once all of it has been read.
#[test]
fn no_snapshot_panics_its_reader() {
    let mut store = Store::default();
    let lease = Command::LeaseGrant(pb::LeaseGrantRequest { ttl: 5, id: 1 });
    let leased = Command::Put(pb::PutRequest { key: "l".into(), lease: 1, ..Default::default() });
    let delete =
        Command::DeleteRange(pb::DeleteRangeRequest { key: "k".into(), ..Default::default() });
    let compact = Command::Compact(pb::CompactionRequest { revision: 4, physical: true });
    let role = Command::RoleAdd(pb::Name { name: "r".into() });
    for command in [
        lease.encode(),
        put("a"),
        leased.encode(),
        put("b"),
        delete.encode(),
        put("c"),
        compact.encode(),
        role.encode(),
    ] {
        store.apply(&command).unwrap().unwrap();
    }
    let honest: Vec<Vec<u8>> = store.snapshot().map(Result::unwrap).collect();
    let mut rng = Rng::with_seed(1);
    for _ in 0..100_000 {
        let mut chunks = honest.clone();
        for _ in 0..rng.u8(1..4) {
            let at = rng.usize(..chunks.len());
            match rng.u8(..5) {
                0 => chunks.push(chunks[at].clone()),
                _ => mangle(&mut chunks[at], &mut rng),
            }
        }
        chunks
            .iter_mut()
            .skip(1)
            .filter(|chunk| chunk[0] == 0)
            .for_each(|it| mend_checksums(&mut it[1..]));
        if let Ok(restored) = Store::restore(chunks.into_iter()) {
            assert_eq!(restored.digest(), store.digest());
        }
    }
}

/// Each record has its length, and then its checksum, as four bytes.
fn mend_checksums(mut records: &mut [u8]) {
    while let Some((length, rest)) = records.split_first_chunk_mut()
        && let Some((record, rest)) =
            rest.split_at_mut_checked(u32::from_le_bytes(*length) as usize)
        && let Some((checksum, content)) = record.split_first_chunk_mut()
    {
        *checksum = crc32fast::hash(content).to_le_bytes();
        records = rest;
    }
}
