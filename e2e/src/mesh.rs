//! A mesh in a test bed, and a client of its API.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use http::Request;
use quorate_access::{Alpn, Port, Stream, Target};
use quorate_admin::{Fault, Order};
use quorate_crds::{Cause, MemberStatus, Status};
use quorate_harness::client::Client;
use quorate_harness::http::{ServerEvent, to};
use serde_json::Value;
use tokio::task::JoinSet;

use crate::bed::{Bed, has_condition};
use crate::http1::Http1;
use crate::wait::until;

pub const KIND: &str = "FailureDetectorMesh";

pub struct Mesh<'a, B: Bed> {
    pub bed: &'a B,
    pub target: Target,
    pub faults: B::Faults,
}

impl<'a, B: Bed> Mesh<'a, B> {
    /// Applies the spec and waits for `Ready`.
    pub async fn found(bed: &'a B, spec: Value) -> Result<(Self, Status)> {
        let target = bed.apply_as(KIND, spec).await?;
        let mesh = Self { bed, faults: bed.faults(&target), target };
        let status = mesh.ready().await?;
        Ok((mesh, status))
    }

    pub async fn ready(&self) -> Result<Status> {
        until("Ready", async || {
            has_condition(&self.target, Status::READY, true, "AllMembersHealthy").await
        })
        .await
    }

    /// Waits until the member has another incarnation than `before`, and the mesh is `Ready`.
    pub async fn renewed(&self, before: &MemberStatus) -> Result<Status> {
        until("a new incarnation", async || {
            ensure!(
                self.member(&before.name).await?.incarnation != before.incarnation,
                "it is the same"
            );
            Ok(())
        })
        .await?;
        self.ready().await
    }

    pub async fn suspected(&self, name: &str, cause: Cause) -> Result<MemberStatus> {
        until(&format!("{name} to be suspected, for {cause:?}"), async || {
            let member = self.member(name).await?;
            ensure!(member.cause == Some(cause), "{member:?}");
            Ok(member)
        })
        .await
    }

    pub async fn member(&self, name: &str) -> Result<MemberStatus> {
        let members = self.target.status().await?.members;
        members.into_iter().find(|member| member.name == name).context("it is not listed")
    }

    pub async fn inject(&self, member: &str, fault: Fault) -> Result<()> {
        Ok(self.target.order(member, &Order::InjectFault { fault, seconds: 300 }).await?)
    }

    pub async fn get(&self, member: &str, path: &str) -> Result<Value> {
        let stream = self.target.connect(member, Alpn::Http1).await?;
        Ok(serde_json::from_str(&get(stream, path).await?)?)
    }

    pub async fn metrics(&self, member: &str) -> Result<String> {
        get(self.target.dial(member, Port::Probe).await?, "/metrics").await
    }

    pub async fn follow(&self, member: &str, last_id: Option<&str>) -> Result<Events> {
        Events::follow(self.target.connect(member, Alpn::Http2).await?, last_id).await
    }
}

async fn get(stream: impl Stream, path: &str) -> Result<String> {
    let response = Http1::over(stream).await?.send(Request::get(path), Bytes::new()).await?;
    let text = str::from_utf8(response.body())?;
    ensure!(response.status().is_success(), "{}: {text}", response.status());
    Ok(text.into())
}

/// Collects one member's stream of events, for as long as it is held.
pub struct Events {
    seen: Arc<Mutex<Vec<Event>>>,
    _reader: JoinSet<Result<()>>,
}

#[derive(Clone, Debug)]
pub struct Event {
    pub arrived: Instant,
    pub id: String,
    pub data: Value,
}

impl Events {
    pub async fn follow(stream: impl Stream, last_id: Option<&str>) -> Result<Self> {
        let head =
            last_id.into_iter().fold(to("/v1/events"), |head, id| head.header("last-event-id", id));
        let mut events = Client::over(stream).await?.follow(head).await?;
        let (seen, mut reader) = (Arc::<Mutex<Vec<Event>>>::default(), JoinSet::new());
        let sink = seen.clone();
        reader.spawn(async move {
            while let Some(ServerEvent { id, data }) = events.next().await? {
                let event = Event { arrived: Instant::now(), id, data };
                sink.lock().unwrap_or_else(PoisonError::into_inner).push(event);
            }
            Ok(())
        });
        Ok(Self { seen, _reader: reader })
    }

    pub fn so_far(&self) -> Vec<Event> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Waits for the first event that has all of these fields.
    pub async fn expect(&self, fields: Value) -> Result<Event> {
        let is_it = |event: &Event| {
            fields.as_object().into_iter().flatten().all(|(name, it)| event.data[name] == *it)
        };
        until(&format!("the event {fields}"), async || {
            let seen = self.so_far();
            seen.iter().find(|event| is_it(event)).cloned().with_context(|| format!("{seen:?}"))
        })
        .await
    }

    /// The events that speak of a fault.
    pub fn alarms(&self) -> Vec<Event> {
        let mut seen = self.so_far();
        seen.retain(|event| !["Joined", "Left"].iter().any(|calm| event.data["type"] == *calm));
        seen
    }
}
