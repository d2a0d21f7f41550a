//! What all of a node's tasks share.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard};

use bytes::Bytes;
use quorate_admin::state::Seed;
use quorate_admin::{Digest, Directive, Order, Phase, ReplicaReport, Report, Settings};
use quorate_api::{Consistency, Unavailable};
use quorate_protocols::{Identity, Incarnation, Membership, Slot, Status};
use quorate_replica::Image;
use quorate_replica::storage::{Owner, StorageError};
use quorate_replica::{Contact, Partner};
use quorate_services::{Damage, StateMachine};
use tokio::sync::{Semaphore, mpsc, oneshot, watch};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::Options;
use crate::certificates::Certifier;
use crate::faults::Faults;
use crate::peers::{Linked, Links};
use crate::replicated::disk::{Folder, LogWriter};
use crate::replicated::metrics::Metrics;
use crate::role::{ANSWER_DEADLINE, Role};

pub const INPUTS_MAX: usize = 32_768;

pub struct Node<S: StateMachine> {
    pub options: Options,
    /// Made up for this run when the disk is foreign or its identity unreadable.
    pub owner: Owner,
    /// As clients know it. A gateway's follows from its name, so that it outlasts a restart.
    pub member_id: u64,
    /// A gateway has none.
    pub folder: Option<Folder>,
    pub certifier: Certifier,
    pub stage: watch::Sender<Stage>,
    /// `None` unless this member serves.
    pub feed: watch::Sender<Option<Arc<S::Feed>>>,
    pub inputs: mpsc::Sender<Input<S>>,
    pub log: LogWriter,
    pub links: Links,
    pub is_fetching: AtomicBool,
    /// The seats that it is sending a snapshot to.
    pub recipients: Mutex<BTreeSet<String>>,
    pub seed: Mutex<Option<Seed>>,
    /// Held while it makes a backup, takes a seed or compares, each of which pins a whole state.
    pub errand: Arc<Semaphore>,
    pub applied_bytes: AtomicU64,
    pub drain_ordered: CancellationToken,
    pub drained: CancellationToken,
    pub faults: Faults,
    pub metrics: Metrics,
}

#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "a node has one")]
pub enum Stage {
    /// There is no replica, for this reason.
    Idle(Phase),
    Running(View),
}

/// The part of a replica's state that seldom changes.
#[derive(Clone, Debug, PartialEq)]
pub struct View {
    pub membership: Arc<Membership>,
    pub status: Status,
    pub serves: bool,
    pub is_stopping: bool,
}

pub type Waiter<S> = oneshot::Sender<Result<<S as StateMachine>::Reply, Unavailable>>;

pub enum Input<S: StateMachine> {
    Submit(Bytes, Waiter<S>),
    Read(S::Query, Consistency, Waiter<S>),
    Message(Incarnation, Bytes),
    LinkClosed(Incarnation),
    Partner(Arc<Partner>, Contact),
    Direct(Box<Directive>),
    Synced(u64),
    SnapshotSaved,
    RequestSnapshot,
    /// A snapshot that the log has adopted.
    Install(Box<Image<S>>),
    ProposeMembership(Box<Membership>),
    ProposeSettings(Settings),
    Tamper(fn(&mut S) -> bool, oneshot::Sender<bool>),
    HandOver,
    Nominate(Incarnation),
    Fail(StorageError),
    Ask(Question<S>),
}

pub enum Question<S> {
    Report(oneshot::Sender<ReplicaReport>),
    /// The present state.
    Image(oneshot::Sender<Image<S>>),
    /// The state to give to a peer.
    Snapshot(oneshot::Sender<Image<S>>),
    Salvage(oneshot::Sender<Result<S, Damage>>),
    /// Answered with the applied slot too.
    DigestAt(Slot, oneshot::Sender<(Slot, Option<Digest>)>),
}

impl Stage {
    pub fn view(&self) -> Option<&View> {
        match self {
            Self::Running(view) => Some(view),
            Self::Idle(_) => None,
        }
    }
}

impl<S: StateMachine> Node<S> {
    pub fn view(&self) -> Option<View> {
        self.stage.borrow().view().cloned()
    }

    pub fn seed(&self) -> MutexGuard<'_, Option<Seed>> {
        self.seed.lock().expect("a panic ends the process")
    }

    pub fn identity(&self) -> Identity {
        Identity { pass: self.certifier.current().and_then(|it| it.pass), ..self.owner.identity() }
    }

    /// An input that nobody is left to take is dropped.
    pub async fn tell(&self, input: Input<S>) {
        let _ = self.inputs.send(input).await;
    }

    /// `None` when no replica runs, or its loop is stuck.
    pub async fn ask<T>(
        &self,
        question: impl FnOnce(oneshot::Sender<T>) -> Question<S>,
    ) -> Option<T> {
        let (answer, answered) = oneshot::channel();
        let asking = async {
            self.tell(Input::Ask(question(answer))).await;
            answered.await.ok()
        };
        timeout(ANSWER_DEADLINE, asking).await.ok()?
    }

    /// Takes this member out of service for a fault in its own storage.
    pub async fn fail(&self, error: StorageError) {
        self.tell(Input::Fail(error)).await;
    }
}

impl<S: StateMachine> Role for Node<S> {
    fn options(&self) -> &Options {
        &self.options
    }

    fn certifier(&self) -> &Certifier {
        &self.certifier
    }

    fn faults(&self) -> &Faults {
        &self.faults
    }

    async fn report(&self) -> Option<Report> {
        let stage = self.stage.borrow().clone();
        let phase = match stage {
            Stage::Idle(phase) => phase,
            Stage::Running(view) if view.is_stopping => Phase::Stopping,
            Stage::Running(_) => Phase::Running(self.ask(Question::Report).await?),
        };
        Some(Report { seed: self.seed().clone(), ..self.report_as(self.me(), phase) })
    }

    async fn obey(self: Arc<Self>, order: Order) -> anyhow::Result<()> {
        super::orders::obey(self, order).await
    }

    fn own_admin_routes() -> axum::Router<Arc<Self>> {
        super::whole_state::routes()
    }

    async fn obstacle(&self) -> Option<&'static str> {
        match self.view() {
            None => Some("it has no usable state"),
            Some(view) if view.is_stopping => Some("it is stopping"),
            Some(view) if !view.status.caught_up => Some("it has not caught up"),
            Some(view) if !view.serves => Some("it has no vote"),
            Some(_) => None,
        }
    }

    async fn render_metrics(&self) -> prometheus::Result<Vec<u8>> {
        self.metrics.render(self.report().await.as_ref())
    }
}
