//! From an HTTP request to what it asks for.

use std::collections::BTreeMap;

use bytes::Bytes;
use http::header::CONTENT_RANGE;
use http::{Method, Request};
use hyper::body::Incoming;
use percent_encoding::percent_decode_str;

use super::conditions::{self, Conditions};
use super::keys::List;
use super::problem::Problem;
use crate::Consistency;
use crate::body::{self, ReadError};

pub(super) const ROOT: &str = "/v1/kv";
const DEFAULT_PAGE_KEYS: usize = 1_000;
const MAX_PAGE_KEYS: usize = 10_000;
/// Well above what a store takes: many clients see an answer only once they have sent everything.
const MAX_BODY_BYTES: usize = 4 << 20;

pub(super) enum Operation {
    Get { key: Bytes, conditions: Conditions, consistency: Consistency },
    Put { key: Bytes, value: Bytes, conditions: Conditions },
    Delete { key: Bytes, conditions: Conditions },
    List(List),
}

impl Operation {
    pub async fn parse(request: Request<Incoming>) -> Result<Self, Problem> {
        let (head, body) = request.into_parts();
        let query = head.uri.query().unwrap_or_default();
        let is_read = matches!(head.method, Method::GET | Method::HEAD);
        let key = match head.uri.path().strip_prefix(ROOT) {
            Some("") if is_read => return parse_list(query).map(Self::List),
            Some("") => return Err(Problem::MethodNotAllowed("GET, HEAD".into())),
            Some("/") => return Err(Problem::BadRequest("the key is empty".into())),
            rest => decode(rest.and_then(|r| r.strip_prefix('/')).ok_or(Problem::UnknownPath)?)?,
        };
        let conditions = conditions::parse(&head.headers)?;
        if is_read {
            let consistency = Parameters::parse(query, &["consistency"])?.consistency()?;
            return Ok(Self::Get { key, conditions, consistency });
        }
        Parameters::parse(query, &[])?;
        match head.method {
            Method::PUT if head.headers.contains_key(CONTENT_RANGE) => {
                Err(Problem::BadRequest("a PUT replaces the whole value: no Content-Range".into()))
            }
            Method::PUT => Ok(Self::Put { key, value: read_value(body).await?, conditions }),
            Method::DELETE => Ok(Self::Delete { key, conditions }),
            _ => Err(Problem::MethodNotAllowed("GET, HEAD, PUT, DELETE".into())),
        }
    }
}

async fn read_value(body: Incoming) -> Result<Bytes, Problem> {
    body::read(body, MAX_BODY_BYTES).await.map_err(|error| match error {
        ReadError::TooLarge => Problem::TooLarge,
        ReadError::Interrupted => Problem::BadRequest("the body was cut short".into()),
    })
}

fn parse_list(query: &str) -> Result<List, Problem> {
    let mut parameters = Parameters::parse(query, &["prefix", "after", "limit", "consistency"])?;
    Ok(List {
        limit: parameters.limit(DEFAULT_PAGE_KEYS, MAX_PAGE_KEYS)?,
        consistency: parameters.consistency()?,
        prefix: parameters.0.remove("prefix").unwrap_or_default(),
        after: parameters.0.remove("after"),
    })
}

pub(crate) struct Parameters<'a>(BTreeMap<&'a str, Bytes>);

impl<'a> Parameters<'a> {
    pub fn parse(query: &'a str, known: &[&str]) -> Result<Self, Problem> {
        let mut parameters = BTreeMap::new();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            if !known.contains(&name) {
                let known = if known.is_empty() { "none".into() } else { known.join(", ") };
                let message = format!("unknown query parameter '{name}'; this call takes {known}");
                return Err(Problem::BadRequest(message));
            }
            // In a query, unlike in a path, client libraries write a space as a plus.
            if parameters.insert(name, decode(&value.replace('+', " "))?).is_some() {
                return Err(Problem::BadRequest(format!("query parameter '{name}' is repeated")));
            }
        }
        Ok(Self(parameters))
    }

    fn consistency(&self) -> Result<Consistency, Problem> {
        match self.0.get("consistency").map(|value| &value[..]) {
            None | Some(b"linearizable") => Ok(Consistency::Linearizable),
            Some(b"local") => Ok(Consistency::Local),
            _ => Err(Problem::BadRequest("consistency must be linearizable or local".into())),
        }
    }

    pub fn get(&self, name: &str) -> Option<&[u8]> {
        self.0.get(name).map(|value| &value[..])
    }

    pub fn limit(&self, default: usize, most: usize) -> Result<usize, Problem> {
        let Some(text) = self.0.get("limit") else { return Ok(default) };
        let limit = String::from_utf8_lossy(text).parse().ok();
        limit
            .filter(|limit| (1..=most).contains(limit))
            .ok_or_else(|| Problem::BadRequest(format!("limit must be from 1 to {most}")))
    }
}

/// Strict, since a guess at a broken escape would name another key than was meant.
pub(crate) fn decode(text: &str) -> Result<Bytes, Problem> {
    let is_escape = |after: &str| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    if !text.split('%').skip(1).all(is_escape) {
        return Err(Problem::BadRequest("% needs two hex digits; write %25 for % itself".into()));
    }
    Ok(percent_decode_str(text).collect())
}
