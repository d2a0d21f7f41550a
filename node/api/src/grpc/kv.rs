//! The KV service: messages in, messages out.

use quorate_services::kv::pb::request_op::Request;
use quorate_services::kv::{Command, Query, Reply, Response, Store, pb};
use tonic::Status;

use super::status;
use crate::{Backend, Consistency, Origin, Unavailable};

pub(super) async fn range(
    backend: &impl Backend<Store>,
    request: pb::RangeRequest,
) -> Result<pb::RangeResponse, Status> {
    let serializable = request.serializable;
    match read(backend, Query::Range(request), serializable).await? {
        Response::Range(response) => Ok(response),
        _ => Err(wrong_kind()),
    }
}

pub(super) async fn put(
    backend: &impl Backend<Store>,
    request: pb::PutRequest,
) -> Result<pb::PutResponse, Status> {
    match submit(backend, Command::Put(request)).await? {
        Response::Put(response) => Ok(response),
        _ => Err(wrong_kind()),
    }
}

pub(super) async fn delete_range(
    backend: &impl Backend<Store>,
    request: pb::DeleteRangeRequest,
) -> Result<pb::DeleteRangeResponse, Status> {
    match submit(backend, Command::DeleteRange(request)).await? {
        Response::DeleteRange(response) => Ok(response),
        _ => Err(wrong_kind()),
    }
}

pub(super) async fn txn(
    backend: &impl Backend<Store>,
    request: pb::TxnRequest,
) -> Result<pb::TxnResponse, Status> {
    let response = if request.is_read_only() {
        let serializable = is_serializable(&request);
        read(backend, Query::Txn(request), serializable).await?
    } else {
        submit(backend, Command::Txn(request)).await?
    };
    match response {
        Response::Txn(response) => Ok(response),
        _ => Err(wrong_kind()),
    }
}

pub(super) async fn compact(
    backend: &impl Backend<Store>,
    request: pb::CompactionRequest,
) -> Result<pb::CompactionResponse, Status> {
    match submit(backend, Command::Compact(request)).await? {
        Response::Compact(response) => Ok(response),
        _ => Err(wrong_kind()),
    }
}

/// A transaction of compares alone has not asked for a stale answer, so it does not get one.
fn is_serializable(txn: &pb::TxnRequest) -> bool {
    let asks = |request: &Request| matches!(request, Request::RequestRange(r) if r.serializable);
    txn.operations().next().is_some() && txn.operations().all(asks)
}

async fn submit(backend: &impl Backend<Store>, command: Command) -> Result<Response, Status> {
    command.validate().map_err(status::refused)?;
    let encoded = command.encode();
    // Its fields are slices of the connection's read buffer, which can now be used again.
    drop(command);
    finish(backend.submit(encoded).await, backend.origin())
}

async fn read(
    backend: &impl Backend<Store>,
    query: Query,
    serializable: bool,
) -> Result<Response, Status> {
    query.validate().map_err(status::refused)?;
    let consistency = if serializable { Consistency::Local } else { Consistency::Linearizable };
    finish(backend.read(query, consistency).await, backend.origin())
}

fn finish(outcome: Result<Reply, Unavailable>, origin: Origin) -> Result<Response, Status> {
    let mut response = outcome.map_err(status::unavailable)?.map_err(status::refused)?;
    let header = response.header_mut();
    header.cluster_id = origin.cluster_id;
    header.member_id = origin.member_id;
    header.raft_term = origin.term;
    Ok(response)
}

fn wrong_kind() -> Status {
    Status::internal("the store answered with a reply of another kind")
}
