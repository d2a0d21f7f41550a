//! The workload that suits each kind, and its checks.

mod bookings;
mod keys;
mod verdicts;

use std::time::Duration;

use anyhow::Result;
use quorate_access::{ClientApi, Target};
use quorate_harness::bookings::Bookings;
use quorate_harness::meter::Meter;

use crate::casting::Hit;
use crate::{Check, Options, Plan};
use keys::Keys;
use verdicts::Verdicts;

/// For the members to answer, at a time when the status says that all is well.
const PATIENCE: Duration = Duration::from_secs(60);
pub(crate) const RECOVERY: &str = "Recovery";

#[expect(clippy::large_enum_variant, reason = "there is one at a time")]
pub(crate) enum Workload {
    Keys(Keys),
    Bookings(Bookings),
    Verdicts(Verdicts),
}

/// What is left of a workload.
pub(crate) struct Reckoning {
    pub checks: Vec<Check>,
    /// What it could not remove, and how a person can.
    pub litter: Option<String>,
}

impl Workload {
    /// It must be finished, even if it never gets going.
    pub async fn launch(
        target: &Target,
        plan: &Plan,
        options: &Options,
        meter: Meter,
    ) -> Result<Self> {
        Ok(match target.client_api() {
            ClientApi::KeyValue => Self::Keys(Keys::launch(target, plan, options, meter).await?),
            ClientApi::Reservations => Self::Bookings(Bookings::new(target, meter).await?),
            ClientApi::Mesh => Self::Verdicts(Verdicts::launch(target, plan, meter).await?),
        })
    }

    pub async fn get_going(&mut self, seed: u64) -> Result<()> {
        match self {
            Self::Keys(keys) => keys.get_going().await,
            Self::Bookings(bookings) => {
                bookings.patience = PATIENCE;
                Ok(bookings.open(seed).await?)
            }
            Self::Verdicts(verdicts) => verdicts.expect(&[]).await,
        }
    }

    /// Just before they are dealt.
    pub async fn expect(&mut self, hits: &[Hit]) -> Result<()> {
        let Self::Verdicts(verdicts) = self else { return Ok(()) };
        verdicts.expect(hits).await
    }

    /// Whether a fault must be held for longer, since it has not yet been noticed and may still be.
    pub fn awaits_notice(&self) -> bool {
        matches!(self, Self::Verdicts(verdicts) if verdicts.awaits_notice())
    }

    /// Its owner's clients are then refused too.
    pub fn has_filled_the_store(&self) -> bool {
        matches!(self, Self::Keys(keys) if keys.has_filled_the_store())
    }

    /// Whether a check is already known to fail.
    pub fn has_failed(&self) -> bool {
        match self {
            Self::Keys(keys) => keys.has_failed(),
            Self::Bookings(bookings) => bookings.has_failed(),
            Self::Verdicts(_) => false,
        }
    }

    /// Stops, checks, and removes what it has made. If `is_whole`, every member must serve first.
    pub async fn finish(self, is_whole: bool) -> Reckoning {
        match self {
            Self::Keys(keys) => keys.finish(is_whole).await,
            Self::Bookings(bookings) => bookings::finish(bookings, is_whole).await,
            Self::Verdicts(verdicts) => {
                Reckoning { checks: verdicts.finish(is_whole), litter: None }
            }
        }
    }
}
