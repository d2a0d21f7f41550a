//! A replicated member's links: to the others in its membership, and to its partners.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail};
use quorate_admin::Duty;
use quorate_protocols::{Incarnation, Trust};
use quorate_replica::Contact;
use quorate_services::StateMachine;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::task::AbortOnDropHandle;

use super::node::{Input, Node, Stage};
use super::transfer;
use crate::peers::{self, CONNECTIONS_MAX, Guest, Linked, Links, Purpose, link};
use crate::servers::accept_each;

pub async fn connect<S: StateMachine>(node: Arc<Node<S>>, listener: TcpListener) {
    let answering = node.clone();
    tokio::spawn(accept_each(listener, CONNECTIONS_MAX, move |stream| {
        answer(answering.clone(), stream)
    }));
    tokio::spawn(peers::connect_partners(node.clone()));

    let mut dialers = BTreeMap::<Incarnation, AbortOnDropHandle<()>>::new();
    let mut stages = node.stage.subscribe();
    loop {
        let members = node.view().map(|view| view.membership.members.clone()).unwrap_or_default();
        dialers.retain(|peer, _| members.iter().any(|member| member.incarnation == *peer));
        for member in members.iter().filter(|member| member.incarnation != node.me()) {
            dialers.entry(member.incarnation).or_insert_with(|| {
                AbortOnDropHandle::new(tokio::spawn(peers::keep_dialing(
                    node.clone(),
                    member.into(),
                )))
            });
        }
        stages.changed().await.expect("the node holds the sender");
    }
}

async fn answer<S: StateMachine>(node: Arc<Node<S>>, stream: TcpStream) -> Result<()> {
    let (guest, purpose, stream) = peers::accept(&*node, stream).await?;
    match purpose {
        Purpose::Link => link::run(node, guest, stream).await,
        Purpose::Snapshot => transfer::donate(&node, guest.name, stream).await?,
        Purpose::DigestAt(_) if node.options.is_byzantine() => {
            bail!("only a certificate vouches here")
        }
        Purpose::DigestAt(slot) => transfer::vouch(&node, slot, stream).await?,
    }
    Ok(())
}

/// One who knows a later membership may have joined while this member was away, unless it may be
/// lying. Any other replica that is not in the membership has been revoked.
fn is_welcome(guest: &Guest, stage: &Stage) -> bool {
    stage.view().map(|view| &view.membership).is_some_and(|membership| {
        guest.partner.as_ref().is_some_and(|partner| partner.duty != Duty::BftReplica)
            || membership.get(guest.incarnation).is_some_and(|member| member.name == guest.name)
            || (membership.trust != Trust::Byzantine
                && guest.membership_version > membership.version)
    })
}

impl<S: StateMachine> Linked for Node<S> {
    fn me(&self) -> Incarnation {
        self.owner.incarnation
    }

    fn links(&self) -> &Links {
        &self.links
    }

    fn membership_version(&self) -> Option<u64> {
        self.stage.borrow().view().map(|view| view.membership.version)
    }

    fn welcomes(&self, guest: &Guest) -> bool {
        is_welcome(guest, &self.stage.borrow())
    }

    async fn parts_with(&self, guest: &Guest) {
        let _ = self.stage.subscribe().wait_for(|stage| !is_welcome(guest, stage)).await;
    }

    async fn contact(&self, guest: &Guest, contact: Contact) {
        self.tell(match (&guest.partner, contact) {
            (Some(partner), contact) => Input::Partner(partner.clone(), contact),
            (None, Contact::Message(message)) => Input::Message(guest.incarnation, message),
            (None, Contact::Closed) => Input::LinkClosed(guest.incarnation),
            (None, Contact::Opened) => return,
        })
        .await;
    }
}
