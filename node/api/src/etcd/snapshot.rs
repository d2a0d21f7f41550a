//! The whole store, as a backup.

use std::time::Duration;

use futures::{Stream, stream};
use quorate_services::backup;
use quorate_services::kv::{Frozen, Query, pb};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tonic::Status;

use crate::session::Session;
use crate::{Consistency, KvBackend, Unavailable};

/// A client that reads nothing for this long gives up its turn.
const STALL_DEADLINE: Duration = Duration::from_secs(60);

pub(super) async fn snapshot(
    session: Session<impl KvBackend>,
    _: pb::Empty,
) -> Result<impl Stream<Item = Result<pb::SnapshotResponse, Status>>, Status> {
    // From this member's own state, so that it works without a quorum.
    let Frozen { header, store } = session.read_with(Query::Snapshot, Consistency::Local).await?;
    let turn = session
        .shared()
        .snapshots
        .clone()
        .try_acquire_owned()
        .map_err(|_| Unavailable::Overloaded)?;
    let ((sender, blobs), runtime) = (mpsc::channel(1), Handle::current());
    tokio::task::spawn_blocking(move || {
        let _turn = turn;
        let send = |item| runtime.block_on(sender.send_timeout(item, STALL_DEADLINE)).is_ok();
        let written = backup::write(&*store, |blob, remaining_bytes| {
            send(Ok(pb::SnapshotResponse { header, remaining_bytes, blob }))
        });
        if let Err(damage) = written {
            send(Err(Status::data_loss(damage.0)));
        }
    });
    Ok(stream::try_unfold(Some(blobs), async |blobs| {
        let Some(mut blobs) = blobs else { return Ok(None) };
        let response = blobs.recv().await.ok_or(Unavailable::TimedOut)??;
        let rest = (response.remaining_bytes > 0).then_some(blobs);
        Ok(Some((response, rest)))
    }))
}
