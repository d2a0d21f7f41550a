//! etcd's JSON gateway.

use bytes::{Buf, Bytes, BytesMut};
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tonic::{Code, Status};

use super::outgoing::{Pieces, in_pieces};
use crate::body::Body;

pub(super) const KIND: HeaderValue = HeaderValue::from_static("application/json");

/// What follows the version.
pub(crate) fn gateway_path(path: &str) -> Option<&str> {
    ["/v3/", "/v3beta/"].into_iter().find_map(|version| path.strip_prefix(version))
}

pub(super) fn decode<In: DeserializeOwned + Default>(body: &[u8]) -> Result<In, Status> {
    if body.trim_ascii().is_empty() {
        return Ok(In::default());
    }
    from_value(serde_json::from_slice(body).map_err(malformed)?)
}

/// The first message in the buffer, once it is whole.
pub(super) fn take<In: DeserializeOwned>(buffer: &mut BytesMut) -> Result<Option<In>, Status> {
    let mut values = serde_json::Deserializer::from_slice(buffer).into_iter();
    match values.next() {
        Some(Ok(value)) => {
            buffer.advance(values.byte_offset());
            from_value(value).map(Some)
        }
        Some(Err(error)) if !error.is_eof() => Err(malformed(error)),
        _ => Ok(None),
    }
}

/// In protobuf's JSON, a null is a field that is not set.
fn from_value<In: DeserializeOwned>(mut value: Value) -> Result<In, Status> {
    fn drop_nulls(value: &mut Value) {
        match value {
            Value::Object(fields) => fields.retain(|_, field| {
                drop_nulls(field);
                !field.is_null()
            }),
            Value::Array(items) => items.iter_mut().for_each(drop_nulls),
            _ => {}
        }
    }
    drop_nulls(&mut value);
    serde_json::from_value(value).map_err(malformed)
}

fn malformed(error: serde_json::Error) -> Status {
    Status::invalid_argument(error.to_string())
}

pub(super) fn encode(message: &impl Serialize) -> Bytes {
    // Only an enumeration's unknown value fails, and the store keeps none.
    serde_json::to_vec(message).expect("a reply has a JSON form").into()
}

/// One message of a stream. Clients rely on its being one HTTP chunk.
pub(super) fn encode_result(message: &impl Serialize) -> Bytes {
    [br#"{"result":"#, &encode(message)[..], b"}\n"].concat().into()
}

/// The same for a message that has some field, with a long list added as `name`.
pub(crate) fn result_in_pieces(
    head: &impl Serialize,
    name: &str,
    items: impl Iterator<Item: Serialize> + Send + 'static,
) -> Pieces {
    let head = encode(head);
    let opening =
        [br#"{"result":"#, &head[..head.len() - 1], format!(r#","{name}":["#).as_bytes()].concat();
    let list = in_pieces(items.enumerate(), |(index, item), piece| {
        piece.extend((index > 0).then_some(b','));
        piece.extend(encode(&item));
    });
    Box::new(std::iter::once(opening.into()).chain(list).chain([Bytes::from_static(b"]}}\n")]))
}

pub(super) fn encode_error(status: &Status) -> Bytes {
    let (code, message) = (status.code() as i32, status.message());
    let http_code = http_status(status.code()).as_u16();
    let error =
        json!({"code": code, "grpc_code": code, "http_code": http_code, "message": message});
    format!("{}\n", json!({"error": error})).into()
}

pub(super) fn refuse(status: &Status) -> Response<Body> {
    let (code, message) = (status.code() as i32, status.message());
    respond_with(
        http_status(status.code()),
        &json!({"error": message, "message": message, "code": code}),
    )
}

pub(crate) fn respond_with(status: StatusCode, content: &Value) -> Response<Body> {
    let mut response = Response::new(encode(content).into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, KIND);
    response
}

fn http_status(code: Code) -> StatusCode {
    match code {
        Code::Ok => StatusCode::OK,
        Code::InvalidArgument | Code::OutOfRange => StatusCode::BAD_REQUEST,
        Code::Unauthenticated => StatusCode::UNAUTHORIZED,
        Code::PermissionDenied => StatusCode::FORBIDDEN,
        Code::NotFound => StatusCode::NOT_FOUND,
        Code::Cancelled => StatusCode::REQUEST_TIMEOUT,
        Code::AlreadyExists | Code::Aborted => StatusCode::CONFLICT,
        Code::FailedPrecondition => StatusCode::PRECONDITION_FAILED,
        Code::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
        Code::Unknown | Code::Internal | Code::DataLoss => StatusCode::INTERNAL_SERVER_ERROR,
        Code::Unimplemented => StatusCode::NOT_IMPLEMENTED,
        Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        Code::DeadlineExceeded => StatusCode::GATEWAY_TIMEOUT,
    }
}
