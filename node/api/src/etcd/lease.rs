//! The Lease service.

use futures::{Stream, StreamExt, TryStreamExt, stream};
use quorate_services::kv::{Command, Query, pb};
use tonic::Status;

use crate::KvBackend;
use crate::login::random;
use crate::session::{Failure, Session};
use crate::wire::Inbound;

const RENEWALS_PER_COMMAND_MAX: usize = 1024;

pub(super) async fn grant(
    session: Session<impl KvBackend>,
    mut request: pb::LeaseGrantRequest,
) -> Result<pb::LeaseResponse, Failure> {
    while request.id == 0 {
        request.id = i64::from_le_bytes(random()) & i64::MAX;
    }
    session.submit(Command::LeaseGrant(request)).await
}

pub(super) async fn revoke(
    session: Session<impl KvBackend>,
    lease: pb::LeaseId,
) -> Result<pb::Ack, Failure> {
    session.submit(Command::LeaseRevoke(lease)).await
}

pub(super) async fn time_to_live(
    session: Session<impl KvBackend>,
    request: pb::LeaseTimeToLiveRequest,
) -> Result<pb::LeaseTimeToLiveResponse, Failure> {
    session.read(Query::TimeToLive(request)).await
}

pub(super) async fn list(
    session: Session<impl KvBackend>,
    _: pb::Empty,
) -> Result<pb::LeaseLeasesResponse, Failure> {
    session.read(Query::Leases).await
}

/// The renewals that arrive during one commit share the next.
pub(super) async fn keep_alive(
    mut session: Session<impl KvBackend>,
    requests: Inbound<pb::LeaseId>,
) -> Result<impl Stream<Item = Result<pb::LeaseResponse, Status>>, Status> {
    session.identify().await?;
    let batches = requests.ready_chunks(RENEWALS_PER_COMMAND_MAX);
    Ok(batches.then(move |batch| renew(session.clone(), batch)).try_flatten())
}

async fn renew(
    session: Session<impl KvBackend>,
    batch: Vec<Result<pb::LeaseId, Status>>,
) -> Result<impl Stream<Item = Result<pb::LeaseResponse, Status>>, Status> {
    let leases: Vec<i64> =
        batch.into_iter().map(|lease| Ok(lease?.id)).collect::<Result<_, Status>>()?;
    let renewals = Command::Renew(pb::Renewals { leases: leases.clone() });
    let pb::Renewed { header, seconds } = session.submit(renewals).await?;
    let answers = leases.into_iter().zip(seconds);
    Ok(stream::iter(answers.map(move |(id, ttl)| Ok(pb::LeaseResponse { header, id, ttl }))))
}
