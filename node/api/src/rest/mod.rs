//! The plain HTTP key-value API. It stands on [`Keys`], which needs no order between keys.

mod conditions;
mod keys;
mod listing;
mod ordered;
mod per_key;
mod problem;
mod request;

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;

use bytes::Bytes;
use http::header::{CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE, ETAG, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderName, HeaderValue, Method, Request, Response, StatusCode};
use hyper::body::Incoming;
use quorate_services::kv::Caller;

use self::conditions::{Conditions, entity_tag};
use self::keys::{Entry, Keys, Written};
use self::ordered::OrderedKeys;
pub use self::per_key::KeyedState;
use self::per_key::UnorderedKeys;
pub(crate) use self::problem::Problem;
use self::request::Operation;
pub(crate) use self::request::{Parameters, decode};
use crate::body::Body;
use crate::session::{Link, Session};
use crate::{Backend, KvBackend};

const REVISION: HeaderName = HeaderName::from_static("quorate-revision");
pub(crate) const JSON: HeaderValue = HeaderValue::from_static("application/json");

pub(crate) async fn handle(
    link: Arc<Link<impl KvBackend>>,
    request: Request<Incoming>,
) -> Response<Body> {
    let is_head = request.method() == Method::HEAD;
    finish(respond(link, request).await, is_head)
}

/// Such a store has no revision. The header only asks for a read that cannot be behind.
pub(crate) async fn handle_per_key<S: KeyedState>(
    backend: Arc<impl Backend<S>>,
    caller: Caller,
    request: Request<Incoming>,
) -> Response<Body> {
    let is_head = request.method() == Method::HEAD;
    let responding = async {
        let has_seen = revision_seen(&request)? > 0;
        run(&UnorderedKeys { backend, caller, has_seen, state: PhantomData }, request).await
    };
    let mut response = finish(responding.await, is_head);
    response.headers_mut().insert(REVISION, HeaderValue::from_static("1"));
    response
}

fn revision_seen(request: &Request<Incoming>) -> Result<i64, Problem> {
    let seen = request.headers().get(REVISION).map_or(Some(0), |it| it.to_str().ok()?.parse().ok());
    seen.ok_or_else(|| Problem::BadRequest("Quorate-Revision must be a number".into()))
}

fn finish(outcome: Result<Response<Body>, Problem>, is_head: bool) -> Response<Body> {
    let mut response = outcome.unwrap_or_else(Problem::into_response);
    let omitted = response.body_mut().data.take_if(|_| is_head);
    let headers = response.headers_mut();
    if let Some(omitted) = omitted {
        headers.insert(CONTENT_LENGTH, omitted.len().into());
    }
    // A browser must not run a stored value, nor a cache serve one without asking.
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    response
}

/// A client that sends back the revision of its last answer never sees an earlier one, whichever
/// member it reaches.
async fn respond(
    link: Arc<Link<impl KvBackend>>,
    request: Request<Incoming>,
) -> Result<Response<Body>, Problem> {
    let seen = revision_seen(&request)?;
    let keys = OrderedKeys {
        session: Session::open(link, request.headers()).await?,
        seen: AtomicI64::new(seen),
    };
    let mut response = run(&keys, request).await.unwrap_or_else(Problem::into_response);
    response.headers_mut().insert(REVISION, keys.seen.into_inner().into());
    Ok(response)
}

async fn run(keys: &impl Keys, request: Request<Incoming>) -> Result<Response<Body>, Problem> {
    match Operation::parse(request).await? {
        Operation::Get { key, conditions, consistency } => {
            serve_value(keys.get(key, consistency).await?.ok_or(Problem::KeyNotFound)?, &conditions)
        }
        Operation::Put { key, value, conditions } => {
            let Written { version, created } = keys.put(key, value, &conditions).await?;
            Ok(tagged(if created { StatusCode::CREATED } else { StatusCode::OK }, version))
        }
        Operation::Delete { key, conditions } => {
            keys.delete(key, &conditions).await?;
            Ok(empty(StatusCode::NO_CONTENT))
        }
        Operation::List(list) => {
            let json = listing::render(&list, &keys.list(&list).await?);
            Ok(with_content(empty(StatusCode::OK), JSON, json.into()))
        }
    }
}

fn serve_value(entry: Entry, conditions: &Conditions) -> Result<Response<Body>, Problem> {
    if conditions.if_match.as_ref().is_some_and(|tags| !tags.contains(entry.version)) {
        return Err(Problem::PreconditionFailed);
    }
    if conditions.if_none_match.as_ref().is_some_and(|tags| tags.contains(entry.version)) {
        return Ok(tagged(StatusCode::NOT_MODIFIED, entry.version));
    }
    let kind = HeaderValue::from_static("application/octet-stream");
    Ok(with_content(tagged(StatusCode::OK, entry.version), kind, entry.value))
}

pub(crate) fn empty(status: StatusCode) -> Response<Body> {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}

fn tagged(status: StatusCode, version: i64) -> Response<Body> {
    let mut response = empty(status);
    let tag = HeaderValue::try_from(entity_tag(version)).expect("digits and quotes");
    response.headers_mut().insert(ETAG, tag);
    response
}

pub(crate) fn with_content(
    mut response: Response<Body>,
    kind: HeaderValue,
    content: Bytes,
) -> Response<Body> {
    response.headers_mut().insert(CONTENT_TYPE, kind);
    response.map(|_| content.into())
}
