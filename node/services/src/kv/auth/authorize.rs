//! The rights that each request needs. Every kind is named, so a new one cannot slip through.

use super::Access::{self, Read, Write};
use super::rights::{Rights, allow};
use crate::kv::error::Failure;
use crate::kv::pb::request_op::Request;
use crate::kv::{Caller, Command, Query, Store, pb};

impl Store {
    pub(in crate::kv) fn authorize_command(
        &self,
        caller: &Caller,
        command: &Command,
    ) -> Result<(), Failure> {
        if !self.auth.switch.enabled && !caller.is_confined() {
            return Ok(());
        }
        let rights = || self.auth.rights(caller);
        match command {
            // No API lets a client send these.
            Command::Expire(_) | Command::Tick(_) | Command::Login(_) => Ok(()),
            Command::Put(put) => self.check_put(&rights()?, put),
            Command::DeleteRange(delete) => check_delete(&rights()?, delete),
            Command::Txn(txn) => self.check_txn(&rights()?, txn),
            Command::LeaseRevoke(lease) => self.check_attached(&rights()?, Write, lease.id),
            // As in etcd, a user may renew any lease. A prefix keeps tenants apart.
            Command::Renew(renewals) if caller.is_confined() => {
                let rights = rights()?;
                renewals.leases.iter().try_for_each(|id| self.check_attached(&rights, Write, *id))
            }
            Command::LeaseGrant(_) | Command::Renew(_) | Command::RenewToken(_) => {
                Ok(rights().map(drop)?)
            }
            Command::Compact(_)
            | Command::Alarm(_)
            | Command::AuthEnable(_)
            | Command::AuthDisable(_)
            | Command::UserAdd(_)
            | Command::UserDelete(_)
            | Command::UserChangePassword(_)
            | Command::UserGrantRole(_)
            | Command::UserRevokeRole(_)
            | Command::RoleAdd(_)
            | Command::RoleDelete(_)
            | Command::RoleGrantPermission(_)
            | Command::RoleRevokePermission(_) => Ok(allow(rights()?.is_root())?),
        }
    }

    pub(in crate::kv) fn authorize_query(
        &self,
        caller: &Caller,
        query: &Query,
    ) -> Result<(), Failure> {
        if !self.auth.switch.enabled && !caller.is_confined() {
            return Ok(());
        }
        let rights = || self.auth.rights(caller);
        match query {
            Query::Revision | Query::Alarms(_) | Query::Credential(_) => Ok(()),
            Query::Range(range) => Ok(rights()?.check(Read, &range.key, &range.range_end)?),
            Query::Txn(txn) => self.check_txn(&rights()?, txn),
            Query::TimeToLive(lease) if lease.keys => {
                self.check_attached(&rights()?, Read, lease.id)
            }
            Query::Leases if caller.is_confined() => Ok(allow(false)?),
            Query::TimeToLive(_) | Query::Leases => Ok(rights().map(drop)?),
            Query::User(name) => Ok(allow(rights()?.is_root() || rights()?.user() == Some(name))?),
            Query::Role(name) => Ok(allow(rights()?.is_root() || rights()?.has_role(name))?),
            Query::RequireRoot
            | Query::AuthStatus
            | Query::Users
            | Query::Roles
            | Query::Hash
            | Query::HashKeys(_)
            | Query::Snapshot => Ok(allow(rights()?.is_root())?),
        }
    }

    /// Whoever attaches a key to a lease has a hand in when its other keys go.
    fn check_put(&self, rights: &Rights, put: &pb::PutRequest) -> Result<(), Failure> {
        rights.check(Write, &put.key, &[])?;
        if put.prev_kv {
            rights.check(Read, &put.key, &[])?;
        }
        self.check_attached(rights, Write, put.lease)
    }

    /// Both branches, whichever will run.
    fn check_txn(&self, rights: &Rights, txn: &pb::TxnRequest) -> Result<(), Failure> {
        txn.compare.iter().try_for_each(|it| rights.check(Read, &it.key, &it.range_end))?;
        txn.operations().try_for_each(|operation| match operation {
            Request::RequestRange(range) => Ok(rights.check(Read, &range.key, &range.range_end)?),
            Request::RequestPut(put) => self.check_put(rights, put),
            Request::RequestDeleteRange(delete) => check_delete(rights, delete),
            Request::RequestTxn(nested) => self.check_txn(rights, nested),
        })
    }

    fn check_attached(&self, rights: &Rights, access: Access, lease: i64) -> Result<(), Failure> {
        if lease == 0 || rights.is_root() {
            return Ok(());
        }
        let mut attached = self.history.attached_to(lease);
        attached.try_for_each(|record| Ok(rights.check(access, record?.key(), &[])?))
    }
}

fn check_delete(rights: &Rights, delete: &pb::DeleteRangeRequest) -> Result<(), Failure> {
    rights.check(Write, &delete.key, &delete.range_end)?;
    if delete.prev_kv {
        rights.check(Read, &delete.key, &delete.range_end)?;
    }
    Ok(())
}
