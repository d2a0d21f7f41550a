//! The harness's checked bookings, as a test wants them.

use anyhow::{Result, ensure};
use quorate_access::Target;
use quorate_harness::bookings::Bookings;
use quorate_harness::meter::Meter;

/// What follows a request that has no answer.
#[derive(Clone, Copy, PartialEq)]
pub enum Upon {
    FailTheTest,
    RepeatWithItsKey,
}

pub struct Traffic {
    bookings: Bookings,
    upon: Upon,
}

impl Traffic {
    /// Returns once every customer has made a change.
    pub async fn start(target: &Target, upon: Upon) -> Result<Self> {
        let mut bookings = Bookings::new(target, Meter::default()).await?;
        bookings.open(fastrand::u64(..)).await?;
        Ok(Self { bookings, upon })
    }

    pub async fn await_progress(&mut self) -> Result<()> {
        Ok(self.bookings.await_progress().await?)
    }

    pub async fn finish(mut self) -> Result<()> {
        self.await_progress().await?;
        self.bookings.audit().await?;
        let failure = self.bookings.failed_request().filter(|_| self.upon == Upon::FailTheTest);
        ensure!(failure.is_none(), "a request failed: {failure:?}");
        Ok(self.bookings.close().await?)
    }
}
