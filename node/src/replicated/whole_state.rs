//! The admin calls that move a whole state: a backup out, a seed in, and a comparison.

use std::io::{self, BufReader};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use axum::routing::{post, put};
use axum::{Json, Router};
use futures::{StreamExt, stream};
use quorate_admin::state::{BACKUP_PATH, COMPARISON_PATH, SEED_PATH, Seed, Sowing, Taking};
use quorate_admin::{Incarnation, Member, Phase};
use quorate_api::{Backend, Consistency};
use quorate_replica::genesis_of;
use quorate_replica::storage::seed;
use quorate_services::reservations::Reservations;
use quorate_services::{ScrubDepth, StateMachine, backup};
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tokio_util::io::{StreamReader, SyncIoBridge};
use tracing::{info, warn};

use super::node::{Node, Question, Stage};
use super::transfer::{download, download_unvouched};
use crate::servers::{Refusal, refusal};

/// A caller that moves nothing for this long gives up its turn.
const STALL_DEADLINE: Duration = Duration::from_secs(60);
const NOT_RUNNING: &str = "this member is not running";

pub fn routes<S: StateMachine>() -> Router<Arc<Node<S>>> {
    Router::new()
        .route(BACKUP_PATH, post(give_backup))
        .route(SEED_PATH, put(take_seed))
        .route(COMPARISON_PATH, post(compare))
}

async fn take_turn(node: &Node<impl StateMachine>) -> Result<OwnedSemaphorePermit> {
    let turn = timeout(STALL_DEADLINE, node.errand.clone().acquire_owned()).await;
    Ok(turn.context("it is busy with another backup")??)
}

async fn give_backup<S: StateMachine>(
    State(node): State<Arc<Node<S>>>,
    Json(taking): Json<Taking>,
) -> Result<Response, Refusal> {
    let giving = async {
        let turn = take_turn(&node).await?;
        match taking {
            Taking::Applied => {
                if let Some(query) = S::query_before_backup() {
                    node.read(query, Consistency::Linearizable).await?;
                }
                let image = node.ask(Question::Image).await.context(NOT_RUNNING)?;
                stream_out(image.machine, turn).await
            }
            Taking::Salvaged => {
                stream_out(node.ask(Question::Salvage).await.context(NOT_RUNNING)??, turn).await
            }
            Taking::Vouched(first) => stream_out(fetch_vouched(&node, first).await?, turn).await,
        }
    };
    giving.await.map_err(refusal)
}

/// A replica may lie, so a sequencer recomputes the digest and asks the others.
async fn fetch_vouched<S: StateMachine>(
    node: &Arc<Node<S>>,
    first: Incarnation,
) -> Result<Reservations> {
    let report = node.ask(Question::Report).await.context(NOT_RUNNING)?;
    let quota = report.settings.map(|settings| settings.quota_bytes);
    let replicas = report.sequencer.and_then(|it| it.replicas).context("it knows no replicas")?;
    let mut donors: Vec<_> = replicas.members.iter().filter(|it| it.voter).collect();
    donors.sort_by_key(|donor| donor.incarnation != first);
    for donor in donors {
        match download(node.clone(), &donor.into(), replicas.clone(), quota).await {
            Ok(image) => return Ok(image.machine),
            Err(error) => warn!(donor = donor.name, "could not fetch a snapshot: {error:#}"),
        }
    }
    Err(anyhow!("no replica gave a state that another vouches for"))
}

async fn stream_out(machine: impl StateMachine, turn: OwnedSemaphorePermit) -> Result<Response> {
    let ((sender, mut parts), runtime) = (mpsc::channel(1), Handle::current());
    spawn_blocking(move || {
        let _turn = turn;
        let send = |item| runtime.block_on(sender.send_timeout(item, STALL_DEADLINE)).is_ok();
        // A restore recomputes the digest, and must not be the first to find that it is wrong.
        let written = (machine.scrub(ScrubDepth::Digest, &mut || ()))
            .and_then(|()| backup::write(&machine, |part, remaining| send(Ok((part, remaining)))));
        written.err().map(|damage| send(Err(damage)));
    });
    let (first, remaining) = parts.recv().await.context("the backup was abandoned")??;
    let length = [(header::CONTENT_LENGTH, first.len() as u64 + remaining)];
    let rest = stream::poll_fn(move |context| parts.poll_recv(context));
    let body = stream::iter([Ok(first)]).chain(rest.map(|part| part.map(|(part, _)| part)));
    Ok((length, Body::from_stream(body)).into_response())
}

async fn take_seed<S: StateMachine>(
    State(node): State<Arc<Node<S>>>,
    Query(sowing): Query<Sowing>,
    body: Body,
) -> Result<(), Refusal> {
    let parts = stream::unfold(body.into_data_stream(), async |mut parts| {
        let part = timeout(STALL_DEADLINE, parts.next()).await.map_err(io::Error::from);
        let part = part.and_then(|part| part.transpose().map_err(io::Error::other));
        Some((part.transpose()?, parts))
    });
    let mut upload = BufReader::new(SyncIoBridge::new(StreamReader::new(Box::pin(parts.fuse()))));
    let turn = take_turn(&node).await;
    let sowing = spawn_blocking(move || {
        let outcome = turn.and_then(|_turn| sow(&node, sowing, &mut upload));
        // A caller that is still sending would see a broken connection, and not the reason.
        let _ = io::copy(&mut upload, &mut io::sink());
        outcome
    });
    sowing.await.map_err(anyhow::Error::from).flatten().map_err(refusal)
}

fn sow<S: StateMachine>(node: &Node<S>, sowing: Sowing, upload: impl io::Read) -> Result<()> {
    let Sowing { source, revision, quota_bytes } = sowing;
    let folder = node.folder.as_ref().context("this member has no disk")?;
    let is_blank = matches!(*node.stage.borrow(), Stage::Idle(Phase::Blank { .. }));
    ensure!(is_blank, "this member is not blank");
    if let Some(held) = &*node.seed() {
        let is_repeated = (&held.source, held.revision) == (&source, revision);
        ensure!(is_repeated, "this member already holds {}", held.source);
        return Ok(());
    }
    let mut machine: S =
        backup::read(upload, quota_bytes).map_err(|error| anyhow!("{source} {error}"))?;
    machine.resume_at(revision);
    let held = Seed { source, revision, genesis: genesis_of(&machine) };
    seed::save(folder, &held, machine).context("storing it")?;
    info!(source = held.source, "holds a seed");
    *node.seed() = Some(held);
    Ok(())
}

async fn compare<S: StateMachine>(
    State(node): State<Arc<Node<S>>>,
    Json(suspect): Json<Member>,
) -> Result<Json<Vec<String>>, Refusal> {
    let comparing = async {
        let turn = take_turn(&node).await?;
        let theirs = download_unvouched(&node, &(&suspect).into()).await?;
        let ours = node.ask(Question::Image).await.context(NOT_RUNNING)?.machine;
        Ok(spawn_blocking(move || (ours.differences(&theirs), turn).0).await?)
    };
    comparing.await.map(Json).map_err(refusal)
}
