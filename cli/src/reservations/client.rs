//! One user's calls to the front ends.
//!
//! Every change has an idempotency key of its own. The service runs it once and gives each copy the
//! same answer, so it can be repeated as freely as a read.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use quorate_access::Target;
use serde_json::Value;

use super::commands::{Call, Role};
use crate::client::{Answer, Members, escaped};

/// Long enough for a front end to give up on a request, and for it to be sent again.
const PATIENCE: Duration = Duration::from_secs(20);

pub struct Client {
    front_ends: Members,
    /// The user's own path.
    home: String,
}

impl Client {
    pub fn new(target: Target, role: &Role, user: &str) -> Self {
        let home = format!("/v1/{}/{}", role.collection, escaped(user.as_bytes()));
        Self { front_ends: Members::new(target, PATIENCE), home }
    }

    /// With `after`, it asks for a later page.
    pub async fn send(&mut self, call: &Call, after: Option<&str>) -> Result<Answer> {
        let mut url = format!("{}/{}", self.home, call.path);
        if let Some(after) = after {
            let separator = if url.contains('?') { '&' } else { '?' };
            url = format!("{url}{separator}after={}", escaped(after.as_bytes()));
        }
        let mut request = http::Request::builder().method(call.command.method).uri(url);
        if call.command.listing.is_none() {
            request = request.header("idempotency-key", crate::random_token()?);
        }
        let request = if call.body.is_empty() {
            request.body(Bytes::new())
        } else {
            let body = serde_json::to_vec(&call.body)?;
            request.header(CONTENT_TYPE, "application/json").body(body.into())
        };
        self.front_ends.ask(&request.context("an argument is too long for a URL")?).await
    }

    /// The reply in `answer`, with the rows of any later pages added. A refusal is an error.
    pub async fn complete(&mut self, call: &Call, answer: &Answer) -> Result<Value> {
        let mut reply = read(answer)?;
        let Some(listing) = &call.command.listing else { return Ok(reply) };
        while let Some(after) = reply["next"].as_str() {
            let mut page = read(&self.send(call, Some(after)).await?)?;
            let rows = reply[listing.rows].as_array_mut().zip(page[listing.rows].as_array_mut());
            let (rows, more) = rows.context("a page of the listing has no rows")?;
            rows.append(more);
            reply["next"] = page["next"].take();
        }
        Ok(reply)
    }
}

fn read(answer: &Answer) -> Result<Value> {
    ensure!(answer.status.is_success(), "{}", answer.complaint());
    serde_json::from_slice(&answer.body).context("the service agreed, but its reply is unreadable")
}
