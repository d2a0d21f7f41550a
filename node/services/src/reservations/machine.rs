//! The books as a [`StateMachine`]: commands, idempotency keys, digests and snapshots.

use std::convert::Infallible;
use std::iter;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::books::Books;
use super::{
    Action, Answer, Command, Date, KEYS_KEPT, Operation, Outcome, Refusal, Request, Terms, Vehicle,
};
use crate::table::{self, Rows, Table, encode};
use crate::{Damage, Digest, ScrubDepth, Settings, StateMachine, Usage};

const FORMAT_VERSION: u8 = 1;

#[derive(Clone, Default)]
pub struct Reservations {
    books: Books,
    settings: Option<Settings>,
    sequence: u64,
    /// By user and key: a hash of the request, and its answer.
    answers: Table<(String, String), ([u8; 32], Bytes)>,
    /// The same, by sequence, so that the oldest can go.
    keys: Table<u64, (String, String)>,
}

/// All of the state but the rows.
#[derive(Serialize, Deserialize)]
struct Preamble {
    format: u8,
    terms: Terms,
    last_ticket: u64,
    settings: Option<Settings>,
    sequence: u64,
}

impl Reservations {
    fn tables(&self) -> [&dyn Rows; 7] {
        let Books { vehicles, bookings, waits, holdings, budgets, .. } = &self.books;
        [vehicles, bookings, waits, holdings, budgets, &self.answers, &self.keys]
    }

    fn tables_mut(&mut self) -> [&mut dyn Rows; 7] {
        let Books { vehicles, bookings, waits, holdings, budgets, .. } = &mut self.books;
        [vehicles, bookings, waits, holdings, budgets, &mut self.answers, &mut self.keys]
    }

    fn preamble(&self) -> Vec<u8> {
        let Self { books: Books { terms, last_ticket, .. }, settings, sequence, .. } = self;
        let (terms, last_ticket) = (terms.clone(), *last_ticket);
        encode(&Preamble {
            format: FORMAT_VERSION,
            terms,
            last_ticket,
            settings: *settings,
            sequence: *sequence,
        })
    }

    fn quota(&self) -> u64 {
        self.settings.map_or(u64::MAX, |settings| settings.quota_bytes)
    }

    fn adopt(&mut self, mut terms: Terms) {
        let fleet = std::mem::take(&mut terms.fleet);
        let earlier = std::mem::take(&mut self.books.terms.offices);
        let is_first = earlier.is_empty();
        // A resource that is deleted and applied again may leave one out, which would strand its bookings.
        let omitted: Vec<_> =
            earlier.into_iter().filter(|it| !terms.offices.contains(it)).collect();
        terms.offices.extend(omitted);
        self.books.terms = terms;
        for (id, vehicle) in fleet.into_iter().filter(|_| is_first) {
            if self.books.check_vehicle_id(&id).is_ok() {
                self.books.vehicles.insert(id, vehicle);
            }
        }
    }

    fn answer(&mut self, Request { today, key, operation }: Request) -> Bytes {
        let Some(key) = key.filter(|_| !operation.action.is_listing()) else {
            let outcome = self.perform(&operation, today);
            return self.encoded(outcome);
        };
        let (key, hash) = ((operation.user.clone(), key), blake3::hash(&encode(&operation)).into());
        match self.answers.get(&key) {
            Some((first, answer)) if *first == hash => return answer.clone(),
            Some(_) => return self.encoded(Err(Refusal::KeyReused)),
            None => {}
        }
        let outcome = self.perform(&operation, today);
        let answer = self.encoded(outcome);
        self.answers.insert(key.clone(), (hash, answer.clone()));
        self.keys.insert(self.sequence, key);
        while self.keys.len() as u64 > KEYS_KEPT
            || self.keys.bytes() + self.answers.bytes() > self.quota() / 4
        {
            let Some(oldest) = self.keys.keys().next().copied() else { break };
            self.keys.remove(&oldest).and_then(|key| self.answers.remove(&key));
        }
        answer
    }

    fn encoded(&self, outcome: Result<Outcome, Refusal>) -> Bytes {
        encode(&Answer { sequence: self.sequence, outcome }).into()
    }

    fn perform(
        &mut self,
        Operation { user, action }: &Operation,
        today: Date,
    ) -> Result<Outcome, Refusal> {
        self.books.check_user(user, action.user_kind())?;
        let grows = matches!(
            action,
            Action::AddVehicle { .. }
                | Action::Reserve { .. }
                | Action::JoinWaitlist { .. }
                | Action::TopUp { .. }
        );
        if grows && self.usage().bytes >= self.quota() {
            return Err(Refusal::Full);
        }
        let books = &mut self.books;
        match action {
            Action::AddVehicle { vehicle, plate, kind, price } => {
                books.add_vehicle(user, vehicle, plate, kind, *price)
            }
            Action::RemoveVehicle { vehicle } => books.remove_vehicle(user, vehicle),
            Action::ListVehicles(page) => Ok(books.list_vehicles(user, page, today)),
            Action::ListBookings(page) => Ok(books.list_bookings(user, page)),
            Action::TopUp { customer, amount } => books.top_up(user, customer, *amount),
            Action::Close { vehicle, customer } => books.close(user, vehicle, customer, today),
            Action::Reserve { vehicle, start, end } => books.reserve(user, vehicle, start, end),
            Action::Update { vehicle, start, end } => books.update(user, vehicle, start, end),
            Action::Cancel { vehicle } => books.cancel(user, vehicle),
            Action::Find { kind, page } => books.find(kind, page, today),
            Action::ListReservations => Ok(books.list_reservations(user)),
            Action::JoinWaitlist { vehicle, start, end } => {
                books.join_waitlist(user, vehicle, start, end)
            }
        }
    }

    fn mispriced_vehicle(&self) -> Option<(String, Vehicle)> {
        let (id, vehicle) = self.books.vehicles.iter().next()?;
        let mut vehicle = vehicle.clone();
        vehicle.price.0 += 1;
        Some((id.clone(), vehicle))
    }
}

impl StateMachine for Reservations {
    const NAME: &str = "reservations";

    /// Listings are ordered and voted on like everything else.
    type Query = Infallible;
    /// An [`Answer`].
    type Reply = Bytes;
    type Feed = ();
    type Upkeep = ();

    fn apply(&mut self, command: &[u8]) -> Result<Bytes, Damage> {
        Ok(match postcard::from_bytes(command) {
            Ok(Command::Terms(terms)) => {
                self.adopt(terms);
                Bytes::new()
            }
            Ok(Command::Request(request)) => {
                self.sequence += 1;
                self.answer(request)
            }
            Err(_) => self.encoded(Err(Refusal::Unreadable)),
        })
    }

    fn read(&self, query: &Infallible) -> Result<Bytes, Damage> {
        match *query {}
    }

    fn reply_bytes(reply: &Bytes) -> usize {
        reply.len()
    }

    fn is_heavy(query: &Infallible) -> bool {
        match *query {}
    }

    fn feed(&self) {}

    fn configure(&mut self, settings: Settings) {
        self.settings = Some(settings);
    }

    fn settings(&self) -> Option<Settings> {
        self.settings
    }

    fn upkeep(&self, (): &mut (), _: Duration, _: Option<u64>) -> Vec<Bytes> {
        Vec::new()
    }

    fn usage(&self) -> Usage {
        let bytes = self.tables().iter().map(|table| table.bytes()).sum();
        Usage {
            bytes,
            live_bytes: bytes,
            keys: self.books.vehicles.len() as u64,
            revision: self.sequence,
        }
    }

    fn digest(&self) -> Digest {
        let hashes = self.tables().map(|table| table.hash().map(|hash| hash.digest(&[])));
        Digest(
            blake3::Hasher::new()
                .update(&self.preamble())
                .update(&encode(&hashes))
                .finalize()
                .into(),
        )
    }

    fn snapshot(&self) -> impl Iterator<Item = Result<Vec<u8>, Damage>> {
        iter::once(Ok(self.preamble())).chain(table::snapshot(self.tables()))
    }

    fn restore(mut chunks: impl Iterator<Item = Vec<u8>>) -> Result<Self, Damage> {
        let preamble = chunks.next().and_then(|first| postcard::from_bytes(&first).ok());
        let Some(Preamble { format: FORMAT_VERSION, terms, last_ticket, settings, sequence }) =
            preamble
        else {
            return Err(table::damage("is in an unknown format"));
        };
        let books = Books { terms, last_ticket, ..Books::default() };
        let mut restored = Self { books, settings, sequence, ..Self::default() };
        table::read_chunks(chunks, |section, row| {
            table::restore(restored.tables_mut(), section, row)
        })?;
        Ok(restored)
    }

    fn resume_at(&mut self, revision: u64) {
        self.sequence = self.sequence.max(revision);
    }

    /// Rows have no checksums of their own, so both depths recompute the digest.
    fn scrub(&self, _: ScrubDepth, pace: &mut dyn FnMut()) -> Result<(), Damage> {
        self.tables().iter().try_for_each(|table| table.scrub(pace))
    }

    fn corrupt(&mut self) -> bool {
        self.mispriced_vehicle()
            .map(|(id, vehicle)| self.books.vehicles.corrupt(id, vehicle))
            .is_some()
    }

    fn diverge(&mut self) -> bool {
        self.mispriced_vehicle()
            .map(|(id, vehicle)| self.books.vehicles.insert(id, vehicle))
            .is_some()
    }
}
