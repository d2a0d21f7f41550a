//! The JSON API. It and its OpenAPI document both go by the table of `routes`.

mod openapi;
mod routes;

use http::{Method, Request, Response, StatusCode};
use hyper::body::Incoming;
use quorate_services::reservations::{Outcome, Refusal, Reservations};
use schemars::JsonSchema;
use serde::Serialize;

use super::desk::{Failure, Visitor, numbered, read_body};
use super::wording::sentence;
use crate::body::Body;
use crate::rest::{JSON, Parameters, Problem, decode, empty, with_content};
use crate::{Backend, Unavailable};
use routes::{Call, ROUTES};

const OPENAPI_PATH: &str = "/v1/openapi.json";

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "{T}Reply")]
struct Reply<T> {
    /// What happened, such as Reserved or Promoted.
    outcome: &'static str,
    /// The same for a person. A listing has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
    #[serde(flatten)]
    details: T,
}

pub async fn handle(
    visitor: &Visitor<impl Backend<Reservations>>,
    request: Request<Incoming>,
) -> Response<Body> {
    if (request.method(), request.uri().path()) == (&Method::GET, OPENAPI_PATH) {
        return with_content(
            empty(StatusCode::OK),
            JSON,
            format!("{:#}", openapi::document()).into(),
        );
    }
    call(visitor, request).await.unwrap_or_else(Problem::into_response)
}

async fn call(
    visitor: &Visitor<impl Backend<Reservations>>,
    request: Request<Incoming>,
) -> Result<Response<Body>, Problem> {
    let (head, body) = request.into_parts();
    let at_path =
        || ROUTES.iter().filter_map(|route| Some((route, route.variables(head.uri.path())?)));
    let Some((route, variables)) =
        at_path().find(|(route, _)| route.method == head.method.as_str())
    else {
        let methods: Vec<_> = at_path().map(|(route, _)| route.method).collect();
        return Err(match methods[..] {
            [] => named(
                StatusCode::NOT_FOUND,
                "UnknownPath",
                format!("no such path; see {OPENAPI_PATH} or /fe?wsdl"),
            ),
            _ => Problem::MethodNotAllowed(methods.join(", ")),
        });
    };
    let variables =
        variables.into_iter().map(|it| text(&decode(it)?)).collect::<Result<Vec<_>, _>>()?;
    let query = Parameters::parse(head.uri.query().unwrap_or_default(), route.query)?;
    let body = read_body(body).await?;
    let action = (route.action)(&Call { variables: &variables, query, body: &body })?;
    let answer = visitor.perform(&variables[0], action, &head.headers).await?;
    let response = match &answer.outcome {
        Ok(outcome) => reply(outcome),
        Err(refusal) => refused(refusal).into_response(),
    };
    Ok(numbered(response, &answer))
}

fn text(bytes: &[u8]) -> Result<String, Problem> {
    String::from_utf8(bytes.into()).map_err(|_| Problem::BadRequest("the URL is not UTF-8".into()))
}

fn reply(outcome: &Outcome) -> Response<Body> {
    fn json(
        status: StatusCode,
        outcome: &'static str,
        message: Option<String>,
        details: impl Serialize,
    ) -> Response<Body> {
        let json = serde_json::to_vec(&Reply { outcome, message, details })
            .expect("every key is a string");
        with_content(empty(status), JSON, json.into())
    }
    let (message, ok, created) = (sentence(outcome), StatusCode::OK, StatusCode::CREATED);
    match outcome {
        Outcome::VehicleAdded(it) => json(created, "VehicleAdded", message, it),
        Outcome::VehicleUpdated(it) => json(ok, "VehicleUpdated", message, it),
        Outcome::VehicleRemoved(it) => json(ok, "VehicleRemoved", message, it),
        Outcome::Reserved(it) => json(created, "Reserved", message, it),
        Outcome::Updated(it) => json(ok, "Updated", message, it),
        Outcome::Promoted(it) => json(ok, "Promoted", message, it),
        Outcome::Waitlisted(it) => json(created, "Waitlisted", message, it),
        Outcome::Requeued(it) => json(StatusCode::ACCEPTED, "Requeued", message, it),
        Outcome::Cancelled(it) => json(ok, "Cancelled", message, it),
        Outcome::LeftWaitlist(it) => json(ok, "LeftWaitlist", message, it),
        Outcome::ToppedUp(it) => json(ok, "ToppedUp", message, it),
        Outcome::Closed(it) => json(ok, "Closed", message, it),
        Outcome::Stock(it) | Outcome::Found(it) => json(ok, "Listed", message, it),
        Outcome::Bookings(it) => json(ok, "Listed", message, it),
        Outcome::Reservations(it) => json(ok, "Listed", message, it),
    }
}

fn refused(refusal: &Refusal) -> Problem {
    use Refusal::*;
    let (status, name) = match refusal {
        InvalidManager => (400, "InvalidManager"),
        InvalidCustomer => (400, "InvalidCustomer"),
        InvalidVehicle => (400, "InvalidVehicle"),
        InvalidPlate => (400, "InvalidPlate"),
        InvalidType => (400, "InvalidType"),
        InvalidAmount => (400, "InvalidAmount"),
        InvalidDate | EndBeforeStart => (400, "InvalidDate"),
        Unreadable => (400, "BadRequest"),
        InsufficientBudget { .. } => (402, "InsufficientBudget"),
        OtherOffice { .. } => (403, "OtherOffice"),
        NoVehicle { .. } => (404, "NoVehicle"),
        NoReservation { .. } => (404, "NoReservation"),
        OfficeLimit { .. } => (409, "OfficeLimit"),
        AlreadyBooked { .. } => (409, "AlreadyBooked"),
        AlreadyWaiting { .. } => (409, "AlreadyWaiting"),
        DatesTaken { .. } => (409, "DatesTaken"),
        NewDatesTaken { .. } => (409, "NewDatesTaken"),
        NotFinished { .. } => (409, "NotFinished"),
        TooManyEntries | TooManyVehicles => (409, "TooMany"),
        KeyReused => (422, "KeyReused"),
        Full => (507, "Full"),
    };
    named(StatusCode::from_u16(status).expect("it has three digits"), name, refusal.to_string())
}

fn named(status: StatusCode, name: &'static str, message: String) -> Problem {
    Problem::Named { status, name, message }
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        let (status, name) = match failure {
            Failure::BadRequest(_) => (StatusCode::BAD_REQUEST, "BadRequest"),
            Failure::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, "TooLarge"),
            Failure::Forbidden(_) => (StatusCode::FORBIDDEN, "Forbidden"),
            Failure::Overloaded => return Unavailable::Overloaded.into(),
            Failure::OutcomeUnknown => (StatusCode::GATEWAY_TIMEOUT, "OutcomeUnknown"),
        };
        named(status, name, failure.to_string())
    }
}
