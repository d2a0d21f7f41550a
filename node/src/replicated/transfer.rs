//! State transfer. The donor streams a frozen view while it goes on taking writes. The receiver
//! asks the voters for their digests at that slot, and recomputes the digest from the bytes.

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use quorate_admin::{Digest, Trust, may_install};
use quorate_protocols::{Incarnation, Member, Membership, Slot, TICK};
use quorate_replica::storage::StorageError;
use quorate_replica::{Image, ImageHeader};
use quorate_services::StateMachine;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::runtime::Handle;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use crate::peers::{Linked, Purpose, Stream, dial, read_small, write_small};
use crate::replicated::disk::store_snapshot;
use crate::replicated::node::{Input, Node, Question};

/// A transfer may take any time, but not stand still for longer than this.
const STALL_DEADLINE: Duration = Duration::from_secs(10);
/// How long a voter may take to reach the slot that it is asked about.
const VOUCH_DEADLINE: Duration = Duration::from_secs(2);
const RETRY_WAIT: Duration = Duration::from_secs(1);

/// For a member that has fallen behind the log. One transfer runs at a time.
pub fn catch_up<S: StateMachine>(
    node: &Arc<Node<S>>,
    donor: Incarnation,
    membership: Arc<Membership>,
) {
    if node.is_fetching.swap(true, Relaxed) {
        return;
    }
    let node = node.clone();
    tokio::spawn(async move {
        // Any peer may have been rebuilt meanwhile, so its link says which incarnation to expect.
        let in_touch = |member: &Member| {
            Some(Member { incarnation: node.links.incarnation_of(&member.name)?, ..member.clone() })
        };
        let mut donors: Vec<Member> = membership.members.iter().filter_map(in_touch).collect();
        donors.sort_by_key(|other| other.incarnation != donor);
        let known = Membership { members: donors, ..Membership::clone(&membership) };
        for donor in &known.members {
            if fetch(&node, donor, &known).await {
                break;
            }
        }
        sleep(RETRY_WAIT).await;
        node.is_fetching.store(false, Relaxed);
    });
}

/// Fetches, checks, saves and installs the donor's snapshot. False if that failed.
pub async fn fetch<S: StateMachine>(
    node: &Arc<Node<S>>,
    donor: &Member,
    known: &Membership,
) -> bool {
    match download(node.clone(), donor, known.clone()).await {
        Ok(image) => {
            info!(donor = donor.name, slot = image.checkpoint.slot, "received a snapshot");
            let Some(image) = store_snapshot(node, image).await else { return false };
            node.tell(Input::Install(Box::new(image))).await;
            true
        }
        Err(error) => {
            warn!(donor = donor.name, "could not fetch a snapshot: {error:#}");
            false
        }
    }
}

async fn download<S: StateMachine>(
    node: Arc<Node<S>>,
    donor: &Member,
    known: Membership,
) -> Result<Image<S>> {
    let stream =
        Blocking::new(dial(&*node, &donor.into(), known.version, Purpose::Snapshot).await?.1);
    let runtime = Handle::current();
    let approve =
        move |header: &ImageHeader| runtime.block_on(gather_vouchers(&node, header, &known));
    spawn_blocking(move || Image::read(stream, approve)).await?
}

/// It asks at once, since members remember only recent digests.
async fn gather_vouchers<S: StateMachine>(
    node: &Node<S>,
    header: &ImageHeader,
    known: &Membership,
) -> Result<()> {
    // The snapshot's membership is the later one, but a donor that may lie cannot name its own vouchers.
    let membership =
        if known.trust == Trust::Majority { &header.checkpoint.membership } else { known };
    let slot = header.checkpoint.slot;
    let ask = async |voter: &Member| -> Result<Option<Digest>> {
        let (_, mut stream) =
            dial(node, &voter.into(), membership.version, Purpose::DigestAt(slot)).await?;
        timeout(2 * VOUCH_DEADLINE, read_small(&mut stream)).await?
    };
    let voters = membership.members.iter().filter(|m| m.voter && m.incarnation != node.me());
    let mut answers: FuturesUnordered<_> = voters.map(ask).collect();
    let mut votes = Vec::new();
    while !may_install(header.digest, &votes, membership, false)
        && let Some(answer) = answers.next().await
    {
        votes.extend(answer.ok().flatten());
    }
    let is_vouched = may_install(header.digest, &votes, membership, membership.is_voter(node.me()));
    ensure!(is_vouched, "too few members vouch for its digest at slot {slot}");
    Ok(())
}

pub async fn vouch<S: StateMachine>(node: &Node<S>, slot: Slot, mut stream: Stream) -> Result<()> {
    let waiting = async {
        loop {
            match node.ask(|answer| Question::DigestAt(slot, answer)).await? {
                (applied, _) if applied < slot => sleep(TICK).await,
                (_, digest) => return digest,
            }
        }
    };
    let digest = timeout(VOUCH_DEADLINE, waiting).await.ok().flatten();
    write_small(&mut stream, &digest.filter(|_| !node.faults.is_lying())).await
}

pub async fn donate<S: StateMachine>(node: &Node<S>, stream: Stream) -> Result<()> {
    let mut image = node.ask(Question::Image).await.context("this member is not running")?;
    if node.faults.is_lying() {
        image.machine.diverge();
    }
    let stream = Blocking::new(stream);
    match spawn_blocking(move || image.write(stream)).await? {
        Err(damage @ StorageError::Memory(_)) => node.fail(damage).await,
        outcome => outcome?,
    }
    Ok(())
}

/// A connection for a thread that may block.
struct Blocking {
    stream: Stream,
    runtime: Handle,
}

impl Blocking {
    fn new(stream: Stream) -> Self {
        Self { stream, runtime: Handle::current() }
    }
}

fn wait<T>(runtime: &Handle, step: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    runtime.block_on(async { timeout(STALL_DEADLINE, step).await? })
}

impl Read for Blocking {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        wait(&self.runtime, self.stream.read(into))
    }
}

impl Write for Blocking {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // Flushed each time, or the header could wait in a buffer for the first chunk.
        wait(&self.runtime, async {
            self.stream.write_all(bytes).await?;
            self.stream.flush().await.map(|()| bytes.len())
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
