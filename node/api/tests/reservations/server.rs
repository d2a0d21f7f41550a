//! The client port over a pipe, with one state machine and no replication behind it.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use http::{HeaderMap, Request};
use http_body_util::{BodyExt, Full};
use hyper_util::rt::TokioIo;
use quorate_api::{Backend, Consistency, Origin, ReservationApi, Unavailable};
use quorate_services::StateMachine;
use quorate_services::reservations::{Command, Money, Reservations, Terms, Vehicle, VehicleType};
use roxmltree::Document;
use serde_json::Value;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub const ENVELOPE: &str = "http://schemas.xmlsoap.org/soap/envelope/";
pub const NAMESPACE: &str = "http://server/";
/// The contract, written out apart from the product's own table.
pub const OPERATIONS: [(&str, &str); 9] = [
    ("addVehicle", "managerID vehicleNumber vehicleType vehicleID reservationPrice"),
    ("removeVehicle", "managerID vehicleID"),
    ("listAvailableVehicle", "managerID"),
    ("reserveVehicle", "customerID vehicleID startDate endDate"),
    ("updateReservation", "customerID vehicleID newStartDate newEndDate"),
    ("cancelReservation", "customerID vehicleID"),
    ("findVehicle", "customerID vehicleType"),
    ("listCustomerReservations", "customerID"),
    ("addToWaitList", "customerID vehicleID startDate endDate"),
];

pub struct Server {
    pub service: Mutex<Reservations>,
    /// Fails every call. With `TimedOut` and `Stopped` the command runs first.
    pub outage: Mutex<Option<Unavailable>>,
}

#[derive(Clone)]
pub struct Client {
    pub server: Arc<Server>,
    pub certificate: Option<&'static str>,
    pub headers: Vec<(&'static str, &'static str)>,
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Backend<Reservations> for Server {
    async fn submit(&self, command: Bytes) -> Result<Bytes, Unavailable> {
        let outage = *self.outage.lock().unwrap();
        if let Some(refusal @ (Unavailable::NotServing | Unavailable::Overloaded)) = outage {
            return Err(refusal);
        }
        let reply = self.service.lock().unwrap().apply(&command).unwrap();
        outage.map_or(Ok(reply), Err)
    }

    async fn read(&self, query: Infallible, _: Consistency) -> Result<Bytes, Unavailable> {
        match query {}
    }

    fn origin(&self) -> Origin {
        Origin::default()
    }

    fn subscribe(&self) -> watch::Receiver<Option<Arc<()>>> {
        watch::channel(None).1
    }
}

impl Client {
    pub fn start() -> Self {
        let fleet = [("MTL1", 8000), ("WPG1", 7500), ("WPG2", 8050)].map(|(id, cents)| {
            let (plate, kind) = (format!("P-{id}"), VehicleType::Sedan);
            (id.to_owned(), Vehicle { plate, kind, price: Money(cents) })
        });
        let terms = Terms {
            offices: ["MTL", "WPG", "BNF"].map(String::from).into(),
            budget: Money(100_000),
            cross_office_limit: 1,
            fleet: fleet.into(),
            ..Terms::default()
        };
        let mut service = Reservations::default();
        service.apply(&Command::Terms(terms).encode()).unwrap();
        let server = Arc::new(Server { service: service.into(), outage: Mutex::default() });
        Self { server, certificate: None, headers: Vec::new() }
    }

    pub fn with(&self, header: &'static str, value: &'static str) -> Self {
        Self { headers: vec![(header, value)], ..self.clone() }
    }

    pub fn requests_run(&self) -> u64 {
        self.server.service.lock().unwrap().usage().revision
    }

    pub async fn send(&self, method: &str, path: &str, body: impl Into<Bytes>) -> Reply {
        let (near, far) = tokio::io::duplex(4096);
        let (api, name) = (ReservationApi::new(self.server.clone()), self.certificate);
        tokio::spawn(async move {
            let shutdown = CancellationToken::new();
            api.serve_connection(far, name.is_some(), name.map(String::from), shutdown).await;
        });
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(near)).await.unwrap();
        tokio::spawn(connection);
        let request = Request::builder().method(method).uri(path).header("host", "localhost:8080");
        let request =
            self.headers.iter().fold(request, |it, (name, text)| it.header(*name, text.as_bytes()));
        let request = request.body(Full::new(body.into())).unwrap();
        let (head, body) = sender.send_request(request).await.unwrap().into_parts();
        let text = String::from_utf8(body.collect().await.unwrap().to_bytes().into()).unwrap();
        Reply { status: head.status.as_u16(), headers: head.headers, text }
    }

    /// A method, a path under `/v1/`, and perhaps a body.
    pub async fn json(&self, line: &str) -> Reply {
        let mut words = line.splitn(3, ' ');
        let mut next = || words.next().unwrap_or_default().to_owned();
        let (method, path, body) = (next(), next(), next());
        self.send(&method, &format!("/v1/{path}"), body).await
    }

    /// An operation and its parameters, which are already XML. Gives what [`Reply::soap`] does.
    pub async fn soap(&self, line: &str) -> String {
        let (name, values) = line.split_once(' ').unwrap_or((line, ""));
        let parameters = OPERATIONS.iter().find(|it| it.0 == name).unwrap().1.split(' ');
        let fields = parameters.zip(values.split(' '));
        let fields: String = fields.map(|(tag, text)| format!("<{tag}>{text}</{tag}>")).collect();
        let call = format!("<n:{name} xmlns:n='{NAMESPACE}'>{fields}</n:{name}>");
        self.send("POST", "/fe", enveloped(&call)).await.soap(name)
    }
}

pub fn enveloped(call: &str) -> String {
    format!("<S:Envelope xmlns:S='{ENVELOPE}'><S:Body>{call}</S:Body></S:Envelope>")
}

impl Reply {
    pub fn json(&self) -> Value {
        assert_eq!(self.headers["content-type"], "application/json");
        serde_json::from_str(&self.text).unwrap()
    }

    /// The status, and the name of the outcome or the error.
    pub fn brief(&self) -> String {
        let field = if self.status < 300 { "outcome" } else { "error" };
        format!("{} {}", self.status, self.json()[field].as_str().unwrap())
    }

    /// The string returned, or `Fault`, the code and the reason.
    pub fn soap(&self, operation: &str) -> String {
        assert_eq!(self.headers["content-type"], "text/xml; charset=utf-8");
        let document = Document::parse(&self.text).unwrap();
        let nodes: Vec<_> = document.descendants().filter(|it| it.is_element()).collect();
        let names: Vec<_> = nodes.iter().map(|it| format!("{:?}", it.tag_name())).collect();
        assert_eq!(names[..2], ["Envelope", "Body"].map(|it| format!("{{{ENVELOPE}}}{it}")));
        let text = |index: usize| nodes[index].text().unwrap();
        if self.status == 200 {
            assert_eq!(names[2..], [&format!("{{{NAMESPACE}}}{operation}Response"), "return"]);
            return text(3).into();
        }
        assert_eq!(self.status, 500);
        assert_eq!(names[2..], [&format!("{{{ENVELOPE}}}Fault"), "faultcode", "faultstring"]);
        let (prefix, code) = text(3).split_once(':').unwrap();
        assert_eq!(nodes[3].lookup_namespace_uri(Some(prefix)), Some(ENVELOPE));
        format!("Fault {code}: {}", text(4))
    }
}

/// Each line is a request, `=>` and what it must give.
pub fn steps(script: &str) -> impl Iterator<Item = (&str, &str)> {
    script.lines().map(|line| line.trim().split_once(" => ").unwrap())
}

/// In the pattern, `*` is any text and `|` a new line.
#[track_caller]
pub fn assert_like(text: &str, pattern: &str) {
    fn fits(text: &str, pattern: &str) -> bool {
        let Some((head, tail)) = pattern.split_once('*') else { return text == pattern };
        let Some(rest) = text.strip_prefix(head) else { return false };
        (0..=rest.len()).filter_map(|at| rest.get(at..)).any(|rest| fits(rest, tail))
    }
    assert!(fits(text, &pattern.replace('|', "\n")), "{text:?} is not like {pattern:?}");
}
