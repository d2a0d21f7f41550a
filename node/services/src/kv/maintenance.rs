//! Alarms and hashes.

use super::error::Failure;
use super::index::Direction;
use super::pb::{self, AlarmAction, AlarmType};
use super::span::Span;
use super::{Error, MAX_REQUEST_BYTES, Store};
use crate::StateMachine;
use crate::table::Table;

/// Those that clients have raised, as type and member.
pub(super) type Alarms = Table<(i32, u64), ()>;

const ALARMS_MAX: usize = 256;

impl Store {
    pub(super) fn has_alarm(&self, alarm: AlarmType) -> bool {
        self.alarms.keys().any(|(raised, _)| *raised == alarm as i32)
    }

    pub(super) fn change_alarm(
        &mut self,
        request: &pb::AlarmRequest,
    ) -> Result<pb::AlarmResponse, Error> {
        let pb::AlarmRequest { member_id, alarm, .. } = *request;
        let is_changed = match request.action() {
            AlarmAction::Activate if request.alarm() != AlarmType::None => {
                if self.alarms.keys().count() >= ALARMS_MAX {
                    return Err(Error::NoSpace);
                }
                self.alarms.insert((alarm, member_id), ());
                true
            }
            AlarmAction::Deactivate => self.alarms.remove(&(alarm, member_id)).is_some(),
            _ => false,
        };
        let alarms = is_changed.then_some(pb::AlarmMember { member_id, alarm });
        Ok(pb::AlarmResponse { header: None, alarms: alarms.into_iter().collect() })
    }

    /// A store that is nearly full shows `NOSPACE`, for exactly as long as it is.
    pub(super) fn list_alarms(&self, wanted: AlarmType) -> pb::AlarmResponse {
        let room = self.key_quota().saturating_sub(self.history.live_bytes());
        let is_full = room <= (self.quota() / 100).min(MAX_REQUEST_BYTES as u64);
        let automatic = (AlarmType::Nospace as i32, 0);
        let automatic = (is_full && self.alarms.get(&automatic).is_none()).then_some(automatic);
        let alarms = (automatic.into_iter().chain(self.alarms.keys().copied()))
            .map(|(alarm, member_id)| pb::AlarmMember { member_id, alarm })
            .filter(|raised| wanted == AlarmType::None || raised.alarm() == wanted);
        pb::AlarmResponse { header: None, alarms: alarms.collect() }
    }

    pub(super) fn hash(&self) -> pb::HashResponse {
        pb::HashResponse { hash: crc32fast::hash(&self.digest().0), ..Default::default() }
    }

    /// Of the keys as they were at `revision`, so compaction does not change it.
    pub(super) fn hash_keys(&self, revision: i64) -> Result<pb::HashResponse, Failure> {
        let hash_revision = if revision > 0 { revision } else { self.history.revision() };
        self.history.check_readable(hash_revision)?;
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(&hash_revision.to_le_bytes());
        for record in self.history.scan(Span::ALL, hash_revision, Direction::Ascending) {
            hasher.update(&record?.checksum().to_le_bytes());
        }
        let (hash, compact_revision) = (hasher.finalize(), self.history.marks().compacted);
        Ok(pb::HashResponse { header: None, hash, compact_revision, hash_revision })
    }
}
