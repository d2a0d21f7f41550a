//! The calls of a [`Client`] in the plain HTTP API, which is all that a per-key store has.

use bytes::Bytes;
use futures::future::try_join_all;
use http::header::{ETAG, IF_MATCH, IF_NONE_MATCH};
use http::{HeaderName, HeaderValue, Method, Response, StatusCode};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use quorate_services::kv::pb;
use serde::Deserialize;

use crate::client::{Client, ClientError, Endpoint};
use crate::http::{refusal, to};

const DELETIONS_AT_ONCE_MAX: usize = 32;

/// Its clients speak plain HTTP.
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
        path: &str,
        header: Option<(HeaderName, HeaderValue)>,
        body: Bytes,
    ) -> Result<Response<Bytes>, ClientError> {
        let mut head = to(&format!("/v1/kv{path}")).method(method);
        if let Some((name, value)) = header {
            head = head.header(name, value);
        }
        let response = self.exchange(head, body).await?;
        let status = response.status();
        let is_answer = status.is_success() || matches!(status.as_u16(), 404 | 412);
        if is_answer { Ok(response) } else { Err(refusal(&response)) }
    }

    pub(crate) async fn on_key(
        &mut self,
        method: Method,
        key: &[u8],
        body: Bytes,
    ) -> Result<Response<Bytes>, ClientError> {
        self.http(method, &path_of(key), None, body).await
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
            let answer =
                self.http(Method::PUT, &path_of(key), Some(condition), new.clone()).await?;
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
        let prefix = percent_encode(prefix.as_bytes(), NON_ALPHANUMERIC);
        let mut next = Some(format!("?prefix={prefix}&consistency={consistency}"));
        let mut all = Vec::new();
        while let Some(path) = next {
            let path = path.trim_start_matches("/v1/kv");
            let page = self.http(Method::GET, path, None, Bytes::new()).await?;
            let page: Listing = serde_json::from_slice(page.body())
                .map_err(|_| ClientError::Malformed("is no listing"))?;
            all.extend(page.items.into_iter().map(|it| entry(it.key.into(), it.value.into())));
            next = page.next;
        }
        Ok(all)
    }

    pub(crate) async fn delete_each_under(&mut self, prefix: &str) -> Result<(), ClientError> {
        for few in self.list(prefix, false).await?.chunks(DELETIONS_AT_ONCE_MAX) {
            let deletions = few.iter().map(|it| {
                let mut client = self.clone();
                async move { client.delete(it.key.clone()).await }
            });
            try_join_all(deletions).await?;
        }
        Ok(())
    }
}

fn path_of(key: &[u8]) -> String {
    format!("/{}", percent_encode(key, NON_ALPHANUMERIC))
}

pub(crate) fn value_of(answer: Response<Bytes>) -> Option<Bytes> {
    answer.status().is_success().then(|| answer.into_body())
}

pub(crate) fn entry(key: Bytes, value: Bytes) -> pb::KeyValue {
    pb::KeyValue { key, value, ..Default::default() }
}
