//! Failures, and how they look to an HTTP client.

use http::header::{ALLOW, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderValue, Response, StatusCode};
use quorate_services::kv::MAX_REQUEST_BYTES;

use super::{JSON, empty, with_content};
use crate::Unavailable;
use crate::body::Body;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Problem {
    #[error("{0}")]
    BadRequest(String),
    #[error("authentication is on, and the request has no valid password, token or certificate")]
    Unauthenticated,
    #[error("this user may not do that; a write needs the rights to both read and write its key")]
    Forbidden,
    #[error("no such path; keys are under /v1/kv/")]
    UnknownPath,
    #[error("the key does not exist")]
    KeyNotFound,
    #[error("this path takes only {0}")]
    MethodNotAllowed(String),
    #[error("the key's current version does not satisfy If-Match or If-None-Match")]
    PreconditionFailed,
    #[error("the key and the value together must be under {MAX_REQUEST_BYTES} bytes")]
    TooLarge,
    #[error("the store is full; delete keys or raise its quota")]
    StoreFull,
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
    #[error("{0}")]
    Internal(String),
    #[error("{message}")]
    Named { status: StatusCode, name: &'static str, message: String },
}

impl Problem {
    pub(crate) fn into_response(self) -> Response<Body> {
        let (status, name) = self.status_and_name();
        let json = serde_json::json!({ "error": name, "message": self.to_string() });
        let mut response = with_content(empty(status), JSON, json.to_string().into());
        let advice = match self {
            Self::MethodNotAllowed(allowed) => allowed.try_into().ok().map(|it| (ALLOW, it)),
            Self::Unauthenticated => {
                Some((WWW_AUTHENTICATE, HeaderValue::from_static(r#"Basic realm="quorate""#)))
            }
            // Only these two promise that the request did not run.
            Self::Unavailable(Unavailable::NotServing | Unavailable::Overloaded) => {
                Some((RETRY_AFTER, HeaderValue::from(1)))
            }
            _ => None,
        };
        response.headers_mut().extend(advice);
        response
    }

    fn status_and_name(&self) -> (StatusCode, &'static str) {
        match self {
            Self::BadRequest(_) => (StatusCode::BAD_REQUEST, "BadRequest"),
            Self::Unauthenticated => (StatusCode::UNAUTHORIZED, "Unauthenticated"),
            Self::Forbidden => (StatusCode::FORBIDDEN, "Forbidden"),
            Self::UnknownPath => (StatusCode::NOT_FOUND, "UnknownPath"),
            Self::KeyNotFound => (StatusCode::NOT_FOUND, "KeyNotFound"),
            Self::MethodNotAllowed(_) => (StatusCode::METHOD_NOT_ALLOWED, "MethodNotAllowed"),
            Self::PreconditionFailed => (StatusCode::PRECONDITION_FAILED, "PreconditionFailed"),
            Self::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, "TooLarge"),
            Self::StoreFull => (StatusCode::INSUFFICIENT_STORAGE, "StoreFull"),
            Self::Unavailable(reason) => match reason {
                Unavailable::NotServing => (StatusCode::SERVICE_UNAVAILABLE, "NotServing"),
                Unavailable::Stopped => (StatusCode::SERVICE_UNAVAILABLE, "Stopped"),
                Unavailable::Overloaded => (StatusCode::TOO_MANY_REQUESTS, "Overloaded"),
                Unavailable::TimedOut => (StatusCode::GATEWAY_TIMEOUT, "TimedOut"),
            },
            Self::Named { status, name, .. } => (*status, name),
            Self::Internal(_) => (StatusCode::INTERNAL_SERVER_ERROR, "Internal"),
        }
    }
}
