//! The workload of a key-value store, and its checks.

use anyhow::{Context, Result, anyhow};
use futures::future::select_ok;
use quorate_access::Target;
use quorate_harness::client::{Client, ClientError, Endpoint};
use quorate_harness::history::{self, History, Problem};
use quorate_harness::member::MemberEndpoint;
use quorate_harness::meter::Meter;
use quorate_harness::plain::Plain;
use quorate_harness::workload::{
    Consistency, Ledger, Mix, Watchers, Workload, WorkloadError, fresh_prefix,
};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::{PATIENCE, RECOVERY, Reckoning};
use crate::{Check, Finding, Offence, Options, Plan};

const LINEARIZABLE: &str = "Linearizability";
const DURABLE: &str = "No lost writes";
const WATCHES: &str = "Watch order";
/// Its revisions bound what the watchers must see.
const ANCHOR: &str = "anchor";

pub(crate) struct Keys {
    prefix: String,
    doors: Vec<Door>,
    workload: Workload<Door>,
    /// A per-key store has none.
    watchers: Option<Watchers>,
    /// It sorts before all the user's keys, so that `corrupt` and `diverge` take it and not theirs.
    decoy: Option<String>,
}

/// A member, as this user reaches it.
#[derive(Clone)]
struct Door {
    member: MemberEndpoint,
    is_plain: bool,
    login: Option<(String, String)>,
}

impl Endpoint for Door {
    fn name(&self) -> String {
        self.member.name()
    }

    async fn connect(&self) -> Result<Client, ClientError> {
        if self.is_plain {
            return Plain(self.member.clone()).connect().await;
        }
        let mut client = self.member.connect().await?;
        if let Some((name, password)) = &self.login {
            client.log_in(name, password).await?;
        }
        Ok(client)
    }
}

impl Keys {
    pub async fn launch(
        target: &Target,
        plan: &Plan,
        options: &Options,
        meter: Meter,
    ) -> Result<Self> {
        let door =
            |member| Door { member, is_plain: plan.is_per_key, login: options.login.clone() };
        let doors: Vec<Door> = MemberEndpoint::all(target).await?.into_iter().map(door).collect();
        let prefix = fresh_prefix(&plan.key_prefix);
        let revision = drop_anchor(&doors, &prefix).await.with_context(|| {
            format!("could not write under {prefix}; see --key-prefix and QUORATE_USER")
        })?;
        let decoy = plan.tampers.then(|| format!("\0{prefix}"));
        if let Some(key) = decoy.clone()
            && let Err(error) = through_any(&doors, &prefix, async |client| {
                client.put(key.into(), ANCHOR.into()).await
            })
            .await
        {
            clear(&doors, &prefix, None).await?;
            return Err(error.context("could not write the key that corrupt and diverge change; name other faults with --fault"));
        }
        let watchers = (!plan.is_per_key).then(|| Watchers::start(&doors, &prefix, revision - 1));
        let workload =
            Workload::launch(doors.clone(), Mix::ReadsAndWrites, plan.seed, prefix.clone(), meter);
        Ok(Self { prefix, doors, workload, watchers, decoy })
    }

    pub fn has_filled_the_store(&self) -> bool {
        self.workload.has_filled_the_store()
    }

    pub async fn get_going(&self) -> Result<()> {
        Ok(self.workload.await_progress(|_| true).await?)
    }

    pub fn has_failed(&self) -> bool {
        self.watchers.as_ref().is_some_and(Watchers::has_failed)
    }

    pub async fn finish(self, is_whole: bool) -> Reckoning {
        let Self { prefix, doors, workload, watchers, decoy } = self;
        let progress = workload.await_progress(|_| is_whole).await;
        let recording = workload.stop().await;
        let watches = match watchers {
            None => Check::of(WATCHES, Finding::Skipped, "a per-key store has no watches"),
            Some(watchers) => {
                let end = drop_anchor(&doors, &prefix).await.unwrap_or(i64::MAX);
                let patience = if is_whole { PATIENCE } else { PATIENCE / 10 };
                match watchers.finish(&recording, end, patience).await {
                    Ok(changes) => Check::passed(
                        WATCHES,
                        changes,
                        "changes that every watcher saw in one order",
                    ),
                    Err(error) if error.is_violation() => {
                        Check::of(WATCHES, Finding::Failed, error)
                    }
                    Err(error) => Check::of(WATCHES, Finding::Unproven, error),
                }
            }
        };
        let durable = read_back(&recording.ledger, &doors).await;
        let checking = spawn_blocking(move || judge(&recording.history)).await;
        let linearizable =
            checking.unwrap_or_else(|panic| Check::of(LINEARIZABLE, Finding::Unproven, panic));
        let stall = progress.err().map(|error| Check::of(RECOVERY, Finding::Failed, error));
        let removal = clear(&doors, &prefix, decoy).await;
        Reckoning {
            checks: [linearizable, durable, watches].into_iter().chain(stall).collect(),
            litter: removal
                .err()
                .map(|error| format!("the keys under {prefix} are still there: {error}")),
        }
    }
}

async fn clear(doors: &[Door], prefix: &str, decoy: Option<String>) -> Result<()> {
    let clearing = async |client: &mut Client| {
        if let Some(decoy) = decoy {
            client.delete(decoy.into()).await?;
        }
        client.delete_under(prefix).await
    };
    through_any(doors, prefix, clearing).await
}

/// Gives its revision, or zero in a per-key store.
async fn drop_anchor(doors: &[Door], prefix: &str) -> Result<i64> {
    let key = format!("{prefix}{ANCHOR}");
    let written = through_any(doors, prefix, async |client| {
        client.put(key.clone().into(), ANCHOR.into()).await
    });
    Ok(written.await?.header.map_or(0, |header| header.revision))
}

/// With the first member that answers a linearizable read.
async fn through_any<T>(
    doors: &[Door],
    prefix: &str,
    errand: impl AsyncFnOnce(&mut Client) -> Result<T, ClientError>,
) -> Result<T> {
    let serving = doors.iter().map(|door| {
        Box::pin(async {
            let mut client = door.connect().await?;
            client.get(prefix.to_owned().into()).await.map(|_| client)
        })
    });
    let work = async { errand(&mut select_ok(serving).await?.0).await };
    Ok(timeout(PATIENCE, work).await.map_err(|_| anyhow!("no answer in {PATIENCE:?}"))??)
}

async fn read_back(ledger: &Ledger, doors: &[Door]) -> Check {
    let mut checks = Vec::new();
    for door in doors {
        match ledger.verify(door, Consistency::Linearizable).await {
            Ok(()) => continue,
            Err(error @ WorkloadError::Ledger { .. }) => Check::of(DURABLE, Finding::Failed, error),
            Err(error) => Check::of(DURABLE, Finding::Unproven, error),
        }
        .merge_into(&mut checks);
    }
    let count = ledger.acknowledged().count();
    checks.pop().unwrap_or(Check::passed(
        DURABLE,
        count,
        "acknowledged writes that were read back through every member",
    ))
}

fn judge(history: &History) -> Check {
    let Err(violation) = history::check(history) else {
        return Check::passed(
            LINEARIZABLE,
            history.len(),
            "operations on contended keys that fit one order",
        );
    };
    let Problem::NotLinearizable(culprit) = &violation.problem else {
        return Check::of(LINEARIZABLE, Finding::Unproven, violation);
    };
    let mut check = Check::of(
        LINEARIZABLE,
        Finding::Failed,
        format!("no order explains the operations on {}", violation.key),
    );
    check.operations =
        violation.operations.iter().map(|it| Offence::of(it, *it == **culprit)).collect();
    check
}
