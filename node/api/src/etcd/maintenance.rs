//! The Maintenance service's calls about the store's contents.

use quorate_services::kv::{Command, Query, pb};

use crate::session::{Failure, Session};
use crate::{Consistency, KvBackend};

pub(super) async fn alarm(
    session: Session<impl KvBackend>,
    request: pb::AlarmRequest,
) -> Result<pb::AlarmResponse, Failure> {
    match request.action() {
        pb::AlarmAction::Get => session.read(Query::Alarms(request.alarm())).await,
        _ => session.submit(Command::Alarm(request)).await,
    }
}

/// There is nothing to do, since memory and disk are reclaimed as the store runs.
pub(super) async fn defragment(
    session: Session<impl KvBackend>,
    _: pb::Empty,
) -> Result<pb::Ack, Failure> {
    session.read_with::<pb::Ack>(Query::RequireRoot, Consistency::Local).await?;
    Ok(pb::Ack { header: None })
}

pub(super) async fn hash(
    session: Session<impl KvBackend>,
    _: pb::Empty,
) -> Result<pb::HashResponse, Failure> {
    session.read(Query::Hash).await
}

pub(super) async fn hash_keys(
    session: Session<impl KvBackend>,
    request: pb::HashKvRequest,
) -> Result<pb::HashResponse, Failure> {
    session.read(Query::HashKeys(request.revision)).await
}
