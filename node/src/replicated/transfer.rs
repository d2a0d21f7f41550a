//! State transfer. The donor streams a frozen view while it goes on taking writes. The receiver
//! asks the voters for their digests at that slot, or under PBFT checks its certificate, and
//! recomputes the digest from the bytes.

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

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

use crate::peers::{Linked, Purpose, Seat, Stream, dial, read_small, write_small};
use crate::replicated::disk::store_snapshot;
use crate::replicated::node::{Input, Node, Question};

/// A transfer may take any time, but not stand still for longer than this.
const STALL_DEADLINE: Duration = Duration::from_secs(10);
/// A donor that may lie must also keep up a megabyte a second.
const TIME_PER_BYTE_MAX: Duration = Duration::from_micros(1);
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
        let mut known = Membership::clone(&membership);
        // A certificate is as good from whoever has the seat.
        let is_certified = known.trust == Trust::Byzantine;
        if !is_certified {
            known.members = membership.members.iter().filter_map(in_touch).collect();
        }
        let mut donors: Vec<_> =
            known.members.iter().filter(|it| it.incarnation != node.me()).collect();
        donors.sort_by_key(|other| other.incarnation != donor);
        for mut donor in donors.into_iter().map(Seat::from) {
            donor.incarnation.take_if(|_| is_certified);
            if fetch(&node, &donor, &known).await {
                break;
            }
        }
        sleep(RETRY_WAIT).await;
        node.is_fetching.store(false, Relaxed);
    });
}

/// Fetches, checks, saves and installs the donor's snapshot. False if that failed.
pub async fn fetch<S: StateMachine>(node: &Arc<Node<S>>, donor: &Seat, known: &Membership) -> bool {
    match download(node.clone(), donor, known.clone(), None).await {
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

/// A sequencer fetches a state of another kind than its own.
pub async fn download<S: StateMachine>(
    node: Arc<Node<impl StateMachine>>,
    donor: &Seat,
    known: Membership,
    bytes_max: Option<u64>,
) -> Result<Image<S>> {
    let mut stream = Blocking::new(dial(&*node, donor, known.version, Purpose::Snapshot).await?.1);
    stream.due = (known.trust != Trust::Majority).then(|| Instant::now() + STALL_DEADLINE);
    let runtime = Handle::current();
    let approve = move |header: &ImageHeader| match known.trust {
        Trust::Byzantine => {
            runtime.block_on(check_certificate::<S>(&node, header, &known)).map(Some)
        }
        _ => runtime.block_on(gather_vouchers(&node, header, &known)).map(|()| bytes_max),
    };
    spawn_blocking(move || Image::read(stream, approve)).await?
}

/// The state of a member that has gone wrong, which nobody will vouch for.
pub async fn download_unvouched<S: StateMachine>(node: &Node<S>, donor: &Seat) -> Result<S> {
    let version = node.membership_version().context("this member is not running")?;
    let stream = Blocking::new(dial(node, donor, version, Purpose::Snapshot).await?.1);
    let image = spawn_blocking(|| Image::read::<StorageError>(stream, |_| Ok(None))).await??;
    Ok(image.machine)
}

/// Gives the size of the state.
async fn check_certificate<S: StateMachine>(
    node: &Node<impl StateMachine>,
    header: &ImageHeader,
    known: &Membership,
) -> Result<u64> {
    let slot = header.checkpoint.slot;
    let applied = node.ask(|answer| Question::DigestAt(slot, answer)).await.map(|(at, _)| at);
    ensure!(applied < Some(slot), "it has nothing newer");
    header
        .certified_bytes::<S>(known)
        .with_context(|| format!("no quorum has certified slot {slot}"))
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

/// One at a time to each seat, since each pins a whole state.
pub async fn donate<S: StateMachine>(node: &Node<S>, to: String, stream: Stream) -> Result<()> {
    let recipients = || node.recipients.lock().expect("a panic ends the process");
    ensure!(recipients().insert(to.clone()), "{to} is getting a snapshot already");
    let outcome = send_snapshot(node, stream).await;
    recipients().remove(&to);
    outcome
}

async fn send_snapshot<S: StateMachine>(node: &Node<S>, stream: Stream) -> Result<()> {
    let mut image = node.ask(Question::Snapshot).await.context("this member is not running")?;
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
    /// For a donor that may lie. Each byte that it sends puts this off.
    due: Option<Instant>,
}

impl Blocking {
    fn new(stream: Stream) -> Self {
        Self { stream, runtime: Handle::current(), due: None }
    }
}

fn wait<T>(runtime: &Handle, step: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    runtime.block_on(async { timeout(STALL_DEADLINE, step).await? })
}

impl Read for Blocking {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = wait(&self.runtime, self.stream.read(into))?;
        self.due = self.due.map(|due| due + TIME_PER_BYTE_MAX * count as u32);
        match self.due.is_some_and(|due| due < Instant::now()) {
            true => Err(io::Error::other("the donor is too slow")),
            false => Ok(count),
        }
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
