//! The peer port: mutual TLS between incarnations, for protocol messages and snapshots.

mod handshake;
mod link;
mod transfer;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use quorate_protocols::{Incarnation, Member};
use quorate_services::StateMachine;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;
use tracing::debug;

use self::handshake::Purpose;
pub use self::link::{Links, send};
pub use self::transfer::{catch_up, fetch};
use crate::replicated::node::Node;
use crate::servers::accept_each;

const CONNECTIONS_MAX: usize = 256;
const REDIAL_WAIT_MIN: Duration = Duration::from_millis(50);
const REDIAL_WAIT_MAX: Duration = Duration::from_secs(1);

/// Keeps a link to every other member. Either end may dial, so a pod that comes back with a new
/// address is in touch before DNS has caught up with it.
pub async fn connect<S: StateMachine>(node: Arc<Node<S>>, listener: TcpListener) {
    let answering = node.clone();
    tokio::spawn(accept_each(listener, CONNECTIONS_MAX, move |stream| {
        answer(answering.clone(), stream)
    }));

    let mut dialers = BTreeMap::<Incarnation, AbortOnDropHandle<()>>::new();
    let mut stages = node.stage.subscribe();
    loop {
        let members = node.view().map(|view| view.membership.members.clone()).unwrap_or_default();
        dialers.retain(|peer, _| members.iter().any(|member| member.incarnation == *peer));
        for member in members.into_iter().filter(|member| member.incarnation != node.me()) {
            dialers.entry(member.incarnation).or_insert_with(|| {
                AbortOnDropHandle::new(tokio::spawn(keep_dialing(node.clone(), member)))
            });
        }
        stages.changed().await.expect("the node holds the sender");
    }
}

async fn keep_dialing<S: StateMachine>(node: Arc<Node<S>>, peer: Member) {
    let mut wait = REDIAL_WAIT_MIN;
    while let Some(view) = node.view() {
        let (began, version) = (Instant::now(), view.membership.version);
        if !node.links.has(peer.incarnation) {
            match handshake::dial(&node, &peer, version, Purpose::Link).await {
                Ok(stream) => {
                    let guest = handshake::Guest::from(&peer);
                    // Its own task, so that it always takes itself out of the table.
                    let _ = tokio::spawn(link::run(node.clone(), guest, stream)).await;
                }
                Err(error) => debug!(peer = peer.name, "could not connect: {error:#}"),
            }
        }
        let was_linked = node.links.has(peer.incarnation) || began.elapsed() > 5 * REDIAL_WAIT_MAX;
        wait = if was_linked { 4 * REDIAL_WAIT_MIN } else { REDIAL_WAIT_MAX.min(2 * wait) };
        sleep(wait).await;
    }
}

async fn answer<S: StateMachine>(node: Arc<Node<S>>, stream: TcpStream) -> Result<()> {
    let (guest, purpose, stream) = handshake::accept(&node, stream).await?;
    match purpose {
        Purpose::Link => link::run(node, guest, stream).await,
        Purpose::Snapshot => transfer::donate(&node, stream).await?,
        Purpose::DigestAt(slot) => transfer::vouch(&node, slot, stream).await?,
    }
    Ok(())
}
