//! Watching the resource's status and Events, for repairs and for trouble that nobody planned.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use quorate_access::{Event, Target, status_of};
use quorate_crds::{MemberState, Status};
use serde_json::Value;
use tokio::time::Instant;

use crate::casting::Hit;

/// Elections, and a manager that misses an answer, unsettle bystanders for a moment.
pub(crate) const UNSETTLED_MAX: Duration = Duration::from_secs(20);
const EVENTS_PERIOD: Duration = Duration::from_secs(1);

pub(crate) struct Lookout<'a> {
    target: &'a Target,
    pub status: Status,
    /// Why it is not ready, as of the last look.
    pub unreadiness: Option<String>,
    generation: Option<i64>,
    /// As of the last time that all was well.
    baseline: Status,
    /// By what is amiss: a member, the resource, or the looking itself.
    unsettled_since: BTreeMap<String, Instant>,
    /// `None` for a user who may not list them.
    events_seen: Option<BTreeSet<Event>>,
    events_read: Instant,
}

/// `None` if it is ready.
pub(crate) fn unreadiness(resource: &Value, status: &Status) -> Option<String> {
    let is_current = status.observed_generation == resource["metadata"]["generation"].as_i64();
    match status.condition(Status::READY).filter(|_| is_current) {
        Some(_) if status.holds(Status::READY) => None,
        Some(ready) => Some(ready.message.clone()),
        None => Some("the operator has not seen this spec yet".into()),
    }
}

impl<'a> Lookout<'a> {
    pub async fn post(target: &'a Target) -> Result<Self> {
        let resource = target.resource().await?;
        let status = status_of(&resource)?;
        Ok(Self {
            target,
            unreadiness: unreadiness(&resource, &status),
            generation: status.observed_generation,
            baseline: status.clone(),
            status,
            unsettled_since: BTreeMap::new(),
            events_seen: target.events().await.ok().map(BTreeSet::from_iter),
            events_read: Instant::now(),
        })
    }

    /// Fails once it has been unable to look for long.
    pub async fn look(&mut self) -> Result<()> {
        let resource = self.target.resource().await;
        let is_blind_for_long = self.has_lasted("looking", resource.is_err());
        match resource {
            Ok(resource) => {
                self.status = status_of(&resource)?;
                self.unreadiness = unreadiness(&resource, &self.status);
                self.generation = resource["metadata"]["generation"].as_i64();
            }
            Err(error) if is_blind_for_long => return Err(error.into()),
            Err(error) => self.unreadiness = Some(error.to_string()),
        }
        Ok(())
    }

    /// Each with its age. The manager's clock is believed only as far as it fits our own.
    pub async fn fresh_events(&mut self, is_last_look: bool) -> Vec<(Duration, Event)> {
        let age_max = self.events_read.elapsed();
        let Some(seen) =
            self.events_seen.as_mut().filter(|_| is_last_look || age_max >= EVENTS_PERIOD)
        else {
            return Vec::new();
        };
        self.events_read = Instant::now();
        let mut events = self.target.events().await.unwrap_or_default();
        events.retain(|event| seen.insert(event.clone()));
        let age = |event: &Event| {
            Timestamp::now().duration_since(event.time).try_into().unwrap_or_default()
        };
        events.into_iter().map(|event| (age_max.min(age(&event)), event)).collect()
    }

    /// From now on, any change is news.
    pub fn take_baseline(&mut self) {
        self.baseline = self.status.clone();
        self.unsettled_since.clear();
    }

    /// The workload cannot follow a change of size.
    pub fn check_size(&self) -> Result<()> {
        let names =
            |status: &Status| BTreeSet::from_iter(status.members.iter().map(|it| it.name.clone()));
        let is_same = self.unreadiness.is_some() || names(&self.status) == names(&self.baseline);
        ensure!(is_same, "its members have changed");
        Ok(())
    }

    /// Fails if something is amiss that the hits do not explain.
    pub fn check_bystanders(&mut self, hits: &[Hit]) -> Result<()> {
        ensure!(self.generation == self.baseline.observed_generation, "its spec has been changed");
        for member in self.status.members.clone() {
            let name = &member.name;
            if hits.iter().any(|hit| hit.involves(name)) {
                continue;
            }
            let before = self.baseline.members.iter().find(|it| it.name == *name);
            let incarnations =
                before.and_then(|it| it.incarnation.as_ref()).zip(member.incarnation.as_ref());
            ensure!(incarnations.is_none_or(|(then, now)| then == now), "{name} has been replaced");
            // A member that is only `Joining` may be waiting for those that were struck.
            let is_down = self.has_lasted(name, member.state == MemberState::Suspected);
            if member.state == MemberState::Faulty || is_down {
                bail!(
                    "{name} is {:?}: {}",
                    member.state,
                    self.unreadiness.as_deref().unwrap_or("")
                );
            }
        }
        if self.has_lasted("ready", hits.is_empty() && self.unreadiness.is_some()) {
            bail!("it is not ready: {}", self.unreadiness.as_deref().unwrap_or(""));
        }
        Ok(())
    }

    fn has_lasted(&mut self, what: &str, is_amiss: bool) -> bool {
        if !is_amiss {
            self.unsettled_since.remove(what);
            return false;
        }
        self.unsettled_since.entry(what.into()).or_insert_with(Instant::now).elapsed()
            > UNSETTLED_MAX
    }
}
