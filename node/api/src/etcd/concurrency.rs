//! The Lock and Election services. Both are a queue of keys under a name, one for each lease, in
//! which the oldest wins. etcd's client libraries make the same keys, so the two can be mixed.

use bytes::Bytes;
use futures::{Stream, stream};
use quorate_services::kv::pb::compare::{CompareTarget, TargetUnion};
use quorate_services::kv::pb::range_request::{SortOrder, SortTarget};
use quorate_services::kv::pb::response_op::Response;
use quorate_services::kv::{Command, Query, pb, prefix_end};
use tonic::Status;

use super::lease;
use crate::session::{Failure, Session};
use crate::watch::{Refusal, Watches};
use crate::{KvBackend, Unavailable};

/// For a caller who brings no lease.
const DEFAULT_LEASE_SECONDS: i64 = 60;

pub(super) async fn lock(
    session: Session<impl KvBackend>,
    request: pb::LockRequest,
) -> Result<pb::LockResponse, Status> {
    let (header, place) = win(session, &request.name, request.lease, Bytes::new()).await?;
    Ok(pb::LockResponse { header, key: place.key })
}

pub(super) async fn unlock(
    session: Session<impl KvBackend>,
    request: pb::UnlockRequest,
) -> Result<pb::Ack, Status> {
    let delete =
        Command::DeleteRange(pb::DeleteRangeRequest { key: request.key, ..Default::default() });
    let pb::DeleteRangeResponse { header, .. } = session.submit(delete).await.map_err(relayed)?;
    Ok(pb::Ack { header })
}

pub(super) async fn campaign(
    session: Session<impl KvBackend>,
    request: pb::CampaignRequest,
) -> Result<pb::CampaignResponse, Status> {
    let pb::CampaignRequest { name, lease, value } = request;
    let (header, pb::KeyValue { key, create_revision: rev, lease, .. }) =
        win(session, &name, lease, value).await?;
    Ok(pb::CampaignResponse { header, leader: Some(pb::LeaderKey { name, key, rev, lease }) })
}

pub(super) async fn proclaim(
    session: Session<impl KvBackend>,
    request: pb::ProclaimRequest,
) -> Result<pb::Ack, Status> {
    let pb::LeaderKey { key, rev, lease, .. } = request.leader.ok_or_else(no_leader_key)?;
    let put =
        pb::PutRequest { key: key.clone(), value: request.value, lease, ..Default::default() };
    match submit_if(&session, key, TargetUnion::CreateRevision(rev), put.into()).await? {
        pb::TxnResponse { succeeded: true, header, .. } => Ok(pb::Ack { header }),
        _ => Err(Status::unknown("election: not leader")),
    }
}

pub(super) async fn resign(
    session: Session<impl KvBackend>,
    request: pb::ResignRequest,
) -> Result<pb::Ack, Status> {
    let pb::LeaderKey { key, rev, .. } = request.leader.ok_or_else(no_leader_key)?;
    Ok(pb::Ack { header: delete_if(&session, key, TargetUnion::CreateRevision(rev)).await?.header })
}

pub(super) async fn leader(
    session: Session<impl KvBackend>,
    request: pb::LeaderRequest,
) -> Result<pb::LeaderResponse, Status> {
    let response = read_leader(&session, &request.name).await?;
    Some(response)
        .filter(|it| it.kv.is_some())
        .ok_or_else(|| Status::unknown("election: no leader"))
}

/// Gives each leader that it finds, and each value that one proclaims.
pub(super) async fn observe(
    mut session: Session<impl KvBackend>,
    request: pb::LeaderRequest,
) -> Result<impl Stream<Item = Result<pb::LeaderResponse, Status>>, Status> {
    session.identify().await.map_err(relayed)?;
    Ok(stream::try_unfold(None, move |last| {
        let (session, name) = (session.clone(), request.name.clone());
        async move {
            let next = next_leader(&session, &name, last).await?;
            Ok(Some((next.clone(), Some(next))))
        }
    }))
}

async fn next_leader(
    session: &Session<impl KvBackend>,
    name: &[u8],
    last: Option<pb::LeaderResponse>,
) -> Result<pb::LeaderResponse, Status> {
    if let Some(pb::LeaderResponse { header, kv: Some(kv) }) = last {
        let event = next_event(session, [(kv.key, Bytes::new())], header).await?;
        if let Some(kv) = event.filter(|it| it.r#type() == pb::EventType::Put).and_then(|it| it.kv)
        {
            return Ok(pb::LeaderResponse {
                header: session.header(kv.mod_revision),
                kv: Some(kv),
            });
        }
    }
    loop {
        let response = read_leader(session, name).await?;
        if response.kv.is_some() {
            return Ok(response);
        }
        let queue = oldest(name);
        next_event(session, [(queue.key, queue.range_end)], response.header).await?;
    }
}

async fn read_leader(
    session: &Session<impl KvBackend>,
    name: &[u8],
) -> Result<pb::LeaderResponse, Status> {
    let pb::RangeResponse { header, mut kvs, .. } =
        session.read(Query::Range(oldest(name))).await.map_err(relayed)?;
    Ok(pb::LeaderResponse { header, kv: kvs.pop() })
}

/// Joins the queue, and waits until the key is first in it.
async fn win<B: KvBackend>(
    mut session: Session<B>,
    name: &[u8],
    mut lease: i64,
    value: Bytes,
) -> Result<(Option<pb::ResponseHeader>, pb::KeyValue), Status> {
    session.identify().await.map_err(relayed)?;
    if lease == 0 {
        let request = pb::LeaseGrantRequest { ttl: DEFAULT_LEASE_SECONDS, id: 0 };
        lease = lease::grant(session.clone(), request).await.map_err(relayed)?.id;
    }
    let key = Bytes::from([name, format!("/{lease:x}").as_bytes()].concat());
    let own = pb::RangeRequest { key: key.clone(), ..Default::default() };
    let put = pb::PutRequest { key: key.clone(), value, lease, ..Default::default() };
    let success = vec![put.clone().into(), own.clone().into(), oldest(name).into()];
    // In a task of its own, so that the key is taken out again if the caller has gone meanwhile.
    let joining =
        tokio::spawn(join(session.clone(), pb::TxnRequest { success, ..Default::default() }));
    let (header, place, is_first, mut waiter) =
        joining.await.map_err(|_| Unavailable::Stopped)??;
    if is_first {
        waiter.place = None;
        return Ok((header, place));
    }

    let ahead = pb::RangeRequest {
        max_create_revision: place.create_revision - 1,
        sort_order: SortOrder::Descend.into(),
        ..oldest(name)
    };
    let look = pb::TxnRequest { success: vec![own.into(), ahead.into()], ..Default::default() };
    loop {
        // In one step, so that a waiter whose lease has run out is never told that it has won.
        let (header, now, ahead) =
            two_reads(session.read(Query::Txn(look.clone())).await.map_err(relayed)?);
        let now =
            now.filter(|now| now.create_revision == place.create_revision).ok_or_else(expired)?;
        let Some(ahead) = ahead else {
            // Another call with this lease wrote the key last, and would delete it if it gave up.
            if now.mod_revision != place.mod_revision {
                let is_same = TargetUnion::CreateRevision(now.create_revision);
                if !submit_if(&session, key, is_same, put.into()).await?.succeeded {
                    return Err(expired());
                }
            }
            waiter.place = None;
            return Ok((header, now));
        };
        next_event(&session, [ahead.key, now.key].map(|key| (key, Bytes::new())), header).await?;
    }
}

async fn join<B: KvBackend>(
    session: Session<B>,
    txn: pb::TxnRequest,
) -> Result<(Option<pb::ResponseHeader>, pb::KeyValue, bool, Waiter<B>), Status> {
    let (header, place, first) =
        two_reads(session.submit(Command::Txn(txn)).await.map_err(relayed)?);
    let place = place.ok_or_else(expired)?;
    let is_first = first.is_some_and(|first| first.key == place.key);
    let may_be_held_already = is_first && place.version > 1;
    let waiter = Waiter { session, place: Some(place.clone()).filter(|_| !may_be_held_already) };
    Ok((header, place, is_first, waiter))
}

/// Leaves the queue if its call ends early.
struct Waiter<B: KvBackend> {
    session: Session<B>,
    place: Option<pb::KeyValue>,
}

impl<B: KvBackend> Drop for Waiter<B> {
    fn drop(&mut self) {
        let (Some(place), session) = (self.place.take(), self.session.clone()) else { return };
        // A retry that wins is the last to have written the key, so this cannot undo its win.
        let is_untouched = TargetUnion::ModRevision(place.mod_revision);
        tokio::spawn(async move { delete_if(&session, place.key, is_untouched).await });
    }
}

/// The first change to these keys or ranges after `since`. `None` if that has been compacted.
async fn next_event(
    session: &Session<impl KvBackend>,
    spans: impl IntoIterator<Item = (Bytes, Bytes)>,
    since: Option<pb::ResponseHeader>,
) -> Result<Option<pb::Event>, Status> {
    let start_revision = since.unwrap_or_default().revision + 1;
    let mut watches = Watches::new(session.shared().hub.clone());
    for (id, (key, range_end)) in (0..).zip(spans) {
        match watches.add(
            id,
            pb::WatchCreateRequest { key, range_end, start_revision, ..Default::default() },
        ) {
            Ok(_) => {}
            Err(Refusal::Interrupted(_)) => return Ok(None),
            Err(Refusal::Unavailable(reason)) => return Err(reason.into()),
        }
    }
    loop {
        let reading = watches.read()?;
        for (_, watch) in watches.iter() {
            let allowed =
                reading.feed.check_readable(&session.caller, &watch.key, &watch.range_end);
            allowed.map_err(|error| relayed(error.into()))?;
        }
        if let Some((_, page)) = reading.pages.into_iter().next() {
            return Ok(page.ok().and_then(|page| page.events.into_iter().next()));
        }
        drop(reading.feed);
        tokio::select! {
            () = watches.changed() => {}
            reason = session.interruption() => return Err(reason.into()),
        }
    }
}

fn oldest(name: &[u8]) -> pb::RangeRequest {
    let prefix = [name, b"/"].concat();
    pb::RangeRequest {
        range_end: prefix_end(&prefix).into(),
        key: prefix.into(),
        sort_target: SortTarget::Create.into(),
        sort_order: SortOrder::Ascend.into(),
        limit: 1,
        ..Default::default()
    }
}

/// What the last two operations of a transaction found.
fn two_reads(
    mut txn: pb::TxnResponse,
) -> (Option<pb::ResponseHeader>, Option<pb::KeyValue>, Option<pb::KeyValue>) {
    let mut pop = || match txn.responses.pop()?.response? {
        Response::ResponseRange(mut range) => range.kvs.pop(),
        _ => None,
    };
    let (second, first) = (pop(), pop());
    (txn.header, first, second)
}

async fn delete_if(
    session: &Session<impl KvBackend>,
    key: Bytes,
    is: TargetUnion,
) -> Result<pb::TxnResponse, Status> {
    let delete = pb::DeleteRangeRequest { key: key.clone(), ..Default::default() };
    submit_if(session, key, is, delete.into()).await
}

async fn submit_if(
    session: &Session<impl KvBackend>,
    key: Bytes,
    is: TargetUnion,
    operation: pb::RequestOp,
) -> Result<pb::TxnResponse, Status> {
    let target = if matches!(is, TargetUnion::ModRevision(_)) {
        CompareTarget::Mod
    } else {
        CompareTarget::Create
    };
    let compare = vec![pb::Compare {
        key,
        target: target.into(),
        target_union: Some(is),
        ..Default::default()
    }];
    let txn = pb::TxnRequest { compare, success: vec![operation], failure: vec![] };
    session.submit(Command::Txn(txn)).await.map_err(relayed)
}

/// In etcd these services are clients of the store, and pass on its refusals without their codes.
fn relayed(failure: Failure) -> Status {
    match failure {
        Failure::Refused(error) => Status::unknown(error.to_string()),
        Failure::Unavailable(reason) => reason.into(),
    }
}

fn expired() -> Status {
    Status::unknown("mutex: session is expired")
}

fn no_leader_key() -> Status {
    Status::unknown(r#""leader" field must be provided"#)
}
