//! Clients that use any member, and the history of what they saw.

use std::time::Duration;

use quorate_harness::history::{self, Call, Operation, Outcome, Value};
use quorate_protocols::pbft::CHUNK_BYTES_MAX;
use quorate_replica::{Participant, Refusal};
use quorate_services::kv;

use crate::Bug;
use crate::checks::Failure;
use crate::subjects::{ReplyOf, Request, Simulated, Versions};
use crate::world::World;

const CLIENTS: u32 = 5;
/// The hot keys change this often, which keeps the checker's search small.
const OPERATIONS_PER_GENERATION: usize = 400;
const PATIENCE: Duration = Duration::from_millis(1500);

/// Who waits for a reply.
#[derive(Clone, Copy)]
pub enum Ticket {
    /// Its place in the history.
    Operation(usize),
    /// A grant or a renewal of the lease, sent at that time.
    Lease(i64, Duration),
    Nobody,
}

#[derive(Default)]
pub struct Clients {
    /// `None` was refused, and so certainly had no effect.
    history: Vec<Option<Operation>>,
    versions: Versions,
    pub completed: u64,
    pub are_stopped: bool,
    pub only_seat: Option<usize>,
    finished: u32,
}

impl Clients {
    pub fn are_idle(&self) -> bool {
        self.finished == CLIENTS
    }

    pub fn complete<P: Simulated>(
        &mut self,
        index: usize,
        reply: Result<ReplyOf<P>, Refusal>,
        at: Duration,
    ) {
        let entry = &mut self.history[index];
        match reply {
            Ok(reply) => {
                let operation = entry.as_mut().expect("a refused request gets no reply");
                assert_eq!(operation.outcome, Outcome::Unknown, "a request gets one reply");
                match P::reply(operation.call, reply, &mut self.versions) {
                    Some(reply) => operation.outcome = Outcome::Completed { at, reply },
                    None => *entry = None,
                }
                self.completed += 1;
            }
            Err(Refusal::NotVoter | Refusal::Overloaded) => *entry = None,
            Err(Refusal::TimedOut) => {}
        }
    }

    /// The acknowledged writes to keys that are written only once.
    pub fn ledger(&self) -> impl Iterator<Item = &str> {
        let acknowledged = self.history.iter().flatten().filter(|op| op.completed().is_some());
        acknowledged.map(|operation| &operation.key[..]).filter(|key| key.starts_with("ledger/"))
    }

    pub fn check_history(&self) -> Result<(), Failure> {
        let history: Vec<Operation> = self.history.iter().flatten().cloned().collect();
        history::check(&history)
            .map_err(|violation| Failure::Linearizability(violation.to_string()))
    }

    fn is_pending(&self, index: usize, now: Duration) -> bool {
        let operation = self.history[index].as_ref();
        operation.is_some_and(|op| op.completed().is_none() && now < op.invoked + PATIENCE)
    }
}

impl<P: Simulated> World<P> {
    pub fn start_clients(&mut self) {
        (0..CLIENTS).for_each(|client| self.step_client(client, None));
        if P::IS_BYZANTINE {
            self.put_in_chunks();
        }
    }

    fn put_in_chunks(&mut self) {
        let (seat, value) = (self.client_seat(), vec![self.rng.u8(..); 2 * CHUNK_BYTES_MAX].into());
        let put = kv::Command::Put(kv::pb::PutRequest {
            key: "large".into(),
            value,
            ..Default::default()
        });
        self.later_on(seat, Duration::ZERO, move |world| {
            world.turn(seat, |gateway| gateway.submit(put.encode(), Ticket::Nobody))
        });
        if self.is_stormy {
            self.after(Duration::from_secs(9), Self::put_in_chunks);
        }
    }

    fn step_client(&mut self, client: u32, mut awaited: Option<usize>) {
        if !awaited.is_some_and(|index| self.clients.is_pending(index, self.now)) {
            if self.clients.are_stopped {
                self.clients.finished += 1;
                return;
            }
            let seat = self.client_seat();
            awaited = self.machines[seat].replica().is_some().then(|| self.invoke(client, seat));
        }
        let pause = self.millis(1..=60);
        self.after(pause, move |world| world.step_client(client, awaited));
    }

    fn invoke(&mut self, client: u32, seat: usize) -> usize {
        let index = self.clients.history.len();
        let value = index as Value;
        let mut key = format!("hot/{}/{}", index / OPERATIONS_PER_GENERATION, self.rng.u8(..2));
        // These rest for long enough that their tombstones are buried, and are then used again.
        if !P::IS_ORDERED && self.rng.u8(..20) == 0 {
            key = format!("cold/{}", self.rng.u8(..24));
        }
        let call = match self.rng.u8(..12) {
            0..5 => Call::Get,
            5..7 => Call::Put(value),
            7..9 => {
                let mut earlier = self.clients.history.iter().rev().take(30).flatten();
                let expected = earlier.find_map(|op| op.call.written().filter(|_| op.key == key));
                Call::CompareAndSwap { expected, new: value }
            }
            9 => Call::Delete,
            _ => {
                key = format!("ledger/{index}");
                Call::Put(value)
            }
        };
        let (ticket, request) = (
            Ticket::Operation(index),
            P::request(key.clone().into(), call, &self.clients.versions),
        );
        let (invoked, outcome) = (self.now, Outcome::Unknown);
        self.clients.history.push(Some(Operation { client, key, call, invoked, outcome }));
        self.later_on(seat, Duration::ZERO, move |world| {
            let trusts_itself = world.bug == Some(Bug::ReadWithoutQuorum)
                && (P::IS_BYZANTINE || !P::IS_ORDERED || world.leads(seat));
            match request {
                Request::Read(query) if trusts_itself => {
                    world.try_turn(seat, |replica| replica.read_locally(query, ticket))
                }
                Request::Read(query) => world.turn(seat, |replica| replica.read(query, ticket)),
                Request::Write(command) => {
                    world.turn(seat, |replica| replica.submit(command, ticket))
                }
            }
        });
        index
    }
}
