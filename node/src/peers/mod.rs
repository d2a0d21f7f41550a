//! The peer port: mutual TLS between incarnations. A member has links to the others of its role,
//! and to its partners, which are the members of the other roles.

mod handshake;
pub mod link;

use std::sync::Arc;
use std::time::Duration;

use quorate_protocols::Incarnation;
use quorate_replica::Contact;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use tracing::debug;

pub use self::handshake::{Guest, Purpose, Seat, Stream, accept, dial, read_small, write_small};
pub use self::link::{Links, send};
use crate::role::Role;

pub const CONNECTIONS_MAX: usize = 256;
const REDIAL_WAIT_MIN: Duration = Duration::from_millis(50);
const REDIAL_WAIT_MAX: Duration = Duration::from_secs(1);

/// A role that has links.
pub trait Linked: Role {
    fn me(&self) -> Incarnation;

    fn links(&self) -> &Links;

    /// Of its own role's membership. `None` while it takes no links.
    fn membership_version(&self) -> Option<u64>;

    fn welcomes(&self, guest: &Guest) -> bool;

    /// Resolves when it no longer does.
    fn parts_with(&self, guest: &Guest) -> impl Future<Output = ()> + Send;

    fn contact(&self, guest: &Guest, contact: Contact) -> impl Future<Output = ()> + Send;
}

/// Keeps a link to whichever incarnation fills each seat of another role.
pub async fn connect_partners<L: Linked>(node: Arc<L>) {
    let mut certificates = node.certifier().subscribe();
    loop {
        let current = certificates.borrow_and_update().clone();
        let mut dialers = JoinSet::new();
        if let Some(seats) = current.as_ref().map(|it| &it.covers.exposure.seats) {
            let mine = seats.get(&node.options().name).map(|(duty, _)| duty);
            for (name, (_, address)) in seats.iter().filter(|(_, (duty, _))| Some(duty) != mine) {
                let seat = Seat { name: name.clone(), address: address.clone(), incarnation: None };
                dialers.spawn(keep_dialing(node.clone(), seat));
            }
        }
        certificates.changed().await.expect("the node holds the sender");
    }
}

/// Either end may dial, so a pod that comes back with a new address is in touch before DNS has
/// caught up with it.
pub async fn keep_dialing<L: Linked>(node: Arc<L>, peer: Seat) {
    let is_linked = || match peer.incarnation {
        Some(incarnation) => node.links().has(incarnation),
        None => node.links().incarnation_of(&peer.name).is_some(),
    };
    let mut wait = REDIAL_WAIT_MIN;
    loop {
        let Some(version) = node.membership_version() else {
            sleep(REDIAL_WAIT_MIN).await;
            continue;
        };
        let began = Instant::now();
        if !is_linked() {
            match dial(&*node, &peer, version, Purpose::Link).await {
                // Its own task, so that it always takes itself out of the table.
                Ok((guest, stream)) => {
                    drop(tokio::spawn(link::run(node.clone(), guest, stream)).await)
                }
                Err(error) => debug!(peer = peer.name, "could not connect: {error:#}"),
            }
        }
        let was_linked = is_linked() || began.elapsed() > 5 * REDIAL_WAIT_MAX;
        wait = if was_linked { 4 * REDIAL_WAIT_MIN } else { REDIAL_WAIT_MAX.min(2 * wait) };
        sleep(wait).await;
    }
}
