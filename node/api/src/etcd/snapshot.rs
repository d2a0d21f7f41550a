//! The whole store as a file, which `docs/etcd.md` describes. It ends as etcd's does, since
//! `etcdctl snapshot save` insists on that.

use std::time::Duration;

use bytes::Bytes;
use futures::{Stream, stream};
use quorate_services::kv::{Frozen, Query, Store, pb};
use quorate_services::{Damage, StateMachine};
use ring::digest::{Context, SHA256, SHA256_OUTPUT_LEN};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tonic::Status;

use crate::session::Session;
use crate::{Consistency, KvBackend, Unavailable};

const MAGIC: &[u8] = b"quorate-kv\n";
const BLOCK_BYTES: u64 = 512;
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
        let written = write(&store, |blob, remaining_bytes| {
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

/// `send` takes each part with the number of bytes after it, and gives false to stop.
fn write(store: &Store, send: impl Fn(Bytes, u64) -> bool) -> Result<(), Damage> {
    let parts = || {
        let chunks = store.snapshot().chain([Ok(Vec::new())]);
        let framed =
            chunks.map(|it| it.map(|it| [&(it.len() as u32).to_le_bytes(), &it[..]].concat()));
        std::iter::once(Ok(MAGIC.to_vec())).chain(framed)
    };
    let length = parts().map(|part| Ok(part?.len() as u64)).sum::<Result<u64, Damage>>()?;
    let padding = vec![0; (BLOCK_BYTES - length % BLOCK_BYTES) as usize];
    let mut remaining = length + (padding.len() + SHA256_OUTPUT_LEN) as u64;
    let mut hash = Context::new(&SHA256);
    for part in parts().chain([Ok(padding)]) {
        let part = part?;
        hash.update(&part);
        remaining -= part.len() as u64;
        if !send(part.into(), remaining) {
            return Ok(());
        }
    }
    send(Bytes::copy_from_slice(hash.finish().as_ref()), 0);
    Ok(())
}
