//! The one task that owns the replica: inputs in, outbox out.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use quorate_api::{Consistency, Unavailable};
use quorate_protocols::{Slot, TICK};
use quorate_replica::Participant;
use quorate_replica::storage::StorageError;
use quorate_services::{Damage, StateMachine};
use tokio::sync::{Semaphore, mpsc};
use tokio::task::spawn_blocking;
use tokio::time::{MissedTickBehavior, interval};
use tracing::info;

use crate::peers;
use crate::replicated::node::{Input, Node, Question, Stage, View, Waiter};
use crate::replicated::{disk, transfer};
use crate::role::unavailable;

const INPUTS_PER_TURN_MAX: usize = 2048;
const HEAVY_READS_RUNNING_MAX: usize = 4;
const HEAVY_READS_ADMITTED_MAX: usize = 1024;

pub struct WorkLoop<S: StateMachine, P> {
    node: Arc<Node<S>>,
    replica: P,
    /// They wait for the flush, so that they see a settled state.
    questions: Vec<Question<S>>,
    view: View,
    /// The slot of the last feed, and whether it served then.
    feed_at: Option<(Slot, bool)>,
    heavy_reads_admitted: Arc<Semaphore>,
    heavy_reads_running: Arc<Semaphore>,
}

impl<S: StateMachine, P: Participant<Waiter<S>, State = S>> WorkLoop<S, P> {
    pub fn new(node: Arc<Node<S>>, replica: P) -> Self {
        let membership = Arc::new(replica.membership().clone());
        let view = View {
            membership,
            status: replica.status(),
            serves: replica.serves(),
            is_stopping: false,
        };
        node.stage.send_replace(Stage::Running(view.clone()));
        Self {
            node,
            replica,
            questions: vec![],
            view,
            feed_at: None,
            heavy_reads_admitted: Arc::new(Semaphore::new(HEAVY_READS_ADMITTED_MAX)),
            heavy_reads_running: Arc::new(Semaphore::new(HEAVY_READS_RUNNING_MAX)),
        }
    }

    pub async fn run(
        mut self,
        mut queue: mpsc::Receiver<Input<S>>,
    ) -> Result<Infallible, StorageError> {
        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut inputs = Vec::new();
        loop {
            tokio::select! {
                biased;
                _ = ticks.tick() => self.replica.tick(),
                _ = queue.recv_many(&mut inputs, INPUTS_PER_TURN_MAX) => {}
            }
            while self.node.faults.is_frozen() {
                ticks.tick().await;
            }
            for input in inputs.drain(..) {
                self.take(input)?;
            }
            self.replica.flush().map_err(StorageError::Memory)?;
            self.replica
                .tell_partners(self.node.faults.mischief())
                .map_err(StorageError::Memory)?;
            self.publish_view();
            self.publish_feed();
            self.empty_outbox();
            self.answer_questions();
        }
    }

    fn take(&mut self, input: Input<S>) -> Result<(), StorageError> {
        let replica = &mut self.replica;
        match input {
            Input::Submit(command, waiter) => replica.submit(command, waiter),
            Input::Read(query, Consistency::Linearizable, waiter) => replica.read(query, waiter),
            Input::Read(query, Consistency::Local, waiter) => {
                replica.read_locally(query, waiter).map_err(StorageError::Memory)?;
            }
            Input::Message(from, message) => replica.receive(from, &message),
            Input::LinkClosed(peer) => replica.link_closed(peer),
            Input::Partner(partner, contact) => {
                replica.contact(&partner, contact).map_err(StorageError::Memory)?
            }
            Input::Direct(directive) => replica.direct(*directive),
            Input::Synced(number) => replica.synced(number),
            Input::SnapshotSaved => replica.snapshot_saved(),
            Input::RequestSnapshot => replica.request_snapshot(),
            Input::Install(image) => replica.install(*image).map_err(StorageError::Memory)?,
            Input::ProposeMembership(next) => replica.propose_membership(*next),
            Input::ProposeSettings(settings) => replica.propose_settings(settings),
            Input::Tamper(change, done) => {
                replica.flush().map_err(StorageError::Memory)?;
                let _ = done.send(replica.tamper(change));
            }
            Input::HandOver => {
                replica.hand_over();
                self.view.is_stopping = true;
                self.node.stage.send_replace(Stage::Running(self.view.clone()));
            }
            Input::Nominate(successor) => replica.nominate(successor),
            Input::Fail(failure) => return Err(failure),
            Input::Ask(question) => self.questions.push(question),
        }
        Ok(())
    }

    fn publish_view(&mut self) {
        let (status, membership) = (self.replica.status(), self.replica.membership());
        let is_new_membership = membership.version != self.view.membership.version;
        if status == self.view.status && !is_new_membership {
            return;
        }
        if is_new_membership {
            let members = membership.members.iter().map(|it| (&it.name, it.incarnation, it.voter));
            info!(members = ?members.collect::<Vec<_>>(), version = membership.version, "membership changed");
            self.view.membership = Arc::new(membership.clone());
        }
        if status.leader != self.view.status.leader {
            let leader = status.leader.and_then(|leader| membership.get(leader));
            info!(leader = leader.map(|member| &member.name), term = status.term, "leader changed");
            self.node.metrics.leader_changes.inc_by(status.leader.is_some().into());
        }
        (self.view.status, self.view.serves) = (status, self.replica.serves());
        self.node.stage.send_replace(Stage::Running(self.view.clone()));
    }

    fn publish_feed(&mut self) {
        let replica = &self.replica;
        self.node.applied_bytes.store(replica.applied_bytes(), Relaxed);
        let (applied, serves) = (replica.applied(), self.view.serves);
        if self.feed_at.replace((applied, serves)) != Some((applied, serves)) {
            self.node.feed.send_replace(serves.then(|| Arc::new(replica.feed())));
        }
    }

    fn empty_outbox(&mut self) {
        let outbox = self.replica.outbox();
        for (to, message) in outbox.messages.drain(..) {
            peers::send(&*self.node, to, message);
        }
        if !outbox.log.is_empty() {
            self.node.log.enqueue(std::mem::take(&mut outbox.log));
        }
        for (waiter, reply) in outbox.replies.drain(..) {
            let _ = waiter.send(reply.map_err(unavailable));
        }
        if let Some(image) = outbox.snapshot.take() {
            let node = self.node.clone();
            tokio::spawn(async move {
                if disk::store_snapshot(&node, image).await.is_some() {
                    node.tell(Input::SnapshotSaved).await;
                }
            });
        }
        if let Some(donor) = outbox.snapshot_donor.take() {
            transfer::catch_up(&self.node, donor, self.view.membership.clone());
        }
        for (waiter, machine, query) in std::mem::take(&mut outbox.heavy_reads) {
            self.read_elsewhere(waiter, move || machine.read(&query));
        }
    }

    fn read_elsewhere(
        &self,
        waiter: Waiter<S>,
        read: impl FnOnce() -> Result<S::Reply, Damage> + Send + 'static,
    ) {
        let Ok(admitted) = self.heavy_reads_admitted.clone().try_acquire_owned() else {
            return drop(waiter.send(Err(Unavailable::Overloaded)));
        };
        let (node, running) = (self.node.clone(), self.heavy_reads_running.clone());
        tokio::spawn(async move {
            let _permits = (admitted, running.acquire().await);
            if waiter.is_closed() {
                return;
            }
            match spawn_blocking(read).await {
                Ok(Ok(reply)) => drop(waiter.send(Ok(reply))),
                Ok(Err(damage)) => node.fail(StorageError::Memory(damage)).await,
                Err(_shutting_down) => {}
            }
        });
    }

    fn answer_questions(&mut self) {
        let replica = &self.replica;
        for question in self.questions.drain(..) {
            match question {
                Question::Report(answer) => drop(answer.send(replica.report())),
                Question::Image(answer) => drop(answer.send(replica.image())),
                Question::Snapshot(answer) => drop(answer.send(replica.snapshot())),
                Question::Salvage(answer) => drop(answer.send(replica.salvage())),
                Question::DigestAt(slot, answer) => {
                    let _ = answer.send((replica.applied(), replica.digest_at(slot)));
                }
            }
        }
    }
}
