//! The checks of a mesh: members that are left alone must report those that are struck in time, and
//! suspect nobody else.

use std::time::Duration;

use anyhow::{Context, Result};
use quorate_access::Target;
use quorate_harness::client::{CONNECT_TIMEOUT, Client, Endpoint};
use quorate_harness::http::to;
use quorate_harness::member::MemberEndpoint;
use quorate_harness::meter::{Fate, Meter};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::casting::Hit;
use crate::outcome::seconds;
use crate::step::Blow;
use crate::{Check, Finding, Plan};

const DETECTION: &str = "Detection time";
const TRUTH: &str = "No false verdicts";
const OBSERVERS_MAX: usize = 5;
const READING_PAUSE: Duration = Duration::from_millis(25);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);
/// A member that is stopped says that it leaves, and one that is quickly restarted is never silent.
const NOTICES: [&str; 3] = ["Suspected", "Left", "Restarted"];

pub(crate) struct Verdicts {
    members: Vec<MemberEndpoint>,
    meter: Meter,
    limit: Duration,
    is_observing: bool,
    /// The last is the present one.
    sittings: Vec<watch::Sender<Sitting>>,
    listeners: JoinSet<()>,
    _readers: JoinSet<()>,
}

/// From one step to the next.
struct Sitting {
    began: Duration,
    observers: Vec<String>,
    /// They must be reported.
    victims: Vec<String>,
    /// They may be.
    excused: Vec<String>,
    /// An observer whose stream has ended.
    lost: Option<String>,
    heard: Vec<Heard>,
}

struct Heard {
    observer: String,
    what: String,
    about: String,
    after: Duration,
}

impl Verdicts {
    pub async fn launch(target: &Target, plan: &Plan, meter: Meter) -> Result<Self> {
        let members = MemberEndpoint::all(target).await?;
        let readers =
            members.iter().take(OBSERVERS_MAX).map(|it| keep_reading(it.clone(), meter.clone()));
        Ok(Self {
            _readers: readers.collect(),
            members,
            meter,
            limit: plan.detect_within,
            is_observing: plan.schedule.is_empty(),
            sittings: Vec::new(),
            listeners: JoinSet::new(),
        })
    }

    /// Each step has streams of its own, since the last may have ended any of them.
    pub async fn expect(&mut self, hits: &[Hit]) -> Result<()> {
        let struck = |which: fn(&Blow) -> bool| {
            Vec::from_iter(hits.iter().filter(|it| which(&it.blow)).map(|it| it.member.clone()))
        };
        let (victims, excused) =
            (struck(Blow::silences), struck(|it| it.disables() && !it.is_cut()));
        let is_involved =
            |name: &str| hits.iter().any(|it| it.involves(name) && it.blow.disables());
        let bystanders = self.members.iter().filter(|it| !is_involved(&it.member));
        let mut streams = Vec::new();
        for observer in bystanders.take(OBSERVERS_MAX) {
            let opening = async { observer.connect().await?.follow(to("/v1/events")).await };
            let opened = async { anyhow::Ok(timeout(CONNECT_TIMEOUT, opening).await??) }.await;
            streams.push((
                observer.name(),
                opened.with_context(|| format!("following {}", observer.member))?,
            ));
        }
        let observers = streams.iter().map(|(name, _)| name.clone()).collect();
        let sitting = watch::Sender::new(Sitting {
            began: self.meter.now(),
            observers,
            victims,
            excused,
            lost: None,
            heard: vec![],
        });
        self.listeners = JoinSet::new();
        for (observer, mut stream) in streams {
            let (sitting, meter) = (sitting.clone(), self.meter.clone());
            self.listeners.spawn(async move {
                while let Ok(Some(event)) = stream.next().await {
                    let [what, about] =
                        ["type", "name"].map(|it| event.data[it].as_str().unwrap_or("").into());
                    sitting.send_modify(|it| {
                        let after = meter.now() - it.began;
                        it.heard.push(Heard { observer: observer.clone(), what, about, after });
                    });
                }
                sitting.send_modify(|it| it.lost = Some(observer));
            });
        }
        self.sittings.push(sitting);
        Ok(())
    }

    pub fn awaits_notice(&self) -> bool {
        self.sittings.last().map(watch::Sender::borrow).is_some_and(|sitting| {
            self.meter.now() < sitting.began + self.limit
                && sitting.detections().any(|it| it.2.is_none())
        })
    }

    /// Unless `is_whole`, the last fault was cut short, or there was another that nobody planned.
    pub fn finish(self, is_whole: bool) -> Vec<Check> {
        if self.is_observing {
            let why = "an observer does not know which faults there were";
            return [DETECTION, TRUTH].map(|name| Check::of(name, Finding::Skipped, why)).into();
        }
        let mut checks = Vec::new();
        for sitting in &self.sittings[..self.sittings.len().saturating_sub((!is_whole).into())] {
            let sitting = sitting.borrow();
            let mut found = [sitting.judge_detection(self.limit), sitting.judge_suspicions()];
            if let Some(observer) = &sitting.lost {
                let why = format!("the events of {observer} broke off");
                found = [DETECTION, TRUTH].map(|name| Check::of(name, Finding::Unproven, &why));
            }
            found.into_iter().for_each(|check| check.merge_into(&mut checks));
        }
        checks
    }
}

impl Sitting {
    /// Each observer and victim, with how long the one took to notice the other.
    fn detections(&self) -> impl Iterator<Item = (&String, &String, Option<Duration>)> {
        let pairs = self
            .observers
            .iter()
            .flat_map(|it| self.victims.iter().map(move |victim| (it, victim)));
        pairs.map(|(observer, victim)| {
            let is_it = |it: &&Heard| {
                (&it.observer, &it.about) == (observer, victim) && NOTICES.contains(&&*it.what)
            };
            (observer, victim, self.heard.iter().find(is_it).map(|it| it.after))
        })
    }

    fn judge_detection(&self, limit: Duration) -> Check {
        let late = self.detections().find(|(.., after)| after.is_none_or(|after| after > limit));
        if let Some((observer, victim, _)) = late {
            let at = seconds(self.began);
            let why = format!(
                "{observer} did not report {victim} within {limit:?} of the fault at {at:.1} s"
            );
            return Check::of(DETECTION, Finding::Failed, why);
        }
        let slowest = self.detections().filter_map(|(.., after)| after).max();
        Check::passed(DETECTION, self.detections().count(), "reports that came in time")
            .at_worst(slowest)
    }

    fn judge_suspicions(&self) -> Check {
        match self
            .heard
            .iter()
            .find(|it| it.what == "Suspected" && !self.excused.contains(&it.about))
        {
            Some(Heard { observer, about, after, .. }) => {
                let at = seconds(self.began + *after);
                let why =
                    format!("at {at:.1} s {observer} suspected {about}, which was left running");
                Check::of(TRUTH, Finding::Failed, why)
            }
            None => Check::passed(
                TRUTH,
                self.observers.len(),
                "event streams in which only the struck were suspected",
            ),
        }
    }
}

/// It gives the charts something to show.
async fn keep_reading(member: MemberEndpoint, meter: Meter) {
    let read = async |client: &mut Client| {
        let began = meter.now();
        let answer = timeout(REQUEST_TIMEOUT, client.exchange(to("/v1/members"), "".into())).await;
        let is_answered = answer.is_ok_and(|it| it.is_ok_and(|it| it.status().is_success()));
        meter.note(began, if is_answered { Fate::Progress } else { Fate::Failed });
        is_answered
    };
    loop {
        if let Ok(Ok(mut client)) = timeout(CONNECT_TIMEOUT, member.connect()).await {
            while read(&mut client).await {
                sleep(READING_PAUSE).await;
            }
        }
        sleep(10 * READING_PAUSE).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The observers `a` and `b` should report `v` within a second.
    fn judge(heard: &[(&str, &str, &str, u64)]) -> [Finding; 2] {
        let heard = heard.iter().map(|&(observer, what, about, millis)| Heard {
            observer: observer.into(),
            what: what.into(),
            about: about.into(),
            after: Duration::from_millis(millis),
        });
        let (observers, victims) = (vec!["a".into(), "b".into()], vec!["v".into()]);
        let sitting = Sitting {
            began: Duration::ZERO,
            observers,
            excused: victims.clone(),
            victims,
            lost: None,
            heard: heard.collect(),
        };
        [sitting.judge_detection(Duration::from_secs(1)).result, sitting.judge_suspicions().result]
    }

    #[test]
    fn a_late_or_missing_report_and_a_wrong_one_fail() {
        use Finding::{Failed, Passed};
        let first = ("a", "Suspected", "v", 900);
        assert_eq!(judge(&[first, ("b", "Left", "v", 10)]), [Passed, Passed]);
        assert_eq!(judge(&[first, ("b", "Suspected", "v", 1001)]), [Failed, Passed]);
        assert_eq!(judge(&[first, ("b", "Restored", "v", 10)]), [Failed, Passed]);
        assert_eq!(
            judge(&[first, ("b", "Left", "v", 10), ("b", "Suspected", "a", 20)]),
            [Passed, Failed]
        );
    }
}
