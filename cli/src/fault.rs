//! `quorate fault`.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use humantime::format_duration;
use quorate_access::Target;
use quorate_admin::{Fault, Order};

pub async fn inject(target: &Target, member: &str, fault: Fault, lasting: Duration) -> Result<()> {
    let seconds = lasting.as_secs();
    ensure!(seconds > 0 && lasting.subsec_nanos() == 0, "--for takes whole seconds, at least one");
    let member = &target.member(member).await?.name;
    let fault = match fault {
        Fault::Cut(peer) => Fault::Cut(target.member(&peer).await.map_or(peer, |it| it.name)),
        other => other,
    };
    let order = Order::InjectFault { fault: fault.clone(), seconds };
    target
        .order(member, &order)
        .await
        .with_context(|| format!("{member} did not take the fault"))?;
    match fault {
        Fault::Clear => crate::print(format!("{member}: faults cleared\n")),
        Fault::Corrupt | Fault::Diverge | Fault::Crash => {
            crate::print(format!("{member}: {fault} injected\n"))
        }
        _ => {
            let lasting = format_duration(lasting);
            crate::print(format!("{member}: {fault} injected for {lasting}\n"))
        }
    }
}
