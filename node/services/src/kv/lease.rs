//! Leases. Every grant and renewal is in the log, and they expire by the replicated clock.

use super::clock::Timers;
use super::error::Failure;
use super::record::Record;
use super::{Error, Store, pb, write};
use crate::Damage;

/// As in etcd.
const SECONDS_MIN: i64 = 2;
pub(super) const SECONDS_MAX: i64 = 9_000_000_000;
/// Bounds the work of one tick. The next follows at once.
const EXPIRIES_PER_TICK_MAX: usize = 2048;

/// By id, the seconds that were granted.
pub(super) type Leases = Timers<i64, i64>;

impl Store {
    pub(super) fn grant(
        &mut self,
        request: &pb::LeaseGrantRequest,
    ) -> Result<pb::LeaseResponse, Error> {
        let (id, ttl) = (request.id, request.ttl.max(SECONDS_MIN));
        if self.leases.get(&id).is_some() {
            return Err(Error::LeaseExists);
        }
        self.check_room_for_row()?;
        self.leases.set(id, ttl, ttl as u64 * 1000, &mut self.clock);
        Ok(pb::LeaseResponse { header: None, id, ttl })
    }

    pub(super) fn renew(&mut self, request: &pb::Renewals) -> pb::Renewed {
        let renew = |&id| {
            let Some(ttl) = self.leases.get(&id).map(|lease| lease.value) else { return 0 };
            self.leases.set(id, ttl, ttl as u64 * 1000, &mut self.clock);
            ttl
        };
        pb::Renewed { header: None, seconds: request.leases.iter().map(renew).collect() }
    }

    pub(super) fn revoke(&mut self, id: i64) -> Result<(), Failure> {
        self.leases.remove(&id).ok_or(Error::LeaseNotFound)?;
        Ok(self.delete_attached(id)?)
    }

    pub(super) fn expire_leases(&mut self, tick: &pb::Tick) -> Result<(), Damage> {
        let ended = self.leases.tick(tick, EXPIRIES_PER_TICK_MAX);
        ended.into_iter().try_for_each(|id| self.delete_attached(id))
    }

    pub(super) fn time_to_live(
        &self,
        request: &pb::LeaseTimeToLiveRequest,
    ) -> Result<pb::LeaseTimeToLiveResponse, Damage> {
        let id = request.id;
        let mut response = pb::LeaseTimeToLiveResponse { id, ttl: -1, ..Default::default() };
        if let Some(lease) = self.leases.get(&id) {
            response.ttl = (self.clock.millis_left(lease) / 1000) as i64;
            response.granted_ttl = lease.value;
        }
        if request.keys {
            let keys = self.history.attached_to(id).map(|record| Ok(record?.to_key_value().key));
            response.keys = keys.collect::<Result<_, Damage>>()?;
        }
        Ok(response)
    }

    pub(super) fn list_leases(&self) -> pb::LeaseLeasesResponse {
        let leases = self.leases.iter().map(|(&id, _)| pb::LeaseId { id }).collect();
        pb::LeaseLeasesResponse { header: None, leases }
    }

    /// All in one revision.
    fn delete_attached(&mut self, id: i64) -> Result<(), Damage> {
        let attached = self.history.attached_to(id).map(|record| record.cloned());
        let doomed: Vec<Record> = attached.collect::<Result<_, _>>()?;
        let revision = self.history.revision() + 1;
        write::delete(&mut self.history, &doomed, revision);
        Ok(())
    }
}
