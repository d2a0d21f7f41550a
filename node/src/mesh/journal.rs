//! The latest changes, numbered so that a client can resume its stream.

use std::collections::VecDeque;
use std::time::SystemTime;

use quorate_admin::Incarnation;
use quorate_protocols::mesh::{Change, MEMBERS_MAX, MemberId, Mesh};
use serde_json::{Value, json};
use tracing::info;

/// Room for every member to fail and come back.
const EVENTS_MAX: usize = 2 * MEMBERS_MAX;

pub struct Journal {
    incarnation: Incarnation,
    /// As JSON. The last has the number `self.count`.
    events: VecDeque<String>,
    pub count: u64,
}

impl Journal {
    pub fn new(incarnation: Incarnation) -> Self {
        Self { incarnation, events: VecDeque::new(), count: 0 }
    }

    /// An event about a member also has that member's entry of the list.
    pub fn record(&mut self, change: &Change, mesh: &Mesh) {
        let mut event = json!(change);
        let member = event["name"].as_str().and_then(|name| mesh.member(MemberId::of(name)));
        if let (Value::Object(fields), Value::Object(member)) = (&mut event, json!(member)) {
            fields.extend(member);
        }
        info!(%event, "the mesh changed");
        event["time"] = humantime::format_rfc3339_millis(SystemTime::now()).to_string().into();
        if self.events.len() == EVENTS_MAX {
            self.events.pop_front();
        }
        self.events.push_back(event.to_string());
        self.count += 1;
    }

    pub fn id(&self, number: u64) -> String {
        format!("{}-{number}", self.incarnation)
    }

    /// `None` for an id that this process did not give.
    pub fn number_of(&self, id: &str) -> Option<u64> {
        let number = id.rsplit_once('-')?.1.parse().ok()?;
        (number <= self.count && self.id(number) == id).then_some(number)
    }

    /// `None` unless it has happened and is still kept.
    pub fn get(&self, number: u64) -> Option<&str> {
        let age = self.count.checked_sub(number)?;
        self.events.iter().nth_back(age.try_into().ok()?).map(String::as_str)
    }
}
