//! SOAP 1.1, document/literal wrapped. A business refusal is an ordinary reply, never a fault.

mod envelope;
mod operations;
mod wsdl;

use http::header::{CONTENT_TYPE, HOST};
use http::{HeaderValue, Method, Request, Response, StatusCode};
use hyper::body::Incoming;
use quorate_services::reservations::Reservations;

use super::desk::{Failure, Visitor, numbered, read_body};
use super::wording::soap_text;
use crate::Backend;
use crate::body::Body;
use envelope::{ENVELOPE, Fault};

pub const PATH: &str = "/fe";
const NAMESPACE: &str = "http://server/";

pub async fn handle(
    visitor: &Visitor<impl Backend<Reservations>>,
    request: Request<Incoming>,
) -> Response<Body> {
    let asks_for_wsdl =
        request.uri().query().is_some_and(|query| query.eq_ignore_ascii_case("wsdl"));
    let (status, fault) = match *request.method() {
        Method::GET if asks_for_wsdl => {
            let host = request.headers().get(HOST).and_then(|host| host.to_str().ok());
            let host =
                host.or(request.uri().authority().map(|it| it.as_str())).unwrap_or("localhost");
            let scheme = if visitor.is_secure { "https" } else { "http" };
            return xml(
                StatusCode::OK,
                wsdl::render(&escaped(&format!("{scheme}://{host}{PATH}"))),
            );
        }
        Method::POST => match call(visitor, request).await {
            Ok(response) => return response,
            Err(fault) => (StatusCode::INTERNAL_SERVER_ERROR, fault),
        },
        _ => (
            StatusCode::METHOD_NOT_ALLOWED,
            Fault::client("POST an envelope here, or GET /fe?wsdl"),
        ),
    };
    let Fault { code, message } = fault;
    let fault = format!(
        "<S:Fault><faultcode>S:{code}</faultcode><faultstring>{}</faultstring></S:Fault>",
        escaped(&message)
    );
    xml(status, enveloped(&fault))
}

async fn call(
    visitor: &Visitor<impl Backend<Reservations>>,
    request: Request<Incoming>,
) -> Result<Response<Body>, Fault> {
    let (head, body) = request.into_parts();
    let content_type = head.headers.get(CONTENT_TYPE).and_then(|it| it.to_str().ok());
    let (name, user, action) = envelope::parse(&read_body(body).await?, content_type)?;
    let answer = visitor.perform(&user, action, &head.headers).await?;
    let text = escaped(&soap_text(&answer.outcome));
    let reply = format!(
        r#"<ns2:{name}Response xmlns:ns2="{NAMESPACE}"><return>{text}</return></ns2:{name}Response>"#
    );
    Ok(numbered(xml(StatusCode::OK, enveloped(&reply)), &answer))
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        let is_ours = matches!(failure, Failure::Overloaded | Failure::OutcomeUnknown);
        Self { code: if is_ours { "Server" } else { "Client" }, message: failure.to_string() }
    }
}

fn enveloped(content: &str) -> String {
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?><S:Envelope xmlns:S="{ENVELOPE}"><S:Body>{content}</S:Body></S:Envelope>"#
    )
}

/// For text and for attributes. A parser's complaint may quote a character that XML cannot hold.
fn escaped(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '&' => safe.push_str("&amp;"),
            '<' => safe.push_str("&lt;"),
            '>' => safe.push_str("&gt;"),
            '"' => safe.push_str("&quot;"),
            '\0'..='\t' | '\u{b}'..='\u{1f}' | '\u{fffe}' | '\u{ffff}' => {
                safe.push(char::REPLACEMENT_CHARACTER)
            }
            other => safe.push(other),
        }
    }
    safe
}

fn xml(status: StatusCode, text: String) -> Response<Body> {
    let mut response = Response::new(bytes::Bytes::from(text).into());
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static("text/xml; charset=utf-8"));
    response
}
