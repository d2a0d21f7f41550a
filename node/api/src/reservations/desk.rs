//! What every request goes through, whichever way it came: rights, limits and the backend.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use http::{HeaderMap, HeaderName, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use quorate_services::reservations::{
    Action, Answer, Command, Date, Operation, Request, Reservations, UserKind,
};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::body::Body;
use crate::{Backend, Unavailable};

pub const KEY_HEADER: HeaderName = HeaderName::from_static("idempotency-key");
pub const SEQUENCE_HEADER: HeaderName = HeaderName::from_static("quorate-sequence");
const BODY_BYTES_MAX: usize = 64 << 10;
/// Many clients see a refusal only once they have sent everything.
const BODY_BYTES_DRAINED: usize = 64 << 20;
/// Longer than any valid text, so one that is cut to this is still refused, and for the same reason.
const TEXT_BYTES_MAX: usize = 128;
/// The replies to one batch travel in one message. It has room for two listings of a whole fleet, or
/// for this many pages.
const LISTING_PERMITS: u32 = 256;
const LISTING_WAIT: Duration = Duration::from_secs(7);

pub struct Desk<B> {
    backend: Arc<B>,
    listings: Arc<Semaphore>,
}

/// One client connection.
pub struct Visitor<B> {
    pub desk: Arc<Desk<B>>,
    pub is_secure: bool,
    pub name: Option<String>,
}

/// Why the service has given no answer.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    BadRequest(String),
    #[error("the request's body is over {BODY_BYTES_MAX} bytes")]
    TooLarge,
    #[error("the certificate of {0} is not for this user")]
    Forbidden(String),
    #[error("too many requests are waiting; this one has not run")]
    Overloaded,
    #[error(
        "the outcome is unknown: two replicas did not agree in time, and the request may yet run. \
         With an Idempotency-Key header it is safe to send again"
    )]
    OutcomeUnknown,
}

impl<B> Desk<B> {
    pub fn new(backend: Arc<B>) -> Self {
        Self { backend, listings: Arc::new(Semaphore::new(LISTING_PERMITS as usize)) }
    }
}

impl<B: Backend<Reservations>> Visitor<B> {
    pub async fn perform(
        &self,
        user: &str,
        mut action: Action,
        headers: &HeaderMap,
    ) -> Result<Answer, Failure> {
        let mut user = user.to_owned();
        for text in action.texts_mut().into_iter().chain([&mut user]) {
            let trimmed = text.trim();
            if trimmed.len() > TEXT_BYTES_MAX {
                // Without the mark, a valid word and the spaces after it might be all that is left.
                *text = format!("{}…", &trimmed[..trimmed.floor_char_boundary(TEXT_BYTES_MAX)]);
            } else if trimmed.len() != text.len() {
                *text = trimmed.into();
            }
        }
        if let Some(name) =
            self.name.as_ref().filter(|name| !may_act(name, &user, action.user_kind()))
        {
            return Err(Failure::Forbidden(name.clone()));
        }
        let is_whole = action.page().is_some_and(|page| page.limit.is_none());
        let permits = if is_whole { LISTING_PERMITS / 2 } else { action.is_listing().into() };
        let today = Date::at(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs());
        let request = Request {
            today,
            key: idempotency_key(headers)?,
            operation: Operation { user, action },
        };
        let command = Command::Request(request).encode();
        let reply = if permits == 0 {
            self.desk.backend.submit(command).await
        } else {
            self.list(command, permits).await
        };
        match reply {
            Ok(reply) => Answer::decode(&reply).ok_or(Failure::OutcomeUnknown),
            Err(Unavailable::NotServing | Unavailable::Overloaded) => Err(Failure::Overloaded),
            Err(Unavailable::TimedOut | Unavailable::Stopped) => Err(Failure::OutcomeUnknown),
        }
    }

    async fn list(&self, command: Bytes, permits: u32) -> Result<Bytes, Unavailable> {
        let permits =
            timeout(LISTING_WAIT, self.desk.listings.clone().acquire_many_owned(permits)).await;
        let (permits, backend) =
            (permits.map_err(|_| Unavailable::Overloaded)?, self.desk.backend.clone());
        // In a task of its own, so that a client which hangs up does not free the room too soon.
        let listing = tokio::spawn(async move { (backend.submit(command).await, permits) });
        listing.await.map_err(|_| Unavailable::Stopped)?.0
    }
}

/// A certificate is for anybody, for a role, or for the user whose id it has in lower case.
fn may_act(name: &str, user: &str, kind: UserKind) -> bool {
    match name {
        "client" => true,
        "manager" => kind == UserKind::Manager,
        "customer" => kind == UserKind::Customer,
        name => name.to_ascii_uppercase() == user,
    }
}

fn idempotency_key(headers: &HeaderMap) -> Result<Option<String>, Failure> {
    let read = |value: &http::HeaderValue| {
        let key = value.to_str().ok().filter(|key| (1..=TEXT_BYTES_MAX).contains(&key.len()));
        let complaint = || {
            Failure::BadRequest(format!(
                "Idempotency-Key has 1 to {TEXT_BYTES_MAX} ASCII characters"
            ))
        };
        key.map(String::from).ok_or_else(complaint)
    };
    headers.get(KEY_HEADER).map(read).transpose()
}

pub async fn read_body(mut body: Incoming) -> Result<Vec<u8>, Failure> {
    let (mut bytes, mut length) = (Vec::new(), 0);
    while length < BODY_BYTES_DRAINED
        && let Some(frame) = body.frame().await
    {
        let frame = frame.map_err(|_| Failure::BadRequest("the body was cut short".into()))?;
        let data = frame.into_data().unwrap_or_default();
        length += data.len();
        if length <= BODY_BYTES_MAX {
            bytes.extend_from_slice(&data);
        }
    }
    if length <= BODY_BYTES_MAX { Ok(bytes) } else { Err(Failure::TooLarge) }
}

pub fn numbered(mut response: Response<Body>, answer: &Answer) -> Response<Body> {
    response.headers_mut().insert(SEQUENCE_HEADER, answer.sequence.into());
    response
}
