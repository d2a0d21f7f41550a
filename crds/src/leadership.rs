//! Remembering who led last, so that a leader that fails is named however short the gap is.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Notice, Status};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LastLeader {
    /// As in members[].name.
    pub name: String,
    /// Its container's id. It tells a leader that was restarted from one that never stopped.
    pub process: String,
}

impl Status {
    /// `process_of` names a member's process, by anything that changes with each start.
    pub fn note_leader(&mut self, process_of: impl FnOnce(&str) -> Option<String>) {
        if let Some(leader) = self.members.iter().find(|member| member.leader)
            && let Some(process) = process_of(&leader.name)
        {
            self.last_leader = Some(LastLeader { name: leader.name.clone(), process });
        }
    }

    pub(crate) fn leader_notice_since(&self, old: &Self) -> Option<Notice> {
        let (then, now) = (old.last_leader.as_ref()?, self.last_leader.as_ref()?);
        let (reason, message) = if then.name != now.name {
            ("LeaderChanged", format!("{} lost the lead to {}", then.name, now.name))
        } else if then.process != now.process {
            ("LeaderRestarted", format!("{} was restarted while it led, and leads again", now.name))
        } else {
            return None;
        };
        Some(Notice { is_warning: false, reason, message })
    }
}
