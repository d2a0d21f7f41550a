//! The calls of a [`Client`] in the plain HTTP API, which is all that a per-key store has.

use bytes::{BufMut, Bytes};
use http::header::{ETAG, IF_MATCH, IF_NONE_MATCH};
use http::{HeaderName, HeaderValue, Method, Request, Response, StatusCode};
use quorate_services::kv::pb;
use serde::Deserialize;

use crate::client::{Client, ClientError, Endpoint};

/// Its clients speak plain HTTP. Keys must be text that needs no escapes in a URL.
#[derive(Clone)]
pub struct Plain<E>(pub E);

impl<E: Endpoint> Endpoint for Plain<E> {
    fn name(&self) -> String {
        self.0.name()
    }

    async fn connect(&self) -> Result<Client, ClientError> {
        let mut client = self.0.connect().await?;
        client.is_plain = true;
        Ok(client)
    }
}

#[derive(Deserialize)]
struct Listing {
    items: Vec<Item>,
    next: Option<String>,
}

#[derive(Deserialize)]
struct Item {
    key: String,
    value: String,
}

impl Client {
    /// `path` goes on from `/v1/kv`. Any answer but a success, 404 or 412 is an error.
    pub async fn http(
        &mut self,
        method: Method,
        path: &[&[u8]],
        header: Option<(HeaderName, HeaderValue)>,
        body: Bytes,
    ) -> Result<Response<Bytes>, ClientError> {
        let uri = [&[&b"http://localhost/v1/kv"[..]], path].concat().concat();
        let request = Request::builder().method(method).uri(uri).body(());
        let mut request = request.map_err(|_| ClientError::Malformed("would be to a bad URL"))?;
        request.headers_mut().extend(header);
        let (response, mut upload) = self.send(request, body.is_empty()).await?;
        if !body.is_empty() {
            upload.send_data(body, true)?;
        }
        let ((head, mut download), mut body) = (response.await?.into_parts(), Vec::new());
        while let Some(chunk) = download.data().await.transpose()? {
            download.flow_control().release_capacity(chunk.len())?;
            body.put(chunk);
        }
        if head.status.is_success() || matches!(head.status.as_u16(), 404 | 412) {
            return Ok(Response::from_parts(head, body.into()));
        }
        let message = String::from_utf8_lossy(&body).into();
        Err(ClientError::Status { code: head.status.as_str().into(), message })
    }

    pub(crate) async fn on_key(
        &mut self,
        method: Method,
        key: &[u8],
        body: Bytes,
    ) -> Result<Response<Bytes>, ClientError> {
        self.http(method, &[b"/", key], None, body).await
    }

    /// Writes `new` if the key holds `expected`. Otherwise gives what it holds.
    pub(crate) async fn swap(
        &mut self,
        key: &[u8],
        expected: Option<Bytes>,
        new: Bytes,
    ) -> Result<Result<(), Option<Bytes>>, ClientError> {
        loop {
            let found = self.on_key(Method::GET, key, Bytes::new()).await?;
            let condition = match found.headers().get(ETAG) {
                Some(tag) => (IF_MATCH, tag.clone()),
                None => (IF_NONE_MATCH, HeaderValue::from_static("*")),
            };
            let found = value_of(found);
            if found != expected {
                return Ok(Err(found));
            }
            let answer = self.http(Method::PUT, &[b"/", key], Some(condition), new.clone()).await?;
            if answer.status() != StatusCode::PRECONDITION_FAILED {
                return Ok(Ok(()));
            }
        }
    }

    /// Every key under the prefix, with its value, which must be text.
    pub async fn list(
        &mut self,
        prefix: &str,
        is_local: bool,
    ) -> Result<Vec<pb::KeyValue>, ClientError> {
        let consistency = if is_local { "local" } else { "linearizable" };
        let mut next = Some(format!("?prefix={prefix}&consistency={consistency}"));
        let mut all = Vec::new();
        while let Some(path) = next {
            let path = path.trim_start_matches("/v1/kv").as_bytes();
            let page = self.http(Method::GET, &[path], None, Bytes::new()).await?;
            let page: Listing = serde_json::from_slice(page.body())
                .map_err(|_| ClientError::Malformed("is no listing"))?;
            all.extend(page.items.into_iter().map(|it| entry(it.key.into(), it.value.into())));
            next = page.next;
        }
        Ok(all)
    }
}

pub(crate) fn value_of(answer: Response<Bytes>) -> Option<Bytes> {
    answer.status().is_success().then(|| answer.into_body())
}

pub(crate) fn entry(key: Bytes, value: Bytes) -> pb::KeyValue {
    pb::KeyValue { key, value, ..Default::default() }
}
