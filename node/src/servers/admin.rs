//! The admin API. Only an administrator's certificate opens it; a member's does not.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use quorate_admin::{
    Certificates, Change, Fault, Incarnation, Member, Membership, ORDERS_PATH, Order, Phase,
    REPORT_PATH, RULES_VERSION, Report, Settings, names,
};
use quorate_protocols::TICK;
use quorate_replica::Image;
use quorate_replica::storage::Owner;
use quorate_services::StateMachine;
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};
use tracing::warn;

use super::{HANDSHAKE_DEADLINE, accept_each, serve_http};
use crate::certificates::require_client_name;
use crate::disk::store_snapshot;
use crate::node::{Input, Node, Question, Stage};
use crate::{fatal, peers};

const CONNECTIONS_MAX: usize = 256;
const COMMIT_DEADLINE: Duration = Duration::from_secs(3);
const FAILED_DONORS_KEPT: usize = 32;
/// Keeps a transfer that fails at once from being ordered many times a second.
const FAILED_TRANSFER_WAIT: Duration = Duration::from_millis(500);

type Refusal = (StatusCode, String);

pub async fn serve_admin<S: StateMachine>(node: Arc<Node<S>>, listener: TcpListener) {
    let routes = Router::new()
        .route(REPORT_PATH, get(report))
        .route(ORDERS_PATH, post(obey))
        .with_state(node.clone());
    let serve = |stream| {
        let (node, routes) = (node.clone(), routes.clone());
        async move {
            let stream = timeout(HANDSHAKE_DEADLINE, node.certifier.admin.accept(stream)).await??;
            require_client_name(&stream, names::administrator(&node.options.cluster))?;
            serve_http(stream, routes).await
        }
    };
    accept_each(listener, CONNECTIONS_MAX, serve).await;
}

async fn report<S: StateMachine>(
    State(node): State<Arc<Node<S>>>,
) -> Result<Json<Report>, Refusal> {
    let stuck = || (StatusCode::SERVICE_UNAVAILABLE, "the work loop does not answer".into());
    node.report().await.map(Json).ok_or_else(stuck)
}

async fn obey<S: StateMachine>(
    State(node): State<Arc<Node<S>>>,
    Json(order): Json<Order>,
) -> Result<(), Refusal> {
    // In a task of its own, so that a caller who hangs up cannot leave it half done.
    let obeying = tokio::spawn(async move {
        match order {
            Order::Certify(certificates) => certify(node, certificates).await,
            Order::Found { founders } => found(&node, founders).await,
            Order::Transfer { donor, membership } => transfer(node, donor, membership),
            Order::ChangeMembership { version, change } => {
                change_membership(&node, version, change).await
            }
            Order::Configure(settings) => configure(&node, settings).await,
            Order::InjectFault { fault, seconds } => inject(&node, fault, seconds).await,
        }
    });
    let outcome = obeying.await.map_err(anyhow::Error::from).flatten();
    outcome.map_err(|error| (StatusCode::CONFLICT, format!("{error:#}")))
}

async fn certify<S: StateMachine>(node: Arc<Node<S>>, certificates: Certificates) -> Result<()> {
    let is_ours =
        matches!(*node.stage.borrow(), Stage::Running(_) | Stage::Idle(Phase::Blank { .. }));
    ensure!(is_ours, "this member cannot use its disk");
    let checked = node.certifier.check(&certificates)?;
    let folder = node.folder.clone();
    spawn_blocking(move || Owner::save_certificates(&folder, &certificates)).await??;
    node.certifier.adopt(checked);
    Ok(())
}

/// Moves a blank member on, so that only one order can give it a state. Gives its failed donors.
fn begin_receiving<S: StateMachine>(node: &Node<S>) -> Result<Vec<Incarnation>> {
    let mut failed = None;
    node.stage.send_if_modified(|stage| {
        if let Stage::Idle(Phase::Blank { failed_donors }) = stage {
            failed = Some(std::mem::take(failed_donors));
            *stage = Stage::Idle(Phase::Receiving);
        }
        failed.is_some()
    });
    failed.context("this member is not blank")
}

async fn found<S: StateMachine>(node: &Arc<Node<S>>, founders: Vec<Member>) -> Result<()> {
    let is_founder =
        founders.iter().any(|founder| founder.incarnation == node.me() && founder.voter);
    ensure!(is_founder, "incarnation {} is not a founder", node.me());
    begin_receiving(node)?;
    let image = store_snapshot(node, Image::genesis(founders)).await.context("its disk failed")?;
    node.tell(Input::Install(Box::new(image))).await;
    Ok(())
}

fn transfer<S: StateMachine>(
    node: Arc<Node<S>>,
    donor: Incarnation,
    membership: Membership,
) -> Result<()> {
    ensure!(membership.get(node.me()).is_some(), "incarnation {} is not admitted", node.me());
    let donor = membership.get(donor).context("the donor is not a member")?.clone();
    let mut failed_donors = begin_receiving(&node)?;
    tokio::spawn(async move {
        if !peers::fetch(&node, &donor, membership.version).await {
            sleep(FAILED_TRANSFER_WAIT).await;
            failed_donors.insert(0, donor.incarnation);
            failed_donors.truncate(FAILED_DONORS_KEPT);
            node.stage.send_modify(|stage| {
                if *stage == Stage::Idle(Phase::Receiving) {
                    *stage = Stage::Idle(Phase::Blank { failed_donors });
                }
            });
        }
    });
    Ok(())
}

async fn change_membership<S: StateMachine>(
    node: &Node<S>,
    version: u64,
    change: Change,
) -> Result<()> {
    let current = node.view().context("this member is not running")?.membership;
    ensure!(current.version == version, "the membership is at version {}", current.version);
    let next = current.after(&change)?;
    node.tell(Input::ProposeMembership(next.clone())).await;
    let mut stages = node.stage.subscribe();
    let is_decided =
        |stage: &Stage| stage.view().is_none_or(|view| view.membership.version > version);
    timeout(COMMIT_DEADLINE, stages.wait_for(is_decided))
        .await
        .context("not committed in time")??;
    ensure!(node.view().is_some_and(|view| *view.membership == next), "another change came first");
    Ok(())
}

async fn configure<S: StateMachine>(node: &Node<S>, settings: Settings) -> Result<()> {
    let version = settings.rules_version;
    ensure!(version <= RULES_VERSION, "this build does not know version {version} of the rules");
    node.tell(Input::ProposeSettings(settings)).await;
    let in_force = async {
        while node.ask(Question::Report).await.and_then(|state| state.settings) != Some(settings) {
            sleep(TICK).await;
        }
    };
    timeout(COMMIT_DEADLINE, in_force).await.context("not committed in time")
}

async fn inject<S: StateMachine>(node: &Node<S>, fault: Fault, seconds: u64) -> Result<()> {
    ensure!(
        node.options.fault_injection,
        "fault injection is off; set spec.faultInjection to true"
    );
    warn!(%fault, seconds, "injecting a fault");
    match fault {
        Fault::Lie | Fault::Equivocate => {
            bail!("{fault} is for kinds that tolerate lying members; try corrupt or diverge")
        }
        Fault::Corrupt => tamper(node, S::corrupt).await?,
        Fault::Diverge => tamper(node, S::diverge).await?,
        Fault::Crash => drop(tokio::spawn(async {
            // Long enough for the answer to leave.
            sleep(2 * TICK).await;
            fatal("a crash was injected")
        })),
        Fault::Clear => node.faults.clear(),
        lasting => {
            if let Fault::Cut(peer) = &lasting {
                let view = node.view().context("this member is not running")?;
                let is_peer = *peer != node.owner.name && view.membership.named(peer).is_some();
                ensure!(is_peer, "{peer} is not a peer of {}", node.owner.name);
            }
            node.faults.add(lasting, Duration::from_secs(seconds))?;
        }
    }
    Ok(())
}

async fn tamper<S: StateMachine>(node: &Node<S>, change: fn(&mut S) -> bool) -> Result<()> {
    let (done, changed) = oneshot::channel();
    node.tell(Input::Tamper(change, done)).await;
    let changed = timeout(COMMIT_DEADLINE, changed).await.ok().and_then(Result::ok);
    ensure!(changed.context("this member is not running")?, "the store holds no value to change");
    Ok(())
}
