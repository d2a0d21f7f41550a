//! Planned changes to one member: `quorate replace` and `quorate switchover`.

mod replace;
mod switchover;

use std::time::Duration;

pub use replace::replace;
pub use switchover::switch_over;

const POLL: Duration = Duration::from_millis(200);
