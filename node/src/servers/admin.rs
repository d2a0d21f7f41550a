//! The admin API. Only an administrator's certificate opens it; a member's does not.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::{get, post};
use quorate_admin::{Fault, ORDERS_PATH, Order, REPORT_PATH, Report, names};
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};
use tracing::warn;

use super::{HANDSHAKE_DEADLINE, accept_each, serve_http};
use crate::certificates::require_name;
use crate::fatal;
use crate::role::Role;

const CONNECTIONS_MAX: usize = 256;
/// Long enough for the answer to leave.
const CRASH_WAIT: Duration = Duration::from_millis(50);

pub type Refusal = (StatusCode, String);

pub fn refusal(error: anyhow::Error) -> Refusal {
    (StatusCode::CONFLICT, format!("{error:#}"))
}

pub async fn serve_admin<R: Role>(role: Arc<R>, listener: TcpListener) {
    let routes = R::own_admin_routes()
        .route(REPORT_PATH, get(report::<R>))
        .route(ORDERS_PATH, post(obey::<R>))
        .with_state(role.clone());
    let serve = |stream| {
        let (role, routes) = (role.clone(), routes.clone());
        async move {
            let stream =
                timeout(HANDSHAKE_DEADLINE, role.certifier().admin.accept(stream)).await??;
            require_name(stream.get_ref().1, names::administrator(&role.options().cluster))?;
            serve_http(stream, routes).await
        }
    };
    accept_each(listener, CONNECTIONS_MAX, serve).await;
}

async fn report<R: Role>(State(role): State<Arc<R>>) -> Result<Json<Report>, Refusal> {
    let stuck = || (StatusCode::SERVICE_UNAVAILABLE, "the work loop does not answer".into());
    role.report().await.map(Json).ok_or_else(stuck)
}

async fn obey<R: Role>(
    State(role): State<Arc<R>>,
    Json(order): Json<Order>,
) -> Result<(), Refusal> {
    // In a task of its own, so that a caller who hangs up cannot leave it half done.
    let obeying = tokio::spawn(async move {
        match order {
            Order::InjectFault { fault, seconds } => inject(role, fault, seconds).await,
            order => role.obey(order).await,
        }
    });
    obeying.await.map_err(anyhow::Error::from).flatten().map_err(refusal)
}

async fn inject(role: Arc<impl Role>, fault: Fault, seconds: u64) -> Result<()> {
    ensure!(
        role.options().fault_injection,
        "fault injection is off; set spec.faultInjection to true"
    );
    warn!(%fault, seconds, "injecting a fault");
    match fault {
        Fault::Crash => drop(tokio::spawn(async {
            sleep(CRASH_WAIT).await;
            fatal("a crash was injected")
        })),
        Fault::Clear => role.faults().clear(),
        Fault::Freeze | Fault::Mute | Fault::Loss(_) | Fault::Delay(_) => {
            role.faults().add(fault, Duration::from_secs(seconds))?;
        }
        fault => role.obey(Order::InjectFault { fault, seconds }).await?,
    }
    Ok(())
}
