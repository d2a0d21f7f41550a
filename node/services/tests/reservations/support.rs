//! Requests and outcomes as lines of text. A small number in place of a date is a day of January.

use quorate_services::StateMachine;
use quorate_services::reservations::{
    Action, Answer, Command, Date, Money, Operation, Outcome, Page, Pricing, Refusal, Request,
    Reservations, Terms, Vehicle, VehicleType,
};

pub const OFFICES: [&str; 3] = ["MTL", "WPG", "BNF"];
const TODAY: &str = "10012027";

pub fn terms(pricing: Pricing) -> Terms {
    use VehicleType::{Sedan, Suv, Truck};
    let fleet = [
        ("MTL2", Sedan, 85),
        ("MTL1", Sedan, 80),
        ("MTL3", Truck, 950),
        ("WPG1", Sedan, 75),
        ("WPG2", Suv, 110),
        ("BNF1", Sedan, 90),
    ];
    let fleet = fleet.map(|(id, kind, dollars)| {
        (id.to_owned(), Vehicle { plate: format!("P-{id}"), kind, price: Money(dollars * 100) })
    });
    Terms {
        offices: OFFICES.map(String::from).into(),
        budget: Money(100_000),
        cross_office_limit: 1,
        pricing,
        fleet: fleet.into(),
    }
}

pub fn service(pricing: Pricing) -> Reservations {
    let mut service = Reservations::default();
    service.adopt_terms(terms(pricing));
    service
}

/// A user, a verb and its arguments, then perhaps `#` and an idempotency key.
pub fn request(line: &str) -> Request {
    let (line, key) = line.split_once('#').map_or((line, None), |(line, key)| (line, Some(key)));
    let mut words = line.split(' ').map(String::from);
    let mut next = || words.next().unwrap_or_default();
    let day = |word: String| word.parse::<u8>().map_or(word, |day| format!("{day:02}012027"));
    let money = |word: String| Money::from_dollars(word.parse().unwrap());
    let page = |limit: String, after: [String; 2]| Page {
        limit: limit.parse().ok(),
        after: Some(after.join(" ").trim().to_owned()).filter(|it| !it.is_empty()),
    };
    let user = next();
    let action = match next().as_str() {
        "add" => Action::AddVehicle {
            vehicle: next(),
            plate: next(),
            kind: next(),
            price: money(next()),
        },
        "remove" => Action::RemoveVehicle { vehicle: next() },
        "stock" => Action::ListVehicles(page(next(), [next(), next()])),
        "bookings" => Action::ListBookings(page(next(), [next(), next()])),
        "top-up" => Action::TopUp { customer: next(), amount: money(next()) },
        "close" => Action::Close { vehicle: next(), customer: next() },
        "reserve" => Action::Reserve { vehicle: next(), start: day(next()), end: day(next()) },
        "update" => Action::Update { vehicle: next(), start: day(next()), end: day(next()) },
        "wait" => Action::JoinWaitlist { vehicle: next(), start: day(next()), end: day(next()) },
        "cancel" => Action::Cancel { vehicle: next() },
        "find" => Action::Find { kind: next(), page: page(next(), [next(), next()]) },
        "list" => Action::ListReservations,
        other => panic!("no verb {other}"),
    };
    let today = Date::parse(TODAY).unwrap();
    Request { today, key: key.map(String::from), operation: Operation { user, action } }
}

/// The name of the outcome or the refusal.
pub fn name(outcome: &Result<Outcome, Refusal>) -> String {
    let text = outcome.as_ref().map_or_else(|it| format!("{it:?}"), |it| format!("{it:?}"));
    text.chars().take_while(char::is_ascii_alphabetic).collect()
}

fn brief(outcome: &Result<Outcome, Refusal>) -> String {
    use Outcome::*;
    let days = |start: Date, end: Date| {
        let day = |date: Date| date.0 - Date::parse(TODAY).unwrap().0 + 10;
        format!("{}-{}", day(start), day(end))
    };
    let joined = |rows: Vec<String>, next: &Option<String>| {
        let next = next.iter().map(|it| format!("next {it}"));
        rows.into_iter().chain(next).collect::<Vec<_>>().join(", ")
    };
    let (details, assigned) = match outcome {
        Ok(VehicleAdded(it) | VehicleUpdated(it)) => (String::new(), it.assigned),
        Ok(VehicleRemoved(it)) => (format!("{} booked, {} waiting", it.bookings, it.waits), 0),
        Ok(Reserved(it) | Updated(it) | Promoted(it)) => {
            (format!("for {}, has {}", it.cost.dollars(), it.budget.dollars()), it.assigned)
        }
        Ok(Waitlisted(it) | Requeued(it)) => (format!("at {}", it.position), 0),
        Ok(Cancelled(it) | LeftWaitlist(it)) => {
            (format!("for {}, has {}", it.refund.dollars(), it.budget.dollars()), it.assigned)
        }
        Ok(ToppedUp(it)) => (format!("has {}", it.budget.dollars()), 0),
        Ok(Closed(it)) => (format!("for {}", it.paid.dollars()), 0),
        Ok(Stock(page) | Found(page)) => {
            let rows = page.vehicles.iter().map(|it| {
                let plate = it.plate.as_deref().unwrap_or("-");
                format!("{} {:?} {plate} {} {:?}", it.id, it.kind, it.price.dollars(), it.status)
            });
            return joined(rows.collect(), &page.next);
        }
        Ok(Bookings(page)) => {
            let rows = page.bookings.iter().map(|it| {
                let (days, paid) = (days(it.start, it.end), it.paid.dollars());
                format!("{} {} {days} {paid}", it.vehicle, it.customer)
            });
            return joined(rows.collect(), &page.next);
        }
        Ok(Reservations(account)) => {
            let rows = account.reservations.iter().map(|it| {
                let (days, mark) = (days(it.start, it.end), if it.waitlisted { "?" } else { "" });
                format!(", {}{mark} {days} {}", it.vehicle, it.price.dollars())
            });
            return format!("has {}{}", account.budget.dollars(), rows.collect::<String>());
        }
        Err(_) => (String::new(), 0),
    };
    let text = format!("{} {details}", name(outcome)).trim().to_owned();
    if assigned == 0 { text } else { format!("{text}, assigns {assigned}") }
}

pub trait ServiceExt {
    fn adopt_terms(&mut self, terms: Terms);
    fn send(&mut self, request: Request) -> Answer;
    /// A copy made through a snapshot.
    fn restored(&self) -> Self;

    fn run(&mut self, line: &str) -> Answer {
        self.send(request(line))
    }

    /// Each line is a request, `=>` and its outcome. A listing marks a waitlist entry with `?`.
    #[track_caller]
    fn script(&mut self, script: &str) {
        for line in script.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let (request, expected) = line.split_once(" =>").unwrap();
            assert_eq!(brief(&self.run(request).outcome), expected.trim(), "{request}");
        }
    }
}

impl ServiceExt for Reservations {
    fn adopt_terms(&mut self, terms: Terms) {
        self.apply(&Command::Terms(terms).encode()).unwrap();
    }

    fn send(&mut self, request: Request) -> Answer {
        Answer::decode(&self.apply(&Command::Request(request).encode()).unwrap()).unwrap()
    }

    fn restored(&self) -> Self {
        let copy = Self::restore(self.snapshot().map(Result::unwrap)).unwrap();
        assert_eq!((copy.digest(), copy.usage()), (self.digest(), self.usage()));
        copy
    }
}
