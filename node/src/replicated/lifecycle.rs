//! A node's life: claim the disk, load or wait for a state, run, and stop gracefully.

use std::sync::Arc;

use anyhow::{Context, Result};
use quorate_admin::{Phase, names};
use quorate_protocols::Incarnation;
use quorate_replica::storage::{Log, Owner, StorageError, seed};
use quorate_replica::{Limits, Participant};
use quorate_services::StateMachine;
use tokio::sync::{Semaphore, mpsc, watch};
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tracing::{error, info};

use crate::certificates::{Certifier, read_token};
use crate::options::RoleName;
use crate::peers::{Linked, Links};
use crate::replicated::disk::{self, Folder, LogQueue, LogWriter};
use crate::replicated::metrics::Metrics;
use crate::replicated::node::{INPUTS_MAX, Input, Node, Stage, Waiter};
use crate::replicated::peers;
use crate::replicated::work_loop::WorkLoop;
use crate::role::{STOP_DEADLINE, stop_signal};
use crate::servers::{self, CLIENTS_MAX, ClientApi, Clients};
use crate::{Options, fatal};

pub async fn live<S, P, A>(options: Options, api: impl FnOnce(Arc<Node<S>>) -> A) -> Result<()>
where
    S: StateMachine,
    P: Participant<Waiter<S>, State = S>,
    A: ClientApi,
{
    let stop_signal = stop_signal(&options)?;
    let listeners = servers::Listeners::bind(&options).await?;
    let peer_listener = servers::listen(&options, options.peer_port).await?;
    let folder = (options.role != RoleName::Gateway).then(|| lock_folder(&options)).transpose()?;
    let key = rcgen::KeyPair::generate()?;
    let blank_owner = Owner {
        cluster: options.cluster.clone(),
        name: options.name.clone(),
        incarnation: names::incarnation_of(&key.public_key_pem()),
        key: key.serialize_pem(),
    };
    let claim = folder.as_ref().map_or(Ok(blank_owner.clone()), |it| blank_owner.clone().claim(it));
    let owner = claim.as_ref().map_or(blank_owner, Owner::clone);
    info!(member = owner.name, incarnation = %owner.incarnation, cluster = owner.cluster, "starting");

    let certifier = Certifier::new(&options, read_token(&options)?.credentials, owner.key.clone())?;
    if let Some(stored) = folder.as_ref().and_then(|folder| owner.load_certificates(folder)) {
        certifier.adopt(certifier.check(&stored, owner.incarnation)?);
    }
    let (inputs, input_queue) = mpsc::channel(INPUTS_MAX);
    let (log, log_queue) = LogWriter::new();
    let metrics = Metrics::new()?;
    let node = Arc::new(Node {
        member_id: match folder {
            Some(_) => owner.incarnation.0,
            None => Incarnation::hashed_from(&owner.name).0,
        },
        certifier,
        stage: watch::Sender::new(Stage::Idle(Phase::Loading)),
        feed: watch::Sender::new(None),
        links: Links::new(&metrics.registry)?,
        is_fetching: false.into(),
        recipients: Default::default(),
        seed: Default::default(),
        errand: Semaphore::new(1).into(),
        applied_bytes: 0.into(),
        drain_ordered: Default::default(),
        drained: Default::default(),
        faults: Default::default(),
        metrics,
        options,
        owner,
        folder,
        inputs,
        log,
    });
    tokio::spawn(servers::serve_probes(node.clone(), listeners.probe));
    tokio::spawn(servers::serve_admin(node.clone(), listeners.admin));
    tokio::spawn(peers::connect(node.clone(), peer_listener));
    let clients = Clients::serve(node.clone(), listeners.client, CLIENTS_MAX, api(node.clone()));
    tokio::spawn(work_until_failure::<S, P>(node.clone(), claim.map(drop), input_queue, log_queue));

    let mut stop_signal = std::pin::pin!(stop_signal);
    let is_signalled = node.drain_ordered.run_until_cancelled(&mut stop_signal).await.is_some();
    info!("stopping");
    let _ = timeout(STOP_DEADLINE, async { tokio::join!(hand_over(&node), clients.drain()) }).await;
    node.drained.cancel();
    if !is_signalled {
        stop_signal.await;
    }
    Ok(())
}

fn lock_folder(options: &Options) -> Result<Folder> {
    let data_dir = options.data_dir.as_deref().context("this role needs --data-dir")?;
    Folder::lock(data_dir)
        .with_context(|| format!("opening the data folder {}", data_dir.display()))
}

/// A member that has failed stays up, to say so. A gateway has nothing that a restart would not cure.
async fn work_until_failure<S, P>(
    node: Arc<Node<S>>,
    claim: Result<(), StorageError>,
    inputs: mpsc::Receiver<Input<S>>,
    log_queue: LogQueue,
) where
    S: StateMachine,
    P: Participant<Waiter<S>, State = S>,
{
    let Err(failure) = work::<S, P>(&node, claim, inputs, log_queue).await;
    if node.folder.is_none() {
        fatal(failure);
    }
    node.feed.send_replace(None);
    error!("not serving or voting: {failure}");
    let phase = failure
        .into_phase()
        .unwrap_or_else(|error| fatal(format_args!("the data folder failed: {error}")));
    node.stage.send_replace(Stage::Idle(phase));
}

async fn work<S, P>(
    node: &Arc<Node<S>>,
    claim: Result<(), StorageError>,
    mut inputs: mpsc::Receiver<Input<S>>,
    log_queue: LogQueue,
) -> Result<std::convert::Infallible, StorageError>
where
    S: StateMachine,
    P: Participant<Waiter<S>, State = S>,
{
    claim?;
    let (mut recovered, mut boot) = (None, 1);
    if let Some(folder) = node.folder.clone() {
        let me = node.identity();
        let mut loading = spawn_blocking(move || {
            let log = Log::open(folder, me.incarnation)?;
            Ok::<_, StorageError>((P::recover(&me, &log, Limits::default())?, log))
        });
        let (replica, log) = loop {
            tokio::select! {
                loaded = &mut loading => break loaded.expect("a panic ends the process")?,
                _ = inputs.recv() => {}
            }
        };
        (recovered, boot) = (replica, log.boot());
        log_queue.spawn_writer(log, node.clone());
    }
    disk::spawn_scrubs(node);

    let replica = match recovered {
        Some(replica) => replica,
        None => {
            *node.seed() = node.folder.as_ref().map_or(Ok(None), seed::label)?;
            node.stage.send_replace(Stage::Idle(Phase::Blank { failed_donors: vec![] }));
            loop {
                match inputs.recv().await {
                    Some(Input::Install(image)) => {
                        break P::start(&node.identity(), boot, *image, Limits::default());
                    }
                    Some(Input::Fail(failure)) => return Err(failure),
                    _ => {}
                }
            }
        }
    };
    *node.seed() = None;
    node.folder.iter().try_for_each(seed::remove)?;
    info!(applied = replica.applied(), "running");
    WorkLoop::<S, P>::new(node.clone(), replica).run(inputs).await
}

/// Returns once this member does not lead, or has nobody to hand over to.
async fn hand_over<S: StateMachine>(node: &Node<S>) {
    let me = Some(node.me());
    let led = node.view().is_some_and(|view| view.status.leader == me && view.membership.size > 1);
    node.tell(Input::HandOver).await;
    // Its vote may be the one that the successor needs, so it stays until there is one.
    let is_replaced = |stage: &Stage| {
        stage.view().is_none_or(|v| v.status.leader.is_some() && v.status.leader != me)
    };
    if led {
        let _ = node.stage.subscribe().wait_for(is_replaced).await;
    }
}
