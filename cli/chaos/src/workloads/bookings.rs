//! The checks of a reservation service.

use quorate_harness::bookings::{BookingError, Bookings};

use super::Reckoning;
use crate::{Check, Finding};

const BOOKS: &str = "Bookings and budgets";

pub(super) async fn finish(mut bookings: Bookings, is_whole: bool) -> Reckoning {
    let audit = async {
        if is_whole {
            bookings.await_progress().await?;
        }
        bookings.audit().await
    };
    let check = match audit.await {
        Ok(changes) => {
            Check::passed(BOOKS, changes as usize, "bookings and cancellations that added up")
        }
        Err(wrong @ BookingError::Wrong(_)) => Check::of(BOOKS, Finding::Failed, wrong),
        Err(other) => Check::of(BOOKS, Finding::Unproven, other),
    };
    let litter = |error| format!("the vehicles with ~chaos in their ids are still there: {error}");
    Reckoning { checks: vec![check], litter: bookings.close().await.err().map(litter) }
}
