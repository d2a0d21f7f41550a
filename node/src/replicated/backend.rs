//! The local member as the backend of the client APIs.

use std::sync::Arc;

use bytes::Bytes;
use prometheus::Histogram;
use quorate_admin::Duty;
use quorate_api::{
    Backend, Cluster, Consistency, KvApi, Origin, Peer, PerKeyApi, Roster, Unavailable,
};
use quorate_protocols::{Incarnation, Member};
use quorate_replica::per_key::Registers;
use quorate_services::{StateMachine, kv};
use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;

use crate::replicated::node::{Input, Node, Question, Waiter};
use crate::role::Role;
use crate::servers::{ClientApi, Stream, Subject};

impl<S: StateMachine> Backend<S> for Node<S> {
    async fn submit(&self, command: Bytes) -> Result<S::Reply, Unavailable> {
        self.request(&self.metrics.requests.write_seconds, |waiter| Input::Submit(command, waiter))
            .await
    }

    async fn read(
        &self,
        query: S::Query,
        consistency: Consistency,
    ) -> Result<S::Reply, Unavailable> {
        let input = |waiter| Input::Read(query, consistency, waiter);
        self.request(&self.metrics.requests.read_seconds, input).await
    }

    fn origin(&self) -> Origin {
        let status = self.stage.borrow().view().map(|view| view.status).unwrap_or_default();
        Origin {
            cluster_id: u64::from_str_radix(&self.owner.cluster, 16).unwrap_or_default(),
            member_id: self.member_id,
            term: status.term,
            has_leader: status.leader.is_some(),
        }
    }

    fn subscribe(&self) -> watch::Receiver<Option<Arc<S::Feed>>> {
        self.feed.subscribe()
    }
}

impl<S: StateMachine> Cluster for Node<S> {
    async fn roster(&self) -> Result<Roster, Unavailable> {
        let state = self.ask(Question::Report).await.ok_or(Unavailable::NotServing)?;
        let certificates = self.certifier.current();
        let exposure = &certificates.as_ref().ok_or(Unavailable::NotServing)?.covers.exposure;
        let urls_of = |name| exposure.client_urls.get(name).cloned();
        let gateways = exposure.seats.iter().filter(|(_, (duty, _))| *duty == Duty::Gateway);
        // Some clients expect URLs on every member, so a replica has those of one of the gateways.
        let mut doors = gateways.clone().map(|(name, _)| name).cycle();
        let members = state.membership.members.iter().map(|member: &Member| Peer {
            id: member.incarnation.0,
            name: member.name.clone(),
            peer_url: format!("https://{}", member.address),
            client_urls: urls_of(doors.next().unwrap_or(&member.name)).unwrap_or_default(),
            is_learner: !member.voter,
            can_lead: member.voter,
        });
        let members = members.chain(gateways.map(|(name, (_, address))| Peer {
            id: Incarnation::hashed_from(name).0,
            name: name.clone(),
            peer_url: format!("https://{address}"),
            client_urls: urls_of(name).unwrap_or_default(),
            is_learner: false,
            can_lead: false,
        }));
        let leader = state.leader.map(|leader| leader.0);
        Ok(Roster { members: members.collect(), leader, applied: state.applied_index })
    }

    async fn nominate(&self, member: u64) {
        self.tell(Input::Nominate(Incarnation(member))).await;
    }

    async fn metrics(&self) -> Vec<u8> {
        self.render_metrics().await.expect("the metrics are well formed")
    }
}

impl<S: StateMachine> Node<S> {
    async fn request(
        &self,
        seconds: &Histogram,
        input: impl FnOnce(Waiter<S>) -> Input<S>,
    ) -> Result<S::Reply, Unavailable> {
        let (waiter, reply) = oneshot::channel();
        let is_running = self.stage.borrow().view().is_some();
        let request = async {
            match is_running.then(|| self.inputs.try_reserve()) {
                Some(Ok(place)) => place.send(input(waiter)),
                Some(Err(TrySendError::Full(()))) => return Err(Unavailable::Overloaded),
                Some(Err(TrySendError::Closed(()))) | None => return Err(Unavailable::NotServing),
            }
            reply.await.unwrap_or(Err(Unavailable::Stopped))
        };
        self.metrics.requests.measure(seconds, request).await
    }
}

impl ClientApi for KvApi<Node<kv::Store>> {
    async fn serve(&self, stream: Stream, shutdown: CancellationToken) {
        if let Some(caller) = caller_on(&stream) {
            self.serve_connection(stream, caller, shutdown).await;
        }
    }
}

impl ClientApi for PerKeyApi<Node<Registers>, Registers> {
    async fn serve(&self, stream: Stream, shutdown: CancellationToken) {
        if let Some(caller) = caller_on(&stream) {
            self.serve_connection(stream, caller, shutdown).await;
        }
    }
}

fn caller_on(stream: &Stream) -> Option<kv::Caller> {
    Some(match Subject::of(stream)? {
        Subject { key_prefix: Some(prefix), .. } => kv::Caller::Confined(prefix.into()),
        Subject { name: Some(name), .. } => kv::Caller::Named(name.into()),
        _ => kv::Caller::Anonymous,
    })
}
