//! Random requests, with the invariants checked after each through the listings alone.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use quorate_services::StateMachine;
use quorate_services::reservations::{
    Account, Action, Answer, Outcome, Pricing, Request, Reservation, Reservations, Terms,
};

use crate::support::{OFFICES, ServiceExt, name, request, terms};

const CUSTOMERS: [&str; 6] =
    ["MTLU0001", "MTLU0002", "MTLU0003", "WPGU0001", "WPGU0002", "BNFU0001"];
const VEHICLES: [&str; 5] = ["MTL1", "MTL2", "MTL3", "WPG1", "WPG2"];
const MUST_REACH: &str = "VehicleAdded VehicleUpdated VehicleRemoved Reserved Updated Promoted \
    Waitlisted Requeued Cancelled LeftWaitlist ToppedUp Closed OtherOffice NoVehicle NoReservation \
    OfficeLimit AlreadyBooked AlreadyWaiting DatesTaken NewDatesTaken InsufficientBudget \
    NotFinished EndBeforeStart KeyReused Replayed VehicleUpdatedAssigns UpdatedAssigns \
    CancelledAssigns SkippedForDates SkippedForSlot SkippedForBudget";

/// Every customer's account.
#[derive(Debug, PartialEq)]
struct View(BTreeMap<&'static str, Account>);

impl View {
    fn of(service: &Reservations) -> Self {
        let mut service = service.clone();
        let account = |customer| match service.run(&format!("{customer} list")).outcome {
            Ok(Outcome::Reservations(account)) => (customer, account),
            other => panic!("{other:?}"),
        };
        Self(CUSTOMERS.map(account).into())
    }

    fn entries(&self, waitlisted: bool) -> impl Iterator<Item = (&'static str, &Reservation)> {
        let all = self.0.iter().flat_map(|(id, it)| it.reservations.iter().map(|it| (*id, it)));
        all.filter(move |(_, it)| it.waitlisted == waitlisted)
    }

    fn count(&self, test: impl Fn(&str, &Reservation) -> bool) -> usize {
        self.entries(false).filter(|(customer, booking)| test(customer, booking)).count()
    }

    fn holders(&self, customer: &str, entry: &Reservation) -> usize {
        self.count(|holder, it| holder == customer && it.vehicle == entry.vehicle)
    }

    fn clashes(&self, entry: &Reservation) -> usize {
        self.count(|_, it| {
            it.vehicle == entry.vehicle && it.start.max(entry.start) <= it.end.min(entry.end)
        })
    }

    fn slots_used(&self, customer: &str, entry: &Reservation) -> usize {
        let office = &entry.vehicle[..3];
        let is_away = !customer.starts_with(office);
        self.count(|holder, it| is_away && holder == customer && it.vehicle.starts_with(office))
    }
}

struct Run {
    service: Reservations,
    limit: usize,
    /// By customer: the first budget and top-ups, less closed rentals.
    funds: BTreeMap<String, u64>,
    /// By user and key.
    answers: BTreeMap<(String, String), Answer>,
    reached: Vec<String>,
}

impl Run {
    fn step(&mut self, sent: &Request) -> Answer {
        let (mut idle, before) = (self.service.clone(), View::of(&self.service));
        let answer = self.service.send(sent.clone());
        let (after, mut name) = (View::of(&self.service), name(&answer.outcome));
        let key = sent.key.clone().map(|key| (sent.operation.user.clone(), key));
        let first = key.as_ref().and_then(|key| self.answers.get(key));
        let is_repeat = first.is_some();
        if is_repeat && name != "KeyReused" {
            assert_eq!(Some(&answer), first);
            name = "Replayed".into();
        }
        if is_repeat || answer.outcome.is_err() {
            assert_eq!(before, after);
            // Any request takes a sequence number, and a new key is remembered.
            idle.run("MTLU0001 list");
            assert_eq!(self.service.digest() == idle.digest(), is_repeat || key.is_none());
        } else if let Ok(outcome) = &answer.outcome {
            self.account_for(&sent.operation.action, outcome);
            self.check_assignment(outcome, &name, &before, &after, &sent.operation.user);
        }
        if let Some(key) = key {
            self.answers.entry(key).or_insert(answer.clone());
        }
        self.check_invariants(&after);
        self.reached.push(name);
        answer
    }

    fn account_for(&mut self, action: &Action, outcome: &Outcome) {
        if let Action::TopUp { customer, amount } = action {
            *self.funds.get_mut(customer).unwrap() += amount.unwrap().0;
        } else if let Outcome::Closed(rental) = outcome {
            *self.funds.get_mut(&rental.customer).unwrap() -= rental.paid.0;
        }
    }

    fn check_assignment(&mut self, done: &Outcome, name: &str, old: &View, new: &View, user: &str) {
        let (vehicle, assigned, freed) = match done {
            Outcome::VehicleAdded(it) | Outcome::VehicleUpdated(it) => {
                (&it.vehicle, it.assigned, 0)
            }
            Outcome::Cancelled(it) => (&it.vehicle, it.assigned, 1),
            Outcome::Updated(it) if old.0[user] != new.0[user] => (&it.vehicle, it.assigned, 0),
            _ => return,
        };
        assert_eq!(new.count(|_, _| true) + freed, old.count(|_, _| true) + assigned);
        self.reached.extend((assigned > 0).then(|| format!("{name}Assigns")));
        for (customer, entry) in new.entries(true).filter(|(_, it)| it.vehicle == *vehicle) {
            let obstacles = [
                ("Dates", new.clashes(entry) > 0),
                ("Holding", new.holders(customer, entry) > 0),
                ("Slot", new.slots_used(customer, entry) >= self.limit),
                ("Budget", entry.price > new.0[customer].budget),
            ];
            let obstacle = obstacles.iter().find(|it| it.1).expect("an eligible entry is left");
            self.reached.push(format!("SkippedFor{}", obstacle.0));
        }
    }

    fn check_invariants(&self, view: &View) {
        for (customer, booking) in view.entries(false) {
            assert_eq!((view.clashes(booking), view.holders(customer, booking)), (1, 1));
            assert!(view.slots_used(customer, booking) <= self.limit);
        }
        for (customer, account) in &view.0 {
            let bookings = account.reservations.iter().filter(|it| !it.waitlisted);
            let paid: u64 = bookings.map(|it| it.price.0).sum();
            assert_eq!(account.budget.0 + paid, self.funds[*customer], "{customer}");
        }
        // Managers and customers read different tables.
        let (mut service, mut listed) = (self.service.clone(), BTreeSet::new());
        for office in OFFICES {
            let outcome = service.run(&format!("{office}M0001 bookings")).outcome;
            let Ok(Outcome::Bookings(page)) = outcome else { panic!("{outcome:?}") };
            listed.extend(page.bookings.into_iter().map(|it| (it.customer, it.vehicle, it.paid)));
        }
        let held = view.entries(false).map(|(id, it)| (id.into(), it.vehicle.clone(), it.price));
        assert_eq!(listed, held.collect());
    }
}

fn random_line(rng: &mut Rng) -> String {
    let (customer, vehicle) = (rng.choice(CUSTOMERS).unwrap(), rng.choice(VEHICLES).unwrap());
    let manager = format!("{}M0001", &vehicle[..3]);
    let (start, price) = (rng.u8(5..13), f64::from(rng.u16(..50_000)) / 100.0);
    let wish = format!("{vehicle} {start} {}", start + rng.u8(..5) - 1);
    let line = match rng.u8(..100) {
        0..22 => format!("{customer} reserve {wish}"),
        22..48 => format!("{customer} wait {wish}"),
        48..66 => format!("{customer} update {wish}"),
        66..82 => format!("{customer} cancel {vehicle}"),
        82..90 => format!("{manager} add {vehicle} P SUV {price}"),
        90..92 => format!("{manager} remove {vehicle}"),
        92..95 => format!("{manager} top-up {customer} {price}"),
        _ => format!("{manager} close {vehicle} {customer}"),
    };
    if rng.u8(..8) == 0 { format!("{line}#{}", rng.u8(..40)) } else { line }
}

#[test]
fn random_requests_keep_the_invariants_and_replicas_agree() {
    let mut reached = Vec::new();
    for seed in 0..48 {
        let (mut rng, limit) = (Rng::with_seed(seed), if seed % 3 == 0 { 2 } else { 1 });
        let pricing = if seed % 2 == 0 { Pricing::Flat } else { Pricing::PerDay };
        let terms = Terms { cross_office_limit: limit as u32, ..terms(pricing) };
        let funds = CUSTOMERS.map(|it| (it.to_owned(), terms.budget.0)).into();
        let [service, mut twin] = [(); 2].map(|()| {
            let mut service = Reservations::default();
            service.adopt_terms(terms.clone());
            service
        });
        let mut restored = service.restored();
        let mut run = Run { service, limit, funds, answers: BTreeMap::new(), reached };
        let mut line = random_line(&mut rng);
        for step in 0..500 {
            // The last line printed says where a failure happened.
            println!("seed {seed}, step {step}: {line}");
            let answer = run.step(&request(&line));
            for other in [&mut twin, &mut restored] {
                assert_eq!(other.run(&line), answer);
                assert_eq!(other.digest(), run.service.digest());
            }
            if step % 50 == 49 {
                restored = restored.restored();
            }
            if rng.u8(..10) > 0 {
                line = random_line(&mut rng);
            }
        }
        reached = run.reached;
    }
    for outcome in MUST_REACH.split(' ') {
        let times = reached.iter().filter(|it| *it == outcome).count();
        assert!(times >= 20, "{outcome} was reached only {times} times");
    }
}
