//! A mesh of failure detectors, on a fake clock and network. The datagrams are the real bytes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::net::{Ipv4Addr, SocketAddr};
use std::ops::{Range, RangeInclusive};
use std::time::Duration;

use fastrand::Rng;
use quorate_protocols::detector::Timing;
use quorate_protocols::mesh::{
    Change, DATAGRAM_BYTES_MAX, Dropped, Entry, Mesh, Outgoing, Roster, Seal, State,
};

pub const SEAL: Seal = Seal { cluster: 7, key: [9; 32] };
/// Of IPv4 and UDP.
const HEADER_BYTES: u64 = 28;
/// What the wall clock shows at the start, in milliseconds, from which boots are numbered.
const EPOCH: u64 = 1_800_000_000_000;

pub struct MeshWorld {
    pub now: Duration,
    pub rng: Rng,
    pub seats: Vec<MeshSeat>,
    pub roster: Roster,
    pub loss_percent: u8,
    pub duplicate_percent: u8,
    pub latency: RangeInclusive<Duration>,
    /// Pairs of seats: nothing gets from the first to the second.
    pub cuts: BTreeSet<(usize, usize)>,
    /// While it is `Some`, every datagram is noted here, with its sender and receiver.
    pub wiretap: Option<Vec<(usize, usize, Vec<u8>)>>,
    queue: BinaryHeap<Reverse<(Duration, usize, Option<Arrival>)>>,
}

type Arrival = (SocketAddr, Vec<u8>);

#[derive(Default)]
pub struct MeshSeat {
    pub mesh: Option<Mesh>,
    pub changes: Vec<(Duration, Change)>,
    pub dropped: BTreeMap<Dropped, u64>,
    /// With their headers.
    pub sent_bytes: u64,
    /// Each move to another pod changes its address.
    moves: u16,
    starts: i64,
    /// What waits in its socket while it is frozen.
    frozen: Option<Vec<Arrival>>,
    wake: Option<Duration>,
}

pub fn name(seat: usize) -> String {
    format!("m{seat}")
}

impl MeshWorld {
    /// A mesh that has started and settled, with nothing in its members' `changes`.
    pub fn settled(size: usize, seed: u64) -> Self {
        let mut world = Self {
            now: Duration::ZERO,
            rng: Rng::with_seed(seed),
            seats: Vec::new(),
            roster: Roster { timing: Timing::DEFAULT, autodiscovery: false, members: vec![] },
            loss_percent: 0,
            duplicate_percent: 0,
            latency: Duration::from_micros(200)..=Duration::from_millis(2),
            cuts: BTreeSet::new(),
            wiretap: None,
            queue: BinaryHeap::new(),
        };
        world.resize(size);
        (0..size).for_each(|seat| world.enrol(seat));
        world.run(Duration::from_secs(5));
        let changes = world.take_changes();
        assert!(changes.iter().all(|(_, change)| matches!(change, Change::Joined { .. })));
        assert_eq!(changes.len(), size * size, "everybody sees everybody join");
        world
    }

    /// Starts the seats that are new, and changes the roster without telling anybody.
    pub fn resize(&mut self, size: usize) {
        self.seats.resize_with(size.max(self.seats.len()), MeshSeat::default);
        (self.roster.members.len()..size).for_each(|seat| self.start(seat));
        let entry = |seat| {
            let address = Some(self.address(seat));
            let started = Some(self.seats[seat].starts);
            Entry { name: name(seat), address, started, ..Entry::default() }
        };
        self.roster.members = (0..size).map(entry).collect();
    }

    pub fn start(&mut self, seat: usize) {
        self.start_with_clock(seat, EPOCH + self.now.as_millis() as u64);
    }

    pub fn start_with_clock(&mut self, seat: usize, millis: u64) {
        self.seats[seat].mesh = Some(Mesh::new(&name(seat), millis, SEAL));
        self.seats[seat].starts += 1;
        if let Some(entry) = self.roster.members.get_mut(seat) {
            entry.started = Some(self.seats[seat].starts);
        }
        self.turn(seat, |_, _| {});
    }

    /// Gives it another address, in the roster too.
    pub fn relocate(&mut self, seat: usize) {
        self.seats[seat].moves += 1;
        self.roster.members[seat].address = Some(self.address(seat));
    }

    pub fn enrol(&mut self, seat: usize) {
        let roster = self.roster.clone();
        self.turn(seat, |mesh, now| mesh.enrol(roster, now));
    }

    pub fn kill(&mut self, seat: usize) {
        (self.seats[seat].mesh, self.seats[seat].frozen) = (None, None);
    }

    /// As on SIGTERM.
    pub fn stop(&mut self, seat: usize) {
        self.turn(seat, Mesh::leave);
        self.run_until(Duration::from_secs(1), |world| world.mesh(seat).has_spread_its_news());
        self.kill(seat);
    }

    pub fn freeze(&mut self, seat: usize) {
        self.seats[seat].frozen.get_or_insert_default();
    }

    /// Its timers fire before it reads its socket, which is the worse order.
    pub fn thaw(&mut self, seat: usize) {
        let waiting = self.seats[seat].frozen.take().unwrap_or_default();
        self.turn(seat, |_, _| {});
        waiting.into_iter().for_each(|arrival| self.arrive(seat, arrival));
    }

    /// Hands it a datagram, as if from `from`.
    pub fn deliver(&mut self, from: usize, to: usize, bytes: &[u8]) {
        self.arrive(to, (self.address(from), bytes.to_vec()));
    }

    pub fn run(&mut self, time: Duration) {
        let end = self.now + time;
        while let Some(Reverse((at, ..))) = self.queue.peek()
            && *at <= end
        {
            let Reverse((at, seat, arrival)) = self.queue.pop().expect("it was just seen");
            self.now = at;
            match arrival {
                Some(arrival) => self.arrive(seat, arrival),
                None if self.seats[seat].wake.take_if(|wake| *wake == at).is_some() => {
                    self.turn(seat, |_, _| {});
                }
                None => {}
            }
        }
        self.now = end;
    }

    /// Gives the time that it took, or `None` if the goal was not met within `limit`.
    pub fn run_until(
        &mut self,
        limit: Duration,
        is_met: impl Fn(&Self) -> bool,
    ) -> Option<Duration> {
        let began = self.now;
        while !is_met(self) {
            if self.now >= began + limit {
                return None;
            }
            self.run(Duration::from_millis(10));
        }
        Some(self.now - began)
    }

    pub fn mesh(&self, seat: usize) -> &Mesh {
        self.seats[seat].mesh.as_ref().expect("it is running")
    }

    /// The seats whose processes run.
    pub fn running(&self) -> impl Iterator<Item = usize> {
        let runs =
            |seat: &usize| self.seats[*seat].mesh.is_some() && self.seats[*seat].frozen.is_none();
        (0..self.seats.len()).filter(runs)
    }

    /// Whether each of the `viewers` lists exactly the roster, with only these suspected.
    pub fn agree(&self, mut viewers: impl Iterator<Item = usize>, suspected: Range<usize>) -> bool {
        let state = |seat| if suspected.contains(&seat) { State::Suspected } else { State::Alive };
        let expected: BTreeMap<_, _> =
            (0..self.roster.members.len()).map(|seat| (name(seat), state(seat))).collect();
        viewers.all(|viewer| {
            let members = self.mesh(viewer).members().into_iter();
            members.map(|member| (member.name, member.state)).eq(expected.clone())
        })
    }

    /// What each seat has announced since the last call.
    pub fn take_changes(&mut self) -> Vec<(usize, Change)> {
        let seats = self.seats.iter_mut().enumerate();
        seats.flat_map(|(at, seat)| seat.changes.drain(..).map(move |it| (at, it.1))).collect()
    }

    fn address(&self, seat: usize) -> SocketAddr {
        (Ipv4Addr::from_bits(seat as u32), self.seats[seat].moves).into()
    }

    fn arrive(&mut self, seat: usize, (source, bytes): Arrival) {
        if let Some(socket) = &mut self.seats[seat].frozen {
            return socket.push((source, bytes));
        }
        let mut outcome = Ok(());
        self.turn(seat, |mesh, now| outcome = mesh.receive(source, &bytes, now));
        if let Err(dropped) = outcome {
            *self.seats[seat].dropped.entry(dropped).or_default() += 1;
        }
    }

    fn turn(&mut self, at: usize, input: impl FnOnce(&mut Mesh, Duration)) {
        let (seat, now) = (&mut self.seats[at], self.now);
        let (Some(mesh), None) = (&mut seat.mesh, &seat.frozen) else { return };
        input(mesh, now);
        mesh.poll(now);
        seat.changes.extend(mesh.changes.drain(..).map(|change| (now, change)));
        if let Some(due) = mesh.next_due() {
            assert!(due > now, "a poll leaves nothing due");
            if seat.wake.is_none_or(|wake| due < wake) {
                seat.wake = Some(due);
                self.queue.push(Reverse((due, at, None)));
            }
        }
        for outgoing in std::mem::take(&mut mesh.outbox) {
            self.transmit(at, outgoing);
        }
    }

    fn transmit(&mut self, from: usize, Outgoing { address, bytes, .. }: Outgoing) {
        assert!(bytes.len() <= DATAGRAM_BYTES_MAX);
        self.seats[from].sent_bytes += bytes.len() as u64 + HEADER_BYTES;
        let SocketAddr::V4(v4) = address else { unreachable!("every seat has an IPv4 address") };
        let to = v4.ip().to_bits() as usize;
        if let Some(wiretap) = &mut self.wiretap {
            wiretap.push((from, to, bytes.clone()));
        }
        let is_lost = self.rng.u8(..100) < self.loss_percent;
        if is_lost || address != self.address(to) || self.cuts.contains(&(from, to)) {
            return;
        }
        let copies = 1 + usize::from(self.rng.u8(..100) < self.duplicate_percent);
        for bytes in std::iter::repeat_n(bytes, copies) {
            let micros = self.latency.start().as_micros()..=self.latency.end().as_micros();
            let at = self.now + Duration::from_micros(self.rng.u128(micros) as u64);
            self.queue.push(Reverse((at, to, Some((self.address(from), bytes)))));
        }
    }
}
