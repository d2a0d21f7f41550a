//! `quorate switchover`.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use quorate_access::Target;
use quorate_admin::{Duty, Order};
use quorate_crds::MemberState;
use tokio::time::{Instant, sleep};

use super::POLL;
use crate::status::{Inquiry, Overview, Row};

const DEADLINE: Duration = Duration::from_secs(20);

pub async fn switch_over(target: &Target, wanted: Option<&str>) -> Result<()> {
    let name = target.name();
    let overview = Overview::take(&mut Inquiry::new(target.clone())).await?;
    ensure!(
        overview.text("/spec/protocol") != "PerKey",
        "{name} is a per-key store, which has no leader"
    );
    let rows = overview.rows();
    let leader = rows.iter().filter(|row| row.is_leader).max_by_key(|row| row.member.leader);
    let leader =
        leader.with_context(|| format!("nobody leads; `quorate status {name}` shows why"))?.member;
    let is_fit = |row: &&Row| {
        let is_healthy = row.stored.is_some_and(|it| it.state == MemberState::Healthy);
        row.member.role == leader.role
            && row.member != leader
            && is_healthy
            && row.applied.is_some()
    };
    let successor = match wanted {
        None => {
            let best = rows.iter().filter(is_fit).max_by_key(|row| row.applied);
            best.with_context(|| {
                format!("{} has no healthy follower to hand over to", leader.name)
            })?
            .member
            .clone()
        }
        Some(wanted) => target.member(wanted).await?,
    };
    let successor = successor.name;
    if successor == leader.name {
        return crate::print(format!("{successor} leads already\n"));
    }
    ensure!(
        rows.iter().filter(is_fit).any(|row| row.member.name == successor),
        "{successor} is not a healthy {}; choose one from `quorate status {name}`",
        leader.role
    );

    // Replicas that may lie take it only from a gateway.
    let is_gateway = |row: &&Row| row.member.duty == Some(Duty::Gateway) && row.applied.is_some();
    let messenger = rows.iter().find(is_gateway).map_or(&successor, |row| &row.member.name);
    let deadline = Instant::now() + DEADLINE;
    loop {
        let report = target.report(&successor).await?;
        if report.is_leader() {
            return crate::print(format!("{} handed over to {successor}\n", leader.name));
        } else if Instant::now() > deadline {
            bail!("{successor} did not take over in {DEADLINE:?}; see `quorate status {name}`");
        }
        target.order(messenger, &Order::Nominate(report.incarnation)).await?;
        sleep(POLL).await;
    }
}
