//! One user's requests to whichever front end is ready.

use std::time::Duration;

use bytes::Bytes;
use http::{Method, Response, StatusCode};
use quorate_services::reservations::Account;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::{BookingError, Ledger, Result};
use crate::client::{CONNECT_TIMEOUT, Client, ClientError, Endpoint};
use crate::http::{refusal, to};
use crate::member::ServiceEndpoint;
use crate::meter::{Fate, Meter};

/// Longer than a front end takes to give up.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// Repeats each request under one idempotency key until it is answered.
#[derive(Clone)]
pub(super) struct User {
    pub id: String,
    pub collection: &'static str,
    pub endpoint: ServiceEndpoint,
    pub client: Option<Client>,
    pub meter: Meter,
    pub ledger: watch::Sender<Ledger>,
}

impl User {
    pub async fn account(&mut self) -> Result<Account> {
        let answer = self.ask(Method::GET, "reservations", Value::Null).await?;
        self.read(&answer)
    }

    /// Nothing that it asks for can rightly be refused.
    pub fn read<T: DeserializeOwned>(&self, answer: &Response<Bytes>) -> Result<T> {
        let read = serde_json::from_slice(answer.body()).ok();
        read.filter(|_| answer.status().is_success())
            .ok_or_else(|| BookingError::Wrong(format!("{} was {}", self.id, refusal(answer))))
    }

    /// `path` follows the user's own.
    pub async fn ask(
        &mut self,
        method: Method,
        path: &str,
        body: Value,
    ) -> Result<Response<Bytes>> {
        let path = format!("/v1/{}/{}/{path}", self.collection, self.id);
        let body = Bytes::from(if body.is_null() { String::new() } else { body.to_string() });
        let (key, began) = (fastrand::u128(..).to_string(), self.meter.now());
        loop {
            let head = to(&path).method(&method).header("idempotency-key", &key);
            let (why, is_untried) = match self.ask_once(head, body.clone()).await {
                Ok(answer) => {
                    self.meter.note(began, Fate::Progress);
                    return self.count(answer);
                }
                Err(failure) => failure,
            };
            if !is_untried {
                self.meter.note(began, Fate::Failed);
            }
            self.ledger.send_modify(|ledger| {
                let failed = (!is_untried).then(|| format!("{method} {path}: {why}"));
                ledger.last_failed_request = failed.or(ledger.last_failed_request.take());
                ledger.last_failure = Some(why);
            });
            sleep(RETRY_PAUSE).await;
        }
    }

    /// A failure comes with whether the request is known not to have been looked at.
    async fn ask_once(
        &mut self,
        head: http::request::Builder,
        body: Bytes,
    ) -> Result<Response<Bytes>, (String, bool)> {
        let failed = |error: ClientError| (error.to_string(), error.is_untried());
        let late = |is_untried| move |_| ("no answer in time".to_owned(), is_untried);
        let mut client = match self.client.take() {
            Some(client) => client,
            None => {
                let connecting = timeout(CONNECT_TIMEOUT, self.endpoint.connect());
                connecting.await.map_err(late(true))?.map_err(failed)?
            }
        };
        let answer = timeout(REQUEST_TIMEOUT, client.exchange(head, body)).await;
        let answer = answer.map_err(late(false))?.map_err(failed)?;
        if answer.status().is_server_error() || answer.status() == StatusCode::TOO_MANY_REQUESTS {
            return Err(failed(refusal(&answer)));
        }
        self.client = Some(client);
        Ok(answer)
    }

    fn count(&self, answer: Response<Bytes>) -> Result<Response<Bytes>> {
        let number = answer.headers().get("quorate-sequence");
        let number = number.and_then(|it| it.to_str().ok()?.parse().ok());
        let number: u64 = number.ok_or_else(|| BookingError::Refused(refusal(&answer)))?;
        let is_new = self.ledger.send_if_modified(|ledger| ledger.sequence_numbers.insert(number));
        let twice = || format!("two requests have the sequence number {number}");
        is_new.then_some(answer).ok_or_else(|| BookingError::Wrong(twice()))
    }
}
