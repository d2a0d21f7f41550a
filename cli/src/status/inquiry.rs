//! Asking every member of a resource for its report, once or over and over.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use futures::{StreamExt, stream};
use quorate_access::{AccessError, Member, Target};
use quorate_admin::{AdminClient, Report};
use serde_json::Value;
use tokio::time::timeout;

/// On Kubernetes each is a port-forward.
const QUESTIONS_AT_ONCE_MAX: usize = 32;
const ANSWER_DEADLINE: Duration = Duration::from_secs(10);
/// A member that hangs must not hold up a live view for long.
const LIVE_ANSWER_DEADLINE: Duration = Duration::from_secs(2);

/// A member, and its answer.
pub struct Asked {
    pub member: Member,
    pub report: Result<Report, AccessError>,
}

/// It keeps its connections from one round to the next.
pub struct Inquiry {
    pub target: Target,
    connections: BTreeMap<String, AdminClient>,
    deadline: Duration,
}

impl Inquiry {
    pub fn new(target: Target) -> Self {
        Self { target, connections: BTreeMap::new(), deadline: ANSWER_DEADLINE }
    }

    pub fn live(target: Target) -> Self {
        Self { deadline: LIVE_ANSWER_DEADLINE, ..Self::new(target) }
    }

    /// With the resource.
    pub async fn ask_all(&mut self) -> Result<(Value, Vec<Asked>)> {
        let (resource, members) = self.target.overview().await?;
        let mut kept = std::mem::take(&mut self.connections);
        let questions: Vec<_> =
            members.into_iter().map(|it| self.ask(kept.remove(&it.name), it)).collect();
        let answers: Vec<_> =
            stream::iter(questions).buffered(QUESTIONS_AT_ONCE_MAX).collect().await;
        let (asked, connections): (Vec<Asked>, Vec<_>) = answers.into_iter().unzip();
        let named = asked.iter().zip(connections);
        self.connections =
            named.filter_map(|(it, kept)| Some((it.member.name.clone(), kept?))).collect();
        Ok((resource, asked))
    }

    async fn ask(&self, kept: Option<AdminClient>, member: Member) -> (Asked, Option<AdminClient>) {
        let deadline = self.deadline;
        let asking = async {
            if let Some(mut kept) = kept
                && let Ok(report) = kept.report().await
            {
                return Ok((report, kept));
            }
            let mut fresh = self.target.admin(&member.name).await?;
            Ok((fresh.report().await?, fresh))
        };
        let late = |_| AccessError::Deadline { from: member.name.clone(), deadline };
        match timeout(deadline, asking).await.map_err(late).flatten() {
            Ok((report, connection)) => (Asked { member, report: Ok(report) }, Some(connection)),
            Err(error) => (Asked { member, report: Err(error) }, None),
        }
    }
}
