//! Dealing a step's hits, and seeing each of them end.

use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::join_all;
use quorate_access::Target;
use quorate_admin::{Fault, Order};
use quorate_crds::Status;
use quorate_harness::faults::{Faults, PlatformFaults};
use tokio::time::Instant;

use crate::casting::Hit;
use crate::step::Blow;

pub(crate) struct Injection<'a> {
    target: &'a Target,
    platform: PlatformFaults,
    /// Those that are not over.
    wounds: Vec<Wound>,
    /// By then, every fault that a member acts out has ended by itself.
    expiry: Instant,
}

struct Wound {
    hit: Hit,
    process: String,
    incarnation: Option<String>,
}

/// Finds out before the first fault whether the user has the rights for them all.
pub(crate) async fn rehearse(
    target: &Target,
    hits: impl Iterator<Item = &Hit> + Clone,
) -> Result<()> {
    let first = |which: fn(&Blow) -> bool| hits.clone().find(|hit| which(&hit.blow));
    if let Some(hit) = first(|blow| matches!(blow, Blow::Acted(_) | Blow::Partition)) {
        target.report(&hit.member).await?;
    }
    if let PlatformFaults::Pods(pods) = PlatformFaults::of(target)
        && let Some(hit) = first(|it| *it == Blow::LoseVolume).or(first(|it| *it == Blow::Kill))
    {
        pods.rehearse(&hit.pod, hit.blow == Blow::LoseVolume).await?;
    }
    Ok(())
}

impl<'a> Injection<'a> {
    /// Notes how the members are before the hits.
    pub async fn prepare(target: &'a Target, hits: &[Hit], status: &Status) -> Result<Self> {
        let (platform, mut wounds) = (PlatformFaults::of(target), Vec::new());
        for hit in hits {
            let process = platform.process(&hit.pod).await?;
            wounds.push(Wound { process, incarnation: incarnation(hit, status), hit: hit.clone() });
        }
        Ok(Self { target, platform, wounds, expiry: Instant::now() })
    }

    /// It must not be cancelled, since a volume is lost in several steps. Should this process die,
    /// what a member acts out ends after `lasting`.
    pub async fn deal(&mut self, status: &Status, lasting: Duration) -> Result<()> {
        let hits = || self.wounds.iter().map(|wound| &wound.hit);
        let pods = |blow| Vec::from_iter(hits().filter(|it| it.blow == blow).map(|it| &*it.pod));
        let act_out = async |hit: &Hit| {
            let faults = match &hit.blow {
                Blow::Kill | Blow::LoseVolume => Vec::new(),
                Blow::Acted(fault) => vec![fault.clone()],
                Blow::Partition => {
                    let is_inside =
                        |name| hits().any(|it| it.member == name && it.blow == hit.blow);
                    let outside = status.members.iter().filter(|it| !is_inside(&*it.name));
                    outside.map(|peer| Fault::Cut(peer.name.clone())).collect()
                }
            };
            let seconds = lasting.as_secs() + 1;
            let orders = Vec::from_iter(
                faults.into_iter().map(|fault| Order::InjectFault { fault, seconds }),
            );
            let given = self.target.orders(&hit.member, &orders).await;
            given.with_context(|| format!("{} did not take {}", hit.member, hit.blow))
        };
        let acted: Result<()> = join_all(hits().map(act_out)).await.into_iter().collect();
        let expiry = Instant::now() + lasting + Duration::from_secs(1);
        let dealt = async {
            acted?;
            self.platform.kill(&pods(Blow::Kill)).await?;
            let losing = self.platform.lose_volumes(&pods(Blow::LoseVolume)).await;
            if losing.is_err() {
                // A claim that is deleted under a running pod would go at its next restart.
                let _ = self.platform.kill(&pods(Blow::LoseVolume)).await;
            }
            Ok(losing?)
        }
        .await;
        self.expiry = expiry;
        dealt
    }

    /// Forgets the hits that the platform or the manager has mended.
    pub async fn note_repairs(&mut self, status: &Status) {
        let is_mended = async |Wound { hit, process, incarnation: before }: &Wound| {
            if hit.blow.needs_rebuild() {
                incarnation(hit, status).is_some_and(|now| Some(now) != *before)
            } else {
                // A member on every node gets a pod with another name.
                let member = status.members.iter().find(|it| it.name == hit.member);
                let pod = member.and_then(|it| it.pod.as_ref()).unwrap_or(&hit.pod);
                self.platform.process(pod).await.is_ok_and(|now| now != *process)
            }
        };
        let mut are_mended = join_all(self.wounds.iter().map(is_mended)).await.into_iter();
        self.wounds.retain(|_| are_mended.next() == Some(false));
    }

    /// Ends the faults that are held for a time. It takes another call if a member does not answer.
    pub async fn lift(&mut self) {
        self.clear(Blow::is_held).await;
    }

    /// Ends every fault that can be ended. What is left is the manager's to mend.
    pub async fn abort(&mut self) {
        self.clear(|blow| {
            blow.is_held() || matches!(blow, Blow::Acted(Fault::Lie | Fault::Equivocate))
        })
        .await;
    }

    /// The hits that are still felt.
    pub fn open(&self) -> impl Iterator<Item = &Hit> {
        self.wounds.iter().map(|wound| &wound.hit)
    }

    async fn clear(&mut self, which: fn(&Blow) -> bool) {
        let clear = Order::InjectFault { fault: Fault::Clear, seconds: 0 };
        let is_cleared = async |Wound { hit, .. }: &Wound| {
            which(&hit.blow)
                && (self.target.order(&hit.member, &clear).await.is_ok()
                    || Instant::now() > self.expiry)
        };
        let mut are_cleared = join_all(self.wounds.iter().map(is_cleared)).await.into_iter();
        self.wounds.retain(|_| are_cleared.next() == Some(false));
    }
}

fn incarnation(hit: &Hit, status: &Status) -> Option<String> {
    status.members.iter().find(|member| member.name == hit.member)?.incarnation.clone()
}
