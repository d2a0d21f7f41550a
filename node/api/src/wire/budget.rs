//! The memory that large replies may hold between them while clients read them.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::Unavailable;

const BYTES: usize = 128 << 20;
/// A reply that needs more still gets its turn, and leaves something for smaller ones.
const ONE_REPLY_BYTES_MAX: usize = BYTES / 4 * 3;
const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct Budget(Arc<Semaphore>);

/// Goes back to the budget when it is dropped.
pub(crate) struct Room {
    _permit: OwnedSemaphorePermit,
}

impl Default for Budget {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(BYTES)))
    }
}

impl Budget {
    pub(super) fn try_take(&self, bytes: usize) -> Option<Room> {
        let permit = self.0.clone().try_acquire_many_owned(share(bytes));
        permit.ok().map(|_permit| Room { _permit })
    }

    pub(super) async fn take(&self, bytes: usize) -> Result<Room, Unavailable> {
        match tokio::time::timeout(PATIENCE, self.0.clone().acquire_many_owned(share(bytes))).await
        {
            Ok(Ok(_permit)) => Ok(Room { _permit }),
            _ => Err(Unavailable::Overloaded),
        }
    }
}

fn share(bytes: usize) -> u32 {
    bytes.min(ONE_REPLY_BYTES_MAX) as u32
}

impl Room {
    /// The same bytes, which keep the room until the last of them is sent.
    pub(super) fn hold(room: Option<Self>, bytes: Bytes) -> Bytes {
        struct Held(Bytes, #[expect(dead_code, reason = "only dropped")] Option<Room>);
        impl AsRef<[u8]> for Held {
            fn as_ref(&self) -> &[u8] {
                &self.0
            }
        }
        Bytes::from_owner(Held(bytes, room))
    }
}
