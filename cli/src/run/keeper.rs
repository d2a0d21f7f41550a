//! Keeps a process running in one member's seat, as a kubelet would.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use jiff::Timestamp;
use quorate_access::ResourceFolder;
use quorate_manager::Process;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinHandle;
use tokio::time::sleep;
use tracing::warn;

use super::files;
use super::process::NodeProcess;
use super::publisher::Publisher;

const BACK_OFF_FIRST: Duration = Duration::from_millis(100);
const BACK_OFF_MAX: Duration = Duration::from_secs(10);
/// A process that lasted this long was not in a crash loop.
const STABLE_AFTER: Duration = Duration::from_secs(10);

/// What never changes about a seat.
pub struct Seat {
    pub name: String,
    pub executable: PathBuf,
    pub folder: ResourceFolder,
    pub publisher: Arc<Publisher>,
}

/// The seat's latest process.
#[derive(Clone)]
pub struct Life {
    /// Rises with each start.
    pub serial: u64,
    pub process: Process,
    pub arguments: Vec<String>,
}

pub struct Keeper {
    life: watch::Receiver<Life>,
    arguments: watch::Sender<Vec<String>>,
    requests: mpsc::Sender<Request>,
    task: JoinHandle<()>,
}

/// To end the life with this serial number, and start another.
struct Request {
    serial: u64,
    /// Present when the disk is to be destroyed too.
    new_token: Option<String>,
    done: oneshot::Sender<Result<()>>,
}

impl Keeper {
    pub fn start(seat: Seat, arguments: Vec<String>) -> Self {
        let (lives, life) =
            watch::channel(Life { serial: 0, process: Process::Absent, arguments: Vec::new() });
        let (arguments, wanted) = watch::channel(arguments);
        let (requests, inbox) = mpsc::channel(1);
        let task = tokio::spawn(Watch { seat, lives, wanted, inbox }.keep());
        Self { life, arguments, requests, task }
    }

    pub fn life(&self) -> Life {
        self.life.borrow().clone()
    }

    /// Whether a process runs with other arguments than the next one would get.
    pub fn is_outdated(&self) -> bool {
        let life = self.life.borrow();
        matches!(life.process, Process::Running { .. })
            && life.arguments != *self.arguments.borrow()
    }

    /// For the next process. The manager decides when the present one ends.
    pub fn set_arguments(&self, arguments: Vec<String>) {
        self.arguments.send_replace(arguments);
    }

    pub async fn restart(&self, serial: u64) -> Result<()> {
        self.request(serial, None).await
    }

    pub async fn wipe(&self, serial: u64, new_token: String) -> Result<()> {
        self.request(serial, Some(new_token)).await
    }

    /// Resolves once the process is gone.
    pub async fn stop(self) -> Result<()> {
        drop(self.requests);
        Ok(self.task.await?)
    }

    async fn request(&self, serial: u64, new_token: Option<String>) -> Result<()> {
        let (done, outcome) = oneshot::channel();
        let request = Request { serial, new_token, done };
        self.requests.send(request).await.ok().context("the seat is closed")?;
        outcome.await?
    }
}

/// The keeper's task.
struct Watch {
    seat: Seat,
    lives: watch::Sender<Life>,
    wanted: watch::Receiver<Vec<String>>,
    inbox: mpsc::Receiver<Request>,
}

enum Ending {
    Crashed(String),
    Requested(Request),
    Stopped,
}

impl Watch {
    async fn keep(mut self) {
        let mut back_off = BACK_OFF_FIRST;
        loop {
            let began = Instant::now();
            let mut ending = self.live().await;
            if let Ending::Crashed(reason) = &ending {
                if began.elapsed() >= STABLE_AFTER {
                    back_off = BACK_OFF_FIRST;
                }
                warn!("{} ended ({reason}); starting it again in {back_off:?}", self.seat.name);
                self.announce(Process::Waiting, None);
                ending = tokio::select! {
                    () = sleep(back_off) => ending,
                    interruption = self.interruption() => interruption,
                };
                back_off = BACK_OFF_MAX.min(back_off * 2);
            }
            match ending {
                Ending::Crashed(_) => {}
                Ending::Requested(request) => {
                    back_off = BACK_OFF_FIRST;
                    let _ = request.done.send(self.replace_disk(request.new_token).await);
                }
                Ending::Stopped => return,
            }
        }
    }

    /// Starts a process, and returns when it is gone.
    async fn live(&mut self) -> Ending {
        let arguments = self.wanted.borrow().clone();
        self.lives.send_modify(|life| {
            life.serial += 1;
            life.arguments.clone_from(&arguments);
        });
        let Seat { name, executable, folder, .. } = &self.seat;
        let mut process = match NodeProcess::start(executable, &arguments, folder.run.log(name)) {
            Ok(process) => process,
            Err(error) => return Ending::Crashed(format!("{error:#}")),
        };
        self.announce(Process::Running { since: Timestamp::now().as_second() }, process.pid());
        let interruption = tokio::select! {
            reason = process.exited() => return Ending::Crashed(reason),
            interruption = self.interruption() => interruption,
        };
        self.announce(Process::Absent, None);
        process.end().await;
        interruption
    }

    async fn interruption(&mut self) -> Ending {
        while let Some(request) = self.inbox.recv().await {
            if request.serial == self.lives.borrow().serial {
                return Ending::Requested(request);
            }
            let _ = request.done.send(Err(anyhow!("its process has been replaced meanwhile")));
        }
        Ending::Stopped
    }

    async fn replace_disk(&self, new_token: Option<String>) -> Result<()> {
        let Some(token) = new_token else { return Ok(()) };
        let Seat { name, folder, .. } = &self.seat;
        files::replace(&folder.token(name), token)?;
        files::remove_folder(&folder.run.data(name)).await
    }

    fn announce(&self, process: Process, pid: Option<u32>) {
        self.lives.send_modify(|life| life.process = process);
        if let Err(error) = self.seat.publisher.set_pid(&self.seat.name, pid) {
            warn!("{error:#}");
        }
    }
}
