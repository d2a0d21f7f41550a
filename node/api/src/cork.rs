//! One write for all that a connection has to say at a time.
//!
//! h2 flushes after every DATA frame of 256 bytes or more. That is a system call, a packet and a TLS
//! record for each message, however many are ready.

use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// More than this is not worth copying.
const HELD_BYTES_MAX: usize = 32 << 10;

/// A stream whose writes go out each time that [`Self::drive`] has polled its future, and not when
/// they are flushed. Clones are the same stream.
pub struct Corked<IO>(Arc<Mutex<Held<IO>>>);

struct Held<IO> {
    io: IO,
    /// Neither keeps its memory, since most connections are idle.
    leaving: Bytes,
    gathering: Vec<u8>,
}

impl<IO: AsyncWrite + Unpin> Corked<IO> {
    pub fn new(io: IO) -> Self {
        Self(Arc::new(Held { io, leaving: Bytes::new(), gathering: Vec::new() }.into()))
    }

    /// `work` must be the only writer. If it ends without a shutdown, its last bytes get one attempt,
    /// so that a peer who does not read cannot hold it up.
    pub async fn drive<T>(&self, work: impl Future<Output = T>) -> io::Result<T> {
        let mut work = pin!(work);
        poll_fn(|context| {
            let outcome = work.as_mut().poll(context);
            let mut held = self.lock();
            let released = match held.poll_release(context) {
                Poll::Ready(Ok(())) => Pin::new(&mut held.io).poll_flush(context),
                otherwise => otherwise,
            };
            match released {
                Poll::Ready(Err(error)) if outcome.is_pending() => Poll::Ready(Err(error)),
                _ => outcome.map(Ok),
            }
        })
        .await
    }
}

impl<IO> Corked<IO> {
    fn lock(&self) -> MutexGuard<'_, Held<IO>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<IO> Clone for Corked<IO> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<IO: AsyncWrite + Unpin> Held<IO> {
    fn poll_release(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.leaving.is_empty() || !self.gathering.is_empty() {
            if self.leaving.is_empty() {
                self.leaving = std::mem::take(&mut self.gathering).into();
            }
            match ready!(Pin::new(&mut self.io).poll_write(context, &self.leaving))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                written if written == self.leaving.len() => self.leaving = Bytes::new(),
                written => self.leaving.advance(written),
            }
        }
        Poll::Ready(Ok(()))
    }
}

impl<IO: AsyncRead + Unpin> AsyncRead for Corked<IO> {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        into: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.lock().io).poll_read(context, into)
    }
}

impl<IO: AsyncWrite + Unpin> AsyncWrite for Corked<IO> {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let (mut held, length) = (self.lock(), parts.iter().map(|part| part.len()).sum());
        if held.gathering.len() + length > HELD_BYTES_MAX {
            ready!(held.poll_release(context))?;
        }
        if length > HELD_BYTES_MAX {
            return Pin::new(&mut held.io).poll_write_vectored(context, parts);
        }
        held.gathering.reserve(length);
        parts.iter().for_each(|part| held.gathering.extend_from_slice(part));
        Poll::Ready(Ok(length))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut held = self.lock();
        ready!(held.poll_release(context))?;
        Pin::new(&mut held.io).poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex};

    use super::*;

    #[tokio::test]
    async fn flushes_wait_for_the_end_of_a_poll() {
        let (near, mut far) = duplex(64);
        let (corked, mut read) = (Corked::new(near), [0; 64]);
        let work = async {
            let mut writer = corked.clone();
            for part in [b"ab", b"cd"] {
                writer.write_all(part).await.unwrap();
                writer.flush().await.unwrap();
            }
            assert!(far.read(&mut read).now_or_never().is_none());
            far.read(&mut read).await.unwrap()
        };
        assert_eq!(corked.drive(work).await.unwrap(), 4);
    }

    #[tokio::test]
    async fn writes_of_any_size_reach_a_slow_reader_in_order() {
        let (near, mut far) = duplex(1000);
        let sizes = [1, 300, HELD_BYTES_MAX, 7, HELD_BYTES_MAX + 1, 3 * HELD_BYTES_MAX, 999, 5000];
        let parts: Vec<Vec<u8>> = (0..).zip(sizes).map(|(byte, size)| vec![byte; size]).collect();
        let writing = async {
            let corked = Corked::new(near);
            let mut writer = corked.clone();
            let work = async {
                for part in &parts {
                    writer.write_all(part).await.unwrap();
                }
                writer.shutdown().await.unwrap();
            };
            corked.drive(work).await.unwrap();
        };
        let mut read = Vec::new();
        tokio::join!(writing, far.read_to_end(&mut read)).1.unwrap();
        assert!(read == parts.concat());
    }
}
