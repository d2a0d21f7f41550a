//! What a replicated member does when the admin API tells it to.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use quorate_admin::{
    Certificates, Change, Directive, Fault, Incarnation, Membership, Order, Phase, RULES_VERSION,
    Settings,
};
use quorate_protocols::TICK;
use quorate_replica::Image;
use quorate_replica::storage::{Owner, seed};
use quorate_services::StateMachine;
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use super::disk::store_snapshot;
use super::node::{Input, Node, Question, Stage};
use super::transfer::fetch;
use crate::options::{Protocol, RoleName};
use crate::peers::Linked;

const COMMIT_DEADLINE: Duration = Duration::from_secs(3);
const FAILED_DONORS_KEPT: usize = 32;
/// Keeps a transfer that fails at once from being ordered many times a second.
const FAILED_TRANSFER_WAIT: Duration = Duration::from_millis(500);

pub async fn obey<S: StateMachine>(node: Arc<Node<S>>, order: Order) -> Result<()> {
    match order {
        Order::Certify(certificates) => certify(node, certificates).await,
        Order::Found { founders } => found(&node, founders).await,
        Order::Transfer { donor, membership } => transfer(node, donor, membership),
        Order::ChangeMembership { version, change } => {
            change_membership(&node, version, change).await
        }
        Order::Drain => {
            node.drain_ordered.cancel();
            node.drained.cancelled().await;
            Ok(())
        }
        Order::Nominate(successor) => {
            node.tell(Input::Nominate(successor)).await;
            Ok(())
        }
        Order::Rekey(next) => commit_membership(&node, next).await,
        Order::Configure(settings) => configure(&node, settings).await,
        Order::InjectFault { fault, seconds } => inject(&node, fault, seconds).await,
        Order::Direct(directive) => direct(&node, directive).await,
        Order::Enrol(_) => bail!("this member is not in a mesh"),
    }
}

async fn certify<S: StateMachine>(node: Arc<Node<S>>, certificates: Certificates) -> Result<()> {
    let is_ours =
        matches!(*node.stage.borrow(), Stage::Running(_) | Stage::Idle(Phase::Blank { .. }));
    ensure!(is_ours, "this member cannot use its disk");
    let checked = node.certifier.check(&certificates, node.me())?;
    if let Some(folder) = node.folder.clone() {
        spawn_blocking(move || Owner::save_certificates(&folder, &certificates)).await??;
    }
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

async fn found<S: StateMachine>(node: &Arc<Node<S>>, founders: Membership) -> Result<()> {
    ensure!(founders.is_voter(node.me()), "incarnation {} is not a founder", node.me());
    let _errand = node.errand.try_acquire().context("it is taking a seed")?;
    let held = node.seed().as_ref().map(|seed| seed.genesis);
    ensure!(held == founders.genesis, "it does not hold the state that the founders start from");
    begin_receiving(node)?;
    let mut image = Image::genesis(founders);
    if let Some(folder) = node.folder.clone().filter(|_| held.is_some()) {
        match spawn_blocking(move || seed::load(&folder)).await? {
            Ok(machine) => image.machine = machine,
            Err(failure) => {
                node.fail(failure).await;
                bail!("its seed cannot be read");
            }
        }
    }
    let image = store_snapshot(node, image).await.context("its disk failed")?;
    node.tell(Input::Install(Box::new(image))).await;
    Ok(())
}

fn transfer<S: StateMachine>(
    node: Arc<Node<S>>,
    donor: Incarnation,
    membership: Membership,
) -> Result<()> {
    let is_admitted = membership.get(node.me()).is_some() || node.identity().pass.is_some();
    ensure!(is_admitted, "incarnation {} is not admitted", node.me());
    let donor = membership.get(donor).context("the donor is not a member")?.clone();
    let mut failed_donors = begin_receiving(&node)?;
    tokio::spawn(async move {
        if !fetch(&node, &(&donor).into(), &membership).await {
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
    commit_membership(node, current.after(&change)?).await
}

async fn commit_membership<S: StateMachine>(node: &Node<S>, next: Membership) -> Result<()> {
    node.tell(Input::ProposeMembership(next.clone().into())).await;
    let mut stages = node.stage.subscribe();
    let is_decided =
        |stage: &Stage| stage.view().is_none_or(|view| view.membership.version >= next.version);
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

async fn direct<S: StateMachine>(node: &Node<S>, directive: Directive) -> Result<()> {
    let in_force = async || {
        let state = node.ask(Question::Report).await?.sequencer?;
        Some((state.replicas, state.configuration))
    };
    let before = in_force().await.context("this member is no sequencer, or is not running")?;
    node.tell(Input::Direct(directive.into())).await;
    let changed = async {
        while in_force().await.is_none_or(|now| now == before) {
            sleep(TICK / 4).await;
        }
    };
    timeout(COMMIT_DEADLINE, changed).await.context("not committed in time")
}

async fn inject<S: StateMachine>(node: &Node<S>, fault: Fault, seconds: u64) -> Result<()> {
    match &fault {
        Fault::Corrupt => tamper(node, S::corrupt).await,
        Fault::Diverge => tamper(node, S::diverge).await,
        Fault::Cut(peer) => {
            let view = node.view().context("this member is not running")?;
            let is_known =
                view.membership.named(peer).is_some() || node.certifier.duty_of(peer).is_some();
            let is_peer = *peer != node.owner.name && is_known;
            ensure!(is_peer, "{peer} is not a peer of {}", node.owner.name);
            node.faults.add(fault, Duration::from_secs(seconds))
        }
        Fault::Lie if node.options.role == RoleName::Replica => {
            node.faults.add(fault, Duration::from_secs(seconds))
        }
        Fault::Equivocate if node.options.protocol == Protocol::Pbft => {
            node.faults.add(fault, Duration::from_secs(seconds))
        }
        _ => bail!("this member is trusted not to {fault}; try corrupt or diverge"),
    }
}

async fn tamper<S: StateMachine>(node: &Node<S>, change: fn(&mut S) -> bool) -> Result<()> {
    let (done, changed) = oneshot::channel();
    node.tell(Input::Tamper(change, done)).await;
    let changed = timeout(COMMIT_DEADLINE, changed).await.ok().and_then(Result::ok);
    ensure!(changed.context("this member is not running")?, "the store holds no value to change");
    Ok(())
}
